"""Choosing among a detector's boxes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from glowpy.errors import GlowError
from glowpy.graph.arrays import padding
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import (
    shape_of_rank,
    sole,
)
from glowpy.importer.decompositions.moving import cropped
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.staging.forms import Dims
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.registry import imports
from glowpy.ir.value import Value
from glowpy.support.arrays import Array


@imports("NON_MAX_SUPPRESSION_V4")
def non_max_suppression(
    g: TfliteBuilder, boxes: Value, scores: Value, most: Dims, overlap: Value, least: Value
) -> list[Value]:
    """The indices, with 0 in the places that are left, and how many are selections."""
    is_enough = g.compare(scores, g.reshape(least, ()), direction="GT")
    indices, counts = g.non_max_suppression(
        boxes,
        g.where(is_enough, scores, -math.inf),
        # Here a box is dropped at the threshold too, and by the instruction only above it.
        g.nextafter(g.reshape(overlap, ()), -math.inf),
        max_output_boxes_per_class=sole("max_output_size", most),
        score_threshold=-math.inf,
        is_tf_version4=True,
    )
    count = Term(g, counts)[0].value
    return [_where_selected(g, indices, count), count]


def _where_selected(g: TfliteBuilder, x: Value, count: Value) -> Value:
    places = positions(g, x.shape[0], kind=count.type.kind)
    return g.where(g.compare(places, count, direction="LT"), x, 0)


@imports("NON_MAX_SUPPRESSION_V5")
def non_max_suppression_with_scores(
    g: TfliteBuilder,
    boxes: Value,
    scores: Value,
    most: Dims,
    overlap: Value,
    least: Value,
    sigma: Array,
) -> list[Value]:
    if sigma.any():
        raise GlowError("soft suppression, with a sigma other than 0, is not supported")
    indices, count = non_max_suppression(g, boxes, scores, most, overlap, least)
    return [indices, _where_selected(g, g.gather(scores, indices), count), count]


@imports("custom.TFLite_Detection_PostProcess")
def detection_post_process(
    g: TfliteBuilder,
    boxes: Value,
    scores: Value,
    anchors: Value,
    *,
    num_classes: int,
    max_detections: int,
    max_classes_per_detection: int,
    nms_iou_threshold: Any,
    nms_score_threshold: Any,
    x_scale: Any,
    y_scale: Any,
    h_scale: Any,
    w_scale: Any,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
) -> Sequence[Value]:
    """A box may be followed by key points. Converters write a whole number as an integer."""
    if max_classes_per_detection > num_classes:
        raise GlowError("max_classes_per_detection exceeds num_classes")
    *found, count = g.tflite_detection_post_process(
        cropped(g, boxes, (*shape_of_rank(boxes, 3)[:2], 4)),
        scores,
        anchors,
        num_classes=num_classes,
        max_detections=max_detections,
        max_classes_per_detection=max_classes_per_detection,
        max_detections_per_class=detections_per_class,
        iou_threshold=float(nms_iou_threshold),
        score_threshold=float(nms_score_threshold),
        x_scale=float(x_scale),
        y_scale=float(y_scale),
        h_scale=float(h_scale),
        w_scale=float(w_scale),
        regular_nms=bool(use_regular_nms),
    )
    rows = max_detections * max_classes_per_detection
    padded = (
        padding.filled(g, x, {0: (0, rows - x.shape[0])}, g.splat(x.type.with_shape(()), value=0))
        for x in found
    )
    return [*(g.reshape(x, (1, *x.shape)) for x in padded), count]
