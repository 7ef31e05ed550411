"""Finds the updates of a state or an inout that need no copy of it."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.graph.graph import Graph
from glowpy.ir.generated import TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Storage, Value


def updates_in_place(graph: Graph, nodes: Sequence[Instruction]) -> set[Value]:
    """The results that may overwrite what they update, when the nodes run in this order."""
    if not (updates := graph.state_updates()):
        return set()
    places = {node: place for place, node in enumerate(nodes)}
    last_reads = _last_reads(graph, nodes)
    found: set[Value] = set()
    for result, state in updates.items():
        start, node = graph.starts_as[result], graph.producers[result]
        is_chained = start is state or start in found
        shared = sum(_viewed(graph, value) is start for value in graph.arguments(node)) > 1
        if (
            is_chained
            and not shared
            and last_reads[start] == places[node]
            and state.storage is Storage.INOUT
        ):
            found.add(result)
    return found


def _last_reads(graph: Graph, nodes: Sequence[Instruction]) -> dict[Value, int]:
    """Reading a view reads what it views, and the caller reads the outputs after every node."""
    reads = [*map(graph.arguments, nodes), list(graph.outputs.values())]
    return {_viewed(graph, value): place for place, values in enumerate(reads) for value in values}


def _viewed(graph: Graph, value: Value) -> Value:
    while view := graph.producer(value, TensorView):
        value = view.src
    return value
