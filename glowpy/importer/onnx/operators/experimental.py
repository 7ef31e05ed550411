"""The experimental operators that ONNX dropped at opset 10, as ONNX Runtime still runs them."""

from __future__ import annotations

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.movement import strided_slice
from glowpy.importer.onnx.registry import Floats, Ints, Offsets, imports
from glowpy.ir.value import Value
from glowpy.types.conditions import Condition


@imports("Affine")
def affine(g: OnnxBuilder, x: Value, *, alpha: float = 1.0, beta: float = 0.0) -> Value:
    return (_floats(g, x) * alpha + beta).cast(x.type.kind).value


@imports("Scale")
def scaled(g: OnnxBuilder, x: Value, *, scale: float = 1.0) -> Value:
    return (_floats(g, x) * scale).cast(x.type.kind).value


@imports("ScaledTanh")
def scaled_tanh(g: OnnxBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return ((_floats(g, x) * beta).apply(g.tanh) * alpha).cast(x.type.kind).value


@imports("ParametricSoftplus")
def parametric_softplus(g: OnnxBuilder, x: Value, *, alpha: float, beta: float) -> Value:
    return ((_floats(g, x) * beta).apply(g.soft_plus) * alpha).cast(x.type.kind).value


@imports("ImageScaler")
def image_scaler(g: OnnxBuilder, x: Value, *, bias: Floats = (), scale: float = 1.0) -> Value:
    _check_images(x)
    y = _floats(g, x) * scale
    if bias:
        g.require(Condition(x.type.shape[1], "==", len(bias)), "bias needs an entry per channel")
        shifts = np.array(bias, y.value.type.dtype).reshape(-1, 1, 1)
        y += Term(g, g.constant("bias", shifts))
    return y.cast(x.type.kind).value


@imports("Crop")
def crop(g: OnnxBuilder, x: Value, *, border: Ints, scale: Ints = ()) -> Value:
    """`border` is left, top, right and bottom. `scale` is the height and width that are kept."""
    _check_images(x)
    if len(border) != 4 or len(scale) not in (0, 2) or min(*border, *scale) < 0:
        raise GlowError("border needs 4 entries and scale 2, and none may be negative")
    (left, top, right, bottom), (height, width) = border, x.type.shape[2:]
    rows, columns = scale or (height - top - bottom, width - left - right)
    cuts = {2: (top, rows, 1), 3: (left, columns, 1)}
    for axis, (start, count, _) in cuts.items():
        g.require(Condition(0, "<=", count), "the border is wider than the image")
        g.require(Condition(start + count, "<=", x.type.shape[axis]), "it reaches past the image")
    return take(g, x, cuts)


@imports("DynamicSlice")
def dynamic_slice(
    g: OnnxBuilder, x: Value, starts: Offsets, ends: Offsets, axes: Ints | None = None
) -> Value:
    return strided_slice(g, x, starts, ends, axes)


@imports("MeanVarianceNormalization")
def standardize_images(
    g: OnnxBuilder, x: Value, *, across_channels: bool = False, normalize_variance: bool = True
) -> Value:
    axes = (0, 1, 2, 3) if across_channels else (0, 2, 3)
    if normalize_variance:
        return standardize(g, x, axes=axes)
    return _centred(g, x, axes).cast(x.type.kind).value


@imports("MeanVarianceNormalization", since=9)
def standardize(
    g: OnnxBuilder, x: Value, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9
) -> Value:
    """The standard operator that it became. No axes means all of them."""
    axes = axes or tuple(range(x.type.rank))
    centred = _centred(g, x, axes)
    deviation = (centred * centred).mean(*g.axes(axes, x.type.rank)).apply(g.element_sqrt)
    return (centred / (deviation + epsilon)).cast(x.type.kind).value


def _centred(g: OnnxBuilder, x: Value, axes: Ints) -> Term:
    wide = _floats(g, x)
    return wide - wide.mean(*g.axes(axes, x.type.rank))


def _floats(g: OnnxBuilder, x: Value) -> Term:
    if not x.type.kind.is_float:
        raise GlowError(f"expected floats, but {x} is {x.type}")
    return Term(g, widened(g, x))


def _check_images(x: Value) -> None:
    if x.type.rank != 4:
        raise GlowError(f"expected images of rank 4, but {x} is {x.type}")
