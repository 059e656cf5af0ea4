"""A run as a figure: one panel for each workload, at its largest size."""

from matplotlib.figure import Figure

from jaxtutor.bench.records import Record
from jaxtutor.bench.report import cases, size_label, variant_label
from jaxtutor.helpers.timing import format_time

JAX, OTHER, FILL_OR_COPY = "#0072B2", "#E69F00", "#777777"


def draw_run(run: Record) -> Figure:
    """Dots, not bars: on a logarithmic axis a bar's length means nothing."""
    largest = {name: (size, results) for (name, size), results in cases(run).items()}
    heights = [len(results) + 1 for _, results in largest.values()]
    figure = Figure(figsize=(6.5, 0.25 * sum(heights) + 0.6 * len(heights)), layout="constrained")
    panels = figure.subplots(len(largest), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (name, (size, results)) in zip(panels, largest.items()):
        times = [result["median_s"] for result in results.values()]
        colours = [
            FILL_OR_COPY if v == "limit" else JAX if v.startswith("jax") else OTHER for v in results
        ]
        labels = [variant_label(name, variant) for variant in results]
        axes.scatter(times, labels, c=colours, s=55, zorder=3)
        for row, time in enumerate(times):
            axes.annotate(
                format_time(time), (time, row), (7, 0), textcoords="offset points", va="center"
            )
        span = max(max(times) / min(times), 10)
        axes.set(xscale="log", xlim=(min(times) / span**0.08, min(times) * span**1.2))
        axes.set_ylim(len(times) - 0.4, -0.6)
        axes.set_title(f"{name}, {size_label(size)}", loc="left", fontweight="bold", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("median time per call (s), logarithmic; further left is faster")
    return figure
