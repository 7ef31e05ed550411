"""Activations that have attributes or are composed."""

from __future__ import annotations

import math
from typing import Annotated

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.constant_views import constant_data
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.activations import (
    elu,
    hard_sigmoid,
    hard_swish,
    parametric_relu,
    where_negative,
)
from glowpy.importer.decompositions.precision import FLOAT32_MAX, as_float
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind

imports("PRelu")(parametric_relu)
imports("Elu")(elu)
imports("HardSigmoid")(hard_sigmoid)
imports("HardSwish", since=14)(hard_swish)


@imports("LeakyRelu")
def leaky_relu(g: OnnxBuilder, x: Value, *, alpha: float = 0.01) -> Value:
    return g.leaky_relu(x, alpha=alpha)


@imports("Celu", since=12)
def celu(g: OnnxBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    """ONNX's function body swaps the two halves where `alpha` is negative."""
    if alpha == 0:
        raise GlowError("alpha must not be 0, since it divides the input")
    wide = Term(g, widened(g, x))
    curve = (wide / alpha).apply(g.element_expm1) * alpha
    return where_negative(g, x, curve.cast(x.type.kind).value)


@imports("Selu")
def selu(
    g: OnnxBuilder,
    x: Value,
    *,
    alpha: float = 1.6732631921768188,
    gamma: float = 1.0507010221481323,
) -> Value:
    return g.element_mul(elu(g, x, alpha=alpha), g.full_like(x, gamma))


@imports("Gelu", since=20)
def gelu(
    g: OnnxBuilder, x: Value, *, approximate: Annotated[str, ("none", "tanh")] = "none"
) -> Value:
    return g.gelu(x, approximate=approximate == "tanh")


@imports("GeGLU", since=29)
def gelu_gated_linear_unit(
    g: OnnxBuilder, a: Value, b: Value, *, approximate: Annotated[str, ("none", "tanh")] = "none"
) -> Value:
    return g.element_mul(gelu(g, a, approximate=approximate), b)


@imports("Softsign")
def softsign(g: OnnxBuilder, x: Value) -> Value:
    wide = Term(g, widened(g, x))
    return (wide / (abs(wide) + 1)).cast(x.type.kind).value


def _where_above(g: OnnxBuilder, x: Value, bound: float, chosen: Value, other: Value) -> Value:
    return g.element_select(g.element_cmp_lt(g.full_like(x, bound), x), chosen, other)


@imports("ThresholdedRelu", since=10)
def thresholded_relu(g: OnnxBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    return _where_above(g, x, alpha, x, g.full_like(x, 0))


@imports("Shrink", since=9)
def shrink(g: OnnxBuilder, x: Value, *, bias: float = 0.0, lambd: float = 0.5) -> Value:
    """The attributes keep their fractions for integers too, and only the result is truncated."""
    wide = as_float(g, x)
    shift = g.full_like(wide, bias)
    y = _where_above(g, wide, lambd, g.element_sub(wide, shift), g.full_like(wide, 0))
    y = _where_above(g, g.element_neg(wide), lambd, g.element_add(wide, shift), y)
    return g.cast(y, x.type.kind)


@imports("Clip")
def clip_to_attributes(
    g: OnnxBuilder, x: Value, *, min: float = -FLOAT32_MAX, max: float = FLOAT32_MAX
) -> Value:
    return g.clip(x, min=min, max=max)


@imports("Clip", since=11)
def clip(g: OnnxBuilder, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    lowest, highest = _bound(low, -math.inf), _bound(high, math.inf)
    if x.type.kind is ElemKind.FLOAT32 and lowest <= highest:
        return g.clip(x, min=lowest, max=highest)
    x = x if low is None else g.max(x, g.reshape(low, ()))
    return x if high is None else g.min(x, g.reshape(high, ()))


def _bound(given: Value | None, default: float) -> float:
    """NaN unless it is a float32 that is known now."""
    if given is None:
        return default
    data = constant_data(given) if given.type.kind is ElemKind.FLOAT32 else None
    return float(data.item()) if data is not None and data.size == 1 else math.nan
