"""Finding distilgpt2's files, and opening them with the transformers library."""

import json
import warnings
from pathlib import Path
from typing import Any

MODEL_NAME = "distilbert/distilgpt2"
MODEL_FILES = ("config.json", "tokenizer.json", "model.safetensors")


def find_model(folder: str | Path | None = None) -> Path:
    """Return a folder that holds the model: `folder` if one is given, or else the hub's copy."""
    found = Path(folder).expanduser() if folder else download_model()
    if missing := [name for name in MODEL_FILES if not (found / name).is_file()]:
        raise FileNotFoundError(
            f"The folder {found} lacks {', '.join(missing)}. "
            f"The files are at https://huggingface.co/{MODEL_NAME}."
        )
    try:
        config = json.loads((found / "config.json").read_text(encoding="utf-8"))
        fits = config["model_type"] == "gpt2" and config["n_embd"] == 64 * config["n_head"]
    except (ValueError, KeyError, TypeError):
        fits = False
    if not fits:
        raise OSError(f"{found / 'config.json'} does not describe a GPT-2 with heads of size 64.")
    return found


def ignore_missing_widgets() -> None:
    """Without ipywidgets, a notebook would be warned about progress bars that we turn off."""
    warnings.filterwarnings("ignore", "IProgress not found")


def download_model() -> Path:
    """Fetch the model into the hub client's cache. A complete copy there needs no network."""
    ignore_missing_widgets()
    import huggingface_hub as hub

    cached = [hub.try_to_load_from_cache(MODEL_NAME, name) for name in MODEL_FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(cached[0]).parent
    hub.utils.disable_progress_bars()
    hub.logging.set_verbosity_error()
    try:
        paths = [hub.hf_hub_download(MODEL_NAME, name, token=False) for name in MODEL_FILES]
    except Exception as error:  # The client's classes differ between its versions.
        raise ConnectionError(
            f"Could not download {MODEL_NAME} (354 MB; {type(error).__name__}). Check your "
            f"connection and free disk space and try again, or name a folder that holds "
            f"{', '.join(MODEL_FILES)}."
        ) from error
    return Path(paths[0]).parent


def load_reference(folder: Path) -> Any:
    """Load transformers' GPT-2 in float32, set to go on past an end-of-text token as ours does."""
    ignore_missing_widgets()
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.GPT2LMHeadModel.from_pretrained(folder).float().eval()
    model.generation_config = transformers.GenerationConfig(do_sample=False, use_cache=True)
    return model
