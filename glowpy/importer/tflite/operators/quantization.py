"""Operators that change how numbers are stored. The builder does the work."""

from __future__ import annotations

import math

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.registry import imports
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind


@imports("QUANTIZE", "DEQUANTIZE", by_place=True)
def convert(g: TfliteBuilder) -> Value:
    return g.cast(g.real_input(0), ElemKind.FLOAT32)


@imports("FAKE_QUANT")
def fake_quantize(g: TfliteBuilder, x: Value, *, min: float, max: float, num_bits: int) -> Value:
    """The range is moved so that 0 is one of its steps. Ties round up."""
    least, most = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
    if not (2 <= num_bits <= 16 and least * 2**num_bits <= max - min <= most):
        raise GlowError(f"there are no steps of {num_bits} bits from {min} to {max}")
    top = 2**num_bits - 1
    step = float(np.float32(max - min) / np.float32(top))
    zero = math.floor(np.clip(-min / step, 0, top) + 0.5)
    low, high = -zero * step, (top - zero) * step
    steps = (Term(g, g.clip(x, min=low, max=high)) - low) * (1 / step)
    return g.add(g.multiply(g.element_floor((steps + 0.5).value), step), low)
