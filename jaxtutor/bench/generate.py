"""Greedy text generation with distilgpt2, beside the transformers library's own `generate`."""

import os
from typing import Any

import jax
import numpy as np

from jaxtutor.bench.workload import Case, Run, Target, Unavailable, Workload
from jaxtutor.gpt2.files import find_model, load_reference
from jaxtutor.gpt2.model import generate, to_params

FOLDER_VARIABLE = "JAXTUTOR_GPT2_FOLDER"
PROMPT = "The old lighthouse keeper climbed the stairs every night, and from the top he saw"


def _torch(model: Any, tokens: list[int], steps: int) -> Run:
    import torch

    device = "cuda" if jax.default_backend() == "gpu" and torch.cuda.is_available() else "cpu"
    model, prompt = model.to(device), torch.tensor([tokens], device=device)
    mask = torch.ones_like(prompt)

    def run() -> Any:
        text = model.generate(prompt, attention_mask=mask, max_new_tokens=steps)
        if device == "cuda":
            torch.cuda.synchronize()
        return text[0, len(tokens) :].int()

    return run


def _jax(weights: dict[str, np.ndarray], tokens: list[int], steps: int) -> Run:
    params, key = jax.block_until_ready((to_params(weights), jax.random.key(0)))
    return lambda: generate(params, tokens, steps, key)


def _prepare(size: str) -> Case:
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    try:
        folder = find_model(os.environ.get(FOLDER_VARIABLE))
    except OSError as error:
        raise Unavailable(f"{error} {FOLDER_VARIABLE} names the model's folder.") from error
    length, steps = map(int, size.split("+"))
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(PROMPT).ids[:length]
    with_transformers = _torch(load_reference(folder), tokens, steps)
    return Case(
        inputs=(np.array(tokens, np.int32),),
        expected=with_transformers().cpu().numpy(),
        variants={
            "torch": lambda: with_transformers,
            "jax_tuned": lambda: _jax(load_file(folder / "model.safetensors"), tokens, steps),
        },
    )


WORKLOAD = Workload(
    title="Text from distilgpt2, prompt tokens + new tokens",
    prepare=_prepare,
    sizes=("16+64",),
    quick_size="4+4",
    requires=("torch", "transformers"),
    untuned_peer="transformers",
    targets=(
        Target(
            "speed of jax_tuned against untuned transformers",
            ("torch",),
            "jax_tuned",
            2,
            at_least=True,
            if_missed="Each new token reads all 324 MB of the weights, so once JAX reads them as "
            "fast as the memory allows, its lead is only what PyTorch loses to other costs.",
        ),
    ),
)
