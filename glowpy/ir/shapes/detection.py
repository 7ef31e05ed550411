"""Shape rules for instructions on boxes."""

from __future__ import annotations

import math

from glowpy.ir.checker import Checker
from glowpy.ir.generated.detection import (
    BBoxTransform,
    CollectRpnProposals,
    NonMaxSuppression,
    ROIAlign,
    TFLiteDetectionPostProcess,
)
from glowpy.ir.shapes import shaped
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

_MOST_SAMPLES = 256
_LARGEST_EXACT_COUNT = {ElemKind.FLOAT16: 2048, ElemKind.BFLOAT16: 256}


def box_length(rotated: bool) -> int:
    return 5 if rotated else 4


def has_image_column(boxes: Value, rotated: bool) -> bool:
    return boxes.type.shape[1] == box_length(rotated) + 1


def _count_boxes(check: Checker, boxes: Value, rotated: bool) -> Dim:
    count, columns = check.rank(boxes, 2)
    length = box_length(rotated)
    problem = f"{boxes} is {boxes.type}, but needs {length} columns, or one more for the image"
    check.that(columns in (length, length + 1), problem)
    return count


def _at_least_one(check: Checker, **members: Dim) -> None:
    for name, count in members.items():
        check.at_most(1, count, f"{name} must be at least 1")


def _positive(check: Checker, name: str, *numbers: float) -> None:
    check.that(all(0 < x < math.inf for x in numbers), f"{name} must be positive and finite")


def non_max_suppression(op: NonMaxSuppression, check: Checker) -> list[TensorType]:
    limit = op.max_output_boxes_per_class
    _at_least_one(check, MaxOutputBoxesPerClass=limit)
    check.that(op.center_point_box in (0, 1), "CenterPointBox must be 0 or 1")
    if op.iou_bound is not None:
        check.rank(op.iou_bound, 0)
        check.kind(op.iou_bound, "float32")
    if op.is_tf_version4:
        (count,) = check.rank(op.scores, 1)
        check.shape(op.boxes, (count, 4))
        shape, totals = [limit], limit
    else:
        batch, classes, count = check.rank(op.scores, 3)
        check.shape(op.boxes, (batch, count, 4))
        shape, totals = [batch * classes * limit, 3], batch * limit
    indices = shaped(op.indices, TensorType("int64", ()), shape)
    return [
        indices,
        indices.with_shape([totals]),
        TensorType("float64", (count, 4)),
        TensorType("int64", [2 * count]),
    ]


def post_process(op: TFLiteDetectionPostProcess, check: Checker) -> list[TensorType]:
    batch, count, columns = check.rank(op.scores, 3)
    check.equal(batch, 1, "the batch must have one entry")
    check.shape(op.boxes, (1, count, 4))
    check.shape(op.anchors, (count, 4))
    _at_least_one(
        check,
        NumClasses=op.num_classes,
        MaxDetections=op.max_detections,
        MaxClassesPerDetection=op.max_classes_per_detection,
        MaxDetectionsPerClass=op.max_detections_per_class,
    )
    check.at_most(op.num_classes, columns, f"{op.scores} has fewer columns than NumClasses")
    check.that(0 < op.iou_threshold <= 1, "IouThreshold must be in (0, 1]")
    check.that(op.score_threshold <= 1, "ScoreThreshold must be in [-inf, 1]")
    _positive(check, "each scale", op.x_scale, op.y_scale, op.h_scale, op.w_scale)
    rows = op.max_detections
    if not op.regular_nms:
        rows_per_box = dims.minimum(op.max_classes_per_detection, op.num_classes)
        rows = rows_per_box * dims.minimum(count, op.max_detections)
    return [
        TensorType("float32", (rows, 4)),
        TensorType("int32", [rows]),
        TensorType("float32", [rows]),
        TensorType("int32", [1]),
        TensorType("float64", (count, 5)),  # Each box's corners, then its best score.
        TensorType("int64", [2 * count + op.num_classes]),
    ]


def roi_align(op: ROIAlign, check: Checker) -> list[TensorType]:
    _, height, width, channels = check.rank(op.feature_map, 4)
    check.at_most(1, height * width, f"{op.feature_map} has no pixels")
    _at_least_one(check, OutputHeight=op.output_height, OutputWidth=op.output_width)
    check_sampling_ratio(check, op.sampling_ratio)
    _positive(check, "SpatialScale", op.spatial_scale)
    count = _count_boxes(check, op.boxes, op.rotated)
    if not has_image_column(op.boxes, op.rotated):
        problem = f"{op.boxes} has no column for the image, so BatchIndices must be given"
        check.that(op.batch_indices is not None, problem)
        assert op.batch_indices is not None
        check.shape(op.batch_indices, [count])
    return [
        op.feature_map.type.with_shape((count, op.output_height, op.output_width, channels)),
        TensorType("float64", [channels]),
    ]


def check_sampling_ratio(check: Checker, ratio: int) -> None:
    """No buffer's size bounds the work that it asks for, and a kernel cannot be interrupted."""
    check.that(ratio <= _MOST_SAMPLES, f"SamplingRatio is over the limit of {_MOST_SAMPLES}")


def bbox_transform(op: BBoxTransform, check: Checker) -> list[TensorType]:
    count, length = _count_boxes(check, op.rois, op.rotated), box_length(op.rotated)
    _, columns = check.rank(op.deltas, 2)
    check.shape(op.deltas, (count, columns))
    check.equal(columns % length, 0, f"{op.deltas} needs {length} columns for each class")
    images, _ = check.rank(op.im_info, 2)
    check.shape(op.im_info, (images, 3))
    if not has_image_column(op.rois, op.rotated):
        check.equal(images, 1, f"{op.rois} has no column for the image, so there must be just one")
    check.length("Weights", op.weights, 4)
    _positive(check, "Weights", *op.weights)
    if op.rotated and op.angle_bound_on:
        period = op.angle_bound_hi - op.angle_bound_lo
        problem = "AngleBoundHi must be a multiple of 180 above AngleBoundLo"
        check.that(period > 0 and period % 180 == 0, problem)
    if limit := _LARGEST_EXACT_COUNT.get(op.rois.type.kind):
        check.at_most(count, limit, f"{op.rois.type.kind} cannot count so many boxes exactly")
    return [op.deltas.type, op.deltas.type.with_shape([images])]


def collect_proposals(op: CollectRpnProposals, check: Checker) -> list[TensorType]:
    levels = op.rpn_max_level - op.rpn_min_level + 1
    check.that(levels >= 1, "RpnMaxLevel is below RpnMinLevel")
    check.length("Boxes", op.boxes, levels)
    check.length("Scores", op.scores, levels)
    check.at_most(0, op.rpn_post_nms_top_n, "RpnPostNmsTopN is negative")
    _, columns = check.rank(op.boxes[0], 2)
    counts = [check.rank(scores, 1)[0] for scores in op.scores]
    for boxes, count in zip(op.boxes, counts, strict=True):
        check.shape(boxes, (count, columns))
    return [
        op.boxes[0].type.with_shape((op.rpn_post_nms_top_n, columns)),
        TensorType("int64", [sum(counts)]),
    ]
