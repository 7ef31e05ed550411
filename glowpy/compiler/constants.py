"""Constants in the form that kernels read, shared between specialisations."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from functools import partial

from glowpy.ir.value import Value
from glowpy.runtime.weight_writer import current_writer
from glowpy.support.arrays import Array, owner
from glowpy.support.mapped_files import aligned_copy, is_mapped, reading

_derived: dict[Hashable, tuple[weakref.ref[Array], weakref.ref[Array]]] = {}


def placement(array: Array) -> Hashable:
    """Equal for two live arrays that are the same view of the same memory."""
    return array.ctypes.data, array.shape, array.strides, array.dtype


def derived(source: Array, recipe: Hashable, make: Callable[[], Array]) -> Array:
    """`make()`, shared by every specialisation that applies this recipe to this constant."""
    key = (placement(source), recipe)
    if (known := _derived.get(key)) and (result := known[1]()) is not None:
        return result
    with reading(source):
        result = make()
    result.flags.writeable = False
    if (writer := current_writer.get()) and (shared := writer.share(result)) is not result:
        return shared  # The next specialisation will find it by its contents.
    # It is forgotten with either array, since the source's address may come to hold other data.
    forget = partial(_derived.pop, key)
    _derived[key] = weakref.ref(owner(source), forget), weakref.ref(result, forget)
    return result


def resident(constant: Array) -> Array:
    """The constant as a plan may hold it: dense, aligned, and safe from changes to its file."""
    if constant.flags.c_contiguous and constant.flags.aligned and not is_mapped(constant):
        return constant
    return derived(constant, "resident", lambda: aligned_copy(constant))


def make_resident(constant: Value, data: Array) -> Array:
    """A function may outlive its compilation, so it must not go on pointing into a mapped file.

    Nor may it point into the cache, since the model's source shares its values.
    """
    array, writer = resident(data), current_writer.get()
    if not (writer and writer.has_lent(array)):
        constant.data = array
    return array
