"""Finding and starting Chromium, for the PDF and the browser tests."""

import os
import shutil
from pathlib import Path
from typing import Any

from jaxtutor.problem import Problem


def launch_chromium(playwright: Any, **options: Any) -> Any:
    """Start the browser that JAXTUTOR_CHROMIUM names, or one on PATH, or Playwright's own."""
    # The headless shell opens no windows, and so is the quickest.
    names = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
    found = (shutil.which(name) for name in [os.environ.get("JAXTUTOR_CHROMIUM"), *names] if name)
    path = next(filter(None, found), playwright.chromium.executable_path)
    if not Path(path).exists():
        raise Problem("no Chromium found. Install it, or run `playwright install chromium`.")
    return playwright.chromium.launch(executable_path=path, **options)
