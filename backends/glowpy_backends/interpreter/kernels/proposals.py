"""Refines and collects the boxes that a region proposal network proposes."""

from __future__ import annotations

import math

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.ir.generated import BBoxTransform, CollectRpnProposals
from glowpy.ir.shapes.detection import box_length
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.boxes import image_number
from glowpy_backends.interpreter.kernels.common import larger, smaller
from glowpy_backends.interpreter.kernels.score_heap import heapify_all, pop_best
from glowpy_backends.interpreter.registry import expands, kernel
from glowpy_backends.interpreter.views import flat, whole

_MAX_LOG_GROWTH = math.log(1000 / 16)

Pair = tuple[float, float]


def _refine(centre: float, side: float, shift: float, log_growth: float) -> Pair:
    return centre + shift * side, side * math.exp(smaller(log_growth, _MAX_LOG_GROWTH))


def _clipped_ends(low: float, high: float, limit: float) -> Pair:
    return larger(smaller(low, limit), 0.0), larger(smaller(high, limit), 0.0)


def _refine_upright(ends: Pair, step: Pair, limit: float, end_pixel: float) -> Pair:
    side = ends[1] - ends[0] + end_pixel
    centre, side = _refine(ends[0] + side / 2, side, *step)
    return _clipped_ends(centre - side / 2, centre + side / 2 - end_pixel, limit)


def _clip_rotated(centre: float, side: float, limit: float, end_pixel: float) -> Pair:
    reach = (side - end_pixel) / 2
    low, high = _clipped_ends(centre - reach, centre + reach, limit)
    return (low + high) / 2, high - low + end_pixel


def _wrap_once(angle: float, low: float, high: float) -> float:
    if angle < low:
        return angle + (high - low)
    return angle - (high - low) if angle > high else angle


@kernel(
    BBoxTransform,
    view=whole,
    length=lambda op: box_length(op.rotated),
    end_pixel=lambda op: float(op.legacy_plus_one),
)
def bbox_transform(
    box_out: Array,
    roi_batch_splits: Array,
    rois: Array,
    deltas: Array,
    im_info: Array,
    weights: Array,
    apply_scale: bool,
    rotated: bool,
    angle_bound_on: bool,
    angle_bound_lo: int,
    angle_bound_hi: int,
    clip_angle_thresh: float,
    length: int,
    end_pixel: float,
) -> None:
    for image in range(roi_batch_splits.size):
        roi_batch_splits[image] = 0
    for row in range(len(rois)):
        image = image_number(rois[row, 0], len(im_info)) if rois.shape[1] > length else 0
        roi_batch_splits[image] += 1
        box, scale = rois[row, -length:], np.float64(im_info[image, 2])
        for start in range(0, deltas.shape[1], length):
            delta, out, angle = deltas[row, start:], box_out[row, start:], 0.0
            if rotated:
                angle = box[4] + math.degrees(np.float64(delta[4]))
                if angle_bound_on:
                    angle = _wrap_once(angle, float(angle_bound_lo), float(angle_bound_hi))
                out[4] = angle
            # On each axis a box has two numbers: its ends, or if rotated its centre and side.
            for axis in range(2):
                limit = np.floor(im_info[image, 1 - axis] / scale + 0.5) - end_pixel
                a, b = box[axis] / scale, box[axis + 2] / scale
                step = delta[axis] / weights[axis], delta[axis + 2] / weights[axis + 2]
                if rotated:
                    a, b = _refine(a, b, *step)
                    if abs(angle) <= clip_angle_thresh:
                        a, b = _clip_rotated(a, b, limit, end_pixel)
                else:
                    a, b = _refine_upright((a, b), step, limit, end_pixel)
                out[axis], out[axis + 2] = (a * scale, b * scale) if apply_scale else (a, b)


@expands(CollectRpnProposals)
def join_levels(g: Builder, op: CollectRpnProposals) -> Value | None:
    if len(op.boxes) == 1:
        return None
    return g.collect_rpn_proposals(
        [g.concat(*op.boxes, axis=0)],
        [g.concat(*op.scores, axis=0)],
        rpn_max_level=0,
        rpn_min_level=0,
        rpn_post_nms_top_n=op.rpn_post_nms_top_n,
    )


@kernel(
    CollectRpnProposals,
    when=lambda op: len(op.boxes) == 1,
    result=whole,
    boxes=lambda op: whole.of(op, op.boxes[0]),
    scores=lambda op: flat.of(op, op.scores[0]),
)
def collect_proposals(result: Array, boxes: Array, scores: Array, order: Array) -> None:
    heapify_all(order, scores)
    for row in range(len(result)):
        is_spare = row >= scores.size
        best = 0 if is_spare else pop_best(order[: scores.size - row], scores)
        for column in range(result.shape[1]):
            result[row, column] = 0 if is_spare else boxes[best, column]
