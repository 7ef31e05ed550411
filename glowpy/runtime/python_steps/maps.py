"""Operations on maps, which live between stages as dicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.runtime.feeds import FedMap
from glowpy.runtime.python_steps import strings
from glowpy.support.arrays import Array


def zip_map(keys: Sequence[Any], columns: Array | None, scores: Array) -> list[dict[Any, float]]:
    """A dict for each row. `columns` has the column of each key, unless they are in order."""
    shape = scores.shape
    if len(shape) not in (1, 2) or shape[-1] != len(keys):
        raise GlowError(f"it needs rows of {len(keys)} scores, but got the shape {list(shape)}")
    rows = (scores if columns is None else scores[..., columns]).tolist()
    rows = rows if len(shape) == 2 else [rows]
    if len(keys) == 2:  # The commonest case, which is several times faster when spelled out.
        first, second = keys
        return [{first: p, second: q} for p, q in rows]
    return list(map(dict, map(zip, repeat(keys), rows)))


def vectorize(columns: Mapping[Any, Sequence[int]], width: int, features: Any) -> Array:
    """One row, with each value in the columns of its key. Other keys are passed over."""
    dtype = _checked(features, type(next(iter(columns)))).dtype
    row = np.full((1, width), "" if dtype.hasobject else 0, dtype)
    for key, value in features.items():
        for column in columns.get(key, ()):
            row[0, column] = value
    return row


def cast_map(dtype: np.dtype[Any], width: int | None, entries: Any) -> Array:
    """One row of the values in order of their keys, or given a width, at their keys."""
    keys = sorted(_checked(entries, int))
    values = np.array([entries[key] for key in keys], entries.dtype)
    if dtype.hasobject and not values.dtype.hasobject:
        values = np.array([f"{value:f}" for value in values.tolist()], object)
    values = strings.cast(values, dtype=dtype) if values.dtype.hasobject else values.astype(dtype)
    if width is None:
        return values[np.newaxis]
    if keys and keys[0] < 0:
        raise GlowError(f"the key {keys[0]} is negative, so it names no column")
    row = np.full((1, width), "0.f" if dtype.hasobject else 0, dtype)
    inside = [key for key in keys if key < width]
    row[0, inside] = values[: len(inside)]
    return row


def _checked(value: Any, key: type) -> FedMap:
    if not isinstance(value, FedMap) or not all(isinstance(each, key) for each in value):
        raise GlowError(f"its input must be a map whose keys are {key.__name__}")
    return value
