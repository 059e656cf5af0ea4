"""Telling a library that this machine lacks from a reader's mistaken import."""

import re
from collections.abc import Iterable
from functools import cache

from jaxtutor.extras import EXTRAS
from jaxtutor.interpreter import OWN_PYTHON, ask_python
from jaxtutor.libraries import MODULES
from jaxtutor.problem import Problem

NO_MODULE = re.compile(r"No module named '(\w+)")
INSTALLED_BY_CELL = re.compile(r"^\s*[%!].*\bpip3? install (.*)", re.MULTILINE)
# What the chapters import, and what a student may well have used in Colab.
KNOWN = {module.partition(".")[0] for module in MODULES.values()}.union(
    *EXTRAS.values(),
    """PIL altair arviz beartype bokeh cloudpickle cv2 cvxpy dask datasets einops etils fcntl h5py
    huggingface_hub imageio ipywidgets jaxtyping keras lightgbm matplotlib networkx nltk numba
    pandas penzai plotly polars pyarrow pydantic pymc pytest requests safetensors scipy seaborn
    skimage sklearn statsmodels sympy tabulate tensorboard tensorflow tensorflow_datasets
    tensorflow_probability tokenizers torchaudio torchvision tqdm treescope wandb xarray
    xgboost""".split(),  # noqa: SIM905
)


@cache
def fails_here(library: str) -> bool:
    """Tell whether a library is absent, or does not import with this JAX."""
    inner = (module for module in MODULES.values() if module.startswith(f"{library}."))
    try:
        ask_python(OWN_PYTHON, f"import {next(inner, library)}")
    except Problem:
        return True
    return False


def lacking_libraries(imports: Iterable[str], messages: Iterable[str], code: str) -> list[str]:
    """Of the modules that failed to import or are named in errors, list the real libraries.

    A library is real if we know it, or if the notebook has a line to install it.
    """
    failed = {module.partition(".")[0] for module in imports}
    failed.update(name for message in messages for name in NO_MODULE.findall(message))
    installed = " ".join(INSTALLED_BY_CELL.findall(code)).replace("-", "_")
    return sorted(filter(fails_here, failed & KNOWN.union(re.findall(r"\w+", installed))))
