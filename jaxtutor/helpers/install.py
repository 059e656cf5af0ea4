"""Installing what a Colab runtime lacks. A chapter shows this code, so it imports for itself."""


def install_if_missing(packages: dict[str, str]) -> None:
    """Install the package of each module that does not import."""
    import subprocess
    import sys
    from importlib import import_module, invalidate_caches, metadata

    wanted = []
    for module, package in packages.items():
        try:
            import_module(module)
        except Exception:  # It is absent, or was made for another JAX.
            wanted.append(package)
            for name in list(sys.modules):  # Forget the parts that did load.
                if name.partition(".")[0] == module:
                    del sys.modules[name]
    if wanted:
        held = ("jax", "jaxlib", "numpy")  # These stay as they are.
        pins = [f"{name}=={metadata.version(name)}" for name in held]
        pip = [sys.executable, "-m", "pip", "install", "-q", *wanted, *pins]
        done = subprocess.run(pip, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"Could not install {wanted}:\n{done.stderr}")
        invalidate_caches()
