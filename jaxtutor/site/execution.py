"""Where executed notebooks are cached, and which pages show their stored outputs instead."""

import hashlib
import os
from importlib.metadata import distributions
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config

from jaxtutor.environment import probe_environment
from jaxtutor.site.source_hash import original_book
from jaxtutor.structure import Book

STORED_ONLY = "JAXTUTOR_STORED_OUTPUTS"  # Set in Sphinx's environment, nothing is executed.


def cache_folder(book: Book) -> Path:
    """Return a folder of its own for each JAX, backend, machine and set of packages.

    The cache itself looks only at a notebook's code.
    """
    environment = probe_environment()
    packages = sorted({f"{d.name}=={d.version}" for d in distributions() if d.name != "jaxtutor"})
    settings = sorted(item for item in os.environ.items() if item[0].startswith(("JAX_", "XLA_")))
    key = hashlib.sha256(repr((environment, packages, settings)).encode()).hexdigest()[:12]
    return book.build / "executed" / f"jax-{environment.jax}-{environment.backend}-{key}"


def configure(app: Sphinx, config: Config) -> None:
    if os.environ.get(STORED_ONLY):
        config.nb_execution_mode = "off"
    if config.nb_execution_mode != "off":
        book = original_book(app)
        config.nb_execution_cache_path = str(cache_folder(book))
        config.nb_execution_excludepatterns = [
            f"{c.page}.ipynb" for c in book.chapters if c.missing
        ]


def setup(app: Sphinx) -> None:
    app.connect("config-inited", configure)
