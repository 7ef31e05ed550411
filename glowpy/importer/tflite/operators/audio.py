"""Fourier transforms, spectrograms and cepstra."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import (
    shape_of_rank,
    sole,
)
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.staging.forms import Ints
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.registry import imports
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.conditions import Condition
from glowpy.types.kinds import ElemKind

_LEAST_ENERGY = 1e-12
_MOST_FILTERS = 4096


@imports("RFFT2D")
def real_fourier_transform(g: TfliteBuilder, x: Value, lengths: Ints) -> Value:
    if len(lengths) != 2:
        raise GlowError(f"it needs 2 lengths, but has {len(lengths)}")
    down = g.axis(-2, x.ndim)
    y = g.dft(g.reshape(x, (*x.shape, 1)), axis=down + 1, length=lengths[1], onesided=True)
    if (y.shape[down], lengths[0]) != (1, 1):  # Converters give a signal a height of 1.
        y = g.dft(y, axis=down, length=lengths[0])
    return g.complex(Term(g, y)[..., 0].value, Term(g, y)[..., 1].value)


@imports("custom.AudioSpectrogram")
def spectrogram(
    g: TfliteBuilder, x: Value, *, window_size: int, stride: int, magnitude_squared: bool = False
) -> Value:
    """From `[samples, channels]` to `[channels, frames, bins]`, under a periodic Hann window."""
    samples, channels = shape_of_rank(x, 2)
    g.require(Condition(window_size, "<=", samples), "the signal is shorter than a window")
    turns = Term(g, positions(g, window_size, kind=ElemKind.FLOAT64)) / window_size
    window = ((1 - (turns * math.tau).apply(g.cos)) / 2).cast(ElemKind.FLOAT32).value
    members: dict[str, Any] = {
        "window_stride": stride,
        "magnitude_squared": bool(magnitude_squared),
    }
    signals = (Term(g, x)[:, channel].value for channel in range(g.env.fix(channels)))
    return g.stack(
        [g.audio_spectrogram(s, window, window_size=window_size, **members) for s in signals]
    )


@imports("custom.Mfcc")
def cepstrum(
    g: TfliteBuilder,
    powers: Value,
    rate: Array,
    *,
    lower_frequency_limit: Any,
    upper_frequency_limit: Any,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Value:
    """As two matmuls. The MFCC instruction has another floor under the logarithm."""
    bins, filters = g.env.fix(shape_of_rank(powers, 3)[2]), filterbank_channel_count
    nyquist = sole("the sample rate", rate.ravel().tolist()) / 2
    band = float(lower_frequency_limit), float(upper_frequency_limit)
    if not (0 <= band[0] < band[1] <= nyquist and bins > 1):
        raise GlowError(f"the band from {band[0]} to {band[1]} Hz is not within the spectrum")
    if not 1 <= dct_coefficient_count <= filters <= _MOST_FILTERS:
        raise GlowError(f"{filters} filters cannot give {dct_coefficient_count} coefficients")
    angles = (
        np.outer(np.arange(filters) + 0.5, np.arange(dct_coefficient_count)) * math.pi / filters
    )
    bank = _mel_filters(bins, nyquist, math.floor(band[0]), math.floor(band[1]), filters)
    energies = g.max(g.matmul(g.sqrt(powers), bank), _LEAST_ENERGY)
    return g.matmul(g.log(energies), np.cos(angles) * math.sqrt(2 / filters))


def _mel_filters(bins: int, nyquist: float, lowest: int, highest: int, count: int) -> Array:
    """`[bins, count]`: triangles that are evenly spaced in mels, each ending at its neighbours'."""

    def mels(hertz: Any) -> Any:
        return np.log1p(hertz / 700)

    places, spacing = np.arange(bins), nyquist / (bins - 1)
    peaks = (mels(places * spacing) - mels(lowest)) / (mels(highest) - mels(lowest)) * (count + 1)
    triangles = np.maximum(1 - abs(peaks[:, None] - np.arange(1, count + 1)), 0)
    is_used = (int(1.5 + lowest / spacing) <= places) & (places <= int(highest / spacing))
    return np.asarray(triangles * is_used[:, None])
