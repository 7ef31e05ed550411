"""Shape rules for resampling."""

from __future__ import annotations

import math

from glowpy.ir.checker import Checker
from glowpy.ir.generated.resampling import BoxMax, ROIAlignLargestTerm, SlidingMax, WeightedGather
from glowpy.ir.shapes.detection import check_sampling_ratio
from glowpy.ir.shapes.windows import window_positions
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType


def weighted_gather(op: WeightedGather, check: Checker) -> TensorType:
    check.axis(op.axis, op.data)
    slices, taps = check.rank(op.indices, 2)
    check.shape(op.weights, (slices, taps))
    return _with_size(op.data.type, op.axis, slices)


def sliding_max(op: SlidingMax, check: Checker) -> tuple[TensorType, ...]:
    size = check.axis(op.axis, op.src)
    (count,) = window_positions(check, [size], [op.kernel], [op.stride], op.pads, [op.dilation])
    pooled = _with_size(op.src.type, op.axis, count)
    return pooled, pooled.with_kind("int64")


def box_max(op: BoxMax, check: Checker) -> tuple[TensorType, ...]:
    channels, count = check.rank(op.src, 4)[-1], check.rank(op.boxes, 2)[0]
    check.shape(op.boxes, (count, 5))
    pooled = op.src.type.with_shape((count, channels))
    return pooled, pooled.with_kind("int64")


def roi_align_largest_term(op: ROIAlignLargestTerm, check: Checker) -> TensorType:
    _, height, width, channels = check.rank(op.feature_map, 4)
    check.at_most(1, height * width, f"{op.feature_map} has no pixels")
    bins = op.output_height, op.output_width
    for size in bins:
        check.at_most(1, size, "OutputHeight and OutputWidth must be at least 1")
    check_sampling_ratio(check, op.sampling_ratio)
    check.that(0 < op.spatial_scale < math.inf, "SpatialScale must be positive and finite")
    (count,) = check.rank(op.batch_indices, 1)
    check.shape(op.boxes, (count, 4))
    return op.feature_map.type.with_shape((count, *bins, channels))


def _with_size(type: TensorType, axis: int, size: Dim) -> TensorType:
    return type.with_shape((*type.shape[:axis], size, *type.shape[axis + 1 :]))
