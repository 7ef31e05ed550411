"""Elementwise arithmetic, functions and logic."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial, reduce
from itertools import compress
from typing import Annotated

from glowpy.graph.arrays.arithmetic import floor_modulo
from glowpy.graph.arrays.reducing import widened_for_sum
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

_UNARY = {
    **{name: f"element_{name.lower()}" for name in ("Neg", "Abs", "Floor", "Ceil", "Round")},
    **{name: f"element_{name.lower()}" for name in ("Sqrt", "Reciprocal", "Exp", "Log", "Erf")},
    **{name: f"element_{name.lower()}" for name in ("Sin", "Cos", "Asin", "Acos", "Atan", "Not")},
    **{name: f"element_{name.lower()}" for name in ("Tan", "Sinh", "Cosh", "Expm1", "Log1p")},
    **{name: f"element_{name.lower()}" for name in ("Asinh", "Acosh", "Atanh")},
    "IsNaN": "element_is_nan",
    "BitwiseNot": "element_bitwise_not",
    "Relu": "relu",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
    "Softplus": "soft_plus",
}
_BINARY = {
    "Add": "element_add",
    "Sub": "element_sub",
    "Mul": "element_mul",
    "Div": "element_div",
    "And": "element_and",
    "Or": "element_or",
    "Xor": "element_xor",
    "BitwiseAnd": "element_bitwise_and",
    "BitwiseOr": "element_bitwise_or",
    "BitwiseXor": "element_bitwise_xor",
}
_VARIADIC = {"Sum": "add", "Max": "max", "Min": "min"}
_DIRECTIONS = {
    "Equal": "EQ",
    "Less": "LT",
    "LessOrEqual": "LE",
    "Greater": "GT",
    "GreaterOrEqual": "GE",
}


def _unary(method: str, g: OnnxBuilder, x: Value) -> object:
    return getattr(g, method)(x)


def _binary(method: str, g: OnnxBuilder, a: Value, b: Value) -> object:
    return getattr(g, method)(*g.broadcast_together(a, b))


def _variadic(method: str, g: OnnxBuilder, *inputs: Value) -> object:
    return reduce(getattr(g, method), inputs)


def _comparison(direction: str, g: OnnxBuilder, a: Value, b: Value) -> object:
    return g.compare(a, b, direction=direction)


def _register(table: Mapping[str, str], function: Callable[..., object]) -> None:
    for op_type, entry in table.items():
        imports(op_type)(partial(function, entry))


_register(_UNARY, _unary)
_register(_BINARY, _binary)
_register(_VARIADIC, _variadic)
_register(_DIRECTIONS, _comparison)


@imports("Sign")
def sign(g: OnnxBuilder, x: Value) -> Value:
    """Unlike the instruction, it keeps a NaN."""
    signs = g.element_sign(x)
    return g.element_select(g.element_is_nan(x), x, signs) if x.type.kind.is_float else signs


@imports("IsInf", since=10)
def is_inf(
    g: OnnxBuilder, x: Value, *, detect_negative: bool = True, detect_positive: bool = True
) -> Value:
    found = g.splat(x.type.with_kind("bool"), value=0)
    for infinity in compress((-math.inf, math.inf), (detect_negative, detect_positive)):
        found = g.element_or(found, g.element_cmp_eq(x, g.full_like(x, infinity)))
    return found


@imports("Mean")
def mean(g: OnnxBuilder, *inputs: Value) -> Value:
    total = reduce(g.add, (widened_for_sum(g, x) for x in inputs))
    return g.cast(g.element_div(total, g.full_like(total, len(inputs))), inputs[0].type.kind)


@imports("Pow")
def power(g: OnnxBuilder, base: Value, exponent: Value) -> Value:
    kind = base.type.kind
    if kind.is_integer and exponent.type.kind.is_integer:
        wide = ElemKind.INT64
    else:
        wide = kind if exponent.type.kind is kind else ElemKind.FLOAT64
    return g.cast(g.power(g.cast(base, wide), g.cast(exponent, wide)), kind)


@imports("BitShift", since=11)
def bit_shift(
    g: OnnxBuilder, x: Value, count: Value, *, direction: Annotated[str, ("LEFT", "RIGHT")]
) -> Value:
    is_signed = x.type.dtype.kind == "i"
    shifts = {
        "LEFT": g.shift_left,
        "RIGHT": g.shift_right_arithmetic if is_signed else g.shift_right_logical,
    }
    return shifts[direction](x, count)


@imports("Mod")
def modulo(g: OnnxBuilder, a: Value, b: Value, *, fmod: bool = False) -> Value:
    a, b = g.broadcast_together(a, b)
    if fmod:
        return g.element_fmod(a, b)
    result = floor_modulo(g, a, b)
    if a.type.kind.is_integer:
        g.amounts_to(result, dims.modulo, a, b)
    return result


@imports("Where")
def where(g: OnnxBuilder, condition: Value, x: Value, y: Value) -> Value:
    return g.where(condition, x, y)
