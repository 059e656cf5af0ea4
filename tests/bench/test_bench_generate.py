"""GPT-2 and the `generate` workload. Most tests use a tiny model with random weights."""

import json
import re
import shutil
import sys

import jax
import numpy as np
import pytest

from jaxtutor.bench.generate import FOLDER_VARIABLE, PROMPT, WORKLOAD
from jaxtutor.bench.gpt2_int8 import int8_model, to_int8
from jaxtutor.bench.measure import run_workload
from jaxtutor.cli import main
from jaxtutor.gpt2 import files as gpt2_files
from jaxtutor.gpt2 import model as gpt2
from jaxtutor.grading.programs import count_compiles

WIDTH, VOCABULARY, CONTEXT, STEPS = 128, 50, 48, 6
CONFIG = {"model_type": "gpt2", "n_embd": WIDTH, "n_head": 2}


def need(module):
    return pytest.importorskip(module, reason=f"needs torch extra: no {module}")


@pytest.fixture(autouse=True)
def full_precision():
    with jax.default_matmul_precision("highest"):
        yield


@pytest.fixture(scope="module")
def params():
    shapes = {"wte.weight": (VOCABULARY, WIDTH), "wpe.weight": (CONTEXT, WIDTH)}
    layers = {"ln_f": (1,), "h.0.ln_1": (1,), "h.0.ln_2": (1,), "h.0.attn.c_attn": (1, 3)}
    layers |= {"h.0.attn.c_proj": (1, 1), "h.0.mlp.c_fc": (1, 4), "h.0.mlp.c_proj": (4, 1)}
    for name, widths in layers.items():
        shapes[f"{name}.weight"] = tuple(WIDTH * n for n in widths)
        shapes[f"{name}.bias"] = (WIDTH * widths[-1],)
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    return gpt2.to_params(
        {n: w / (8 if ".c_" in n or "bias" in n else 1) for n, w in weights.items()}
    )


@pytest.fixture
def hub(monkeypatch):
    """The hub client, with an empty cache and no way to download."""
    client = need("huggingface_hub")

    def fail(*args, **options):
        raise RuntimeError("no route")

    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr(client, "try_to_load_from_cache", lambda *args: None)
    monkeypatch.setattr(client, "hf_hub_download", fail)
    return client


@pytest.fixture
def folder(tmp_path):
    for name in gpt2_files.MODEL_FILES:
        (tmp_path / name).write_text(json.dumps(CONFIG))
    return tmp_path


@pytest.mark.anystack
@pytest.mark.parametrize("length", [1, 11, 16, 17, CONTEXT - STEPS])
def test_padding_and_the_cache_change_no_token(params, length):
    prompt = np.random.default_rng(length).integers(VOCABULARY, size=length).tolist()
    new = gpt2.generate(params, prompt, STEPS, jax.random.key(0)).tolist()
    logits = np.asarray(gpt2.forward(params, np.resize(prompt + new, CONTEXT)))
    assert new == logits[length - 1 : length - 1 + STEPS].argmax(1).tolist()
    assert len(set(new)) > 1


@pytest.mark.anystack
@pytest.mark.xdist_group("native")
@pytest.mark.skipif(not shutil.which("c++"), reason="needs c++: not installed")
def test_the_8_bit_model_follows_float32_and_never_widens_a_matrix(params):
    model, rounded, key = int8_model(), to_int8(params), jax.random.key(0)
    prompt = list(range(16))
    tokens = np.resize(prompt + model.generate(rounded, prompt, STEPS, key).tolist(), CONTEXT)
    logits, exact = np.asarray(model.forward(rounded, tokens)), gpt2.forward(params, tokens)
    np.testing.assert_array_equal(tokens[16 : 16 + STEPS], logits[15 : 15 + STEPS].argmax(1))
    exact = np.asarray(exact) - np.mean(exact, axis=1, keepdims=True)
    assert 0 < np.linalg.norm(logits - exact) < 0.1 * np.linalg.norm(exact)

    program = model.decode.lower(rounded, np.int32(prompt), 16, key, 0.0, steps=STEPS).compile()
    made = re.findall(r"= (\w+)\[(\d+),(\d+)\]\S* ([\w-]+)\(", program.as_text())
    shapes = {tuple(sorted(w.shape)) for w in jax.tree.leaves(rounded) if w.dtype == np.int8}
    uses = {(dtype, op) for dtype, m, n, op in made if tuple(sorted((int(m), int(n)))) in shapes}
    assert {op for _, op in uses} == {"parameter", "get-tuple-element"} and len(shapes) == 4
    assert gpt2.matmul is not model.matmul


@pytest.mark.anystack
def test_only_a_new_bucket_compiles_again(params):
    def generate(length, key, temperature):
        return gpt2.generate(params, list(range(length)), STEPS, key, temperature)

    keys = [jax.random.key(seed) for seed in range(4)]
    counts = count_compiles(generate, zip([16, 3, 9, 17], keys, [0.0, 0.7, 2, 0.0]))
    assert counts == [1, 0, 0, 1]


@pytest.mark.anystack
def test_the_key_decides_a_sample_and_each_step_draws_afresh(params):
    first, again, other = (
        gpt2.generate(params, [1, 2], STEPS, jax.random.key(seed), 1e6).tolist()
        for seed in (0, 0, 1)
    )
    assert first == again != other and len(set(first[1:])) > 1


@pytest.mark.anystack
@pytest.mark.parametrize(
    ("prompt", "steps", "temperature", "message"),
    [
        ([], 4, 0, "prompt is empty"),
        ([1] * 49, 1, 0, "49 tokens and 1 new ones do not fit in the model's context of 48"),
        ([1] * 45, 4, 0, "context of 48"),
        ([1], 0, 0, "at least one new token"),
        ([1, VOCABULARY], 4, 0, "from 0 to 49"),
        ([-1], 4, 0, "from 0 to 49"),
        ([1], 4, -1, "temperature"),
        ([1], 4, float("nan"), "temperature"),
    ],
)
def test_a_bad_request_gets_a_clear_message(params, prompt, steps, temperature, message):
    with pytest.raises(ValueError, match=message):
        gpt2.generate(params, prompt, steps, jax.random.key(0), temperature)


def test_a_named_folder_is_used_and_checked(folder):
    assert gpt2_files.find_model(str(folder)) == folder
    for config in ("{", "[]", json.dumps(CONFIG | {"n_head": 4})):
        (folder / "config.json").write_text(config)
        with pytest.raises(OSError, match="does not describe a GPT-2"):
            gpt2_files.find_model(folder)
    (folder / "tokenizer.json").unlink()
    with pytest.raises(FileNotFoundError, match="lacks tokenizer.json"):
        gpt2_files.find_model(folder)


@pytest.mark.extras
def test_a_failed_download_says_what_to_do(hub):
    with pytest.raises(ConnectionError, match="Could not download distilbert/.*name a folder"):
        gpt2_files.find_model()


@pytest.mark.extras
def test_a_cached_model_needs_no_download(hub, folder, monkeypatch):
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda _, name: str(folder / name))
    assert gpt2_files.find_model() == folder


@pytest.mark.extras
def test_a_failed_download_loses_no_other_result(hub, monkeypatch, capsys):
    need("torch"), need("transformers")
    monkeypatch.setattr(
        "jaxtutor.bench.measure.OPTIONAL", dict.fromkeys(["numba", "torch"], "absent")
    )
    flags = "--only generate --only batched_dot --quick --rounds 1 --json"
    monkeypatch.setattr(sys, "argv", ["jaxtutor", "bench", *flags.split()])
    with pytest.raises(SystemExit) as stop:
        main()
    run = json.loads(capsys.readouterr().out)
    assert not stop.value.code and not run["failed"]
    assert {result["workload"] for result in run["results"]} == {"batched_dot"}
    (reason,) = (entry["reason"] for entry in run["absent"] if entry["workload"] == "generate")
    assert "Could not download" in reason and FOLDER_VARIABLE in reason


@pytest.mark.extras
def test_the_workload_on_the_real_model():
    """20_language_model holds the full comparison, of all logits and of 64 tokens."""
    need("torch"), need("transformers")
    found = run_workload("generate", WORKLOAD, WORKLOAD.quick_size, rounds=1)
    assert found["absent"] == found["failed"] == []
    errors = {result["variant"]: result["max_error"] for result in found["results"]}
    assert errors == {"torch": 0, "jax_tuned": 0, "torch_int8": None, "jax_int8": None}
    ours = found["results"][-1]
    assert ours["variant"] == "jax_int8"
    assert abs(ours["perplexity_ratio"] - 1) < 0.02 and 0.9 < ours["same_next_token"] < 1
    tokenizer = need("tokenizers").Tokenizer.from_file(
        str(gpt2_files.find_model() / "tokenizer.json")
    )
    assert WORKLOAD.sizes == (f"{len(tokenizer.encode(PROMPT).ids)}+64",)
