"""Rules that simplify requantization: from one layer's int32 sums to the next one's 8-bit input."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from glowpy.graph.constant_views import constant_data, is_all
from glowpy.graph.lowering.quantization import BYTES, converted
from glowpy.graph.passes.quantized.qdq import (
    QuantParams,
    byte_params,
    dequantized,
    repeated_constant,
)
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir.generated import (
    Clip,
    ConvertTo,
    ElementAdd,
    ElementMul,
    ElementSub,
    QuantizeLinear,
    Relu,
)
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import KIND_SETS, ElemKind

RULES = Rules()

_LARGEST_FACTOR = 2.0**64
"""Multiplied by any int32, it is still far from overflowing a float32."""
_MOST_STEPS = 16
"""Between sums and their quantization. A layer has a few, and thousands would exhaust the stack."""


@RULES.on(QuantizeLinear)
def fold_rescale(g: Rewriter, node: QuantizeLinear) -> Value | None:
    """Fold the division by the output's scale into the scales that dequantized the operands.

    A value within a rounding error of a tie may then go the other way, as in any integer engine.
    """
    if (params := byte_params(g, node)) is None:
        return None
    scale = constant_data(params.scale)
    if scale is None or scale.ndim or scale.dtype != np.float32 or scale == 1:
        return None
    build = _divided(g, node.src, float(scale), _MOST_STEPS) if 0 < scale < np.inf else None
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


def _divided(g: Rewriter, value: Value, scale: float, depth: int) -> Callable[[], Value] | None:
    """What builds `value / scale`, if the value is made of dequantized integers and constants."""
    if (data := repeated_constant(g, value)) is not None:
        constant = _over(g, value.name, data, scale)
        return (lambda: g.broadcast_to(constant, value.type.shape)) if constant else None
    if found := dequantized(g, value, KIND_SETS["integer"]):
        integers, params = found
        # Bytes are cheap to dequantize twice. Sums that are read twice would have to be stored.
        pays = integers.type.kind in BYTES or g.has_one_use(value)
        if not pays or (unit := constant_data(params.scale)) is None or is_all(params.scale, 1):
            return None
        factor = _over(g, params.scale.name, unit, scale)
        return (
            partial(QuantParams(factor, params.zero_point).dequantize, g, integers)
            if factor
            else None
        )
    if depth == 0 or not g.has_one_use(value):
        return None
    divided = partial(_divided, g, scale=scale, depth=depth - 1)
    match g.graph.producers.get(value):
        case ElementAdd() | ElementSub() as sum:
            lhs, rhs = divided(sum.lhs), divided(sum.rhs)
            if lhs and rhs:
                return lambda: getattr(g, sum.mnemonic)(lhs(), rhs())
        case ElementMul(lhs=a, rhs=b):
            if repeated_constant(g, a) is None and (left := divided(a)):
                return lambda: g.element_mul(left(), b)
            if repeated_constant(g, b) is None and (right := divided(b)):
                return lambda: g.element_mul(a, right())
        case Relu(src=src) if inner := divided(src):
            return lambda: g.relu(inner())
        case Clip() as clip if clipped := divided(clip.src):
            return lambda: g.clip(clipped(), min=clip.min / scale, max=clip.max / scale)
    return None


def _over(g: Rewriter, name: str, data: Array, scale: float) -> Value | None:
    quotient = data.astype(np.float64) / scale
    is_safe = (np.abs(quotient) < _LARGEST_FACTOR).all()
    return g.adopt(name, np.asarray(quotient, np.float32)) if is_safe else None
