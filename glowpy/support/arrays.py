"""Aligned numpy arrays, and the memory behind views."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

ALIGNMENT = 64
ARRAY_DATA = object.__basicsize__
"""numpy's C interface puts an array's address right behind the header of its object."""
DENSE_FLAGS = 0x101
"""numpy's, for an array that is contiguous and aligned."""


class LentArray(np.ndarray):
    """As a state's data it is updated where it is, so its owner and several functions share it."""


class SeedArray(np.ndarray):
    """As a state's data it is a random generator's word, drawn anew whenever its plan is linked.

    Otherwise a cached plan would repeat its numbers in every process.
    """

    seed: str | None = None
    """With a seed, every process draws the same sequence."""


def aligned_size(nbytes: int) -> int:
    """Rounded up, and never negative. The word compiler takes this too."""
    return (max(nbytes, 0) + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT


def aligned_empty(shape: Sequence[int], dtype: np.dtype[Any] | type | str) -> Array:
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(nbytes + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -address_of(memory) % ALIGNMENT)


def address_of(array: Array) -> int:
    """Several times faster than `array.ctypes.data`."""
    return ctypes.c_int64.from_address(id(array) + ARRAY_DATA).value


def array_at(address: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """An array over memory that somebody else keeps alive."""
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memoryview(memory))


def owner(array: Array) -> Array:
    """The array that this is a view of, or else itself."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def bytes_of(array: Array) -> Array:
    return array.ravel().view(np.uint8)


def unpacked_bits(stream: Array, bits: int) -> Array:
    """The fields of a stream that runs from the lowest bit up, each in the low bits of a byte."""
    period = math.lcm(bits, 8)
    groups = np.pad(stream, (0, -stream.size % (period // 8))).reshape(-1, period // 8)
    fields = []
    for start in range(0, period, bits):
        byte, shift = divmod(start, 8)
        spill = groups[:, byte + 1] << (8 - shift) if shift + bits > 8 else 0
        fields.append(groups[:, byte] >> shift | spill)
    return np.stack(fields, axis=1).reshape(-1)
