"""Finds the nodes that a user wants left in float."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase

from glowpy.errors import unknown
from glowpy.graph.graph import Graph
from glowpy.ir.instruction import Instruction


def kind_of(graph: Graph, node: Instruction) -> str:
    """The node's operator in the source model, or else its instruction's name."""
    return graph.source_kinds.get(node.name, type(node).__name__)


def excluded_nodes(written: Graph, optimised: Graph, entries: Iterable[str]) -> set[Instruction]:
    """An entry is a node's name, a pattern for names, an operator or an instruction.

    It may match a node that optimising has removed, but one that matches nothing is a mistake.
    """
    nodes, excluded = [*written.nodes, *optimised.nodes], set()
    labels = {node: (node.name, kind_of(written, node), type(node).__name__) for node in nodes}
    for entry in entries:
        matches = {n for n in nodes if entry in labels[n] or fnmatchcase(n.name, entry)}
        if not matches:
            known = sorted({label for own in labels.values() for label in own if label})
            raise unknown("node or kind", entry, known, "exclude")
        excluded |= matches
    return excluded
