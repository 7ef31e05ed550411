"""The three ways in which the interface names an element type: number, text and numpy type."""

from __future__ import annotations

import numbers
from functools import cache
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.ort.errors import BadUse
from glowpy.types.kinds import ElemKind

# In the order of ONNX's numbers, from 1.
_NAMES = (  # noqa: SIM905
    "float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64 "
    "complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 "
    "float4e2m1 float8e8m0 uint2 int2"
).split()
_KIND_NAMES = {"float": "float32", "double": "float64"}
_STRING = _NAMES.index("string") + 1


def type_name(number: int) -> str:
    return f"tensor({_NAMES[number - 1]})"


def number_named(name: str) -> int:
    """ONNX's number for a type name such as "tensor(float)"."""
    return _NAMES.index(name.removeprefix("tensor(").removesuffix(")")) + 1


@cache
def number_of(dtype: np.dtype[Any]) -> int:
    if dtype.kind in "OSUT":
        return _STRING
    try:
        kind = str(ElemKind.of(dtype))
    except GlowError:
        raise BadUse(f"ONNX has no element type for {dtype}") from None
    return [_KIND_NAMES.get(name, name) for name in _NAMES].index(kind) + 1


def dtype_of(element_type: Any) -> np.dtype[Any]:
    """The dtype for ONNX's number or a numpy type, for memory that the caller lays out."""
    if not isinstance(element_type, numbers.Integral):
        try:
            element_type = number_of(np.dtype(element_type))
        except TypeError:
            hint = "give a numpy type, or one of onnx.TensorProto's numbers"
            raise BadUse(f"{element_type!r} is not an element type", hint=hint) from None
    if not 1 <= (number := int(element_type)) <= len(_NAMES):
        raise BadUse(f"ONNX has no element type {number}")
    name = _NAMES[number - 1]
    if number == _STRING or (kind := ElemKind.of(_KIND_NAMES.get(name, name))).bits < 8:
        problem = f"{name} elements cannot be laid out in a buffer"
        raise BadUse(problem, hint="feed an array of them to run()")
    return kind.dtype
