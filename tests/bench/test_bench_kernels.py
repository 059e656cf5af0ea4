import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtutor.bench import blocks, normalize, outer_mod, soft_light

pytestmark = pytest.mark.anystack


def test_rounding_by_bits_agrees_with_round():
    levels = np.arange(0, 255.01, 0.125, dtype=np.float32)
    for convert in (soft_light.to_bytes, jax.jit(soft_light.to_bytes)):
        np.testing.assert_array_equal(convert(levels), np.round(levels).astype(np.uint8))


def test_the_formula_at_values_worked_out_on_paper():
    a, b = jnp.array([0.25, 0.25, 0.25]), jnp.array([0.0, 0.5, 1.0])
    np.testing.assert_allclose(soft_light.soft_light(a, b), [0.0625, 0.25, 0.5])


def test_every_step_of_soft_light_for_every_level_and_colour():
    image = np.arange(256, dtype=np.uint8)[None, :, None].repeat(3, axis=2)
    rows = image.reshape(1, -1)
    tuned = soft_light.jit_wide(soft_light.blend_rows)
    for colour in (np.arange(258) % 256).astype(np.uint8).reshape(-1, 3):
        expected = soft_light.blend_numpy(image, colour).astype(int)
        for result in (
            soft_light.blend_into(jnp.zeros_like(image), image, colour),
            soft_light.blend_bits(jnp.zeros_like(image), image, colour),
            tuned(jnp.zeros_like(rows), rows, soft_light.row_weights(colour, 256)),
        ):
            assert np.abs(np.reshape(result, image.shape) - expected).max() <= 1


@pytest.mark.parametrize(("rows", "offset"), [(7, 0), (12, 0), (20_000, 3), (20_000, 1e4)])
def test_wide_normalising_is_accurate_at_any_height_and_mean(rows, offset):
    X = np.random.default_rng(0).normal(offset, 1, (rows, 10)).astype(np.float32)
    exact = normalize.normalize(X.astype(np.float64))
    error = np.abs(np.asarray(normalize.normalize_wide(jnp.zeros_like(X), X)) - exact).max()
    assert error <= max(np.abs(normalize.normalize(X) - exact).max(), 1e-6)


@pytest.mark.parametrize(("cores", "length"), [(1, 25), (3, 0), (3, 5), (3, 101)])
def test_blocks_cover_every_index_once(cores, length, monkeypatch):
    seen = []
    with ThreadPoolExecutor(cores) as pool:
        monkeypatch.setattr(blocks, "_threads", lambda: (pool, cores))
        blocks.in_blocks(lambda block: seen.extend(range(length)[block]), length, 10)
    assert sorted(seen) == list(range(length))


@pytest.mark.parametrize("n", [10, 1001])
def test_numpys_tuned_table_with_and_without_threads(n):
    x = np.arange(n, dtype=np.int32) - 5
    table = outer_mod.outer_mod_numpy(np.full((n, n), -1, np.int32), x)
    np.testing.assert_array_equal(table, np.outer(x, x) % 256)


@pytest.mark.parametrize("count", [1, 2, 70_001])
def test_numpys_table_of_pairs_for_odd_and_even_pictures(count):
    pixels = np.random.default_rng(0).integers(0, 256, (count, 3), np.uint8)
    colour = np.array([235, 86, 20], np.uint8)
    run = soft_light.look_up_numpy(pixels, soft_light.blend_numpy(np.arange(256)[:, None], colour))
    np.testing.assert_array_equal(run(), soft_light.blend_numpy(pixels, colour))


def test_the_photograph_needs_no_opencv(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    picture = soft_light.galaxies(30, 20)
    assert (picture.shape, picture.dtype) == ((20, 30, 3), np.uint8) and picture.flags.writeable


def test_the_table_lands_in_the_donated_buffer():
    x = jnp.arange(-20, 20)
    out = jnp.zeros((40, 40), jnp.int32).block_until_ready()
    address = out.unsafe_buffer_pointer()
    table = outer_mod.outer_mod_into(out, x)
    assert table.unsafe_buffer_pointer() == address
    np.testing.assert_array_equal(table, np.outer(x, x) % 256)


def test_no_cpu_option_reaches_an_accelerator(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "jit", lambda kernel, **options: options)
    assert soft_light.jit_wide(soft_light.blend_rows)["compiler_options"] == {}
