"""Elementwise arithmetic, functions, logic and conversions."""

from __future__ import annotations

from functools import reduce
from typing import Annotated

from glowpy.errors import GlowError
from glowpy.graph.arrays import arithmetic
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.operators.activation import ACTIVATIONS, activated
from glowpy.importer.tflite.registry import imports, imports_table
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

_UNARY = {
    **{
        name: f"element_{name.lower()}" for name in ("ABS", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND")
    },
    **{name: f"element_{name.lower()}" for name in ("SQRT", "RSQRT", "EXP", "LOG", "SIN", "COS")},
    "LOGICAL_NOT": "element_not",
}
_ARITHMETIC = {"ADD": "add", "SUB": "subtract", "MUL": "multiply", "DIV": "divide"}
_BINARY = {
    "MAXIMUM": "element_max",
    "MINIMUM": "element_min",
    "POW": "element_pow",
    "ATAN2": "element_atan2",
    "LOGICAL_AND": "element_and",
    "LOGICAL_OR": "element_or",
    "BITWISE_XOR": "element_bitwise_xor",
}
_DIRECTIONS = {
    "EQUAL": "EQ",
    "NOT_EQUAL": "NE",
    "LESS": "LT",
    "LESS_EQUAL": "LE",
    "GREATER": "GT",
    "GREATER_EQUAL": "GE",
}


@imports_table(_UNARY)
def _unary(method: str, g: TfliteBuilder, x: Value) -> object:
    return getattr(g, method)(x)


@imports_table(_ARITHMETIC)
def _arithmetic(
    method: str,
    g: TfliteBuilder,
    a: Value,
    b: Value,
    *,
    activation: Annotated[str, ACTIVATIONS] = "NONE",
) -> Value:
    return activated(g, getattr(g, method)(a, b), activation)


@imports_table(_BINARY)
def _binary(method: str, g: TfliteBuilder, a: Value, b: Value) -> object:
    return getattr(g, method)(*g.broadcast_together(a, b))


@imports_table(_DIRECTIONS)
def _comparison(direction: str, g: TfliteBuilder, a: Value, b: Value) -> Value:
    return g.compare(a, b, direction=direction)


@imports("ADD_N")
def add_all(g: TfliteBuilder, *inputs: Value) -> Value:
    return reduce(g.add, inputs)


@imports("SQUARE")
def square(g: TfliteBuilder, x: Value) -> Value:
    return g.element_mul(x, x)


@imports("SQUARED_DIFFERENCE")
def squared_difference(g: TfliteBuilder, a: Value, b: Value) -> Value:
    return square(g, g.subtract(a, b))


@imports("FLOOR_DIV")
def floor_divide(g: TfliteBuilder, a: Value, b: Value) -> Value:
    a, b = g.broadcast_together(a, b)
    if a.type.kind.is_float:
        return g.element_floor(g.element_div(a, b))
    g.amounts_to(result := arithmetic.floor_divide(g, a, b), dims.floor_div, a, b)
    return result


@imports("FLOOR_MOD")
def floor_modulo(g: TfliteBuilder, a: Value, b: Value) -> Value:
    a, b = g.broadcast_together(a, b)
    result = arithmetic.floor_modulo(g, a, b)
    if a.type.kind.is_integer:
        g.amounts_to(result, dims.modulo, a, b)
    return result


@imports("RIGHT_SHIFT")
def shift_right(g: TfliteBuilder, x: Value, count: Value) -> Value:
    """The count is limited to the bits that there are."""
    shift = g.shift_right_arithmetic if x.type.dtype.kind == "i" else g.shift_right_logical
    return shift(x, g.min(g.max(count, 0), x.type.kind.bits - 1))


@imports("SELECT_V2")
def select(g: TfliteBuilder, condition: Value, a: Value, b: Value) -> Value:
    return g.where(condition, a, b)


@imports("SELECT")
def select_rows(g: TfliteBuilder, condition: Value, a: Value, b: Value) -> Value:
    """A vector of conditions goes with the first axis."""
    if condition.ndim == 1:
        condition = g.reshape(condition, (*condition.shape, *[1] * (a.ndim - 1)))
    return g.where(condition, a, b)


@imports("CAST", as_stored=True)
def cast(g: TfliteBuilder, x: Value, *, kind: str) -> Value:
    if x.type.kind.group == "complex" and not kind.startswith("complex"):
        x = _complex_part(0, g, x)
    return g.astype(x, kind)


@imports("BITCAST", as_stored=True)
def bit_cast(g: TfliteBuilder, x: Value, *, kind: str) -> Value:
    return g.bit_cast(x, x.type.with_kind(kind))


@imports_table({"REAL": 0, "IMAG": 1})
def _complex_part(part: int, g: TfliteBuilder, x: Value) -> Value:
    """The real part is the low half of an element's bits."""
    if x.type.kind is not ElemKind.COMPLEX64:
        raise GlowError(f"the input must be complex64, not {x.type.kind}")
    bits = g.shift_right_logical(g.bit_cast(x, x.type.with_kind("uint64")), 32 * part)
    return g.bit_cast(g.cast(bits, ElemKind.UINT32), x.type.with_kind("float32"))


@imports("COMPLEX_ABS")
def magnitude(g: TfliteBuilder, x: Value) -> Value:
    """The squares are float64, so that they do not overflow."""
    real, imaginary = (g.cast(_complex_part(part, g, x), ElemKind.FLOAT64) for part in (0, 1))
    return g.sqrt(g.add(square(g, real), square(g, imaginary)))
