"""The headline, on invented round numbers."""

import json
import re
from pathlib import Path

import pytest
from tiny_book import ROOT

from jaxtutor.bench import headline
from jaxtutor.bench.records import load_run, load_runs
from jaxtutor.bench.registry import NAMES, find_workload
from jaxtutor.bench.workload import PEERS
from jaxtutor.site import bench_page

TEMPLATE = load_run(Path(__file__).with_name("format_1.json"))


def run_of(backend="cpu", size=10_000, **medians):
    like = TEMPLATE["results"][0] | {"size": size, "spread_s": 0.25}
    results = [like | {"variant": name, "median_s": median} for name, median in medians.items()]
    environment = TEMPLATE["environment"] | {"backend": backend}
    return TEMPLATE | {"environment": environment, "results": results, "absent": []}


def save(folder, **runs):
    for name, run in runs.items():
        (folder / f"{name.replace('_', '-')}.json").write_text(json.dumps(run))


@pytest.mark.parametrize(
    ("medians", "shown"),
    [
        ({"numpy": 60, "numpy_tuned": 6, "torch": 8, "jax_tuned": 2}, "3.0× tuned NumPy: wins"),
        ({"numba": 2.2, "jax_jit": 9, "jax_tuned": 2, "limit": 1}, "1.1× Numba: level"),
        ({"numpy": 9, "torch": 1, "jax_jit": 4}, "0.25× PyTorch: loses"),
        ({"numba": 0.02, "jax_jit": 0.2}, "0.10× Numba: loses"),  # However noisy.
    ],
)
def test_the_fastest_jax_meets_the_fastest_peer_and_never_its_own_copy(medians, shown):
    assert headline.run_table(run_of(**medians))[1:] == [["outer_mod, n = 10,000", shown]]


def test_the_readme_quotes_the_saved_runs():
    runs = load_runs(ROOT / "book" / "reference").values()
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    cpu, gpu = headline.headline_figures(runs), headline.headline_figures(runs, "gpu")
    figures = [*cpu.values(), *gpu.values()]
    assert [figure for figure in figures if figure not in readme] == []


def test_variants_that_change_the_numbers_stay_out_of_the_headline_and_state_their_quality():
    run = run_of(torch=8, jax_tuned=4, torch_int8=2, jax_int8=1)
    for result in run["results"][2:]:
        result |= {"perplexity_ratio": 1.01, "same_next_token": 0.95}
    assert headline.run_table(run)[1][1] == "2.0× PyTorch: wins"
    assert ["1.010×" in note and "95.0%" in note for note in headline.run_notes(run)] == [True] * 2


def test_one_side_alone_has_no_headline():
    assert headline.run_table(run_of(jax_jit=1, limit=1)) == []
    assert headline.run_table(run_of(numpy=1, limit=1)) == []


def test_a_range_covers_one_backend_at_full_size():
    runs = [
        run_of(torch=3, jax_tuned=2),
        run_of(numba=1, jax_tuned=2),
        run_of(size=100, numba=1, jax_tuned=50),
        run_of("gpu", torch=1, jax_tuned=4),
    ]
    assert headline.headline_figures(runs) == {"outer_mod": "0.50–1.5× Numba or PyTorch"}
    assert headline.headline_figures(runs, "gpu") == {"outer_mod": "0.25× PyTorch"}


def test_the_page_names_the_losses_and_the_runs_without_tuned_numpy(tmp_path):
    save(
        tmp_path,
        benchmarks=run_of(numpy=60, numpy_tuned=6, jax_tuned=2),
        benchmarks_small=run_of(size=10, numpy=1, numpy_tuned=1, jax_jit=10),
        benchmarks_gpu=run_of("gpu", numpy=60, torch=1, jax_tuned=4, limit=3),
    )
    page = bench_page.headline_markdown(tmp_path)
    assert "| `outer_mod` | 3.0× tuned NumPy: **wins** | 0.25× PyTorch: **loses** |" in page
    assert "`outer_mod` at n = 10 (0.10× plain NumPy)" in page
    assert "PyTorch is 3.0× as fast as the JAX fill" in page
    (flagged,) = (line for line in page.splitlines() if "no tuned NumPy" in line)
    assert "beside" in flagged


def test_the_page_gets_the_headline_and_then_the_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(bench_page, "_picture", lambda run: "")
    save(tmp_path, benchmarks=run_of(numba=6, jax_tuned=2))
    page = bench_page.filled_page(f"{bench_page.HEADLINE_MARKER}\n{bench_page.MARKER}", tmp_path)
    assert page.index("3.0× Numba: **wins**") < page.index("## Results on the CPU")


def test_more_runs_take_no_heading_from_the_main_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(bench_page, "_picture", lambda run: "")
    cpu, gpu = run_of(numpy=6, jax_tuned=2), run_of("gpu", numpy=6, jax_tuned=1)
    save(tmp_path, benchmarks=cpu, benchmarks_a=cpu, benchmarks_b=gpu, benchmarks_gpu=gpu)
    workload = "A table of products, modulo 256 (outer_mod)"
    assert re.findall(r"^#+ (.*)", bench_page.runs_markdown(tmp_path), re.MULTILINE) == [
        *("Results on the CPU", "Against the targets", workload, "Results on another CPU (a)"),
        *("Results on the GPU", workload, "Results on another GPU (b)"),
    ]


@pytest.mark.parametrize("name", NAMES)
def test_no_speed_target_picks_a_slow_peer(name):
    workload = find_workload(name)
    (rivals,) = {
        frozenset(named)
        for target in workload.targets
        if target.key == "median_s" and (named := {*target.of, target.to} & set(PEERS))
    }
    assert rivals == set(PEERS) or workload.untuned_peer


def test_the_books_runs_headline_every_workload():
    runs = load_runs(Path(__file__).parents[2] / "book" / "reference").values()
    figures = headline.headline_figures(runs)
    assert tuple(figures) == NAMES and figures["generate"].endswith("untuned transformers")
