"""Relaxes the input types that an exporter declared, as far as a call needs it.

Exporters give one name to axes that have nothing to do with each other. So in a lenient stage a
shared name is only a guard, and a call that breaks it is compiled with a symbol for each such axis.
A scalar may be fed as one element of any rank, and keeps that rank.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence

from glowpy.types import dims
from glowpy.types.dims import Dim, Expr
from glowpy.types.tensors import TensorType


def loosened(
    types: Mapping[str, TensorType], shapes: Mapping[str, Sequence[int]]
) -> dict[str, TensorType]:
    """The types that a lenient stage has for a call of these shapes."""
    return with_scalars_ranked(split_symbols_for(types, shapes), shapes)


def split_symbols_for(
    types: Mapping[str, TensorType], *calls: Mapping[str, Sequence[int]]
) -> dict[str, TensorType]:
    """The types, in which axes share a symbol only if their sizes agree in every call."""

    def sizes_of(name: str, axis: int) -> tuple[int, ...] | None:
        shapes = (call.get(name, ()) for call in calls)
        return tuple(shape[axis] for shape in shapes if axis < len(shape)) or None

    return split_symbols(types, sizes_of)


def with_scalars_ranked(
    types: Mapping[str, TensorType], shapes: Mapping[str, Sequence[int]]
) -> dict[str, TensorType]:
    return {
        name: type.with_shape(shapes[name])
        if type.rank == 0 and set(shapes.get(name, ())) == {1}
        else type
        for name, type in types.items()
    }


def split_symbols(
    types: Mapping[str, TensorType], class_of: Callable[[str, int], Hashable]
) -> dict[str, TensorType]:
    """The types, in which axes share a symbol only within a class. The class None keeps its own.

    The first class keeps the symbol, and each other one is named after its first axis.
    """
    symbols: dict[Dim, dict[Hashable, Dim]] = {}
    split = {}
    for name, type in types.items():
        shape = list(type.shape)
        for axis, dim in enumerate(shape):
            if isinstance(dim, Expr) and (group := class_of(name, axis)) is not None:
                groups = symbols.setdefault(dim, {group: dim})
                if group not in groups:
                    groups[group] = dims.symbol(f"{name}.{axis}")
                shape[axis] = groups[group]
        split[name] = type if tuple(shape) == type.shape else TensorType(type.kind, shape)
    return split
