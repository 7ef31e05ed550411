"""Learns the ranges of activations by running the float graph with QuantizationProfile nodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from glowpy.compiler import compile
from glowpy.errors import GlowError
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.value import Names, Value
from glowpy.progress import map_with_progress
from glowpy.quantization.batches import Feeds
from glowpy.quantization.layer import Layer
from glowpy.quantization.ranges import Histogram

_BINS = 2048


def named_activations(layers: Iterable[Layer]) -> dict[str, Value]:
    """By the names that they have in a profile."""
    names = Names()
    distinct = dict.fromkeys(value for layer in layers for value in layer.activations)
    return {names.fresh(value.name): value for value in distinct}


def calibrate(
    graph: Graph, activations: Mapping[str, Value], batches: Sequence[Feeds]
) -> dict[str, Histogram]:
    model = compile(_instrumented(graph, activations))
    totals = map_with_progress(model.run, batches, "Calibrating")[-1]
    histograms = {}
    for name in activations:
        low, high = totals[f"range of {name}"].tolist()
        counts = tuple(map(int, totals[f"counts of {name}"]))
        if not any(counts):
            raise GlowError("the calibration data gives it no finite value", f"tensor {name!r}")
        histograms[name] = Histogram(low, high, counts)
    return histograms


def _instrumented(graph: Graph, activations: Mapping[str, Value]) -> Graph:
    """The histograms are state, so each call returns the totals so far."""
    g = Builder(graph.clone())
    g.graph.outputs = {}
    for name, value in activations.items():
        counts, bounds = (g.state(name, np.zeros(size, np.float32)) for size in (_BINS, 2))
        counts, bounds = g.quantization_profile(value, counts, bounds, name=name)
        g.output(f"counts of {name}", counts)
        g.output(f"range of {name}", bounds)
    return g.graph
