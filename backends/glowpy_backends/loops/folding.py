"""Arithmetic on constants, with the results that the emitted code would give."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from glowpy_backends.loops.nodes import BinaryOp, CompareOp, UnaryOp
from glowpy_backends.loops.types import Type

_FAR_FROM_OVERFLOW = 1 << 24


def convert(value: float, type: Type, saturating: bool = False) -> float:
    if type.kind == "b":
        return int(value != 0)
    if type.is_float:
        if type.bits == 32 and abs(float(value)) <= _FAR_FROM_OVERFLOW:
            return float(np.float32(value))  # The usual case, without the cost of `errstate`.
        with np.errstate(over="ignore"):
            return float(np.array(value).astype(f"f{type.bits // 8}"))
    low, high = type.limits
    number = int(value) if isinstance(value, int | np.integer) else float(value)
    if isinstance(number, float) or saturating:
        return 0 if math.isnan(number) else int(min(max(number, low), high))
    return (number - low) % (1 << type.bits) + low


def _truncated_quotient(a: int, b: int) -> int:
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ON_FLOATS: dict[str, Callable[..., Any]] = {
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "rem": np.fmod,
    "min": np.minimum,
    "max": np.maximum,
}
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    "neg": operator.neg,
    "abs": abs,
    "not": operator.invert,
    **dict.fromkeys(("floor", "ceil", "trunc", "rint"), int),
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _truncated_quotient,
    "rem": lambda a, b: b and a - _truncated_quotient(a, b) * b,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
}
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}


def apply(op: UnaryOp | BinaryOp, type: Type, *values: float) -> float:
    if type.is_float:
        with np.errstate(all="ignore"):
            return float(_ON_FLOATS[op](*np.array(values, f"f{type.bits // 8}")))
    if op in ("shl", "shr"):
        values = (values[0], values[1] % type.width)
    result: int = _ON_INTEGERS[op](*values)
    return result & 1 if type.kind == "b" else convert(result, type)


def compare(op: CompareOp, lhs: float, rhs: float) -> int:
    return int(_COMPARISONS[op](lhs, rhs))
