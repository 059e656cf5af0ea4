"""Chapter 13's own cell, on made-up traces in each backend's style. None came from a device."""

import re
from pathlib import Path
from unittest.mock import MagicMock

import jax
import numpy as np
import pytest

from jaxtutor.structure import Book

pytestmark = pytest.mark.anystack

PROGRAM = """ENTRY %main.3 (X.1: f32[8,2]) -> f32[8,2] {
  %X.1 = f32[8,2]{1,0} parameter(0)
  %reduce-window = f32[2]{0} fusion(%X.1), kind=kInput, calls=%fused_computation
  ROOT %fusion.1 = f32[8,2]{1,0} fusion(%X.1, %reduce-window), kind=kLoop
}"""
STYLES = {
    "cpu": ["reduce-window", "fusion.1"],
    "gpu": ["reduce_window", "fusion_1"],
    "tpu": [
        "%reduce-window = f32[2]{0:T(128)} fusion(f32[8,2]{0,1:T(2,128)} %X.1), kind=kInput",
        "%fusion.1 = f32[8,2]{0,1:T(2,128)} fusion(f32[2]{0:T(128)} %reduce-window), kind=kLoop",
    ],
}


def read_profile(names, folder):
    """Run the cell on a trace in which the i-th name lasts i µs. Return its figure's axes."""
    events = metadata = ""
    for i, name in enumerate([*names, "jit_normalize(123)"], 1):
        events += f"events {{ metadata_id: {i} offset_ps: {i}0000000 duration_ps: {i}000000 }} "
        metadata += f'event_metadata {{ key: {i} value {{ id: {i} name: "{name}" }} }} '
    text = f'planes {{ name: "device" lines {{ name: "XLA Ops" {events} }} {metadata} }}'
    trace = jax.profiler.ProfileData.text_proto_to_serialized_xspace(text)
    (folder / "made-up.xplane.pb").write_bytes(trace)

    chapter = Book(Path(__file__).parents[1]).chapter("13_performance")
    (cell,) = (block for block in chapter.text.split("```") if "ProfileData" in block)
    plain, plt, axes = MagicMock(), MagicMock(), MagicMock()
    plain.lower().compile().as_text.return_value = PROGRAM
    plt.subplots.return_value = None, axes
    scope = {"jax": jax, "np": np, "re": re, "Path": Path, "plt": plt}
    code = re.sub(r"^(\{code-cell\}|:\w+:.*)$", "", cell, flags=re.MULTILINE)
    exec(code, scope | {"plain": plain, "X": None, "folder": str(folder)})
    return axes


@pytest.mark.parametrize("backend", STYLES)
def test_each_loop_gets_a_bar_under_its_short_name(backend, tmp_path):
    axes = read_profile(STYLES[backend], tmp_path)
    axes.barh.assert_called_once_with(["reduce-window", "fusion.1"], [1, 2])


def test_a_trace_with_no_known_name_says_where_to_look(tmp_path, capsys):
    read_profile(["something else"], tmp_path).barh.assert_not_called()
    assert "Perfetto" in capsys.readouterr().out
