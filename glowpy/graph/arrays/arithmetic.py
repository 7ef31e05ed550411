"""Division that rounds down, and matrix products of any rank."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.core_builder import CoreBuilder
from glowpy.ir.value import Value
from glowpy.types import dims


def floor_modulo(g: CoreBuilder, a: Value, b: Value) -> Value:
    """The floored remainder of two values of one shape. Even a zero takes the divisor's sign."""
    rest = g.element_fmod(a, b)
    zero = g.full_like(rest, 0)
    is_divisor_negative = g.element_cmp_lt(b, zero)
    signs_differ = g.element_cmp_neq(g.element_cmp_lt(rest, zero), is_divisor_negative)
    return g.element_select(
        g.element_cmp_eq(rest, zero),
        g.element_select(is_divisor_negative, g.element_neg(zero), zero),
        g.element_select(signs_differ, g.element_add(rest, b), rest),
    )


def floor_divide(g: CoreBuilder, a: Value, b: Value) -> Value:
    """Floor division of integers of one shape: one less wherever the two remainders differ."""
    was_rounded_up = g.element_cmp_neq(floor_modulo(g, a, b), g.element_fmod(a, b))
    return g.element_sub(g.element_div(a, b), g.astype(was_rounded_up, a.type.kind))


def matmul(g: CoreBuilder, a: Value, b: Value) -> Value:
    """As in numpy: a vector is a matrix for the moment, and batch axes broadcast."""
    if a.type.rank == 0 or b.type.rank == 0:
        raise GlowError(f"cannot multiply {a.type} by {b.type}: a scalar is no matrix")
    rows, columns = a.type.shape[-2:-1], b.type.shape[1:][-1:]
    a = g.reshape(a, (*a.type.shape[:-2], dims.product(rows), a.type.shape[-1]))
    b = g.reshape(b, (*b.type.shape, 1)) if b.type.rank == 1 else b
    batch = g.broadcast_shape(a.type.shape[:-2], b.type.shape[:-2])
    if dims.product(b.type.shape[:-2]) == 1:
        lhs = g.reshape(a, (dims.product(a.type.shape[:-1]), a.type.shape[-1]))
        product = g.mat_mul(lhs, g.reshape(b, b.type.shape[-2:]))
    else:
        a, b = (g.broadcast_to(x, batch + x.type.shape[-2:]) for x in (a, b))
        product = g.batch_mat_mul(
            *(g.reshape(x, (dims.product(batch), *x.type.shape[-2:])) for x in (a, b))
        )
    return g.reshape(product, batch + rows + columns)
