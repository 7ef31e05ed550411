"""TFLiteDetectionPostProcess: from a single-shot detector's raw outputs to its detections."""

from __future__ import annotations

import math

import numpy as np

from glowpy.ir.generated import TFLiteDetectionPostProcess
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.score_heap import heapify_all, pop_best
from glowpy_backends.interpreter.kernels.suppression import select_greedily
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import Seen, rows

Detections = tuple[Array, Array, Array]
"""The boxes, classes and scores of the results."""


def _decode(corners: Array, boxes: Array, anchors: Array, scales: Array) -> None:
    for box, axis in np.ndindex(len(boxes), 2):
        anchor_side = anchors[box, axis + 2]
        centre = anchors[box, axis] + anchor_side * (boxes[box, axis] / scales[axis])
        side = anchor_side * math.exp(boxes[box, axis + 2] / scales[axis + 2])
        corners[box, axis], corners[box, axis + 2] = centre - side / 2, centre + side / 2


def _best_of(scores: Array) -> float:
    """NaNs are passed over."""
    best = -math.inf
    for score in scores:
        if score > best:
            best = score
    return best


def _write(detections: Detections, row: int, corners: Array, label: int, score: float) -> None:
    boxes, classes, scores = detections
    for i in range(4):
        boxes[row, i] = corners[i]
    classes[row], scores[row] = label, score


def _insert(detections: Detections, used: int, corners: Array, label: int, score: float) -> int:
    """Keep the rows sorted, with the newcomer after its equals. Returns the rows now in use."""
    boxes, classes, scores = detections
    row = used
    while row > 0 and scores[row - 1] < score:
        if row < scores.size:
            _write(detections, row, boxes[row - 1], classes[row - 1], scores[row - 1])
        row -= 1
    if row < scores.size:
        _write(detections, row, corners, label, score)
    return min(used + 1, scores.size)


def _clear_from(detections: Detections, first_row: int) -> None:
    boxes, classes, scores = detections
    for row in range(first_row, scores.size):
        classes[row] = scores[row] = 0
        for i in range(4):
            boxes[row, i] = 0


@kernel(
    TFLiteDetectionPostProcess,
    detection_boxes=rows,
    boxes=rows,
    scores=rows,
    anchors=rows,
    scratch=lambda op: Seen(op.scratch, (op.anchors.type.shape[0], 5)),
    scales=lambda op: [op.y_scale, op.x_scale, op.h_scale, op.w_scale],
)
def post_process(
    detection_boxes: Array,
    detection_classes: Array,
    detection_scores: Array,
    num_detections: Array,
    boxes: Array,
    scores: Array,
    anchors: Array,
    scratch: Array,
    order: Array,
    num_classes: int,
    max_detections: int,
    max_classes_per_detection: int,
    max_detections_per_class: int,
    iou_threshold: float,
    score_threshold: float,
    scales: Array,
    regular_nms: bool,
) -> None:
    detections = (detection_boxes, detection_classes, detection_scores)
    corners, box_scores, class_scores = scratch[:, :4], scratch[:, 4], scores[:, -num_classes:]
    _decode(corners, boxes, anchors, scales)
    used = 0
    if regular_nms:
        for label in range(num_classes):
            for box in range(len(boxes)):
                box_scores[box] = class_scores[box, label]
            count = select_greedily(
                order,
                corners,
                box_scores,
                max_detections_per_class,
                iou_threshold,
                score_threshold,
                True,
            )
            for box in order[:count]:
                used = _insert(detections, used, corners[box], label, box_scores[box])
        num_detections[0] = used
    else:
        for box in range(len(boxes)):
            box_scores[box] = _best_of(class_scores[box])
        count = select_greedily(
            order, corners, box_scores, max_detections, iou_threshold, score_threshold, True
        )
        labels = order[count:]
        for box in order[:count]:
            own = class_scores[box]
            heapify_all(labels, own)
            for taken in range(min(max_classes_per_detection, num_classes)):
                label = pop_best(labels[: num_classes - taken], own)
                _write(detections, used, corners[box], label, own[label])
                used += 1
        num_detections[0] = count
    _clear_from(detections, used)
