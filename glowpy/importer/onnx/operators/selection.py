"""Operators that select as many elements as their data decides. See `imports` for how."""

from __future__ import annotations

import math

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.importer.decompositions.checks import shape_of_rank, sole
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.precision import FLOAT32_MAX
from glowpy.importer.decompositions.selecting import coordinates_of, places_of, unique_slices
from glowpy.importer.float_values import FloatArithmetic
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Deciding, Dims, imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


def _flat(g: OnnxBuilder, x: Value) -> Value:
    return g.reshape(x, [x.type.size])


@imports("NonZero", since=9, selects="glowpy.Coordinates")
def non_zero(g: OnnxBuilder, x: Value) -> list[Value]:
    flags = g.cast(x, ElemKind.BOOL)
    return [flags, g.count_non_zero(flags)]


@imports("glowpy.Coordinates")
def coordinates(g: OnnxBuilder, flags: Value, count: Dims, x: Value) -> Value:
    return coordinates_of(g, flags, sole("the count", count))


def _along(g: OnnxBuilder, x: Value, axis: int | None) -> tuple[Value, int]:
    """Without an axis, the tensor is flattened."""
    return (_flat(g, x), 0) if axis is None else (x, g.axis(axis, x.type.rank))


@imports("Compress", since=9, selects="glowpy.Compressed")
def compress(g: OnnxBuilder, x: Value, condition: Value, *, axis: int | None = None) -> list[Value]:
    if condition.type.rank != 1:
        raise GlowError(f"the condition is {condition.type}, but its rank must be 1")
    x, axis = _along(g, x, axis)
    flags = take(g, condition, {0: (0, dims.minimum(condition.type.size, x.type.shape[axis]), 1)})
    return [flags, g.count_non_zero(flags)]


@imports("glowpy.Compressed")
def compressed(
    g: OnnxBuilder,
    flags: Value,
    count: Dims,
    x: Value,
    condition: Value,
    *,
    axis: int | None = None,
) -> Value:
    x, axis = _along(g, x, axis)
    return g.gather(x, places_of(g, flags, sole("the count", count)), batch_dims=axis)


@imports("Unique", since=11, trims=lambda attributes: [attributes.get("axis", 0), 0, None, 0])
def unique(
    g: OnnxBuilder, x: Value, *, axis: int | None = None, sorted: bool = True
) -> list[Value]:
    x, axis = _along(g, x, axis)
    return unique_slices(g, x, axis, sorted)


@imports("NonMaxSuppression", since=10, trims=lambda attributes: [0])
def non_max_suppression(
    g: OnnxBuilder,
    boxes: Value,
    scores: Value,
    max_output_boxes_per_class: Dims = (0,),
    iou_threshold: Deciding | None = None,
    score_threshold: Value | None = None,
    *,
    center_point_box: int = 0,
) -> list[Value]:
    batch, classes, box_count = shape_of_rank(scores, 3)
    most = sole("max_output_boxes_per_class", max_output_boxes_per_class)
    floats = FloatArithmetic(g.env, ElemKind.FLOAT32)
    overlap = floats.convert(0 if iou_threshold is None else g.number_in(iou_threshold))
    for low, high in ((0.0, overlap), (overlap, 1.0)):
        g.require(floats.compare(low, "<=", high), "iou_threshold must be from 0 to 1")
    bound = None
    if iou_threshold is not None and not isinstance(overlap, float):
        bound = g.cast(g.reshape(iou_threshold, ()), ElemKind.FLOAT32)
    if not g.holds(1, "<=", most):
        return [g.splat(TensorType("int64", shape), value=0) for shape in ((0, 3), ())]
    limit = dims.minimum(most, dims.maximum(box_count, 1))
    selections, totals = g.non_max_suppression(
        boxes,
        _eligible(g, scores, score_threshold),
        bound,
        center_point_box=center_point_box,
        max_output_boxes_per_class=limit,
        iou_threshold=overlap if isinstance(overlap, float) else 1.0,
        score_threshold=-math.inf,
    )
    # The instruction pads the selections of each batch entry.
    totals = take(g, g.reshape(totals, (batch, limit)), {1: (0, 1, 1)})
    if batch == 1:
        return [selections, g.reshape(totals, ())]
    is_kept = g.compare(positions(g, classes * limit), totals, direction="LT")
    return [
        g.gather(selections, places_of(g, is_kept, is_kept.type.size)),
        g.count_non_zero(is_kept),
    ]


def _eligible(g: OnnxBuilder, scores: Value, threshold: Value | None) -> Value:
    """The scores, of which those that may be selected are above minus infinity."""
    if threshold is None:
        return g.max(scores, g.full_like(scores, -FLOAT32_MAX))
    is_enough = g.compare(scores, g.reshape(threshold, ()), direction="GT")
    return g.element_select(is_enough, scores, g.full_like(scores, -math.inf))
