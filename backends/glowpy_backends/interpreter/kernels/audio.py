"""Spectrograms and cepstral coefficients."""

from __future__ import annotations

import math

import numpy as np

from glowpy.ir.generated import MFCC, AudioSpectrogram
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.fourier import clockwise, fft
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import whole

_SILENCE = 2.0**-126
_EMPTY_FILTER = (-1, -2)


def _transform_pairs(spectrum: Array, signal: Array, roots: Array) -> None:
    """The FFT of `signal`, with each pair of samples taken as one complex number."""
    for i in range(spectrum.size):
        spectrum[i] = complex(signal[2 * i], signal[2 * i + 1])
    fft(spectrum, roots[::2])  # These are the roots for the signal, which is twice as long.


def _power(spectrum: Array, roots: Array, k: int) -> float:
    """The squared magnitude of bin k of a real signal, from the transform of its pairs."""
    own, opposite = spectrum[k % spectrum.size], spectrum[-k % spectrum.size].conjugate()
    of_evens, of_odds = (own + opposite) * 0.5, (own - opposite) * -0.5j
    amplitude: complex = of_evens + roots[k] * of_odds
    return amplitude.real**2 + amplitude.imag**2


@kernel(AudioSpectrogram, spectrogram=whole)
def audio_spectrogram(
    spectrogram: Array,
    input: Array,
    window: Array,
    win_out_scratch: Array,
    fft_out_scratch: Array,
    roots: Array,
    window_stride: int,
    magnitude_squared: bool,
) -> None:
    frames, bins = spectrogram.shape
    pairs = max(bins - 1, 1)
    signal, spectrum = win_out_scratch[: 2 * pairs], fft_out_scratch[:pairs]
    for k in range(pairs + 1):
        roots[k] = clockwise(k / pairs)
    for frame in range(frames):
        samples = input[frame * window_stride :]
        for i in range(signal.size):
            signal[i] = np.float64(samples[i]) * window[i] if i < window.size else 0.0
        _transform_pairs(spectrum, signal, roots)
        for k in range(bins):
            power = _power(spectrum, roots, k)
            spectrogram[frame, k] = power if magnitude_squared else math.sqrt(power)


def _filter_log_energies(log_energies: Array, powers: Array, weights: Array, ranges: Array) -> None:
    used = 0
    for m in range(ranges.size // 2):
        first, last = ranges[2 * m], ranges[2 * m + 1]
        if not 0 <= first <= last < powers.size and (first, last) != _EMPTY_FILTER:
            raise IndexError("a filter in MelRanges is no range of the spectrogram's bins")
        if used + last + 1 - first > weights.size:
            raise IndexError("MelRanges covers more bins than MelWeights has weights")
        energy = 0.0
        for k in range(first, last + 1):
            energy += weights[used] * math.sqrt(np.float64(powers[k]))
            used += 1
        log_energies[m] = math.log(_SILENCE if energy == 0 else energy)


@kernel(MFCC, coefficients=whole, spectrogram=whole, dct_mat=whole)
def mfcc(
    coefficients: Array,
    spectrogram: Array,
    mel_weights: Array,
    mel_ranges: Array,
    dct_mat: Array,
    scratch: Array,
) -> None:
    for frame in range(len(spectrogram)):
        _filter_log_energies(scratch, spectrogram[frame], mel_weights, mel_ranges)
        for c in range(len(dct_mat)):
            total = 0.0
            for m in range(dct_mat.shape[1]):
                total += dct_mat[c, m] * scratch[m]
            coefficients[frame, c] = total
