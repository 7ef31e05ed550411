"""Greedy selection among overlapping boxes, and NonMaxSuppression."""

from __future__ import annotations

import numpy as np

from glowpy.ir.generated import NonMaxSuppression
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.score_heap import heapify, pop_best
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import Seen, View

_batched = View(lambda op, shape: (1, 1, *shape)[-3:])


def _intersection_over_union(a: Array, b: Array) -> float:
    """Of two boxes, each a low corner and then a high one. A NaN in either gives 0."""
    height = min(a[2], b[2]) - max(a[0], b[0])
    width = min(a[3], b[3]) - max(a[1], b[1])
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - height * width
    return height * width / union if height > 0 and width > 0 and union > 0 else 0.0


def select_greedily(
    order: Array,
    corners: Array,
    scores: Array,
    limit: int,
    iou_threshold: float,
    score_threshold: float,
    threshold_qualifies: bool,
) -> int:
    """Start `order` with the boxes selected, and count them. It has two places for each box."""
    # In float32, a score written as 0.1 equals a threshold written as 0.1.
    score_bound, iou_bound = np.float32(score_threshold), np.float32(iou_threshold)
    heap, candidates, selected = order[scores.size :], 0, 0
    for box in range(scores.size):
        if scores[box] > score_bound or (threshold_qualifies and scores[box] == score_bound):
            heap[candidates] = box
            candidates += 1
    heapify(heap[:candidates], scores)
    while candidates and selected < limit:
        box = pop_best(heap[:candidates], scores)
        candidates -= 1
        for rival in order[:selected]:
            if np.float32(_intersection_over_union(corners[box], corners[rival])) > iou_bound:
                break
        else:
            order[selected] = box
            selected += 1
    return selected


def _find_corners(corners: Array, boxes: Array, is_centred: int) -> None:
    for box, axis in np.ndindex(len(boxes), 2):
        a, b = np.float64(boxes[box, axis]), np.float64(boxes[box, axis + 2])
        if is_centred:
            half = 0.0 if b < 0 else b / 2  # A box of negative size has no area.
            a, b = a - half, a + half
        corners[box, axis], corners[box, axis + 2] = (a, b) if a < b else (b, a)


def _write_selection(row: Array, selection: tuple[int, int, int]) -> None:
    """A row of one column takes just the box."""
    for column in range(row.size):
        row[column] = selection[3 - row.size + column]


def _by_batch_entry(op: NonMaxSuppression) -> Seen:
    batch, classes, _ = _batched.of(op, op.scores).shape
    columns = 1 if op.is_tf_version4 else 3
    return Seen(op.indices, (batch, classes * op.max_output_boxes_per_class, columns))


def _iou_bound(op: NonMaxSuppression) -> Seen:
    """Empty if there is none."""
    return Seen(op.scores, (0,)) if op.iou_bound is None else Seen(op.iou_bound, (1,))


@kernel(
    NonMaxSuppression,
    indices=_by_batch_entry,
    boxes=_batched,
    scores=_batched,
    corners=lambda op: Seen(op.corners, op.boxes.type.shape[-2:]),
    limit=lambda op: op.max_output_boxes_per_class,
    iou_bound=_iou_bound,
)
def non_max_suppression(
    indices: Array,
    number_of_selected_indices: Array,
    boxes: Array,
    scores: Array,
    corners: Array,
    order: Array,
    iou_bound: Array,
    center_point_box: int,
    limit: int,
    iou_threshold: float,
    score_threshold: float,
) -> None:
    if iou_bound.size:
        iou_threshold = iou_bound[0]
    for batch in range(len(scores)):
        _find_corners(corners, boxes[batch], center_point_box)
        total, weakest = 0, (batch, 0, 0)
        for label in range(scores.shape[1]):
            own = scores[batch, label]
            count = select_greedily(
                order, corners, own, limit, iou_threshold, score_threshold, False
            )
            for i in range(count):
                _write_selection(indices[batch, total + i], (batch, label, order[i]))
            if count and (total == 0 or own[order[count - 1]] < scores[weakest]):
                weakest = (batch, label, order[count - 1])
            total += count
        for row in range(total, indices.shape[1]):
            _write_selection(indices[batch, row], weakest)
        for i in range(limit):
            number_of_selected_indices[batch * limit + i] = total
