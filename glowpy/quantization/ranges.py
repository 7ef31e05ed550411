"""Chooses, from a tensor's histogram, the range that its codes are to cover."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glowpy.ir.types import Array
from glowpy.quantization.affine import quantize_array
from glowpy.quantization.schemas import Schema

Range = tuple[float, float]

# With fewer bins than codes every range would look lossless, so at least an eighth is kept.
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


def least_divergent_range(histogram: Histogram, schema: Schema) -> Range:
    """Of ranges cut at ever smaller magnitudes, the widest that loses the least information."""
    low, high = whole_range(histogram)
    counts, edges = np.array(histogram.counts, np.float64), histogram.edges
    centres = (edges[:-1] + edges[1:]) / 2
    # Zeros are coded exactly, so their spike after a Relu is no reason for finer steps.
    counts[(edges[:-1] <= 0) & (edges[1:] >= 0)] = 0

    def divergence(candidate: Range) -> float:
        inside = (candidate[0] <= centres) & (centres <= candidate[1])
        type = schema.activation_type(*candidate).with_shape(centres.shape)
        return _divergence(counts, inside, quantize_array(centres, type))

    limits = (max(-low, high) * _KEPT_FRACTIONS).tolist()
    return min(((max(low, -limit), min(high, limit)) for limit in limits), key=divergence)


def _divergence(counts: Array, inside: Array, codes: Array) -> float:
    """Kullback-Leibler, in counts, of the clipped histogram from what the codes can tell of it."""
    kept = np.flatnonzero(inside & (counts > 0))
    if not kept.size:
        return np.inf
    clipped = counts[kept]
    clipped[0] += counts[: kept[0]].sum()
    clipped[-1] += counts[kept[-1] + 1 :].sum()
    _, code_of, bins_of_code = np.unique(codes[kept], return_inverse=True, return_counts=True)
    coded = (np.bincount(code_of, counts[kept]) / bins_of_code)[code_of]
    return float(clipped @ np.log(clipped / coded))


RANGES: dict[str, Callable[[Histogram, Schema, float], Range]] = {
    "minmax": lambda histogram, schema, percentile: whole_range(histogram),
    "percentile": lambda histogram, schema, percentile: percentile_range(histogram, percentile),
    "kl": lambda histogram, schema, percentile: least_divergent_range(histogram, schema),
}
