"""Conversions between element types."""

from __future__ import annotations

import math
from typing import Annotated

from glowpy.importer.decompositions.quantization import clamped
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind

# The nearest power of two changes at 1.5 times a power. A factor moves that to the power itself.
_ROUNDING_FACTORS = {"nearest": 1.0, "down": 0.75, "up": math.nextafter(1.5, 0)}
# ONNX leaves a float that is out of range open. ONNX Runtime keeps the low bits of a wider integer.
_WRAPS_FROM = {
    **dict.fromkeys(
        (ElemKind.INT8, ElemKind.UINT8, ElemKind.INT16, ElemKind.UINT16), ElemKind.INT32
    ),
    ElemKind.UINT32: ElemKind.INT64,
}


@imports("Cast")
def cast(
    g: OnnxBuilder,
    x: Value,
    *,
    to: int,
    saturate: bool = True,
    round_mode: Annotated[str, _ROUNDING_FACTORS] = "up",
) -> Value:
    return _converted(g, x, element_kind(to), saturate, round_mode)


@imports("CastLike")
def cast_like(
    g: OnnxBuilder,
    x: Value,
    like: Value,
    *,
    saturate: bool = True,
    round_mode: Annotated[str, _ROUNDING_FACTORS] = "up",
) -> Value:
    return _converted(g, x, like.type.kind, saturate, round_mode)


@imports("BitCast")
def bit_cast(g: OnnxBuilder, x: Value, *, to: int) -> Value:
    return g.bit_cast(x, x.type.with_kind(element_kind(to)))


@imports("glowpy.Unround")
def unround(g: OnnxBuilder, x: Value) -> list[Value]:
    """With `glowpy.Round`, it hands a tensor of a float16 model to a later stage."""
    return [g.float16.unrounded(x), g.splat(x.type.with_shape([0]), value=0)]


@imports("glowpy.Round")
def round_again(g: OnnxBuilder, unrounded: Value, like: Value) -> Value:
    return g.cast(unrounded, like.type.kind)


def _converted(g: OnnxBuilder, x: Value, kind: ElemKind, saturate: bool, round_mode: str) -> Value:
    if kind is ElemKind.FLOAT8E8M0:
        return _power_of_two(g, x, saturate, round_mode)
    if kind.is_narrow_float and saturate:
        # Integers that float32 would round are beyond these kinds' limits anyway.
        x = x if x.type.kind is ElemKind.FLOAT64 else g.cast(x, ElemKind.FLOAT32)
        x = clamped(g, x, kind)
    if x.type.kind.is_float and kind in _WRAPS_FROM:
        x = g.cast(x, _WRAPS_FROM[kind])
    return g.float16.rounded(g.cast(x, kind))


def _power_of_two(g: OnnxBuilder, x: Value, saturate: bool, round_mode: str) -> Value:
    """ONNX leaves negative values open. Here they lose their sign."""
    magnitude = g.element_abs(g.cast(x, ElemKind.FLOAT64))
    held = clamped(g, magnitude, ElemKind.FLOAT8E8M0)
    if not saturate:
        fits = g.element_cmp_eq(held, magnitude)
        held = g.element_select(fits, held, g.full_like(held, math.nan))
    shifted = g.element_mul(held, g.full_like(held, _ROUNDING_FACTORS[round_mode]))
    return g.cast(shifted, ElemKind.FLOAT8E8M0)
