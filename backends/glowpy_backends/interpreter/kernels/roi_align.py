"""ROIAlign. The samples of a rotated box turn with it."""

from __future__ import annotations

import math

import numpy as np

from glowpy.ir.generated import ROIAlign
from glowpy.ir.generated.enums import PoolingMode
from glowpy.ir.shapes.detection import box_length, has_image_column
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.boxes import (
    Frame,
    from_map,
    image_number,
    neighbours,
    place_box,
    samples_near,
    to_map,
)
from glowpy_backends.interpreter.kernels.common import larger
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import Seen, whole


def _pool_sample(pool: Array, image: Array, y: float, x: float, takes_max: bool) -> None:
    top, bottom, down = neighbours(y, image.shape[0])
    left, right, across = neighbours(x, image.shape[1])
    for c in range(image.shape[2]):
        upper = (1 - across) * image[top, left, c] + across * image[top, right, c]
        lower = (1 - across) * image[bottom, left, c] + across * image[bottom, right, c]
        sample = (1 - down) * upper + down * lower
        pool[c] = larger(pool[c], sample) if takes_max else pool[c] + sample


def _pool_bin(
    pixel: Array,
    pool: Array,
    image: Array,
    frame: Frame,
    bin_height: float,
    bin_width: float,
    sampling_ratio: int,
    takes_max: bool,
) -> None:
    """Pool the bin whose first corner `frame` gives."""
    rows = sampling_ratio if sampling_ratio > 0 else math.ceil(bin_height)
    columns = sampling_ratio if sampling_ratio > 0 else math.ceil(bin_width)
    height, width, channels = image.shape
    for c in range(channels):
        pool[c] = -math.inf if takes_max else 0.0
    # Only samples in a circle around the image are visited, so a huge box costs no more than it.
    centre_v, centre_u = from_map(frame, (height - 1) / 2, (width - 1) / 2)
    reach = math.sqrt((height + 1.0) ** 2 + (width + 1.0) ** 2) / 2 + 1
    inside, samples = 0, float(rows) * columns
    for i in samples_near(centre_v, reach, bin_height, rows):
        for j in samples_near(centre_u, reach, bin_width, columns):
            y, x = to_map(frame, (i + 0.5) * bin_height / rows, (j + 0.5) * bin_width / columns)
            if -1 <= y <= height and -1 <= x <= width:
                _pool_sample(pool, image, y, x, takes_max)
                inside += 1
    for c in range(channels):
        if inside == 0:
            pixel[c] = 0
        elif takes_max:
            pixel[c] = pool[c] if inside == samples else larger(pool[c], 0.0)
        else:
            pixel[c] = pool[c] / samples


def _image_column(op: ROIAlign) -> Seen:
    """A matrix whose first column holds the image of each box."""
    if op.batch_indices is None or has_image_column(op.boxes, op.rotated):
        return whole.of(op, op.boxes)
    return Seen(op.batch_indices, (op.boxes.type.shape[0], 1))


@kernel(
    ROIAlign,
    result=whole,
    feature_map=whole,
    boxes=whole,
    images=_image_column,
    length=lambda op: box_length(op.rotated),
    takes_max=lambda op: op.mode is PoolingMode.MAX,
)
def roi_align(
    result: Array,
    feature_map: Array,
    boxes: Array,
    images: Array,
    pool: Array,
    length: int,
    takes_max: bool,
    sampling_ratio: int,
    spatial_scale: float,
    aligned: bool,
    rotated: bool,
) -> None:
    for roi in range(len(boxes)):
        image = feature_map[image_number(images[roi, 0], len(feature_map))]
        frame, height, width = place_box(boxes[roi, -length:], spatial_scale, aligned, rotated)
        bin_height, bin_width = height / result.shape[1], width / result.shape[2]
        for oy, ox in np.ndindex(result.shape[1:3]):
            y, x = to_map(frame, oy * bin_height, ox * bin_width)
            pixel, bin_frame = result[roi, oy, ox], (y, x, frame[2], frame[3])
            _pool_bin(
                pixel, pool, image, bin_frame, bin_height, bin_width, sampling_ratio, takes_max
            )
