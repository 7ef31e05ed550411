"""Constants in the form that kernels read, shared between specialisations."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from glowpy.support.arrays import Array, owner
from glowpy.support.mapped_files import aligned_copy, is_mapped, reading


class _Derived(NamedTuple):
    source: weakref.ref[Array]
    result: weakref.ref[Array]
    is_valid: Callable[[], bool]


_derived: dict[Hashable, _Derived] = {}


def placement(array: Array) -> Hashable:
    """Equal for two live arrays that are the same view of the same memory."""
    return array.ctypes.data, array.shape, array.strides, array.dtype


def derived(source: Array, recipe: Hashable, make: Callable[[], Array]) -> Array:
    """`make()`, shared by every specialisation that applies this recipe to this constant."""
    key = (placement(source), recipe)
    if (known := _derived.get(key)) and (result := known.result()) is not None and known.is_valid():
        return result
    with reading(source):
        result = make()
    result.flags.writeable = False
    _remember(key, owner(source), result, lambda: True)
    return result


def move_derived(old: Sequence[Array], new: Sequence[Array], is_valid: Callable[[], bool]) -> None:
    """From now on `derived` gives the new arrays for the old, while they are valid."""
    moved = dict(zip(map(id, old), new, strict=True))
    for key, known in list(_derived.items()):
        if id(known.result()) in moved and (source := known.source()) is not None:
            _remember(key, source, moved[id(known.result())], is_valid)


def _remember(key: Hashable, source: Array, result: Array, is_valid: Callable[[], bool]) -> None:
    """Until either array is gone. The source's address may then come to hold other data."""
    forget = partial(_derived.pop, key)
    _derived[key] = _Derived(weakref.ref(source, forget), weakref.ref(result, forget), is_valid)


def resident(constant: Array) -> Array:
    """The constant as a plan may hold it: dense, aligned, and safe from changes to its file."""
    if constant.flags.c_contiguous and constant.flags.aligned and not is_mapped(constant):
        return constant
    return derived(constant, "resident", lambda: aligned_copy(constant))
