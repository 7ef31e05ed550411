"""Elementwise arithmetic, functions and logic. Operands are promoted to the result's type."""

from __future__ import annotations

import math
from functools import partial

import torch
from torch.fx import Node

from glowpy.graph.arrays.arithmetic import floor_divide, floor_modulo
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.precision import as_float
from glowpy.importer.torch.builder import AtenBuilder, Operand, example_of
from glowpy.importer.torch.registry import imports
from glowpy.importer.torch.tensors import kind_of
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind

_UNARY = {
    **{name: f"element_{name}" for name in ("neg", "floor", "ceil", "round", "sqrt", "rsqrt")},
    **{name: f"element_{name}" for name in ("reciprocal", "exp", "expm1", "log", "log1p", "erf")},
    **{name: f"element_{name}" for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: f"element_{name}" for name in ("sinh", "cosh", "asinh", "acosh", "atanh")},
    **{name: name for name in ("relu", "sigmoid", "tanh")},
    "sign": "element_sign",
    "trunc": "element_truncate",
    "bitwise_not": "element_bitwise_not",
    "logical_not": "element_not",
}
_BINARY = {
    **{f"bitwise_{name}": f"element_bitwise_{name}" for name in ("and", "or", "xor")},
    **{f"logical_{name}": f"element_{name}" for name in ("and", "or", "xor")},
    **dict.fromkeys(
        ("bitwise_left_shift", "bitwise_left_shift.Tensor_Scalar", "__lshift__"),
        "element_shift_left",
    ),
    "fmod": "element_fmod",
    "atan2": "element_atan2",
    "nextafter": "element_next_after",
    "special_zeta": "element_zeta",
}
# On bools these count, and the count is then converted back.
_ARITHMETIC = {"mul": "element_mul", "maximum": "element_max", "minimum": "element_min"}
_DIRECTIONS = {"eq": "EQ", "ne": "NE", "lt": "LT", "le": "LE", "gt": "GT", "ge": "GE"}
_POWERS = {0.5: "element_sqrt", -0.5: "element_rsqrt", -1: "element_reciprocal"}


def countable(kind: ElemKind) -> ElemKind:
    """Arithmetic and order take no bools."""
    return ElemKind.UINT8 if kind is ElemKind.BOOL else kind


def _numbers(g: AtenBuilder, *operands: Operand) -> list[Value]:
    return [g.cast(g.operand(x), countable(g.result.kind)) for x in operands]


def _unary(method: str, g: AtenBuilder, x: Operand) -> object:
    return getattr(g, method)(g.operand(x))


def _binary(method: str, g: AtenBuilder, a: Operand, b: Operand) -> object:
    return getattr(g, method)(g.operand(a), g.operand(b))


def _arithmetic(method: str, g: AtenBuilder, a: Operand, b: Operand) -> object:
    return getattr(g, method)(*_numbers(g, a, b))


def _comparison(direction: str, g: AtenBuilder, a: Operand, b: Operand) -> Value:
    """Operands are rounded first, since a 16-bit float may stand for an unrounded one."""
    kind = promoted_kind(g)
    lhs, rhs = (g.cast(g.widening.rounded(g.operand(x, kind)), countable(kind)) for x in (a, b))
    return g.compare(lhs, rhs, direction=direction)


def promoted_kind(g: AtenBuilder) -> ElemKind:
    """What the node's first two arguments are compared in."""
    examples = (example_of(x) if isinstance(x, Node) else x for x in g.node.args[:2])
    return kind_of(torch.result_type(*map(_without_symbol, examples)))


def _without_symbol(example: object) -> object:
    """Something that promotes alike, and that PyTorch can look at without leaving a guard."""
    if isinstance(example, torch.Tensor):
        return torch.empty([1][: example.dim()], dtype=example.dtype, device="meta")
    stand_ins = {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}
    return stand_ins.get(type(example), example)


for _table, _function in (
    (_UNARY, _unary),
    (_BINARY, _binary),
    (_ARITHMETIC, _arithmetic),
    (_DIRECTIONS, _comparison),
):
    for _name, _entry in _table.items():
        imports(_name)(partial(_function, _entry))


def scaled(g: AtenBuilder, x: Value, factor: Operand) -> Value:
    return x if factor == 1 else g.element_mul(x, g.operand(factor, x.type.kind, x.shape))


@imports("add")
def add(g: AtenBuilder, a: Operand, b: Operand, alpha: Operand = 1) -> Value:
    lhs, rhs = _numbers(g, a, b)
    return g.element_add(lhs, scaled(g, rhs, alpha))


@imports("sub")
def subtract(g: AtenBuilder, a: Operand, b: Operand, alpha: Operand = 1) -> Value:
    return g.element_sub(g.operand(a), scaled(g, g.operand(b), alpha))


@imports("true_divide", "div", "div.Tensor_mode", "div.Scalar_mode")
def divide(g: AtenBuilder, a: Operand, b: Operand, *, rounding_mode: str | None = None) -> Value:
    lhs, rhs = g.operand(a), g.operand(b)
    if rounding_mode == "floor":
        return (floor_divide if lhs.type.kind.is_integer else _floored_quotient)(g, lhs, rhs)
    quotient = g.element_div(lhs, rhs)
    return g.element_truncate(quotient) if rounding_mode and lhs.type.kind.is_float else quotient


def _floored_quotient(g: AtenBuilder, a: Value, b: Value) -> Value:
    """As in Python. Rounding `a / b` down would make 10 of `1 // 0.1`, which is 9."""
    dividend, divisor, rest = Term(g, a), Term(g, b), Term(g, g.element_fmod(a, b))
    has_overshot = ((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0))
    whole = ((dividend - rest) / divisor).apply(g.element_round) - has_overshot.cast(a.type.kind)
    return (dividend / divisor).where(divisor.equals(0), whole).value


@imports("remainder", "remainder.Scalar_Tensor")
def remainder(g: AtenBuilder, a: Operand, b: Operand) -> Value:
    return floor_modulo(g, g.operand(a), g.operand(b))


@imports("pow.Tensor_Tensor", "pow.Tensor_Scalar", "pow.Scalar")
def power(g: AtenBuilder, base: Operand, exponent: Operand) -> object:
    if isinstance(exponent, int | float) and exponent in _POWERS and g.result.kind.is_float:
        return _unary(_POWERS[exponent], g, base)
    return g.element_pow(g.operand(base), g.operand(exponent))


@imports("bitwise_right_shift", "bitwise_right_shift.Tensor_Scalar", "__rshift__")
def shift_right(g: AtenBuilder, x: Operand, count: Operand) -> Value:
    is_signed = g.result.dtype.kind == "i"
    shift = g.shift_right_arithmetic if is_signed else g.shift_right_logical
    return shift(g.operand(x), g.operand(count))


@imports("log2")
def log2(g: AtenBuilder, x: Value) -> Value:
    return _logarithm(g, x, 2)


@imports("log10")
def log10(g: AtenBuilder, x: Value) -> Value:
    return _logarithm(g, x, 10)


def _logarithm(g: AtenBuilder, x: Value, base: int) -> Value:
    """Exact at the powers of the base, since models take the floor of it."""
    wide = Term(g, g.cast(x, ElemKind.FLOAT64))
    found = wide.apply(g.element_log) / math.log(base)
    nearest = found.apply(g.element_round)
    return nearest.where(wide.equals(base**nearest), found).value


@imports("exp2")
def exp2(g: AtenBuilder, x: Value) -> object:
    return power(g, 2, x)


@imports("round.decimals")
def round_to_decimals(g: AtenBuilder, x: Value, *, decimals: int) -> Value:
    number, unit = Term(g, x), 10.0 ** abs(decimals)
    if decimals < 0:
        return ((number / unit).apply(g.element_round) * unit).value
    return ((number * unit).apply(g.element_round) / unit).value


@imports("digamma")
def digamma(g: AtenBuilder, x: Value) -> Value:
    return polygamma(g, 0, x)


@imports("polygamma")
def polygamma(g: AtenBuilder, order: int, x: Value) -> Value:
    return g.element_polygamma(g.operand(order), g.operand(x))


@imports("isnan")
def is_nan(g: AtenBuilder, x: Value) -> Value:
    return g.element_cmp_neq(x, x)


@imports("isinf")
def is_infinite(g: AtenBuilder, x: Value) -> Value:
    return g.equal(g.element_abs(as_float(g, g.widening.rounded(x))), math.inf)


@imports("signbit")
def has_sign_bit(g: AtenBuilder, x: Value) -> Value:
    keys = g.element_order_key(widened(g, x)) if x.type.kind.is_float else x
    return g.compare(g.cast(keys, countable(keys.type.kind)), 0, direction="LT")


@imports("copysign")
def copy_sign(g: AtenBuilder, a: Operand, b: Operand) -> Value:
    magnitude = g.element_abs(g.operand(a))
    return g.element_select(has_sign_bit(g, g.operand(b)), g.element_neg(magnitude), magnitude)


def _ignoring_nan(method: str, g: AtenBuilder, a: Value, b: Value) -> Value:
    a, b = _numbers(g, a, b)
    lhs, rhs = (g.element_select(is_nan(g, x), y, x) for x, y in ((a, b), (b, a)))
    extreme: Value = getattr(g, method)(lhs, rhs)
    return extreme


imports("fmax")(partial(_ignoring_nan, "element_max"))
imports("fmin")(partial(_ignoring_nan, "element_min"))


@imports("hypot")
def hypotenuse(g: AtenBuilder, a: Value, b: Value) -> Value:
    """Relative to the longer side, no square overflows."""
    sides = [g.element_abs(g.operand(x)) for x in (a, b)]
    longer, shorter = Term(g, g.element_max(*sides)), Term(g, g.element_min(*sides))
    ratio = (shorter / longer).where(~shorter.equals(longer), 1)
    return (longer * (ratio * ratio + 1).apply(g.element_sqrt)).value


@imports("where.self")
def where(g: AtenBuilder, condition: Value, a: Operand, b: Operand) -> Value:
    return g.element_select(g.operand(condition, ElemKind.BOOL), g.operand(a), g.operand(b))


@imports("masked_fill")
def masked_fill(g: AtenBuilder, x: Value, mask: Value, filling: Operand) -> Value:
    return where(g, mask, filling, x)


@imports("clamp", "hardtanh")
def clamp(g: AtenBuilder, x: Value, low: Operand | None, high: Operand | None) -> Value:
    (x,) = _numbers(g, x)
    match -math.inf if low is None else low, math.inf if high is None else high:
        case (int() | float() as a, int() | float() as b) if x.type.kind.is_float and a <= b:
            return g.clip(x, min=a, max=b)
    x = x if low is None else g.element_max(x, *_numbers(g, low))
    return x if high is None else g.element_min(x, *_numbers(g, high))


@imports("_to_copy", "prims::convert_element_type")
def convert(g: AtenBuilder, x: Value, *_: ElemKind) -> Value:
    kind = g.result.kind
    if x.type.kind.is_float and kind.is_integer and kind.itemsize < 4:
        x = g.cast(x, ElemKind.INT32)  # PyTorch keeps the low bits, where a cast would saturate.
    return g.widening.rounded(g.cast(x, kind))


@imports("copy")
def copy(g: AtenBuilder, destination: Value, source: Operand, non_blocking: bool) -> Value:
    return g.operand(convert(g, source) if isinstance(source, Value) else source)
