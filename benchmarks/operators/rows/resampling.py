"""Resizing and sampling of images."""

import numpy as np

from benchmarks.operators.case import (
    IMAGE,
    Case,
    Operand,
    boxes,
    constant,
    contrib,
    i32,
    integers,
    ints,
    normal,
    op,
    u8,
    uniform,
)

MAPS, FRAME, GRID = normal(*IMAGE), normal(1, 3, 720, 1280), uniform(1, 128, 128, 2, low=-1)
FEATURES = normal(1, 256, 50, 50)


def resize(x: Operand, *scales: float, **attributes: object) -> Case:
    return op("Resize", x, None, constant(scales), **attributes)


ROWS = {
    "Resize linear": resize(MAPS, 1, 1, 2, 2, mode="linear"),
    "Resize linear RGB": resize(FRAME, 1, 1, 0.5, 0.5, mode="linear"),
    "Resize antialias": resize(FRAME, 1, 1, 0.3, 0.3, mode="linear", antialias=1),
    "Resize uint8": resize(integers(256, 1, 720, 1280, 3, dtype=u8), 1, 0.3, 0.3, 1, mode="linear"),
    "Resize cubic": resize(normal(1, 3, 256, 256), 1, 1, 2, 2, mode="cubic"),
    "Upsample": op("Upsample", MAPS, constant([1, 1, 2, 2]), opset=9),
    "GridSample linear": op("GridSample", MAPS, GRID),
    "GridSample nearest": op("GridSample", MAPS, GRID, mode="nearest"),
    "GridSample contrib": contrib("GridSample", FRAME, GRID),
    "AffineGrid": op("AffineGrid", normal(4, 2, 3), ints(4, 3, 256, 256)),
    "RoiAlign": op(
        "RoiAlign", FEATURES, boxes(100), integers(1, 100),
        output_height=7, output_width=7, sampling_ratio=2, spatial_scale=1 / 16,
    ),
    "MaxRoiPool": op(
        "MaxRoiPool", FEATURES, boxes(100).then(lambda x: np.pad(x, [(0, 0), (1, 0)])),
        pooled_shape=[7, 7], spatial_scale=1 / 16,
    ),
    "CropAndResize": contrib(
        "CropAndResize", FEATURES, boxes(100).then(lambda x: x / 700), integers(1, 100, dtype=i32),
        constant([7, 7], i32),
    ),
}  # fmt: skip
