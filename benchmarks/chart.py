"""Draws glowpy's time over the faster peer's, for each model and thread count."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.latency import Comparison

_COLOURS = ("#1f5fa8", "#8ab8e6", "#d98c1f", "#f2c57c")
_INCHES_PER_BAR = 0.15


def draw_chart(comparisons: Sequence[Comparison], machine: str, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    measured = [each for each in comparisons if each.lead is not None]
    models = list(dict.fromkeys(each.model for each in measured))
    counts = list(dict.fromkeys(each.threads for each in measured))
    height = 1.4 + _INCHES_PER_BAR * (len(counts) + 0.5) * len(models)
    axes = Figure((7.5, height), layout="constrained").add_subplot()
    thickness = 0.8 / len(counts)
    for number, threads in enumerate(counts):
        own = [each for each in measured if each.threads == threads]
        shift = (number - (len(counts) - 1) / 2) * thickness
        bars = axes.barh(
            [models.index(each.model) + shift for each in own],
            [each.lead for each in own],
            thickness,
            color=_COLOURS[number % len(_COLOURS)],
            label=f"{threads} thread{'s' * (threads > 1)}",
        )
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(models)), models)
    axes.set_ylim(len(models) - 0.4, -0.6)
    axes.set_xlim(0, max(1.25, 1.1 * max(each.lead for each in measured)))
    axes.set_xlabel(
        "glowpy's time over the faster of ONNX Runtime and OpenVINO (shorter is better)"
    )
    axes.set_title(machine, fontsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "glowpy"}):
        axes.figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
