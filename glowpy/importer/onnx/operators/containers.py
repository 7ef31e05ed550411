"""Sequences and optionals. They live between stages, as lists of arrays and None."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from glowpy.errors import GlowError
from glowpy.importer.onnx.registry import imports
from glowpy.importer.onnx.source import Node
from glowpy.importer.onnx.staging import Stager
from glowpy.runtime.program import Regrouping, Step
from glowpy.support.arrays import Array

F = TypeVar("F", bound=Callable[..., Any])


def _regroups(op_type: str, gives_tensor: bool = False) -> Callable[[F], F]:
    """The function runs at each call, on the node and its inputs. It changes none of them."""

    def register(function: F) -> F:
        def make_step(stager: Stager, node: Node, attributes: dict[str, Any]) -> Step:
            if len(node.outputs) != 1:
                raise GlowError(f"it has one output, not {len(node.outputs)}")
            stager.containers.update(() if gives_tensor else node.outputs)
            return Regrouping(
                str(node), partial(function, node, **attributes), node.inputs, node.outputs[0]
            )

        return imports(op_type, make_step=make_step)(function)

    return register


@_regroups("SequenceEmpty")
def sequence_empty(_: Node, *, dtype: int = 1) -> list[Array]:
    return []


@_regroups("SequenceConstruct")
def sequence_construct(_: Node, *tensors: Any) -> list[Array]:
    return _of_one_kind([_tensor(tensor) for tensor in tensors])


@_regroups("SequenceInsert")
def sequence_insert(_: Node, sequence: Any, tensor: Any, position: Any = None) -> list[Array]:
    items = _sequence(sequence)
    place = len(items) if position is None else _place(position, items, beyond=1)
    _of_one_kind([*items[:1], _tensor(tensor)])
    return [*items[:place], tensor, *items[place:]]


@_regroups("SequenceErase")
def sequence_erase(_: Node, sequence: Any, position: Any = None) -> list[Array]:
    items = _sequence(sequence)
    place = _place(np.array(-1) if position is None else position, items)
    return items[:place] + items[place + 1 :]


@_regroups("SequenceAt", gives_tensor=True)
def sequence_at(_: Node, sequence: Any, position: Any) -> Array:
    return _sequence(sequence)[_place(position, sequence)]


@_regroups("SequenceLength", gives_tensor=True)
def sequence_length(_: Node, sequence: Any) -> Array:
    return np.array(len(_sequence(sequence)), np.int64)


@_regroups("ConcatFromSequence", gives_tensor=True)
def concat_from_sequence(_: Node, sequence: Any, *, axis: int, new_axis: bool = False) -> Array:
    try:
        joined = (
            np.stack(_sequence(sequence), axis)
            if new_axis
            else np.concatenate(_sequence(sequence), axis)
        )
    except ValueError as error:
        raise GlowError(f"cannot join the sequence: {error}") from None
    return np.ascontiguousarray(joined)


@_regroups("SplitToSequence")
def split_to_sequence(
    _: Node, tensor: Any, split: Any = None, *, axis: int = 0, keepdims: bool = True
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


@_regroups("Optional")
def optional(_: Node, element: Any = None, *, type: Any = None) -> Any:
    return element


@_regroups("OptionalHasElement", gives_tensor=True)
def optional_has_element(_: Node, element: Any = None) -> Array:
    return np.array(element is not None)


@_regroups("OptionalGetElement")
def optional_get_element(_: Node, element: Any) -> Any:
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
