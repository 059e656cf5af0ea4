"""All that the auditor knows of JAX's internals. Only this folder imports `jax._src`."""
