"""Parses the literals of IR text: numbers, dimensions, types and tensor data."""

from __future__ import annotations

import base64
import binascii
import math
import re

import numpy as np

from glowpy.errors import GlowError
from glowpy.ir.scalars import to_element
from glowpy.ir.text.scanner import DIGITS, WORD, Scanner
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType
from glowpy.types.words import FUNCTIONS, word_of

FLOAT = re.compile(r"[-+]?(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+|inf\b|nan\b)")
INTEGER = re.compile(r"[-+]?[0-9]{1,40}")
_FLAG = re.compile(r"(?:true|false)\b")
_EXTREMUM = re.compile(r"(?:min|max)(?=\s*\()")
_FUNCTION = re.compile(rf"(?:{'|'.join(FUNCTIONS)})(?=\()")
_FACTOR_OPERATOR = re.compile(r"\*|//|%")
_RUN_TOGETHER = re.compile(r"[A-Za-z_]\w*x\w", re.ASCII)
_SIGN = re.compile(r"[-+]")


def number(scan: Scanner) -> float:
    if text := scan.accept(FLOAT):
        return float(text)
    if text := scan.accept(_FLAG):
        return text == "true"
    return int(scan.expect(INTEGER, "a number"))


def dimension(scan: Scanner) -> Dim:
    total = _term(scan)
    while sign := scan.accept(_SIGN):
        total = total + _term(scan) if sign == "+" else total - _term(scan)
    return total


def _term(scan: Scanner) -> Dim:
    result = _factor(scan)
    while operator := scan.accept(_FACTOR_OPERATOR):
        factor = _factor(scan)
        if operator == "*":
            result = result * factor
        else:
            result = (dims.floor_div if operator == "//" else dims.modulo)(result, factor)
    return result


def _factor(scan: Scanner) -> Dim:
    if scan.accept("-"):
        return -_factor(scan)
    if digits := scan.accept(DIGITS):
        return int(digits)
    if scan.accept("("):
        inner = dimension(scan)
        scan.expect(")")
        return inner
    if extremum := scan.accept(_EXTREMUM):
        scan.expect("(")
        lhs, _, rhs, _ = dimension(scan), scan.expect(","), dimension(scan), scan.expect(")")
        return (dims.minimum if extremum == "min" else dims.maximum)(lhs, rhs)
    if function := scan.accept(_FUNCTION):
        return _call(scan, function)
    return dims.symbol(scan.string() if scan.sees('"') else scan.expect(WORD, "a dimension"))


def _call(scan: Scanner, function: str) -> Dim:
    operands: list[Dim] = []
    for taken in FUNCTIONS[function].takes:
        scan.expect("," if operands else "(")
        text = scan.accept(FLOAT) if taken is float else None
        operands.append(word_of(float(text)) if text else dimension(scan))
    scan.expect(")")
    return dims.call(function, *operands)


def tensor_type(scan: Scanner) -> TensorType:
    with scan.locating():
        kind = ElemKind.of(scan.expect(WORD, "a type such as f32<2x3>"))
        scale, offset = None, 0
        if scan.accept("["):
            scale, _ = number(scan), scan.expect(",")
            offset, _ = int(scan.expect(INTEGER, "an offset")), scan.expect("]")
        scan.expect("<")
        shape = [] if scan.sees(">") else [_extent(scan)]
        while not scan.accept(">"):
            scan.expect("x", "'x' or '>' (a symbolic dimension goes in parentheses)")
            shape.append(_extent(scan))
        return TensorType(kind, shape, scale, offset)


def _extent(scan: Scanner) -> Dim:
    if scan.sees(_RUN_TOGETHER):  # `nx3` could be one symbol, or two axes.
        raise scan.unexpected("a symbolic dimension in parentheses, as in f32<(n)x3>")
    return _factor(scan)


def tensor_data(scan: Scanner, type: TensorType) -> Array | None:
    """A constant's contents, or None if they were elided."""
    if scan.accept("elided"):
        return None
    with scan.locating():
        if scan.accept("base64"):
            try:
                raw = base64.b64decode(scan.string(), validate=True)
            except (binascii.Error, ValueError) as error:
                raise GlowError(f"bad base64: {error}") from error
        else:
            stored = TensorType(type.dtype, ())
            raw = b"".join(scan.listed("[", lambda: _element(scan, stored), "]"))
        return array_from(np.frombuffer(raw, np.uint8), type)


def array_from(raw: Array, type: TensorType) -> Array:
    """These bytes as a tensor, if they make one of this type."""
    if not type.is_static:
        raise GlowError(f"{type} is symbolic, so it can hold no data")
    if raw.size != type.nbytes:
        count = raw.size / type.kind.itemsize
        raise GlowError(f"{type} has {type.size} elements, but the data has {count:g}")
    if type.kind is ElemKind.BOOL and raw.max(initial=0) > 1:
        raise GlowError("each byte of bool data must be 0 or 1")
    return raw.view(type.dtype).reshape(type.shape_at({}))


def _element(scan: Scanner, type: TensorType) -> bytes:
    with scan.locating():
        value = number(scan)
        element = to_element(value, type)
        if element is None or not _stands_for(element, value, type.kind):
            raise GlowError(f"{type.kind} cannot hold {value}")
        return element.tobytes()


def _stands_for(element: Array, value: float, kind: ElemKind) -> bool:
    """Floats may round, but not overflow. Everything else is exact."""
    if element.dtype.kind in "biu" or kind.is_narrow_integer:
        return bool(element.item() == value)
    return bool(np.isinf(element)) == math.isinf(value)
