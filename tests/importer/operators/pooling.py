import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Row, ints

X, LINE, VOLUME = noise(2, 4, 7, 6), noise(2, 4, 9), noise(2, 2, 5, 4, 6)
POOLS = ("MaxPool", "AveragePool")
STRIDED = {"kernel_shape": [3, 3], "strides": [2, 2]}
DILATED = {"kernel_shape": [3, 2], "strides": [2, 1], "dilations": [2, 3], "pads": [2, 1, 1, 0]}
BOXES = {"kernel_shape": [2, 3, 2], "strides": [2, 1, 3], "pads": [1, 0, 0, 0, 2, 1]}
TIES = np.sign(VOLUME)
PEAKS, PLACES = noise(1, 2, 2, 2), np.array([1, 3, 9, 14, 16, 19, 28, 31]).reshape(1, 2, 2, 2)

ROWS = [
    *(Row(op, X, opset=7, kernel_shape=[2, 3], pads=[1, 0, 0, 2]) for op in POOLS),
    *(Row(op, X, auto_pad="SAME_LOWER", **STRIDED) for op in POOLS),
    *(
        Row(op, X, auto_pad=pad, pads=[2, 0, 1, 1], **STRIDED)
        for op in (*POOLS, "LpPool")
        for pad in ("SAME_UPPER", "VALID")
    ),
    Row("MaxPool", X, auto_pad="", pads=[1, 0, 1, 1], **STRIDED),
    *(Row(op, X, ceil_mode=1, **STRIDED) for op in POOLS),
    # Rounding up would add a window that starts in the padding.
    *(Row(op, LINE, kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1) for op in POOLS),
    Row("AveragePool", X, pads=[1, 1, 1, 1], count_include_pad=1, **STRIDED),
    Row("AveragePool", X, pads=[1, 1, 1, 1], count_include_pad=1, ceil_mode=1, **STRIDED),
    *(Row(op, x) for op in ("GlobalAveragePool", "GlobalMaxPool") for x in (X, LINE)),
    Row("GlobalAveragePool", noise(1, 2, 3, 2, 2), opset=7),
    Row("AveragePool", X, count_include_pad=1, ceil_mode=1, **STRIDED),
    *(Row(op, X, ceil_mode=1, **DILATED) for op in (*POOLS, "LpPool")),
    *(Row(op, VOLUME, **BOXES) for op in POOLS),
    Row("AveragePool", VOLUME, count_include_pad=1, **BOXES),
    Row("MaxPool", noise(2, 2, 5, 4, 6, dtype=np.int8), ceil_mode=1, **BOXES),
    Row("AveragePool", X, count_include_pad=1, **DILATED),
    *(Row("MaxPool", TIES, outputs=2, storage_order=order, **BOXES) for order in (0, 1)),
    Row("MaxPool", -np.abs(X), outputs=2, **DILATED),
    Row("MaxPool", LINE[:0], outputs=2, kernel_shape=[2]),
    Row("MaxPool", noise(1, 2, 7, 6, dtype=np.int8), **DILATED),
    Row("LpPool", LINE, opset=7, kernel_shape=[3], p=3, auto_pad="SAME_UPPER"),
    *(Row("GlobalLpPool", X, p=p) for p in (1, 2)),
    Row("MaxUnpool", PEAKS, PLACES, opset=9, kernel_shape=[2, 2], strides=[2, 2]),
    Row("MaxUnpool", PEAKS, PLACES, ints(1, 2, 5, 4), kernel_shape=[2, 2], strides=[2, 2]),
]

REFUSED = [
    (Row("MaxPool", noise(2, 3), kernel_shape=[2]), "needs a batch, channels and a spatial axis"),
    (Row("LpPool", LINE, kernel_shape=[10]), "larger than the padded image"),
    (Row("GlobalLpPool", X, p=0), "p must be at least 1"),
    (Row("MaxUnpool", PEAKS, PLACES, ints(4, 4), kernel_shape=[2, 2]), "needs 4 entries"),
    (Row("MaxUnpool", PEAKS, PLACES, ints(1, 2, -4, -4), kernel_shape=[2, 2]), "negative size"),
    (Row("MaxPool", LINE, kernel_shape=[2], strides=[0], ceil_mode=1), "must be positive"),
    (Row("MaxPool", LINE, kernel_shape=[2], pads=[0, -1], ceil_mode=1), "no pad negative"),
    (Row("AveragePool", X, kernel_shape=[8, 8]), "larger than the padded image"),
]
