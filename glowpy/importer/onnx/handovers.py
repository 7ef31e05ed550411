"""Finds how an ONNX model computes a carried output from its input."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from glowpy.importer.staging.nodes import Node, SourceGraph
from glowpy.runtime.carried import Handover

_CACHES = {
    "Attention": (3, 2),
    "com.microsoft.Attention": (3, 3),
    "com.microsoft.GroupQueryAttention": (2, 2),
    "com.microsoft.MultiHeadAttention": (5, 2),
}
"""For each operator, its past input's index less its present output's, and the growing axis."""
_PASSING = ("Identity", "Cast")


class Handovers:
    def __init__(self, graph: SourceGraph, outer: Handovers | None = None) -> None:
        self._graph, self._outer = graph, outer
        self._producers = {name: node for node in graph.nodes for name in node.outputs}
        self._arms: dict[SourceGraph, Handovers] = {}

    def of(self, output: str, input: str) -> Handover:
        ways = set(self._ways(output, input))
        axes = {way.axis for way in ways} - {None}
        return Handover(
            axes.pop() if len(axes) == 1 else None,
            is_kept=all(way.is_kept for way in ways),
            may_be_omitted=len(ways) > 1 and any(way.may_be_omitted for way in ways),
            joined_axes=frozenset(self._joined_axes[input]),
        )

    @cached_property
    def _joined_axes(self) -> defaultdict[str, set[int]]:
        axes, graphs = defaultdict[str, set[int]](set), [self._graph]
        for node in (node for graph in graphs for node in graph.nodes):
            graphs += node.subgraphs
            for name in node.inputs if node.op_type == "Concat" else ():
                axes[name].add(node.attributes["axis"])
        return axes

    def _ways(self, name: str, input: str) -> Iterator[Handover]:
        """How the tensor derives from the input, for each path through the branches."""
        if name in self._graph.constants:
            yield Handover(may_be_omitted=self._graph.constants[name].size == 0)
        elif node := self._producers.get(name):
            yield from self._ways_through(node, list(node.outputs).index(name), input)
        elif self._outer:
            yield from self._outer._ways(name, input)
        else:
            yield Handover(is_kept=name == input)

    def _ways_through(self, node: Node, place: int, input: str) -> Iterator[Handover]:
        if node.op_type == "If":
            for arm in node.subgraphs:
                inner = self._arms[arm] = self._arms.get(arm) or Handovers(arm, self)
                for name in arm.outputs[place : place + 1]:
                    yield from inner._ways(name, input)
        elif node.op_type in _PASSING:
            yield from self._ways(node.inputs[0], input)
        elif extended := self._extended_by(node, place):
            past, axis = extended
            for way in self._ways(past, input):
                yield Handover(axis) if way.is_kept or way.axis == axis else Handover()
        else:
            yield Handover()

    def _extended_by(self, node: Node, place: int) -> tuple[str, int] | None:
        """The input that this result begins with, and the axis."""
        if node.op_type == "Concat":
            constants = self._graph.constants
            parts = (name for name in node.inputs if name not in constants or constants[name].size)
            return next(parts, ""), node.attributes["axis"]
        if node.op_type not in _CACHES or node.attributes.get("sliding_window_cache"):
            return None
        distance, axis = _CACHES[node.op_type]
        has_past = place in (1, 2) and place + distance < len(node.inputs)
        return (node.inputs[place + distance], axis) if has_past else None
