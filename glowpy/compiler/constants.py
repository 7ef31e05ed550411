"""Packed and aligned copies of constants, shared between specialisations."""

from __future__ import annotations

import mmap
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from glowpy.ir.value import Value
from glowpy.runtime.weight_writer import current_writer
from glowpy.support.arrays import Array, owner
from glowpy.support.mapped_files import aligned_copy, is_mapped, reading
from glowpy.support.system import release_pages


class _Derived(NamedTuple):
    source: weakref.ref[Array]
    result: weakref.ref[Array]
    is_lent: bool
    """Whether it is mapped from the plan cache, where a later compilation must look it up."""


_derived: dict[Hashable, _Derived] = {}


def placement(array: Array) -> Hashable:
    """A key that is equal for two live arrays that are the same view of the same memory."""
    return array.ctypes.data, array.shape, array.strides, array.dtype


def derived(
    source: Array,
    recipe: Hashable,
    make: Callable[[], Array],
    parts: Sequence[Callable[[], Array]] = (),
) -> Array:
    """`make()`, shared by every specialisation that applies this recipe to this constant.

    `parts` may make a large result piece by piece, along its first axis.
    """
    key, writer = (placement(source), recipe), current_writer.get()
    known = _derived.get(key)
    # Another array may have borrowed the same memory, whose contents have changed since.
    result = known.result() if known and known.source() is owner(source) else None
    if known and result is not None and (not known.is_lent or _is_lent(result)):
        return result
    result = writer.share_parts(_made(source, p) for p in parts) if writer and parts else None
    if result is None:
        result = writer.share(_made(source, make)) if writer else _made(source, make)
    # It is forgotten with either array, since the source's address may come to hold other data.
    forget = partial(_derived.pop, key)
    arrays = weakref.ref(owner(source), forget), weakref.ref(result, forget)
    _derived[key] = _Derived(*arrays, _is_lent(result))
    return result


def resident(constant: Array) -> Array:
    """The constant as a plan may hold it: dense, aligned, and safe from changes to its file."""
    if constant.flags.c_contiguous and constant.flags.aligned and not is_mapped(constant):
        return constant
    return derived(constant, "resident", lambda: aligned_copy(constant))


def make_resident(constant: Value, data: Array) -> Array:
    """The constant's resident data, which the value keeps too unless it is in the plan cache.

    A function may outlive its compilation, so it must not point into a mapped file. It must not
    point into the cache either, since the model's source shares its values.
    """
    if not _is_lent(array := resident(data)):
        constant.data = array
    return array


def is_finite(constant: Array) -> bool:
    """Whether it has no NaN and no infinity. Looking leaves none of the plan cache in memory."""
    extremes = [constant.min(), constant.max()]
    mapping: object = owner(constant).base
    if _is_lent(constant) and isinstance(mapping, mmap.mmap):
        release_pages(mapping)
    return bool(np.isfinite(extremes).all())


def _made(source: Array, make: Callable[[], Array]) -> Array:
    with reading(source):
        result = make()
    result.flags.writeable = False
    return result


def _is_lent(array: Array) -> bool:
    return (writer := current_writer.get()) is not None and writer.has_lent(array)
