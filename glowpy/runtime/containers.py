"""Operations on sequences and optionals, which live between stages as lists of arrays and None.

None of them changes its arguments.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.support.arrays import Array


def identity(value: Any) -> Any:
    return value


def sequence_empty(*, dtype: int = 1) -> list[Array]:
    return []


def sequence_construct(*tensors: Any) -> list[Array]:
    return _of_one_kind([_tensor(tensor) for tensor in tensors])


def sequence_insert(sequence: Any, tensor: Any, position: Any = None) -> list[Array]:
    items = _sequence(sequence)
    place = len(items) if position is None else _place(position, items, beyond=1)
    _of_one_kind([*items[:1], _tensor(tensor)])
    return [*items[:place], tensor, *items[place:]]


def sequence_erase(sequence: Any, position: Any = None) -> list[Array]:
    items = _sequence(sequence)
    place = _place(np.array(-1) if position is None else position, items)
    return items[:place] + items[place + 1 :]


def sequence_at(sequence: Any, position: Any) -> Array:
    return _sequence(sequence)[_place(position, sequence)]


def sequence_length(sequence: Any) -> Array:
    return np.array(len(_sequence(sequence)), np.int64)


def concat_from_sequence(sequence: Any, *, axis: int, new_axis: bool = False) -> Array:
    try:
        joined = (
            np.stack(_sequence(sequence), axis)
            if new_axis
            else np.concatenate(_sequence(sequence), axis)
        )
    except ValueError as error:
        raise GlowError(f"cannot join the sequence: {error}") from None
    return np.ascontiguousarray(joined)


def split_to_sequence(
    tensor: Any, split: Any = None, *, axis: int = 0, keepdims: bool = True
) -> list[Array]:
    if not -_tensor(tensor).ndim <= axis < tensor.ndim:
        raise GlowError(f"the axis {axis} is out of range for rank {tensor.ndim}")
    size, lengths = tensor.shape[axis], np.array(1) if split is None else _tensor(split)
    if lengths.dtype.kind == "i" and lengths.ndim == 0 and lengths > 0:
        lengths = np.diff([*range(0, size, int(lengths)), size])
    if (
        lengths.dtype.kind != "i"
        or lengths.ndim != 1
        or (lengths < 0).any()
        or lengths.sum() != size
    ):
        raise GlowError(f"{lengths.tolist()} does not split an axis of size {size}")
    parts = np.split(tensor, np.cumsum(lengths), axis)[:-1]
    keeps_axis = keepdims or split is not None
    return [np.array(part if keeps_axis else part.squeeze(axis), order="C") for part in parts]


def optional(element: Any = None, *, type: Any = None) -> Any:
    return element


def optional_has_element(element: Any = None) -> Array:
    return np.array(element is not None)


def optional_get_element(element: Any) -> Any:
    if element is None:
        raise GlowError("the optional is empty")
    return element


def _tensor(value: Any) -> Array:
    if not isinstance(value, np.ndarray):
        raise GlowError("expected a tensor, but got a sequence or an empty optional")
    return value


def _sequence(value: Any) -> list[Array]:
    if not isinstance(value, list):
        raise GlowError("expected a sequence, but got a tensor or an empty optional")
    return value


def _of_one_kind(tensors: list[Array]) -> list[Array]:
    if len(dtypes := {str(tensor.dtype) for tensor in tensors}) > 1:
        raise GlowError(f"a sequence holds one kind of tensor, not {' and '.join(sorted(dtypes))}")
    return tensors


def _place(position: Any, items: list[Array], beyond: int = 0) -> int:
    if _tensor(position).size != 1 or position.dtype.kind != "i":
        raise GlowError("a position must be one integer")
    place = int(position.item())
    if not -len(items) <= place < len(items) + beyond:
        raise GlowError(f"the position {place} is out of range for a sequence of {len(items)}")
    return place + len(items) if place < 0 else place
