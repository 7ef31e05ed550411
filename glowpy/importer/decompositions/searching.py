"""Finds elements among keys that are known ahead."""

from __future__ import annotations

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind

# Integer keys get a table with an entry for each number in their range, if that is short enough.
_SHORT_RANGE, _MOST_ENTRIES_PER_KEY = 4096, 16


def table(g: GuardedBuilder, data: Array) -> Term:
    return Term(g, g.constant(g.origin, data))


def entries(g: GuardedBuilder, data: Array, places: Term) -> Term:
    return Term(g, g.gather(table(g, data).value, places.value))


def mapped(g: GuardedBuilder, x: Term, keys: Array, values: Array, default: Array | int) -> Term:
    """The value of the last key that equals each element, or the default. NaN equals NaN here."""
    keys, lasts = np.unique(keys[::-1], return_index=True)
    values = np.append(values[::-1][lasts], np.asarray(default, values.dtype))
    if not keys.size:
        raise GlowError("it has no keys to look up")
    if keys.dtype.kind != "f":
        x, keys = x.cast(ElemKind.INT64), keys.astype(np.int64)
        below, above = int(keys[0]) - 1, int(keys[-1]) + 1
        is_short = above - below <= max(_SHORT_RANGE, _MOST_ENTRIES_PER_KEY * keys.size)
        if is_short and max(-below, above) < 2**63:
            dense = np.full(above - below + 1, values[-1])
            dense[keys - below] = values[:-1]
            return entries(g, dense, x.clamp(below, above) - below)
    return entries(g, values, _place_among(g, x, keys))


def _place_among(g: GuardedBuilder, x: Term, keys: Array) -> Term:
    """A binary search in sorted keys. What is not among them has the place after the last."""
    place, left = Term(g, g.splat(x.value.type.with_kind("int64"), value=0)), keys.size
    while half := left // 2:
        place = (place + half).where(entries(g, keys, place + half) <= x, place)
        left -= half
    place = place.where(entries(g, keys, place).equals(x), keys.size)
    return place.where(x.equals(x), keys.size - 1) if np.isnan(keys[-1]) else place
