"""Sparse gradients of embedding tables: only the rows that were looked up."""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.generated import ElementAdd, EmbeddingGrad
from glowpy.ir.value import Value


def used_rows(g: Builder, grad: Value) -> tuple[Value, Value] | None:
    """The gradients of distinct rows, and their indices padded with -1. None if `grad` is dense."""
    if (lookups := _lookups(g.graph, grad)) is None:
        return None
    indices = g.concat(*(lookup.indices for lookup in lookups), axis=0)
    slices = g.concat(*(lookup.dest_grad for lookup in lookups), axis=0)
    # A row that was used several times takes one step, by the sum of its gradients.
    column = (indices.type.size, 1)
    places = g.rank_rows(g.reshape(indices, column))
    rows = g.scatter_data(g.full_like(indices, -1), g.reshape(places, column), indices)
    return g.embedding_grad(places, slices, slices.type), rows


def _lookups(graph: Graph, grad: Value) -> list[EmbeddingGrad] | None:
    found, pending = [], [grad]
    while pending:
        match graph.producers.get(pending.pop()):
            case EmbeddingGrad() as lookup:
                found.append(lookup)
            case ElementAdd() as addition:
                pending += addition.reads
            case _:
                return None
    return found
