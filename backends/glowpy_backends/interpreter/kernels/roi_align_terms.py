"""ROIAlignLargestTerm, which places its boxes and samples as ROIAlign does."""

from __future__ import annotations

import math

import numpy as np

from glowpy.ir.generated import ROIAlignLargestTerm
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.boxes import (
    image_number,
    neighbours,
    place_box,
    samples_near,
)
from glowpy_backends.interpreter.kernels.common import larger
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import whole


def _pool_terms(pixel: Array, image: Array, y: float, x: float) -> None:
    top, bottom, down = neighbours(y, image.shape[0])
    left, right, across = neighbours(x, image.shape[1])
    for row, row_weight in ((top, 1 - down), (bottom, down)):
        for column, column_weight in ((left, 1 - across), (right, across)):
            for c in range(pixel.size):
                pixel[c] = larger(pixel[c], row_weight * column_weight * image[row, column, c])


def _pool_bin(
    pixel: Array,
    image: Array,
    top: float,
    left: float,
    bin_height: float,
    bin_width: float,
    sampling_ratio: int,
) -> None:
    rows = sampling_ratio if sampling_ratio > 0 else math.ceil(bin_height)
    columns = sampling_ratio if sampling_ratio > 0 else math.ceil(bin_width)
    height, width, _ = image.shape
    pixel.fill(-math.inf)
    inside = 0
    for i in samples_near(-top, height + 2.0, bin_height, rows):
        for j in samples_near(-left, width + 2.0, bin_width, columns):
            y, x = top + (i + 0.5) * bin_height / rows, left + (j + 0.5) * bin_width / columns
            if -1 <= y <= height and -1 <= x <= width:
                _pool_terms(pixel, image, y, x)
                inside += 1
    if inside == 0 or inside < float(rows) * columns:
        for c in range(pixel.size):
            pixel[c] = larger(pixel[c], 0.0)


@kernel(ROIAlignLargestTerm, view=whole)
def roi_align_largest_term(
    result: Array,
    feature_map: Array,
    boxes: Array,
    batch_indices: Array,
    sampling_ratio: int,
    spatial_scale: float,
    aligned: bool,
) -> None:
    for roi in range(len(boxes)):
        image = feature_map[image_number(batch_indices[roi], len(feature_map))]
        frame, height, width = place_box(boxes[roi], spatial_scale, aligned, False)
        bin_height, bin_width = height / result.shape[1], width / result.shape[2]
        for oy, ox in np.ndindex(result.shape[1:3]):
            top, left = frame[0] + oy * bin_height, frame[1] + ox * bin_width
            _pool_bin(result[roi, oy, ox], image, top, left, bin_height, bin_width, sampling_ratio)
