"""Learns the ranges of activations by running the float graph with QuantizationProfile nodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from glowpy.api import compile
from glowpy.formats import uncached
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.value import Value
from glowpy.quantization.batches import Feeds
from glowpy.quantization.layer import Layer
from glowpy.quantization.ranges import Histogram
from glowpy.support.arrays import Array
from glowpy.support.names import Names
from glowpy.support.progress import map_with_progress

_BINS = 2048


def activation_names(layers: Iterable[Layer]) -> dict[Value, str]:
    """A unique profile key for each activation, since values in a graph may share a name."""
    names = Names()
    distinct = dict.fromkeys(value for layer in layers for value in layer.activations)
    return {value: names.fresh(value.name) for value in distinct}


def calibrate(
    graph: Graph, names: Mapping[Value, str], batches: Sequence[Feeds]
) -> dict[str, Histogram]:
    """A tensor that never held a finite value gets no histogram."""
    model = compile(uncached(_instrumented(graph, names)))
    totals: dict[str, Array] = {}
    map_with_progress(lambda feeds: totals.update(model.run(feeds)), batches, "Calibrating")
    histograms = {}
    for name in names.values():
        low, high = totals[f"range of {name}"].tolist()
        if any(counts := tuple(map(int, totals[f"counts of {name}"]))):
            histograms[name] = Histogram(low, high, counts)
    return histograms


def _instrumented(graph: Graph, names: Mapping[Value, str]) -> Graph:
    """The histograms are state, so each call returns the totals so far."""
    g = Builder(graph.clone())
    g.graph.outputs = {}
    for value, name in names.items():
        counts, bounds = (g.state(name, np.zeros(size, np.float32)) for size in (_BINS, 2))
        counts, bounds = g.quantization_profile(value, counts, bounds, name=name)
        g.output(f"counts of {name}", counts)
        g.output(f"range of {name}", bounds)
    return g.graph
