"""Random sampling."""

from __future__ import annotations

import math

import numpy as np

from glowpy.ir.generated import GaussianFill, Multinomial, RandomUniform
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import Scalar, larger
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import flat, whole

_STEP = 0x9E3779B97F4A7C15
_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


def _scrambled(word: Scalar) -> Scalar:
    """The output function of SplitMix64. With a signed operand, numba would shift in signs."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(_MULTIPLIERS[0])
    word = (word ^ (word >> np.uint64(27))) * np.uint64(_MULTIPLIERS[1])
    return word ^ (word >> np.uint64(31))


@kernel(RandomUniform)
def random_uniform(dest: Array, generator: Array) -> None:
    for i in range(dest.size):
        generator[0] += np.uint64(_STEP)
        # The middle of one of 2^52 equal cells, which a float64 holds exactly.
        dest[i] = ((_scrambled(generator[0]) >> np.uint64(12)) + 0.5) * 2.0**-52


def _draw_at(seed: Scalar, place: int) -> float:
    """From (0, 1], so that its logarithm is finite. The generator can jump to any place."""
    word = _scrambled(seed + np.uint64(place + 1) * np.uint64(_STEP))
    return (float(word >> np.uint64(11)) + 1) * 2.0**-53


@kernel(GaussianFill, seed=lambda op: np.uint64(int(op.seed) % 2**64))
def gaussian_fill(dest: Array, mean: float, scale: float, seed: Scalar) -> None:
    """By the Box-Muller transform."""
    for i in range(dest.size):
        radius = math.sqrt(-2 * math.log(_draw_at(seed, 2 * i)))
        dest[i] = mean + scale * radius * math.cos(2 * math.pi * _draw_at(seed, 2 * i + 1))


def _accumulate_weights(cumulative: Array, logits: Array) -> float:
    """Returns their total."""
    highest, total = -math.inf, 0.0
    for c in range(logits.size):
        highest = larger(highest, logits[c])
    if not math.isfinite(highest):
        raise ValueError("a row of logits has a NaN, or no finite maximum")
    for c in range(logits.size):
        total += math.exp(logits[c] - highest)
        cumulative[c] = total
    return total


@kernel(Multinomial, view=whole, cumulative=flat)
def multinomial(dest: Array, logits: Array, draws: Array, cumulative: Array) -> None:
    batch, classes = logits.shape
    for row in range(batch):
        total = _accumulate_weights(cumulative, logits[row])
        for sample in range(dest.shape[1]):
            if not 0 < draws[row, sample] <= 1:
                raise ValueError("a draw must be above 0 and at most 1")
            dest[row, sample] = np.searchsorted(cumulative[:classes], draws[row, sample] * total)
