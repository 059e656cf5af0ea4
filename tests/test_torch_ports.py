"""The porting exercises are graded with NumPy. Here their solutions meet PyTorch itself."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from answers import define
from tiny_book import BOOK

from jaxtutor.exercises import chapter_exercises
from jaxtutor.grading.values import seeded_normal

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch", reason="needs torch: not installed")

CHAPTER = BOOK.chapter("18_from_pytorch")


def solve(name, *args):
    (exercise,) = (e for e in chapter_exercises(CHAPTER) if e.name == name)
    with jax.default_matmul_precision("highest"):
        return define(exercise.solution, name)(*args)


def expect_close(ours, theirs):
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(a, b.detach().numpy(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("port_standardise", [(3, 4)]),
        ("port_backward", [(3,), (5, 3), (5, 3), (5,)]),
        ("port_batch_norm", [(4, 3), (3,), (3,)]),
    ],
)
def test_a_solution_matches_the_original_that_the_chapter_prints(name, shapes):
    pattern = rf"```python\n([^`]*)```\s*<!-- exercise: {name} -->"
    names = {"F": torch.nn.functional}
    exec(re.search(pattern, CHAPTER.text)[1], names)
    args = [seeded_normal(seed, *shape) for seed, shape in enumerate(shapes)]
    expect_close(solve(name, *map(jnp.array, args)), names["original"](*map(torch.tensor, args)))


def test_the_converted_weight_serves_features_with_channels_last():
    weight, image = seeded_normal(0, 5, 24), seeded_normal(1, 2, 3, 4)
    converted = np.asarray(solve("port_flattened", jnp.array(weight), 2, 3, 4))
    theirs = torch.nn.functional.linear(torch.tensor(image).flatten(), torch.tensor(weight))
    expect_close(image.transpose(1, 2, 0).ravel() @ converted, theirs)


def test_the_recurrence_is_that_of_nn_rnn():
    torch.manual_seed(0)
    rnn, xs = torch.nn.RNN(2, 3, bias=False), seeded_normal(0, 6, 2)
    weights = [jnp.array(w.detach().numpy()) for w in (rnn.weight_ih_l0, rnn.weight_hh_l0)]
    expect_close(solve("port_recurrence", *weights, jnp.array(xs)), rnn(torch.tensor(xs))[0])
