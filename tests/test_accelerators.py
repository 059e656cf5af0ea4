"""What keeps grading and the chapters true on an accelerator, as far as a CPU can show it."""

import ast
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from answers import define
from tpu_error import ULPS, tpu_error

from jaxtutor import check
from jaxtutor.structure import packaged_book

pytestmark = pytest.mark.anystack

ON_THE_CPU = "jax.default_device(jax.devices('cpu')[0])"


@pytest.fixture
def accelerator():
    """Another device, which is the reader's default."""
    with jax.default_device(device := jax.devices("cpu")[1]):
        yield device


def test_grading_happens_on_the_cpu_whatever_the_default_device(accelerator):
    places = set()

    def set_first(x, value):
        if not isinstance(x, jax.core.Tracer):
            places.update(x.devices(), jnp.ones(1).devices())
        return x.at[0].set(value)

    assert check("set_first", set_first).passed
    assert places == {jax.devices("cpu")[0]}
    assert jnp.ones(1).devices() == {accelerator}


@pytest.mark.parametrize("committed", [False, True])
def test_an_answer_may_use_an_array_on_the_accelerator(accelerator, committed):
    first = jax.device_put(0, accelerator if committed else None)
    assert check("set_first", lambda x, value: x.at[first].set(value)).passed


def test_constants_on_the_accelerator_are_not_taken_for_transfers(accelerator, monkeypatch):
    def local_devices(backend=None):
        return jax.devices("cpu") if backend else [accelerator]

    monkeypatch.setattr(jax, "local_devices", local_devices)
    low, high, two = jax.device_put(list(np.float32([-1, 1, 2])))

    def clip_and_centre(x):
        x = jnp.clip(x, low, high)
        return (x - jnp.median(x)) / two

    assert check("clip_and_centre", clip_and_centre).passed


def test_grading_goes_on_without_a_cpu_device(monkeypatch):
    def local_devices(backend=None):
        raise RuntimeError(f"Unknown backend {backend}")

    monkeypatch.setattr(jax, "local_devices", local_devices)
    assert check("set_first", define("def f(x, v): return x.at[0].set(v)", "f")).passed


@pytest.mark.parametrize("name", ["tanh", "log"])
def test_the_injected_error_reaches_cached_programs_and_leaves_with_its_block(name):
    fn, x = jax.jit(getattr(jnp, name)), np.float32(2)
    exact = float(fn(x))
    for sign in (1, -1):
        with tpu_error(sign):
            assert float(fn(x)) / exact - 1 == pytest.approx(sign * ULPS[name] / 2**23, rel=0.01)
    assert float(fn(x)) == exact


@pytest.mark.parametrize("chapter", packaged_book().chapters, ids=lambda chapter: chapter.name)
def test_float64_cells_run_on_the_cpu(chapter):
    for cell in re.findall(r"(?ms)^```\{code-cell\}.*?\n(.*?)^```$", chapter.text):
        if "enable_x64" not in cell:
            continue
        tree = ast.parse(re.sub(r"(?m)^[:%].*$", "", cell))
        blocks = (node for node in ast.walk(tree) if isinstance(node, ast.With))
        headers = [", ".join(map(ast.unparse, block.items)) for block in blocks]
        placed = sum("enable_x64" in header and ON_THE_CPU in header for header in headers)
        advice = f"write `with jax.enable_x64(True), {ON_THE_CPU}:` in\n{cell}"
        assert placed == ast.unparse(tree).count("enable_x64"), advice
