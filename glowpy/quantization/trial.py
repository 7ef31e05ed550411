"""Tries each layer's quantized form on its own, with one compilation for all of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import starmap

import numpy as np

from glowpy.api import compile
from glowpy.formats import uncached
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.value import Storage, Value
from glowpy.quantization.batches import Feeds
from glowpy.quantization.distance import Results, output_errors, relative_error
from glowpy.quantization.layer import Layer, QuantizedTypes, duplicate
from glowpy.quantization.rewriting import substituted
from glowpy.support.arrays import Array
from glowpy.support.names import Names
from glowpy.support.progress import map_with_progress
from glowpy.types import dims
from glowpy.types.tensors import TensorType


class Trial:
    """Computes every layer both ways. An extra input says which layer passes its error on."""

    def __init__(self, graph: Graph, layers: Sequence[Layer], types: QuantizedTypes) -> None:
        self._layers, self._types = layers, types
        self._names = Names()
        for name in {*graph.inputs, *graph.outputs}:
            self._names.fresh(name)
        self._choice = Value(self._names.fresh("choice"), TensorType("int64", ()), Storage.INPUT)
        self._squares: dict[Layer, list[str]] = {}
        both_ways = {layer.node: partial(self._both_ways, layer) for layer in layers}
        trial = substituted(graph, both_ways)
        trial.inputs[self._choice.name] = self._choice
        self._model = compile(uncached(trial))

    def own_errors(self, batches: Sequence[Feeds]) -> dict[Layer, float]:
        """The error of each layer's result, given exact inputs."""

        def squares(feeds: Feeds) -> Array:
            results = self._run(feeds, None)
            pairs = (self._squares[layer] for layer in self._layers)
            return np.array([[results[n].sum(dtype=np.float64) for n in pair] for pair in pairs])

        sums = np.sum(map_with_progress(squares, batches, "Measuring the layers"), axis=0).tolist()
        return dict(zip(self._layers, starmap(relative_error, sums), strict=True))

    def sensitivity(
        self, layer: Layer, batches: Sequence[Feeds], expected: Sequence[Results]
    ) -> float:
        """The worst output's error when this layer alone is quantized."""
        actual = (self._run(feeds, layer) for feeds in batches)
        return max(output_errors(actual, expected).values())

    def _run(self, feeds: Feeds, chosen: Layer | None) -> Results:
        place = -1 if chosen is None else self._layers.index(chosen)
        return self._model.run({**feeds, self._choice.name: np.array(place, np.int64)})

    def _both_ways(self, layer: Layer, g: Builder) -> Value:
        exact = duplicate(g, layer.node, {})
        quantized = layer.quantized(g, self._types)
        difference = g.subtract(quantized, exact)
        self._squares[layer] = [self._output_squares(g, value) for value in (difference, exact)]
        place = g.full_like(self._choice, self._layers.index(layer))
        is_chosen = g.broadcast_to(g.element_cmp_eq(self._choice, place), exact.type.shape)
        return g.element_select(is_chosen, quantized, exact)

    def _output_squares(self, g: Builder, value: Value) -> str:
        """Summed along the last axis only: a longer sum would be inexact in float32."""
        shape = value.type.shape
        rows = g.reshape(value, (dims.product(shape[:-1]), dims.product(shape[-1:])))
        name = self._names.fresh("squares")
        g.output(name, g.batched_reduce_add(g.multiply(rows, rows), axis=1))
        return name
