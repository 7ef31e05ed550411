"""Finds the gathers that only repeat each slice, as in enlarging an image by a whole factor."""

from __future__ import annotations

import numpy as np

from glowpy.graph.constant_views import constant_data
from glowpy.graph.graph import Graph
from glowpy.graph.rewriting import Rewriter, rewrite_graph
from glowpy.graph.rules import rewrite
from glowpy.ir.generated import Gather
from glowpy.ir.value import Value
from glowpy.types import dims

_SHORTEST_FUSED_RUN = 16


def repeat_by_broadcasting(graph: Graph) -> None:
    """It follows the choice of layouts, since a transpose cannot pass through the reshapes."""
    if not any(_factor(node) for node in graph if isinstance(node, Gather)):
        return
    fused = {value for node in graph if node.data_parallel for value in node.reads}

    @rewrite(Gather)
    def merge(g: Rewriter, node: Gather) -> Value | None:
        return _merged(g, node, is_fused=node.dest in fused)

    rewrite_graph(graph, [merge])


def _merged(g: Rewriter, node: Gather, is_fused: bool) -> Value | None:
    """Repeats along two axes are one broadcast, which writes each element once."""
    inner = g.graph.producer(node.data, Gather)
    if inner is None or inner.batch_dims == node.batch_dims or not g.has_one_use(node.data):
        return None
    factors = {each.batch_dims: _factor(each) for each in (inner, node)}
    if not all(factors.values()):
        return None
    run = dims.product(node.data.type.shape[max(factors) + 1 :])
    if is_fused and not dims.provably_at_most(_SHORTEST_FUSED_RUN, run):
        return None  # An elementwise loop would read through the broadcast, a run at a time.
    pairs = [(size, factors.get(axis, 1)) for axis, size in enumerate(inner.data.type.shape)]
    spaced = g.reshape(inner.data, [n for size, _ in pairs for n in (size, 1)])
    repeated = g.broadcast_to(spaced, [n for pair in pairs for n in pair])
    return g.reshape(repeated, node.dest.type.shape)


def _factor(node: Gather) -> int:
    """How often the gather repeats every slice, or 0 if it does something else."""
    indices, size = constant_data(node.indices), node.data.type.shape[node.batch_dims]
    if indices is None or indices.ndim != 1 or not isinstance(size, int) or size == 0:
        return 0
    factor = len(indices) // size
    return factor if factor and np.array_equal(indices, np.arange(size).repeat(factor)) else 0
