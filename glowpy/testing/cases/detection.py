"""The rows of the two suppressions. Those of the other instructions on boxes are in regions.py."""

import numpy as np

from glowpy.testing.harness import INDICES, Case, Draw

NAN, INF = np.nan, np.inf


def overlaps(lows, highs):
    """The intersection over union of every pair."""
    shared = np.minimum(highs[:, None], highs) - np.maximum(lows[:, None], lows)
    shared, areas = shared.clip(0).prod(-1), (highs - lows).clip(0).prod(-1)
    return np.nan_to_num(shared / (areas[:, None] + areas - shared)).astype(np.float32)


def survivors(ious, scores, eligible, threshold):
    """Each winner strikes out its neighbours."""
    waiting, winners = np.argsort(-scores, kind="stable"), []
    waiting = waiting[eligible[waiting]]
    while waiting.size:
        winner, waiting = waiting[0], waiting[1:]
        winners.append(winner)
        waiting = waiting[ious[winner, waiting] <= np.float32(threshold)]
    return winners


def suppress(boxes, scores, limit, iou=0.5, above=0.0, centred=False):
    rows, counts = [], []
    for batch, (own, table) in enumerate(zip(boxes, scores, strict=True)):
        ends = own.reshape(-1, 2, 2)
        if centred:
            ends = np.array([[1, -0.5], [1, 0.5]]) @ ends
        ious = overlaps(ends.min(1), ends.max(1))
        chosen = [
            (batch, label, box)
            for label, row in enumerate(table)
            for box in survivors(ious, row, row > np.float32(above), iou)[:limit]
        ]
        filler = min(chosen[::-1], key=lambda at: (scores[at], at[1]), default=(batch, 0, 0))
        rows += chosen + [filler] * (len(table) * limit - len(chosen))
        counts += [len(chosen)] * limit
    return np.reshape(rows, (-1, 3)), np.array(counts)


def suppression_case(label, boxes, scores, limit, iou=0.5, above=0.0, centred=False, tf=False):
    def oracle(boxes, scores):
        if not tf:
            return suppress(boxes, scores, limit, iou, above, centred)
        rows, counts = suppress(boxes[None], scores[None, None], limit, iou, above, centred)
        return rows[:, 2], counts

    def float32(given):
        return np.array(given, np.float32) if isinstance(given, list) else given

    members = {
        "center_point_box": int(centred),
        "max_output_boxes_per_class": limit,
        "iou_threshold": iou,
        "score_threshold": above,
        "is_tf_version4": tf,
    }
    inputs = {"boxes": float32(boxes), "scores": float32(scores)}
    return Case("NonMaxSuppression", inputs, oracle, members, INDICES, label=label)


def drawn(*shape, low=0, high=1):
    return Draw(shape, "float32", low, high)


def coarse(*shape):
    """Scores in tenths, so that many tie with each other and with a threshold."""
    return (np.random.default_rng(0).integers(0, 10, shape) / 10).astype(np.float32)


APART = [[0, 2 * i, 1, 2 * i + 1] for i in range(4)]
HALF_COVERED = [[0, 0, 2, 2], [0, 0, 1, 2], [0, 0, 1.5, 2]]
AWKWARD = [
    [0, 0, 1, 1],
    [NAN, 0, 1, 1],
    [0, 0, 1, NAN],
    [-INF, -INF, INF, INF],
    [-INF, -INF, INF, INF],
    [0, 0, 0, INF],
    [-3e38, -3e38, 3e38, 3e38],
    [-3e38, -3e38, 3e38, 2e38],
    [0, 0, 0, 0],
    [0, 0, 0, 0],
    [1, 1, 0, 0],
]

SUPPRESSIONS = [
    suppression_case("corners", drawn(2, 60, 4), drawn(2, 3, 60), 25, iou=0.2, above=0.3),
    suppression_case("limited", drawn(2, 60, 4), drawn(2, 3, 60), 2),
    suppression_case("centres", drawn(2, 40, 4), drawn(2, 2, 40), 30, iou=0.3, centred=True),
    suppression_case("ties", drawn(2, 50, 4), coarse(2, 3, 50), 40, iou=0.3, above=0.3),
    suppression_case("negative", drawn(1, 9, 4), drawn(1, 2, 9, low=-2, high=-1), 9, above=-INF),
    suppression_case("tf", drawn(30, 4), drawn(30), 20, iou=0.1, tf=True),
    suppression_case("iou-at-threshold", [HALF_COVERED], [[[3, 2, 1]]], 3),
    suppression_case("padding", [APART], [[[0.1, 0.9, 0.7, 0.7], [0, 0.7, 0.8, 0]]], 4, above=0.5),
    suppression_case("none-qualifies", drawn(2, 5, 4), drawn(2, 2, 5), 2, above=1),
    suppression_case("awkward-scores", [APART], [[[NAN, INF, -INF, 1]]], 4, above=-INF),
    suppression_case("awkward-boxes", [AWKWARD], [[list(range(20, 9, -1))]], 11),
    suppression_case("no-boxes", drawn(2, 0, 4), drawn(2, 2, 0), 3),
    suppression_case("no-classes", drawn(2, 5, 4), drawn(2, 0, 5), 3),
]


def detect(offsets, scores, anchors, m):
    offsets = offsets[0] / [m["y_scale"], m["x_scale"], m["h_scale"], m["w_scale"]]
    scores = scores[0, :, scores.shape[2] - m["num_classes"] :]
    centres = anchors[:, :2] + anchors[:, 2:] * offsets[:, :2]
    halves = anchors[:, 2:] * np.exp(offsets[:, 2:]) / 2
    corners = np.hstack([centres - halves, centres + halves])
    ious = overlaps(corners[:, :2], corners[:, 2:])

    def select(column):
        eligible = column >= np.float32(m["score_threshold"])
        return survivors(ious, column, eligible, m["iou_threshold"])

    capacity = m["max_detections"]
    if m["regular_nms"]:
        found = [
            (box, label)
            for label, column in enumerate(scores.T)
            for box in select(column)[: m["max_detections_per_class"]]
        ]
        found = sorted(found, key=lambda at: (-scores[at], at[1], at[0]))[:capacity]
        count = len(found)
    else:
        ranked = np.argsort(-scores, kind="stable")[:, : m["max_classes_per_detection"]]
        kept = select(np.fmax.reduce(scores, axis=1))[:capacity]
        found = [(box, label) for box in kept for label in ranked[box]]
        count, capacity = len(kept), ranked[:capacity].size
    table = np.zeros((capacity, 6))
    for row, (box, label) in enumerate(found):
        table[row] = *corners[box], label, scores[box, label]
    return table[:, :4], table[:, 4], table[:, 5], np.array([count])


def post_process_cases(label, scores, offsets=None, **changes):
    count = scores.shape[1]
    inputs = {
        "boxes": (1, count, 4) if offsets is None else offsets,
        "scores": scores,
        "anchors": drawn(count, 4, low=0.3),
    }
    for regular in (False, True):
        members = {
            "num_classes": 4,
            "max_detections": 12,
            "max_classes_per_detection": 1,
            "max_detections_per_class": 5,
            "iou_threshold": 0.3,
            "score_threshold": 0.7,
            "x_scale": 9,
            "y_scale": 11,
            "h_scale": 6,
            "w_scale": 4,
            "regular_nms": regular,
        } | changes
        yield Case(
            "TFLiteDetectionPostProcess",
            inputs,
            lambda *arrays, members=members: detect(*arrays, members),
            members,
            result_kinds={"detection_classes": "int32", "num_detections": "int32"},
            label=f"{label}-{'regular' if regular else 'fast'}",
        )


WITH_NANS = np.where(coarse(1, 20, 4) < 0.35, np.float32(NAN), coarse(1, 20, 4))
UNBOUNDED = np.array([[[NAN, 0, 0, 0], [0, INF, 0, 0], [0, 0, 1e30, 1e30], [0] * 4]], np.float32)

CASES = [
    *SUPPRESSIONS,
    *post_process_cases("background", drawn(1, 50, 6)),
    *post_process_cases("spare-rows", drawn(1, 9, 4), max_detections=40),
    *post_process_cases("several-classes", drawn(1, 50, 5), max_classes_per_detection=3),
    *post_process_cases("all-classes", drawn(1, 6, 5), max_classes_per_detection=9),
    *post_process_cases(
        "ties", coarse(1, 30, 4), max_classes_per_detection=2, max_detections_per_class=30
    ),
    *post_process_cases("at-threshold", coarse(1, 30, 4), score_threshold=0.9),
    *post_process_cases("nan-scores", WITH_NANS, max_classes_per_detection=4),
    *post_process_cases("awkward-boxes", drawn(1, 4, 4, low=0.8), UNBOUNDED),
    *post_process_cases("no-boxes", drawn(1, 0, 4)),
]
