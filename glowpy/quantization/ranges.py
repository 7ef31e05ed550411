"""Chooses, from a tensor's histogram, the range that its codes are to cover."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glowpy.quantization.affine import quantize_array
from glowpy.quantization.schemas import Schema
from glowpy.support.arrays import Array
from glowpy.types.tensors import TensorType

Range = tuple[float, float]
Loss = Callable[[Array, Array, Range, TensorType], float]
"""Of a histogram's counts and centres, if it is cut to a range and coded in a type."""

# A narrower range would have fewer bins than codes, and the histogram could not judge it.
_KEPT_FRACTIONS = np.linspace(1, 1 / 8, 113)


@dataclass(frozen=True)
class Histogram:
    """Equal bins, from the least value that was seen to the greatest."""

    low: float
    high: float
    counts: tuple[int, ...]

    @property
    def edges(self) -> Array:
        return np.linspace(self.low, self.high, len(self.counts) + 1)


def whole_range(histogram: Histogram) -> Range:
    return histogram.low, histogram.high


def percentile_range(histogram: Histogram, percentile: float) -> Range:
    """Leaves at most `100 - percentile` per cent of the values outside at each end."""
    counts, edges = np.array(histogram.counts, np.float64), histogram.edges
    spared = counts.sum() * (100 - percentile) / 100
    below, above = (np.searchsorted(c.cumsum(), spared, "right") for c in (counts, counts[::-1]))
    return float(edges[below]), float(edges[-1 - above])


def best_cut(histogram: Histogram, schema: Schema, loss: Loss) -> Range:
    """Of the ranges that are cut at ever smaller magnitudes, the widest with the least loss."""
    low, high = whole_range(histogram)
    counts, edges = np.array(histogram.counts, np.float64), histogram.edges
    centres = (edges[:-1] + edges[1:]) / 2
    # Zeros are coded exactly, so their spike after a Relu is no reason for finer steps.
    counts[(edges[:-1] <= 0) & (edges[1:] >= 0)] = 0
    limits = (max(-low, high) * _KEPT_FRACTIONS).tolist()
    cuts = ((max(low, -limit), min(high, limit)) for limit in limits)
    return min(cuts, key=lambda cut: loss(counts, centres, cut, schema.activation_type(*cut)))


def squared_error(counts: Array, centres: Array, cut: Range, type: TensorType) -> float:
    """That of clipping, and that of rounding, which averages a twelfth of a squared step."""
    assert type.scale is not None
    return float(counts @ ((centres - centres.clip(*cut)) ** 2 + type.scale**2 / 12))


def divergence(counts: Array, centres: Array, cut: Range, type: TensorType) -> float:
    """Kullback-Leibler, in counts, of the clipped histogram from what the codes can tell of it."""
    kept = np.flatnonzero((centres == centres.clip(*cut)) & (counts > 0))
    if not kept.size:
        return np.inf
    clipped = counts[kept]
    clipped[0] += counts[: kept[0]].sum()
    clipped[-1] += counts[kept[-1] + 1 :].sum()
    codes = quantize_array(centres[kept], type.with_shape(kept.shape))
    _, code_of, bins_of_code = np.unique(codes, return_inverse=True, return_counts=True)
    coded = (np.bincount(code_of, counts[kept]) / bins_of_code)[code_of]
    return float(clipped @ np.log(clipped / coded))


RANGES: dict[str, Callable[[Histogram, Schema, float], Range]] = {
    "mse": lambda histogram, schema, percentile: best_cut(histogram, schema, squared_error),
    "minmax": lambda histogram, schema, percentile: whole_range(histogram),
    "percentile": lambda histogram, schema, percentile: percentile_range(histogram, percentile),
    "kl": lambda histogram, schema, percentile: best_cut(histogram, schema, divergence),
}
