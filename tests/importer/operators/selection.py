import numpy as np

from tests.importer.models import noise
from tests.importer.rows import EXTREMES, Row, floats, ints, scalar

X, REPEATING = noise(3, 4), noise(12, 2, dtype=np.int64) // 7
BOXES, SCORES = noise(2, 20, 4), noise(2, 3, 20)


def suppression(*inputs, **attributes):
    return Row("NonMaxSuppression", BOXES, SCORES, *inputs, **attributes)


ROWS = [
    Row("NonZero", noise(2, 3, 4, dtype=bool), opset=9),
    Row("NonZero", EXTREMES),
    Row("NonZero", np.zeros(3, np.int64)),
    Row("NonZero", noise(0, 2)),
    Row("NonZero", np.array(True), oracle=lambda x: np.zeros((0, 1), np.int64)),
    Row("Compress", X, noise(7, dtype=bool), opset=9),
    Row("Compress", X, np.array([True, False, True]), axis=-1),
    Row("Compress", X, np.array([False, True, True, True]), axis=0),
    Row("Compress", X, np.zeros(3, bool), axis=0),
    *(Row("Unique", REPEATING, outputs=4, sorted=order) for order in (0, 1)),
    *(Row("Unique", REPEATING, outputs=4, axis=0, sorted=order) for order in (0, 1)),
    Row("Unique", REPEATING.T.astype(np.float32), outputs=2, axis=-1),
    Row("Unique", floats(np.nan, 1, np.nan, -1), oracle=np.unique),
    Row("Unique", noise(0), outputs=4),
    suppression(opset=10),
    suppression(ints(4)),
    suppression(ints(2**63 - 1), scalar(0.2)),
    suppression(np.array([5]), floats(0.3), floats(1.0)),
    Row("NonMaxSuppression", np.abs(BOXES), SCORES, ints(5), scalar(0.1), center_point_box=1),
    Row("NonMaxSuppression", BOXES, SCORES, ints(20), scalar(0.1), center_point_box=1),
    suppression(ints(5), scalar(0.5), scalar(9)),
    Row("NonMaxSuppression", noise(1, 0, 4), noise(1, 2, 0), ints(5)),
]

REFUSED = [
    (Row("Compress", X, X > 0), "rank must be 1"),
    (Row("Unique", X, axis=2), "the axis 2 is out of range"),
    (suppression(ints(1), scalar(1.5)), "iou_threshold must be from 0 to 1"),
]
