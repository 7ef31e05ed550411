"""Where a box and its samples lie. A box has axes of its own, v down and u across."""

import math

import numpy as np

from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import Scalar, saturated

# Up to here, float64 places a sample to a small fraction of a pixel.
_FARTHEST = 2.0**40

Frame = tuple[float, float, float, float]
"""Where a box's first corner is, as y and x, then the cosine and sine of its angle."""


def place_box(box: Array, scale: float, aligned: bool, rotated: bool) -> tuple[Frame, float, float]:
    """A box's frame, height and width, in pixels."""
    x, y, width, height = box[0] * scale, box[1] * scale, box[2] * scale, box[3] * scale
    degrees = np.float64(box[4]) if rotated else 0.0
    for number in (x, y, width, height, degrees):
        if not abs(number) <= _FARTHEST:
            raise ValueError("a box holds a NaN, an infinity or a number beyond 2^40")
    if not rotated:
        width, height = width - x, height - y
    if not aligned:
        width, height = max(width, 1.0), max(height, 1.0)
    elif width < 0 or height < 0:
        raise ValueError("an aligned box has a negative width or height")
    else:
        x, y = x - 0.5, y - 0.5
    frame = (y, x, math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    if rotated:
        y, x = to_map(frame, -height / 2, -width / 2)
    return (y, x, frame[2], frame[3]), height, width


def to_map(frame: Frame, v: float, u: float) -> tuple[float, float]:
    y, x, cos, sin = frame
    return y + v * cos - u * sin, x + u * cos + v * sin


def from_map(frame: Frame, y: float, x: float) -> tuple[float, float]:
    down, across, cos, sin = y - frame[0], x - frame[1], frame[2], frame[3]
    return down * cos + across * sin, across * cos - down * sin


def samples_near(centre: float, reach: float, bin_side: float, count: int) -> range:
    """Those of a bin's samples on one axis that may be within `reach` of `centre`."""
    if bin_side == 0:
        return range(count)
    first, last = (centre - reach) * count / bin_side, (centre + reach) * count / bin_side
    return range(saturated(first, 0, count), saturated(last + 1, 0, count))


def neighbours(position: float, size: int) -> tuple[int, int, float]:
    """The two pixels around a position, and the weight of the second."""
    position = min(max(position, 0.0), size - 1)
    low = int(position)
    return low, min(low + 1, size - 1), position - low


def image_number(stored: Scalar, images: int) -> int:
    """The image that a box names. It may be stored as a float."""
    if not 0 <= stored < images or stored != int(stored):
        raise IndexError("a box's image number is out of range, or is not whole")
    return int(stored)
