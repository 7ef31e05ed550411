"""Matrix products, attention and linear algebra."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from glowpy.errors import GlowError
from glowpy.importer.decompositions.einsum import contract
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.torch.builder import AtenBuilder, Operand
from glowpy.importer.torch.operators.elementwise import scaled
from glowpy.importer.torch.operators.movement import swap_axes
from glowpy.importer.torch.operators.ordering import count_sorted
from glowpy.importer.torch.operators.reductions import norm_over
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind


@imports("matmul", "mm", "bmm", "mv", "dot")
def matmul(g: AtenBuilder, a: Value, b: Value) -> Value:
    return g.matmul(a, b)


@imports("linear")
def linear(g: AtenBuilder, x: Value, weights: Value, bias: Value | None) -> Value:
    weights = swap_axes(g, weights)
    if bias is None or weights.ndim != 2 or bias.shape != weights.shape[1:]:
        product = g.matmul(x, weights)
        return g.add(product, bias) if bias else product
    rows = g.reshape(x, (dims.product(x.shape[:-1]), x.shape[-1]))
    return g.reshape(g.fully_connected(rows, weights, bias), (*x.shape[:-1], *bias.shape))


@imports("addmm", "baddbmm", "addmv")
def add_product(
    g: AtenBuilder, addend: Value, a: Value, b: Value, *, beta: Operand, alpha: Operand
) -> Value:
    if alpha == beta == 1 and b.ndim == 2 and addend.shape == b.shape[1:] and b.type.kind.is_float:
        return g.fully_connected(a, b, addend)
    product = scaled(g, g.matmul(a, b), alpha)
    return product if beta == 0 else g.add(product, scaled(g, addend, beta))


@imports("bilinear")
def bilinear(g: AtenBuilder, a: Value, b: Value, weights: Value, bias: Value | None) -> Value:
    product = contract(g, "...i,oij,...j->...o", [a, weights, b])
    return g.add(product, bias) if bias else product


@imports("einsum")
def einsum(g: AtenBuilder, equation: str, operands: Sequence[Value], *, path: object) -> Value:
    return contract(g, equation, [g.cast(x, g.result.kind) for x in operands])


@imports("_grouped_mm", "transformers::grouped_mm_fallback")
def grouped_matmul(
    g: AtenBuilder,
    x: Value,
    weights: Value,
    ends: Value | None,
    bias: Value | None = None,
    kind: ElemKind | None = None,
) -> Value:
    """The layer of a mixture of experts, whose rows are sorted by expert."""
    if ends is None or bias is not None or (x.ndim, weights.ndim) != (2, 3):
        raise GlowError("only a matrix in groups of rows, without a bias, is supported")
    if x.type.kind is ElemKind.FLOAT64:
        raise GlowError("it is not supported on float64")
    groups = count_sorted(g, g.cast(ends, ElemKind.INT64), positions(g, x.shape[0]), is_right=True)
    last = weights.shape[0] - 1
    y = g.gather_mat_mul(g.cast(x, ElemKind.FLOAT32), weights, g.min(groups, last))
    return g.where(g.compare(g.stack([groups], axis=-1), last, direction="LE"), y, 0)


@imports("_cdist_forward")
def distances(g: AtenBuilder, a: Value, b: Value, order: float, mode: int | None) -> Value:
    differences = g.subtract(g.stack([a], axis=-2), g.stack([b], axis=-3))
    return g.reshape(norm_over(g, differences, order, [differences.ndim - 1]), g.result.shape)


@imports("_pdist_forward")
def distances_within(g: AtenBuilder, x: Value, order: float) -> Value:
    pairs = np.triu_indices(g.env.fix(x.shape[0]), 1)
    firsts, seconds = (g.gather(x, g.constant(g.origin, rows)) for rows in pairs)
    differences = g.element_sub(firsts, seconds)
    return g.reshape(norm_over(g, differences, order, [1]), g.result.shape)


@imports("_linalg_det")
def determinant(g: AtenBuilder, x: Value) -> list[Value]:
    return [g.determinant(x)]
