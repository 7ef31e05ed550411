"""Gradients of gathers and scatters."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.builder import Builder
from glowpy.graph.terms import Term
from glowpy.ir import generated as ops
from glowpy.ir.value import Value
from glowpy.training.differentiation import Gradients, gradient
from glowpy.training.rules.embeddings import table_gradient
from glowpy.training.rules.movement import by_origins
from glowpy.types import dims
from glowpy.types.kinds import ElemKind


@gradient(ops.Gather)
def gather(g: Builder, node: ops.Gather, grad: Value) -> Gradients:
    axis = node.batch_dims
    indices = _from_the_start(Term(g, node.indices), node.data, axis)
    slices = _slices_first(g, grad, axis, node.indices.type.rank)
    return [_summed_slices(g, node.data, axis, indices, slices)]


@gradient(ops.WeightedGather)
def weighted_gather(g: Builder, node: ops.WeightedGather, grad: Value) -> Gradients:
    count, taps = node.indices.type.shape
    slices, data = (_slices_first(g, value, node.axis) for value in (grad, node.data))
    d = Term(g, slices).reshape(count, 1, *slices.type.shape[1:])
    indices = _from_the_start(Term(g, node.indices), node.data, node.axis)
    # A tap of weight zero uses no slice, and may have any index.
    weights, is_inside = Term(g, node.weights), indices.is_within(0, data.type.shape[0] - 1)
    used, shares = indices.where(abs(weights) > 0, -1), d * weights.reshape(count, taps, 1, 1)
    tapped = Term(g, g.gather(data, indices.where(is_inside, 0).value))
    return [
        _summed_slices(g, node.data, node.axis, used, shares.value),
        None,
        (d * tapped).sum(2, 3).reshape(count, taps).where(is_inside, 0).value,
    ]


@gradient(ops.GatherElements)
def gather_elements(g: Builder, node: ops.GatherElements, grad: Value) -> Gradients:
    zeros = g.full_like(node.data, 0)
    return [g.scatter_elements(zeros, node.indices, grad, dim=node.dim, reduction="ADD")]


@gradient(ops.TopK)
def top_k(g: Builder, node: ops.TopK, grad: Value, _: None) -> Gradients:
    zeros = g.full_like(node.input, 0)
    return [g.scatter_elements(zeros, node.indices, grad, dim=grad.type.rank - 1)]


@gradient(ops.ScatterData)
def scatter_data(g: Builder, node: ops.ScatterData, grad: Value) -> Gradients:
    if node.cumulative:
        return [grad, None, g.gather_nd(grad, node.indices)]
    return by_origins(g, node, grad)


@gradient(ops.ScatterElements)
def scatter_elements(g: Builder, node: ops.ScatterElements, grad: Value) -> Gradients:
    match node.reduction:
        case ops.ScatterReduction.ADD:
            return [grad, None, g.gather_elements(grad, node.indices, dim=node.dim)]
        case ops.ScatterReduction.NONE:
            return by_origins(g, node, grad)
    raise GlowError(f"it has no gradient under the reduction {node.reduction.name}")


def _from_the_start(indices: Term, data: Value, axis: int) -> Term:
    indices = indices.cast(ElemKind.INT64)
    return indices.where(indices >= 0, indices + data.type.shape[axis])


def _slices_first(g: Builder, x: Value, axis: int, rank: int = 1) -> Value:
    """Three axes: the `rank` from `axis` on, those before them, and those after them."""
    shape = x.type.shape
    groups = shape[:axis], shape[axis : axis + rank], shape[axis + rank :]
    return g.transpose(g.reshape(x, map(dims.product, groups)), shuffle=(1, 0, 2))


def _summed_slices(g: Builder, data: Value, axis: int, indices: Term, slices: Value) -> Value:
    if axis == 0:
        return table_gradient(g, data, indices, slices)
    sums = table_gradient(g, _slices_first(g, data, axis), indices, slices)
    return g.reshape(g.transpose(sums, shuffle=(1, 0, 2)), data.type.shape)
