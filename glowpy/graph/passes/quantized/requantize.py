"""Rules that simplify requantization: from one layer's int32 sums to the next one's 8-bit input."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from glowpy.graph.constant_views import constant_data
from glowpy.graph.passes.quantized.qdq import BYTES, converted, quantized, repeated_constant
from glowpy.graph.patterns import uniform
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir.generated import (
    Clip,
    ConvertTo,
    ElementAdd,
    ElementMul,
    ElementSub,
    Relu,
)
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind

RULES = Rules()

_LARGEST_FACTOR = 2.0**64
"""Multiplied by any int32, it is still far from overflowing a float32."""
_MOST_STEPS = 16
"""Between sums and their quantization. A layer has a few, and thousands would exhaust the stack."""


@RULES.on(ConvertTo)
def fold_rescale(g: Rewriter, node: ConvertTo) -> Value | None:
    """Fold the division by the output's scale into the scales that dequantized the operands.

    A value within a rounding error of a tie may then go the other way, as in any integer engine.
    """
    if (found := quantized(g, node.result)) is None:
        return None
    real, params = found
    scale = constant_data(params.scale)
    if scale is None or scale.ndim or scale.dtype != np.float32 or scale == 1:
        return None
    build = _divided(g, real, float(scale), _MOST_STEPS) if 0 < scale < np.inf else None
    if build is None:
        return None
    return params._replace(scale=g.constant("one", np.float32(1))).quantize(g, build())


@RULES.on(ConvertTo)
def merge_conversions_of_sums(g: Rewriter, node: ConvertTo) -> Value | None:
    """An importer convolves quantized values in float64, which holds every int32 exactly."""
    inner = g.graph.producer(node.input, ConvertTo)
    if inner is None or inner.input.type.kind is not ElemKind.INT32:
        return None
    is_exact = node.input.type.kind in (ElemKind.FLOAT64, ElemKind.INT64)
    is_wide = node.result.type.kind in (ElemKind.INT32, ElemKind.INT64, ElemKind.FLOAT32)
    return converted(g, inner.input, node.result.type.kind) if is_exact and is_wide else None


@RULES.on(ConvertTo)
def drop_addition_of_zero(g: Rewriter, node: ConvertTo) -> Value | None:
    """Adding zero changes only the sign of a zero, which an integer lacks."""
    shift = g.graph.producer(node.input, ElementAdd)
    if shift is None or not node.result.type.kind.is_integer or uniform(g.graph, shift.rhs) != 0:
        return None
    return g.convert_to(shift.lhs, node.result.type)


def _divided(g: Rewriter, value: Value, scale: float, depth: int) -> Callable[[], Value] | None:
    """What builds `value / scale`, if the value is made of dequantized integers and constants."""
    if (data := repeated_constant(g, value)) is not None:
        quotient = data.astype(np.float64) / scale
        if not (np.abs(quotient) < _LARGEST_FACTOR).all():
            return None
        constant = g.adopt(value.name, np.asarray(quotient, np.float32))
        return lambda: g.broadcast_to(constant, value.type.shape)
    if depth == 0:
        return None
    divided = partial(_divided, g, scale=scale, depth=depth - 1)
    match g.graph.producers.get(value):
        case ElementMul(lhs=steps, rhs=unit) if kind := _integers_behind(g, steps):
            # Bytes are cheap to dequantize twice. Sums that are read twice would have to be stored.
            pays = kind in BYTES or g.has_one_use(value)
            is_known = repeated_constant(g, unit) is not None
            if pays and is_known and (factor := divided(unit)):
                return lambda: g.element_mul(steps, factor())
        case _ if not g.has_one_use(value):
            pass
        case ElementAdd() | ElementSub() as sum:
            lhs, rhs = divided(sum.lhs), divided(sum.rhs)
            if lhs and rhs:
                return lambda: getattr(g, sum.mnemonic)(lhs(), rhs())
        case Relu(src=src) if inner := divided(src):
            return lambda: g.relu(inner())
        case Clip() as clip if clipped := divided(clip.src):
            return lambda: g.clip(clipped(), min=clip.min / scale, max=clip.max / scale)
    return None


def _integers_behind(g: Rewriter, value: Value) -> ElemKind | None:
    """The integer type that it is converted from, perhaps less a zero point."""
    centring = g.graph.producer(value, ElementSub)
    conversion = g.graph.producer(centring.lhs if centring else value, ConvertTo)
    if conversion is None or not conversion.input.type.kind.is_integer:
        return None
    return conversion.input.type.kind
