import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Fixed, Row, floats

X, GRID = noise(2, 4, 5, 6), 1.5 * noise(2, 3, 7, 2)
W, OFFSETS = Fixed(noise(6, 2, 2, 3)), 2 * noise(2, 24, 3, 4)
WINDOW = {
    "group": 2,
    "offset_group": 2,
    "strides": [2, 1],
    "dilations": [1, 2],
    "pads": [1, 2, 0, 0],
}
BOXES = floats(0.5, 1.2, 4.7, 3.9, -3.1, -2.6, 12.3, 9.7, 2.1, 3.1, 2.4, 3.2).reshape(3, 4)
REGIONS, BINS = (X, BOXES, np.array([1, 0, 1])), {"output_height": 2, "output_width": 3}
CROPS = np.float32([[0, 0, 1, 1], [0.9, 0.1, 0.2, 0.7], [-0.2, 0.3, 0.6, 1.4]]), np.int32([1, 0, 1])

ROWS = [
    *(Row("GridSample", X, GRID, opset=16, mode=mode) for mode in ("bilinear", "bicubic")),
    *(
        Row("GridSample", X, GRID, mode=mode, padding_mode=padding, align_corners=aligned)
        for mode, padding, aligned in [
            ("nearest", "zeros", 1),
            ("nearest", "reflection", 0),
            ("linear", "border", 1),
            ("linear", "reflection", 1),
            ("cubic", "reflection", 0),
            ("cubic", "border", 0),
        ]
    ),
    Row("GridSample", noise(2, 2, 3, 4, 5), noise(2, 2, 3, 2, 3)),
    Row("GridSample", X[:0], GRID[:0]),
    Row(
        "GridSample",
        floats(3, 5).reshape(1, 1, 2),
        floats(-np.inf, -1e30, 0, np.inf).reshape(1, 4, 1),
        padding_mode="border",
        oracle=lambda *_: floats(3, 3, 4, 5).reshape(1, 1, 4),
    ),
    Row("DeformConv", X, noise(3, 4, 2, 2), noise(2, 8, 4, 5)),
    Row("DeformConv", X, W, OFFSETS, Fixed(noise(6)), noise(2, 12, 3, 4), **WINDOW),
    Row("RoiAlign", *REGIONS, opset=10, **BINS),
    Row("RoiAlign", *REGIONS, sampling_ratio=2, spatial_scale=0.5, **BINS),
    Row("RoiAlign", *REGIONS, mode="max", **BINS),
    Row("RoiAlign", X, BOXES[:0], np.zeros(0, np.int64)),
    Row("com.microsoft.GridSample", X, GRID, opset=1, mode="bicubic", align_corners=1),
    Row(
        "com.microsoft.CropAndResize",
        X,
        *CROPS,
        Fixed(np.int32([3, 4])),
        opset=1,
        extrapolation_value=7.0,
    ),
    Row("com.microsoft.CropAndResize", X, *CROPS, Fixed(np.int32([1, 3])), opset=1, mode="nearest"),
]

REFUSED = [
    (Row("com.microsoft.CropAndResize", X, *CROPS, Fixed(np.int32([3])), opset=1), "2 entries"),
    *(
        (Row("RoiAlign", *REGIONS, sampling_ratio=2**32, mode=mode), "over the limit of 256")
        for mode in ("avg", "max")
    ),
    (Row("GridSample", X, GRID, mode="bilinear"), "unknown mode"),
    (Row("GridSample", X, GRID, padding_mode="wrap"), "unknown padding_mode"),
    (Row("GridSample", X, GRID[0]), "must have one rank"),
    (Row("GridSample", X, GRID[:1]), "its shape must be"),
    (Row("DeformConv", X, W, OFFSETS, group=2), "its shape must be"),
    (Row("DeformConv", X, W, OFFSETS, offset_group=0), "offset_group must be at least 1"),
    (Row("RoiAlign", X, noise(3, 5), REGIONS[2]), "its shape must be"),
    (Row("RoiAlign", X[0], *REGIONS[1:]), "must have rank 4"),
]
