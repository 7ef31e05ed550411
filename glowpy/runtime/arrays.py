"""Aligned memory, and constants in the form that kernels read."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Hashable, Sequence

import numpy as np
import numpy.typing as npt

from glowpy.ir.types import Array
from glowpy.mapping import bytes_of, in_pieces, is_mapped, owner, reading
from glowpy.memory.plan import ALIGNMENT

_derived: weakref.WeakValueDictionary[Hashable, Array] = weakref.WeakValueDictionary()


class LentArray(np.ndarray):
    """As a state's data it is updated where it is, so its owner and several functions share it."""


def aligned_empty(shape: Sequence[int], dtype: npt.DTypeLike) -> Array:
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(nbytes + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + nbytes].view(dtype).reshape(shape)


def aligned_copy(array: Array) -> Array:
    copy = aligned_empty(array.shape, array.dtype)
    if is_mapped(array) and array.flags.c_contiguous:
        rest = bytes_of(copy)
        for piece in in_pieces(array):
            rest[: piece.size], rest = piece, rest[piece.size :]
    else:
        copy[...] = array
    return copy


def placement(array: Array) -> Hashable:
    """Equal for two live arrays that are the same view of the same memory."""
    return array.ctypes.data, array.shape, array.strides, array.dtype


def derived(source: Array, recipe: Hashable, make: Callable[[], Array]) -> Array:
    """`make()`, shared by every specialisation that applies this recipe to this constant."""
    key = (placement(source), recipe)
    if (result := _derived.get(key)) is None:
        with reading(source):
            result = make()
        _derived[key] = result
        result.flags.writeable = False
        # Once the source is gone, its address may come to hold other data.
        forget = weakref.finalize(owner(source), _derived.pop, key, None)
        # A source may outlive any number of models, each of which would leave a finalizer.
        forget.atexit = weakref.finalize(result, forget.detach).atexit = False
    return result


def resident(constant: Array) -> Array:
    """The constant as a plan may hold it: dense, aligned, and safe from changes to its file."""
    if constant.flags.c_contiguous and constant.flags.aligned and not is_mapped(constant):
        return constant
    return derived(constant, "resident", lambda: aligned_copy(constant))
