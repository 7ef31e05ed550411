"""Specialisation keys: what a stage is compiled for, where the model declares nothing.

A size is compiled in until it has been seen to vary. One that the model or an earlier stage left
symbolic, or that was computed from data, is symbolic from the start.

Exporters give one name to axes that have nothing to do with each other. So in a lenient stage a
shared name is only a guard, and a call that breaks it gets a key in which those axes are apart.
A scalar there may be fed as one element of any rank, which it keeps.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from glowpy.errors import located
from glowpy.runtime.feeds import check_dtype, solve_sizes
from glowpy.runtime.program import Stage
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.dims import Dim, Expr, Sizes
from glowpy.types.ports import PortType
from glowpy.types.tensors import TensorType

_MOST_SYMBOLIC_ELEMENTS = 32
# Exporters write larger numbers to mean "to the end".
_LARGEST_SIZE = 2**30


class SpecialisationKey(NamedTuple):
    """What a stage is compiled for. Plans of one key differ only in their guards."""

    types: Mapping[str, TensorType]
    contents: Mapping[str, Array]
    """Of the inputs that decide shapes. Where some are symbolic, the array holds `Dim` objects."""

    @property
    def identity(self) -> Hashable:
        """Equal, and equal in print, for keys that mean the same."""
        held = self.contents.values()
        contents = ((a.shape, tuple(a.flat) if a.dtype == object else a.tobytes()) for a in held)
        return *self.types.values(), *contents


class KeyChooser:
    def __init__(
        self, stage: Stage, produced: Mapping[str, TensorType], fed: Mapping[str, PortType | None]
    ) -> None:
        """`produced` holds the types of the stages' outputs, as they come to be known."""
        self._stage = stage
        self._produced = produced
        self._fed = {name: type for name, type in fed.items() if isinstance(type, TensorType)}
        self._first_seen: dict[str, int] = {}
        self._varying: set[str] = set()
        self._declared = {name: type for name, type in stage.inputs.items() if type is not None}
        self._parted = self._declared

    def declared_for(self, shapes: Mapping[str, Sequence[int]]) -> Mapping[str, TensorType]:
        """The declared types, loosened where they may be and these shapes need it."""
        types = self._declared
        if not self._stage.is_lenient:
            return types
        if parted_for(types, shapes) != types:
            # Axes stay apart, or each chance agreement between sizes would be compiled anew.
            types = self._parted = parted_for(self._parted, shapes)
        return _with_scalars_ranked(types, shapes)

    def of_call(self, tensors: Mapping[str, Array]) -> tuple[SpecialisationKey, Sizes, list[Array]]:
        """The key, its symbols' sizes, and the inputs that the plan takes after the stage's own."""
        arrays = {name: tensors[name] for name in self._stage.inputs}
        declared = self.declared_for({name: array.shape for name, array in arrays.items()})
        types = {n: declared.get(n) or self._type_of(n, array) for n, array in arrays.items()}
        for name, type in types.items():
            check_dtype(name, type, arrays[name])
        contents = {name: self._contents_of(name, arrays[name]) for name in self._stage.fixed}
        # A symbol takes its value from an input's shape, so each gets an empty input of its own.
        carriers = {}
        for name, held in contents.items():
            for dim, size in zip(held.flat, arrays[name].flat, strict=True):
                if isinstance(dim, Expr):
                    types[str(dim)] = TensorType("bool", (0, dim))
                    carriers[str(dim)] = np.empty((0, int(size)), bool)
        sizes = solve_sizes(types, {name: a.shape for name, a in (arrays | carriers).items()})
        return SpecialisationKey(types, contents), sizes, list(carriers.values())

    def _type_of(self, name: str, array: Array) -> TensorType:
        earlier = self._produced.get(name) or self._fed.get(name)
        is_open = [isinstance(size, Expr) for size in earlier.shape] if earlier else []
        shape = (
            self._size(f"{name}.{axis}", size, is_open[axis : axis + 1] == [True])
            for axis, size in enumerate(array.shape)
        )
        with located(f"input {name!r}"):
            return TensorType(array.dtype, shape)

    def _contents_of(self, name: str, array: Array) -> Array:
        if array.dtype.kind != "i" or array.size > _MOST_SYMBOLIC_ELEMENTS:
            return array.copy()
        sizes = [
            self._size(f"{name}[{place}]", n, name in self._produced)
            if 0 <= n < _LARGEST_SIZE
            else n
            for place, n in enumerate(array.reshape(-1).tolist())
        ]
        return (
            np.array(sizes, object).reshape(array.shape)
            if dims.free_symbols(*sizes)
            else array.copy()
        )

    def _size(self, name: str, size: int, is_open: bool) -> Dim:
        if is_open or self._first_seen.setdefault(name, size) != size:
            self._varying.add(name)
        return dims.symbol(name) if name in self._varying else size


def loosened(
    types: Mapping[str, TensorType], shapes: Mapping[str, Sequence[int]]
) -> dict[str, TensorType]:
    """The types that a lenient stage has for a call of these shapes."""
    return _with_scalars_ranked(parted_for(types, shapes), shapes)


def parted_for(
    types: Mapping[str, TensorType], *calls: Mapping[str, Sequence[int]]
) -> dict[str, TensorType]:
    """Axes go on sharing a symbol only if their sizes agree in every call."""

    def sizes_of(name: str, axis: int) -> tuple[int, ...] | None:
        shapes = (call.get(name, ()) for call in calls)
        return tuple(shape[axis] for shape in shapes if axis < len(shape)) or None

    return with_axes_apart(types, sizes_of)


def _with_scalars_ranked(
    types: Mapping[str, TensorType], shapes: Mapping[str, Sequence[int]]
) -> dict[str, TensorType]:
    return {
        name: type.with_shape(shapes[name])
        if type.rank == 0 and set(shapes.get(name, ())) == {1}
        else type
        for name, type in types.items()
    }


def with_axes_apart(
    types: Mapping[str, TensorType], class_of: Callable[[str, int], Hashable]
) -> dict[str, TensorType]:
    """Axes go on sharing a symbol only within a class. Those of the class None keep theirs.

    The first class keeps the symbol, and each other one is named after its first axis.
    """
    symbols: dict[Dim, dict[Hashable, Dim]] = {}
    parted = {}
    for name, type in types.items():
        shape = list(type.shape)
        for axis, dim in enumerate(shape):
            if isinstance(dim, Expr) and (group := class_of(name, axis)) is not None:
                groups = symbols.setdefault(dim, {group: dim})
                if group not in groups:
                    groups[group] = dims.symbol(f"{name}.{axis}")
                shape[axis] = groups[group]
        parted[name] = type if tuple(shape) == type.shape else TensorType(type.kind, shape)
    return parted
