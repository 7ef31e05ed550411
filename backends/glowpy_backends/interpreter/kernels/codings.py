"""Reads and writes single elements of the narrow kinds.

A kernel that picks a few rows from a big table uses these, so that the table is not widened whole.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from glowpy.ir.instruction import Instruction
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import Scalar, highest_of, lowest_of, saturated
from glowpy_backends.interpreter.kernels.halves import FRACTION_BITS, decode_half, encode_half

Coding = Array | None
"""How elements stand for real values. It is None if they are those values, or else these fields."""
_FRACTION_BITS, _SCALE, _OFFSET, _LOWEST, _HIGHEST = range(5)


def coding_of(operand: str) -> Callable[[Instruction], list[float] | None]:
    """For `@kernel`: the coding of this operand, in the instructions that have it."""

    def describe(op: Instruction) -> list[float] | None:
        value = getattr(op, operand, None)
        if value is None:
            return None
        type = value.type
        if type.kind.is_quantized:
            return [0.0, type.scale, type.offset, float(lowest_of(value)), float(highest_of(value))]
        return [float(FRACTION_BITS[type.kind])] if type.kind in FRACTION_BITS else None

    return describe


def decode(element: Scalar, coding: Coding) -> Scalar:
    """The real value, as a float64."""
    if coding is None:
        return np.float64(element)
    if coding[_FRACTION_BITS]:
        return decode_half(int(element), int(coding[_FRACTION_BITS]))
    return coding[_SCALE] * (element - coding[_OFFSET])


def encode(real: float, coding: Coding) -> Scalar:
    """The number to store for a float64."""
    if coding is None:
        return real
    if coding[_FRACTION_BITS]:
        return encode_half(real, int(coding[_FRACTION_BITS]))
    return nearest_code(real / coding[_SCALE], coding[_OFFSET], coding[_LOWEST], coding[_HIGHEST])


def nearest_code(steps: Scalar, offset: Scalar, lowest: Scalar, highest: Scalar) -> Scalar:
    """The code that is this many steps of the scale from real zero."""
    return saturated(offset + (0.0 if math.isnan(steps) else np.rint(steps)), lowest, highest)
