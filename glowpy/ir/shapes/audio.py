"""Shape rules for audio features."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.audio import MFCC, AudioSpectrogram
from glowpy.types.tensors import TensorType


def spectrogram(op: AudioSpectrogram, check: Checker) -> list[TensorType]:
    check.that(op.window_size >= 1, "WindowSize must be at least 1")
    check.that(op.window_stride >= 1, "WindowStride must be at least 1")
    check.shape(op.window, [op.window_size])
    samples = op.input.type.size
    check.at_most(op.window_size, samples, f"{op.input} is shorter than the window")
    half = (1 << (op.window_size - 1).bit_length()) // 2
    for table, length in (
        (op.twiddle_factors, 2 * half),
        (op.bit_reverse_indices, half),
        (op.complex_to_real_weights, max(half, 2)),
    ):
        if table is not None:
            check.shape(table, [length])
    frames = (samples - op.window_size) // op.window_stride + 1
    pairs = max(half, 1)  # The kernel takes samples two at a time.
    return [
        TensorType("float32", (frames, half + 1)),
        TensorType("float64", [2 * pairs]),
        TensorType("complex128", [pairs]),
        TensorType("complex128", [pairs + 1]),
    ]


def mfcc(op: MFCC, check: Checker) -> list[TensorType]:
    filters, coefficients = op.filter_bank_count, op.num_coefficients
    check.at_most(1, coefficients, "NumCoefficients must be at least 1")
    check.at_most(coefficients, filters, "NumCoefficients exceeds FilterBankCount")
    check.that(
        0 < op.lower_frequency < op.upper_frequency < op.sample_rate / 2,
        "the frequencies must obey 0 < LowerFrequency < UpperFrequency < SampleRate/2",
    )
    frames, _ = check.rank(op.spectrogram, 2)
    check.rank(op.mel_weights, 1)
    check.shape(op.mel_ranges, [2 * filters])
    check.shape(op.dct_mat, (coefficients, filters))
    return [TensorType("float32", (frames, coefficients)), TensorType("float64", [filters])]
