"""Finds the updates of a state or an inout that need no copy of it, and orders nodes for them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from glowpy.graph.graph import Graph
from glowpy.ir.generated import TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Storage, Value
from glowpy.support.arrays import LentArray
from glowpy.types import dims

_LARGEST_COPIED_BYTES = 16 * 1024
"""A state this small is copied at the end, which is free and keeps a failed call atomic."""


def with_updates_in_place(
    graph: Graph, nodes: Sequence[Instruction]
) -> tuple[Sequence[Instruction], set[Value]]:
    """The nodes in the order to run them, and the results that may overwrite what they update."""
    updates = {new: held for new, held in graph.state_updates().items() if not _is_copied(held)}
    if not updates:
        return nodes, set()
    of_states = {new for new, held in updates.items() if held.storage is Storage.STATE}
    nodes = _postponing(graph, nodes, of_states)
    reads = [*map(graph.arguments, nodes), list(graph.outputs.values())]
    viewed = [[_viewed(graph, value) for value in values] for values in reads]
    last_reads = {value: place for place, values in enumerate(viewed) for value in values}
    found: set[Value] = set()
    for place, node in enumerate(nodes):
        for result in filter(updates.__contains__, node.results):
            start = graph.starts_as[result]
            is_expendable = last_reads[start] == place and viewed[place].count(start) == 1
            if is_expendable and (start is updates[result] or start in found):
                found.add(result)
    return nodes, found


def _is_copied(held: Value) -> bool:
    """Whether the state is updated by a final copy. A trainer's is, so that steps are atomic."""
    is_small = dims.provably_at_most(held.type.nbytes, _LARGEST_COPIED_BYTES)
    return held.storage is Storage.STATE and (is_small or isinstance(held.data, LentArray))


def _postponing(
    graph: Graph, nodes: Sequence[Instruction], results: Collection[Value]
) -> list[Instruction]:
    """Move these results and their users last. The other nodes may read the old state, or fail."""
    early: list[Instruction] = []
    late: list[Instruction] = []
    awaited, has_late_effect = set(results), False
    for node in nodes:
        waits = not awaited.isdisjoint((*node.results, *graph.arguments(node)))
        if waits or (node.side_effects and has_late_effect):
            awaited.update(node.results)
            has_late_effect |= node.side_effects
            late.append(node)
        else:
            early.append(node)
    return early + late


def _viewed(graph: Graph, value: Value) -> Value:
    while view := graph.producer(value, TensorView):
        value = view.src
    return value
