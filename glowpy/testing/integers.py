"""What the binary operations give where numpy differs or is silent, in Python's own integers."""

import numpy as np


def extremes(kind):
    limits = np.iinfo(kind)
    near = [limits.min, limits.min + 1, -7, -1, 0, 1, 2, 7, limits.max - 1, limits.max]
    return np.array([value for value in near if value >= limits.min], kind)


def exactly(function):
    """Integers go through Python's own, and wrap when they are stored."""

    def oracle(*arrays):
        if arrays[0].dtype.kind == "f":
            return function(*arrays)
        exact = np.frompyfunc(function, len(arrays), 1)(*(array.astype(object) for array in arrays))
        return (exact % 2**64).astype(np.uint64)

    return oracle


def quotient(a, b):
    if not isinstance(a, int):
        return a / b
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def remainder(a, b):
    return (b and a - quotient(a, b) * b) if isinstance(a, int) else np.fmod(a, b)


def power(a, b):
    if not isinstance(a, int):
        return np.power(a, b)
    return pow(a, b, 2**64) if b >= 0 else quotient(1, a) ** (2 + b % 2)


def _signed(x):
    return x.view(f"i{x.itemsize}")


def _unsigned(x):
    return x.view(f"u{x.itemsize}")


def shift_left(x, count):
    """numpy shifts every bit out when an unsigned count is too large."""
    return (_unsigned(x) << _unsigned(count)).view(x.dtype)


def shift_right_logical(x, count):
    return (_unsigned(x) >> _unsigned(count)).view(x.dtype)


def shift_right_arithmetic(x, count):
    """On a negative number it is the logical shift of the inverted bits."""
    return np.where(_signed(x) < 0, ~shift_right_logical(~x, count), shift_right_logical(x, count))
