"""Load the probe as Python starts. `jaxtutor audit` puts this folder on PYTHONPATH.

Every Python that the program starts reads this file, however old, so the syntax is plain.
"""

import os
import sys

here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]

if sys.version_info[:2] > (3, 10) and "JAXTUTOR_AUDIT" in os.environ:
    import importlib.util

    name = "_jaxtutor_probe"
    spec = importlib.util.spec_from_file_location(name, os.path.dirname(here) + "/__init__.py")
    assert spec is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    importlib.import_module(name + ".process").start()

# This file has hidden any `sitecustomize` of the environment's own.
ours = sys.modules.pop(__name__)
try:
    __import__("sitecustomize")
except ImportError as error:
    sys.modules["sitecustomize"] = ours
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
