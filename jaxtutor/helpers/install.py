"""Installing what a Colab runtime lacks. A chapter shows this code, so it imports for itself."""


def install_if_missing(packages: dict[str, str]) -> None:
    """Install the package of each module that does not import. JAX and NumPy stay as they are."""
    import subprocess
    import sys
    from importlib import import_module, invalidate_caches, metadata

    wanted = []
    for module, package in packages.items():
        try:
            import_module(module)
        except Exception:  # It is absent, or was made for another JAX. Forget what did load.
            wanted.append(package)
            for name in [name for name in sys.modules if f"{name}.".startswith(f"{module}.")]:
                del sys.modules[name]
    if wanted:
        kept = [f"{name}=={metadata.version(name)}" for name in ("jax", "jaxlib", "numpy")]
        command = [sys.executable, "-m", "pip", "install", "--quiet", *wanted, *kept]
        pip = subprocess.run(command, capture_output=True, text=True)
        if pip.returncode:
            raise RuntimeError(f"Could not install {' and '.join(wanted)}:\n{pip.stderr[-1000:]}")
        invalidate_caches()
