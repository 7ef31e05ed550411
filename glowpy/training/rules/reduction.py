"""Gradients of reductions."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.graph.builder import Builder
from glowpy.graph.terms import Term
from glowpy.ir import generated as ops
from glowpy.ir.value import Value
from glowpy.training.differentiation import Gradients, gradient


@gradient(ops.BatchedReduceAdd)
def total(g: Builder, node: ops.BatchedReduceAdd, grad: Value) -> Gradients:
    return [g.broadcast_to(_kept(g, grad, node.batch, [node.axis]).value, node.batch.type.shape)]


@gradient(ops.BatchedReduceProd)
def product(g: Builder, node: ops.BatchedReduceProd, grad: Value) -> Gradients:
    """Dividing the product by each factor would fail at a zero."""
    before, after = (
        Term(g, g.cum_prod(node.batch, dim=node.axis, exclusive=True, reverse=reverse))
        for reverse in (False, True)
    )
    return [(before * after * _kept(g, grad, node.batch, [node.axis])).value]


@gradient(ops.BatchedReduceMax, ops.BatchedReduceMin)
def extreme(
    g: Builder, node: ops.BatchedReduceMax | ops.BatchedReduceMin, grad: Value
) -> Gradients:
    """Equal extremes share the gradient."""
    d, y = (_kept(g, value, node.batch, node.axes) for value in (grad, node.dest))
    is_extreme = Term(g, node.batch).equals(y)
    return [(d / is_extreme.cast(grad.type.kind).sum(*node.axes)).where(is_extreme, 0).value]


@gradient(ops.CumSum)
def running_sum(g: Builder, node: ops.CumSum, grad: Value) -> Gradients:
    return [g.cum_sum(grad, dim=node.dim, exclusive=node.exclusive, reverse=not node.reverse)]


def _kept(g: Builder, reduced: Value, batch: Value, axes: Sequence[int]) -> Term:
    """The value with the reduced axes kept, at size 1."""
    shape = (1 if axis in axes else size for axis, size in enumerate(batch.type.shape))
    return Term(g, reduced).reshape(*shape)
