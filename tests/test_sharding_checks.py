"""The checks on placement and collectives, and what they say on a single device."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import NamedSharding, P

from jaxtutor.grading.sharding import (
    expect_collectives,
    expect_committed,
    expect_sharding,
    grading_mesh,
    list_collectives,
    several_devices,
)
from jaxtutor.grading.verdict import Failure

pytestmark = pytest.mark.anystack


def test_a_sharding_passes_however_it_is_spelt_and_nothing_else_does():
    data = np.ones((4, 4), np.float32)
    with grading_mesh(data=2, model=2) as mesh:
        wanted = NamedSharding(mesh, P("data"))
        expect_sharding([jax.device_put(data, P("data", None))], wanted, "")
        elsewhere = jax.make_mesh((2, 2), ("data", "model"), devices=jax.devices()[:4])
        wrong = [P(), P("model"), P(None, "data"), NamedSharding(elsewhere, P("data"))]
        for result in [data, *(jax.device_put(data, spec) for spec in wrong)]:
            with pytest.raises(Failure, match="not sharded as asked"):
                expect_sharding(result, wanted, "")
    assert jax.sharding.get_abstract_mesh().empty


def test_being_on_a_device_is_not_being_committed_to_it():
    device = several_devices(2)[0]
    with jax.default_device(device):
        x = jnp.ones(2)
    expect_committed(jax.device_put(x, device), device, "")
    with pytest.raises(Failure, match="not committed"):
        expect_committed(x, device, "")


def test_collectives_are_named_counted_and_limited():
    def gather(x):
        return jax.reshard(x, P())

    with grading_mesh(data=4):
        x = jax.device_put(np.ones((8, 4), np.float32), P("data"))
        assert list_collectives(jnp.sin, x) == []
        assert list_collectives(jnp.sum, x) == [("all-reduce", 1)]
        assert list_collectives(lambda x: jax.reshard(x, P(None, "data")), x) == [("all-to-all", 8)]
        expect_collectives(gather, x, only=["all-gather"], at_most=32, cause="")
        for limit in ({"only": ["all-reduce"]}, {"only": []}, {"at_most": 31}):
            with pytest.raises(Failure) as raised:
                expect_collectives(gather, x, cause="", **limit)
            assert raised.value.evidence["actual"] == "all-gather of 32 numbers"


ON_ONE_DEVICE = """
import jax
from answers import define
from jaxtutor import check
from jaxtutor.exercises import chapter_exercises
from jaxtutor.structure import packaged_book

assert jax.device_count() == 1
graded = {"clip_and_centre", "loss_history", "exact_projection"}
graded |= {"process_share", "epoch_share", "train_and_save"}
for chapter in ("09_devices", "10_sharding", "14_multi_process"):
    for exercise in chapter_exercises(packaged_book().chapter(chapter)):
        verdict = check(exercise.name, define(exercise.solution, exercise.name))
        assert verdict.passed == (exercise.name in graded), exercise.name
        assert verdict.passed or '"jax_num_cpu_devices", 8' in verdict.message, exercise.name
"""


def test_one_device_gets_a_real_grade_or_the_way_to_get_more():
    tests = Path(__file__).parent
    env = os.environ | {"PYTHONPATH": f"{tests}{os.pathsep}{tests.parent}"}
    env |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}
    done = subprocess.run([sys.executable, "-c", ON_ONE_DEVICE], env=env, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
