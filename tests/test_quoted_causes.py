"""A verdict takes the cause of an error, and its fix, from the catalogue."""

import shutil

import pytest
from answers import carried_check, define

from jaxtutor import check
from jaxtutor.errors import catalogue
from jaxtutor.exercises.ch02_arrays import SetFirst
from jaxtutor.grading.causes import quote_catalogue
from jaxtutor.notebooks.set_up import set_up_code

pytestmark = pytest.mark.anystack


@pytest.mark.parametrize("name", catalogue.quoted_entries())
def test_an_entrys_reproduction_gets_its_cause_and_fix(name):
    entry = catalogue.entries()[name]
    lines = [line for line in entry.broken.splitlines() if "jax_num_cpu_devices" not in line]
    with pytest.raises(Exception) as caught:
        define("\n".join(lines), "")
    assert type(caught.value).__name__ in entry.raises.split("|")
    quoted = quote_catalogue(caught.value, catalogue.quoted_entries())
    assert quoted == f"{entry.cause} {entry.fix}"


def test_editing_an_entry_changes_the_verdict(tmp_path, monkeypatch):
    cause = catalogue.entries()["item-assignment"].cause
    shutil.copytree(catalogue.TOPICS, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.glob("*.toml"):
        text = path.read_text(encoding="utf-8")
        path.write_text(text.replace(cause, "A new cause."), encoding="utf-8")
    answer = define("def set_first(x, value): x[0] = value", "set_first")
    assert cause in check("set_first", answer).message

    edited = catalogue.read_catalogue(tmp_path)
    monkeypatch.setattr(catalogue, "entries", lambda: edited)
    for grader in (check, carried_check(set_up_code("", [SetFirst], draws=False))):
        assert (
            f"A new cause. {edited['item-assignment'].fix}" in grader("set_first", answer).message
        )


def test_an_exercises_own_cause_comes_first():
    message = check("slopes_along", define("def f(g, xs): return jax.grad(g)(xs)", "f")).message
    assert "scalar-output" in message
    assert catalogue.entries()["grad-needs-scalar"].cause not in message
