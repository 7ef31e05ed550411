"""The running histogram from which a quantized type is chosen."""

from __future__ import annotations

import math

import numpy as np

from glowpy.ir.generated import QuantizationProfile
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import Scalar
from glowpy_backends.interpreter.registry import kernel

Range = tuple[Scalar, Scalar]


@kernel(QuantizationProfile)
def profile(input_tensor: Array, histogram: Array, computation_info: Array, scratch: Array) -> None:
    low, high = _finite_range(input_tensor)
    if low > high:
        return
    counts = scratch[: histogram.size]  # In float32, adding 1 stops working at 2**24.
    counts[:] = 0
    if histogram.any():
        old = np.float64(computation_info[0]), np.float64(computation_info[1])
        if not -math.inf < old[0] <= old[1] < math.inf:
            raise ValueError("the histogram has counts, but its range is not finite and in order")
        low, high = min(low, old[0]), max(high, old[1])
        _move_counts(histogram, old, counts, (low, high))
    for value in input_tensor:
        if math.isfinite(value):
            counts[_bin_of(value, low, (high - low) / counts.size, counts.size)] += 1
    for bin in range(counts.size):
        histogram[bin] = counts[bin]
    computation_info[0], computation_info[1] = low, high


def _finite_range(values: Array) -> Range:
    low, high = math.inf, -math.inf
    for value in values:
        if math.isfinite(value):
            low, high = min(low, value), max(high, value)
    return low, high


def _bin_of(value: float, low: float, width: float, bins: int) -> int:
    return min(int((value - low) / width), bins - 1) if width else 0


def _move_counts(old_counts: Array, old: Range, counts: Array, new: Range) -> None:
    """A new bin is at least as wide as an old one, which therefore overlaps two at most."""
    bins = counts.size
    old_width, width = (old[1] - old[0]) / bins, (new[1] - new[0]) / bins
    for old_bin in range(bins):
        count = np.float64(old_counts[old_bin])
        if old == new:
            counts[old_bin] = count
            continue
        start = old[0] + old_bin * old_width
        bin = _bin_of(start, new[0], width, bins)
        overlap = new[0] + (bin + 1) * width - start
        kept = min(count, np.floor(count * overlap / old_width + 0.5)) if old_width else count
        counts[bin] += kept
        counts[min(bin + 1, bins - 1)] += count - kept
