"""GPT-2 in plain JAX, as 20_language_model builds it up and `jaxtutor bench` times it.

Every function handles one sequence; `jax.vmap` makes a batch. On a GPU or TPU, the logits match
those of the transformers library only under `jax.default_matmul_precision("highest")`.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

Params = dict[str, Any]
HEAD_SIZE = 64  # In every size of GPT-2.
Cache = list[tuple[jax.Array, jax.Array]]  # Keys and values, for each block.


def to_params(weights: dict[str, np.ndarray]) -> Params:
    """Arrange a checkpoint's flat dictionary as a pytree on the device."""
    weights = {name.removeprefix("transformer."): array for name, array in weights.items()}

    def layer(name: str) -> Params:
        return {"weight": weights[f"{name}.weight"], "bias": weights[f"{name}.bias"]}

    parts = ["ln_1", "attn.c_attn", "attn.c_proj", "ln_2", "mlp.c_fc", "mlp.c_proj"]
    depth = sum(name.endswith("ln_1.weight") for name in weights)
    params = {
        "tokens": weights["wte.weight"],
        "positions": weights["wpe.weight"],
        "blocks": [{part: layer(f"h.{i}.{part}") for part in parts} for i in range(depth)],
        "ln_f": layer("ln_f"),
        "unembed": weights["wte.weight"].T,
    }
    return jax.tree.map(lambda array: jnp.array(array, jnp.float32), params)


def matmul(x: jax.Array, weight: jax.Array) -> jax.Array:
    if len(x) == 1 and jax.default_backend() == "cpu":
        # Eight short products keep more of the CPU busy than one long one does.
        slabs = weight.reshape(8, -1, weight.shape[1])
        return jnp.einsum("si,sio->so", x.reshape(8, -1), slabs).sum(0, keepdims=True)
    return x @ weight


def linear(p: Params, x: jax.Array) -> jax.Array:
    return matmul(x, p["weight"]) + p["bias"]


def layer_norm(p: Params, x: jax.Array) -> jax.Array:
    centred = x - x.mean(-1, keepdims=True)
    variance = (centred**2).mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + 1e-5) * p["weight"] + p["bias"]


def embed(params: Params, tokens: jax.Array, positions: jax.Array) -> jax.Array:
    return params["tokens"][tokens] + params["positions"][positions]


def unembed(params: Params, x: jax.Array) -> jax.Array:
    return matmul(layer_norm(params["ln_f"], x), params["unembed"])


def attention_weights(q: jax.Array, k: jax.Array, positions: jax.Array) -> jax.Array:
    """For one head: how much the query at each of `positions` reads from each key."""
    scores = q @ k.T / HEAD_SIZE**0.5
    visible = jnp.arange(len(k)) <= positions[:, None]
    return jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))


def attend(q: jax.Array, k: jax.Array, v: jax.Array, positions: jax.Array) -> jax.Array:
    """Run every head, and lay their results side by side."""
    heads = jax.vmap(lambda q, k, v: attention_weights(q, k, positions) @ v, out_axes=1)
    return heads(q, k, v).reshape(len(positions), -1)


def queries_keys_values(p: Params, x: jax.Array) -> jax.Array:
    """Return shape (3, heads, tokens, HEAD_SIZE), which unpacks as q, k, v."""
    qkv = linear(p["attn.c_attn"], layer_norm(p["ln_1"], x))
    return qkv.reshape(len(x), 3, -1, HEAD_SIZE).transpose(1, 2, 0, 3)


def finish_block(p: Params, x: jax.Array, attended: jax.Array) -> jax.Array:
    x = x + linear(p["attn.c_proj"], attended)
    hidden = linear(p["mlp.c_fc"], layer_norm(p["ln_2"], x))
    return x + linear(p["mlp.c_proj"], jax.nn.gelu(hidden, approximate=True))


@jax.jit
def forward(params: Params, tokens: jax.Array) -> jax.Array:
    """Return a row of logits for each token: the scores of what might follow it."""
    positions = jnp.arange(len(tokens))
    x = embed(params, tokens, positions)
    for p in params["blocks"]:
        q, k, v = queries_keys_values(p, x)
        x = finish_block(p, x, attend(q, k, v, positions))
    return unembed(params, x)


def pick(key: jax.Array, logits: jax.Array, temperature: ArrayLike) -> jax.Array:
    """Draw one token. At temperature 0, take the likeliest."""
    return jax.lax.cond(
        temperature == 0,
        lambda: jnp.argmax(logits),
        lambda: jax.random.categorical(key, logits / temperature),
    )


def empty_cache(params: Params, slots: int) -> Cache:
    heads = params["tokens"].shape[1] // HEAD_SIZE
    zeros = jnp.zeros((heads, slots, HEAD_SIZE), jnp.float32)
    return [(zeros, zeros) for _ in params["blocks"]]


def extend(
    params: Params, cache: Cache, tokens: jax.Array, start: int | jax.Array
) -> tuple[jax.Array, Cache]:
    """Run the blocks on tokens that stand at `start` and after. Return x and the new cache."""
    positions = start + jnp.arange(len(tokens))
    x = embed(params, tokens, positions)
    updated = []
    for p, (keys, values) in zip(params["blocks"], cache):
        q, k, v = queries_keys_values(p, x)
        keys = jax.lax.dynamic_update_slice_in_dim(keys, k, start, axis=1)
        values = jax.lax.dynamic_update_slice_in_dim(values, v, start, axis=1)
        x = finish_block(p, x, attend(q, keys, values, positions))
        updated.append((keys, values))
    return x, updated


@jax.jit(static_argnames="steps")
def decode(
    params: Params,
    prompt: jax.Array,
    length: int | jax.Array,
    key: jax.Array,
    temperature: ArrayLike,
    steps: int,
) -> jax.Array:
    """Return the `steps` tokens that follow `prompt[:length]`."""

    def next_token(x: jax.Array, position: ArrayLike) -> jax.Array:
        logits = unembed(params, x[None])[0]
        return pick(jax.random.fold_in(key, position), logits, temperature)

    def step(carry: tuple[jax.Array, Cache], position: jax.Array) -> tuple[Any, jax.Array]:
        token, cache = carry
        x, cache = extend(params, cache, token[None], position)
        token = next_token(x[0], position + 1)
        return (token, cache), token

    x, cache = extend(params, empty_cache(params, len(prompt) + steps), prompt, 0)
    first = next_token(x[length - 1], length)
    _, rest = jax.lax.scan(step, (first, cache), length + jnp.arange(steps - 1))
    return jnp.append(first, rest)


def pad_prompt(params: Params, tokens: list[int], steps: int) -> np.ndarray:
    """Check a prompt, and pad it to a bucket: 16 tokens, 32, 64 and so on."""
    vocabulary, context = len(params["tokens"]), len(params["positions"])
    if len(tokens) == 0:
        raise ValueError("The prompt is empty. Give the model at least one token to continue.")
    if steps < 1:
        raise ValueError(f"Ask for at least one new token, not {steps}.")
    if len(tokens) + steps > context:
        raise ValueError(
            f"The prompt's {len(tokens)} tokens and {steps} new ones do not fit in the model's "
            f"context of {context}. Shorten the prompt, or ask for fewer."
        )
    if min(tokens) < 0 or max(tokens) >= vocabulary:
        raise ValueError(f"A token must be a number from 0 to {vocabulary - 1}.")
    bucket = min(max(16, 1 << (len(tokens) - 1).bit_length()), context)
    return np.pad(np.array(tokens, np.int32), (0, bucket - len(tokens)))


def generate(
    params: Params, tokens: list[int], steps: int, key: jax.Array, temperature: float = 0.0
) -> jax.Array:
    """Continue a prompt of any length that fits."""
    if not temperature >= 0:
        raise ValueError(f"The temperature must be 0 or more, not {temperature}.")
    prompt = pad_prompt(params, tokens, steps)
    return decode(params, prompt, len(tokens), key, float(temperature), steps=steps)
