"""Constants in the form that kernels read, shared between specialisations."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable

from glowpy.support.arrays import Array, owner
from glowpy.support.mapped_files import aligned_copy, is_mapped, reading

_derived: weakref.WeakValueDictionary[Hashable, Array] = weakref.WeakValueDictionary()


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
