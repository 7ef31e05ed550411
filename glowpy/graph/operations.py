"""What each operator and method of a value builds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from glowpy.errors import GlowError
from glowpy.graph.array_builder import ArrayBuilder
from glowpy.graph.arrays import arithmetic, reducing, slicing
from glowpy.graph.arrays.operands import Operand, as_values
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind


def _true_divide(g: ArrayBuilder, a: Operand, b: Operand) -> Value:
    a, b = as_values(g, a, b)
    if a.type.kind.is_integer:
        hint = "convert them first, as with `x.astype('float32')`, or use `//`"
        raise GlowError(f"`/` does not divide integers, and {a} is {a.type}", hint=hint)
    return g.divide(a, b)


def _floor_divide(g: ArrayBuilder, a: Operand, b: Operand) -> Value:
    a, b = g.broadcast_together(*as_values(g, a, b))
    if not a.type.kind.is_integer:
        hint = "write `g.element_floor(a / b)`"
        raise GlowError(f"`//` divides only integers, and {a} is {a.type}", hint=hint)
    return arithmetic.floor_divide(g, a, b)


def _modulo(g: ArrayBuilder, a: Operand, b: Operand) -> Value:
    return arithmetic.floor_modulo(g, *g.broadcast_together(*as_values(g, a, b)))


def _compare(direction: str, g: ArrayBuilder, a: Operand, b: Operand) -> Value:
    return g.compare(a, b, direction=direction)


def _invert(g: ArrayBuilder, x: Value) -> Value:
    return g.element_not(x) if x.type.kind is ElemKind.BOOL else g.element_bitwise_not(x)


def _transpose(g: ArrayBuilder, x: Value, axes: Sequence[int]) -> Value:
    return g.transpose(x, shuffle=axes or range(x.type.rank)[::-1])


OPERATIONS: dict[str, Callable[..., Value]] = {
    "+": lambda g, a, b: g.add(a, b),
    "-": lambda g, a, b: g.subtract(a, b),
    "*": lambda g, a, b: g.multiply(a, b),
    "/": _true_divide,
    "//": _floor_divide,
    "%": _modulo,
    "**": lambda g, a, b: g.power(a, b),
    "@": lambda g, a, b: g.matmul(a, b),
    "&": lambda g, a, b: g.and_(a, b),
    "|": lambda g, a, b: g.or_(a, b),
    "^": lambda g, a, b: g.xor(a, b),
    "<": partial(_compare, "LT"),
    "<=": partial(_compare, "LE"),
    ">": partial(_compare, "GT"),
    ">=": partial(_compare, "GE"),
    "negative": lambda g, x: g.element_neg(x),
    "abs": lambda g, x: g.element_abs(x),
    "~": _invert,
    "[]": slicing.index,
    "reshape": lambda g, x, shape: g.reshape(x, shape),
    "transpose": _transpose,
    "astype": lambda g, x, dtype: g.astype(x, dtype),
    "sum": lambda g, x, axis, keepdims: g.sum(x, axis, keepdims=keepdims),
    "mean": lambda g, x, axis, keepdims: g.mean(x, axis, keepdims=keepdims),
    "max": lambda g, x, axis, keepdims: reducing.reduce(g, reducing.max_over, x, axis, keepdims),
    "min": lambda g, x, axis, keepdims: reducing.reduce(g, reducing.min_over, x, axis, keepdims),
}
