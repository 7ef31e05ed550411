"""Matrix multiplication."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.importer.decompositions.checks import with_known_size
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims


@imports("MatMul")
def mat_mul(g: OnnxBuilder, a: Value, b: Value) -> Value:
    if a.type.rank and b.type.rank:
        a = with_known_size(g, a, -1, b.type.shape[-2:][0])
    return g.matmul(a, b)


@imports("Gemm")
def gemm(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Value:
    a = g.transpose(a, shuffle=(1, 0)) if trans_a else a
    b = g.transpose(b, shuffle=(1, 0)) if trans_b else b
    if a.type.rank == b.type.rank == 2:
        a = with_known_size(g, a, 1, b.type.shape[0])
    if c is not None and alpha == beta == 1 and c.type.shape == b.type.shape[1:]:
        return g.fully_connected(a, b, c)
    product = _scaled(g, g.mat_mul(a, b), alpha)
    if c is None or beta == 0:
        return product
    return g.element_add(product, g.broadcast_to(_scaled(g, c, beta), product.type.shape))


@imports("Gemm", since=29)
def gemm_of_any_rank(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Value:
    rank = a.type.rank
    if rank == 0 or b.type.rank != 2:
        raise GlowError(f"cannot multiply {a.type} by {b.type}: B needs rank 2, and A an axis")
    if trans_a and rank > 1:
        a = g.transpose(a, shuffle=(*range(rank - 2), rank - 1, rank - 2))
    *leading, depth = a.type.shape
    rows, columns = dims.product(leading), b.type.shape[0 if trans_b else 1]
    if c is not None and c.type.rank > 1:
        c = g.reshape(g.broadcast_to(c, (*leading, columns)), (rows, columns))
    product = gemm(g, g.reshape(a, (rows, depth)), b, c, alpha=alpha, beta=beta, trans_b=trans_b)
    return g.reshape(product, (*leading, columns))


def _scaled(g: OnnxBuilder, x: Value, factor: float) -> Value:
    if not x.type.kind.is_float and not factor.is_integer():
        raise GlowError(f"cannot scale {x.type.kind} by {factor}")
    return x if factor == 1 else g.element_mul(x, g.full_like(x, factor))
