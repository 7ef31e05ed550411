"""16-bit floats, which numba lacks, to and from their bits.

A format's magnitudes, from zero up, are its steps. A step's number is its bits without the sign.
"""

from __future__ import annotations

import math

import numpy as np

from glowpy.types.kinds import ElemKind
from glowpy_backends.interpreter.kernels.common import Scalar

FLOAT16_FRACTION_BITS = 10
FRACTION_BITS = {ElemKind.FLOAT16: FLOAT16_FRACTION_BITS, ElemKind.BFLOAT16: 7}
_SIGN_BIT = 0x8000


def step_value(step: int, fraction_bits: int, least_exponent: int) -> Scalar:
    """The magnitude at a step, as if the exponent had no upper limit."""
    binade = max((step >> fraction_bits) - 1, 0)
    significand = step - (binade << fraction_bits)
    return significand * _power_of_two(least_exponent + binade - fraction_bits)


def nearest_step(magnitude: Scalar, fraction_bits: int, least_exponent: int) -> int:
    """The inverse, for any float64 below 2^1023. A tie goes to the even significand."""
    exponent = max((int(np.float64(magnitude).view(np.int64)) >> 52) - 1023, least_exponent)
    # A significand that rounds up to 2 carries into the exponent, just as it should.
    significand = int(np.rint(magnitude * _power_of_two(fraction_bits - exponent)))
    return ((exponent - least_exponent) << fraction_bits) + significand


def decode_half(bits: int, fraction_bits: int) -> Scalar:
    top_exponent = (_SIGN_BIT - 1) >> fraction_bits
    step, infinity = bits & ~_SIGN_BIT, top_exponent << fraction_bits
    if step >= infinity:
        magnitude = math.nan if step > infinity else math.inf
    else:
        magnitude = step_value(step, fraction_bits, 1 - top_exponent // 2)
    return -magnitude if bits & _SIGN_BIT else magnitude


def encode_half(x: Scalar, fraction_bits: int) -> int:
    """The bits of the 16-bit float nearest to a float64."""
    top_exponent = (_SIGN_BIT - 1) >> fraction_bits
    infinity = top_exponent << fraction_bits
    if math.isnan(x):
        step = infinity | (1 << (fraction_bits - 1))
    elif abs(x) >= _power_of_two(top_exponent // 2 + 1):
        step = infinity
    else:
        step = nearest_step(abs(x), fraction_bits, 1 - top_exponent // 2)
    return step | (_SIGN_BIT if has_sign(x) else 0)


def has_sign(x: Scalar) -> bool:
    """Unlike `x < 0`, it tells for zeros and NaNs too."""
    return int(np.float64(x).view(np.int64)) < 0


def _power_of_two(exponent: Scalar) -> Scalar:
    return np.int64((exponent + 1023) << 52).view(np.float64)
