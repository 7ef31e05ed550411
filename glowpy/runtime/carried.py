"""Tensors that are carried from one call to the next, such as a KV cache.

One that each call appends to is *growable*. Its input is then a buffer whose growing axis is
`CAPACITY` long, and an empty *marker* tensor beside it gives the length in use. A stage that has
appended in place returns a marker of the new length, and any other returns the whole tensor.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from glowpy.errors import GlowError
from glowpy.runtime.feeds import solve_sizes
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.conditions import Requirements
from glowpy.types.dims import Dim, Sizes
from glowpy.types.kinds import ElemKind
from glowpy.types.ports import PortType
from glowpy.types.tensors import TensorType

CAPACITY = "(capacity)"
"""One symbol serves all of a state's buffers, so that their layers share kernels."""
MARKER = np.dtype(bool)
_CAPACITIES = [2**power for power in range(8, 48)]
_TYPICAL_CAPACITY = 2**20
"""The capacity that plans are hinted with. It allocates nothing, so it can be generous."""


class Handover(NamedTuple):
    """How a model computes a carried output from the input that it is fed back to."""

    axis: int | None = None
    """The axis along which it appends, if it does."""
    is_kept: bool = False
    """Whether it returns the input unchanged."""
    may_be_omitted: bool = False
    """Whether a branch gives an empty constant for "as before", as optimum's merged decoders do."""
    joined_axes: frozenset[int] = frozenset()
    """The axes on which anything is concatenated to the input, as in a sliding window."""


class Carried(NamedTuple):
    input: str
    output: str
    type: TensorType
    """The input's declared type."""
    handover: Handover
    is_growable: bool = False
    is_stored_as_float16: bool = False
    """Whether its buffer holds float16, though the model and the caller see float32."""

    @property
    def stored_kind(self) -> ElemKind:
        return ElemKind.FLOAT16 if self.is_stored_as_float16 else self.type.kind

    @property
    def axis(self) -> int:
        """The growing axis, which it must have."""
        assert self.handover.axis is not None
        return self.handover.axis

    @property
    def marker(self) -> str:
        return f"{self.input} (length)"


class NeedsCapacity(GlowError):
    """The call would be valid if the state's buffers had this capacity."""

    def __init__(self, capacity: int) -> None:
        super().__init__(f"the call needs a state with room for {capacity}")
        self.capacity = capacity


def marker_type(length: Dim) -> TensorType:
    return TensorType(MARKER, (0, length))


def marker_of(length: int) -> Array:
    return np.empty((0, length), MARKER)


def is_marker(result: object) -> bool:
    """Whether a growable or shared output came back as a marker. No such tensor is bool."""
    return getattr(result, "dtype", None) is MARKER


def buffer_type(type: TensorType, axis: int) -> TensorType:
    return type.with_shape(resized(type.shape, axis, dims.symbol(CAPACITY)))


def resized(shape: tuple[Dim, ...], axis: int, size: Dim) -> tuple[Dim, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def with_markers(
    shapes: Mapping[str, Sequence[int]], carried: Sequence[Carried]
) -> dict[str, Sequence[int]]:
    """Turn the model's shape hints into the program's, which has buffers and markers."""
    growable = [each for each in carried if each.is_growable and each.input in shapes]
    solve_sizes({c.input: c.type for c in growable}, {c.input: shapes[c.input] for c in growable})
    fed = dict(shapes)
    for each in growable:
        axis, shape = each.axis, list(shapes[each.input])
        fed[each.marker], shape[axis] = (0, shape[axis]), _TYPICAL_CAPACITY
        fed[each.input] = shape
    return fed


def check_pair(each: Carried, produced: PortType | None) -> None:
    """Refuse an output whose type can never be its input's. A call checks what this cannot."""
    if produced is None or (each.is_growable and is_marker(produced)):
        return
    own = each.type
    if isinstance(produced, TensorType) and (produced.dtype, produced.rank) == (
        own.dtype,
        own.rank,
    ):
        sizes = zip(produced.shape, own.shape, strict=True)
        if all(a == b or not (isinstance(a, int) and isinstance(b, int)) for a, b in sizes):
            return
    problem = f"it is {produced}, and cannot be carried to the input {each.input!r}, which is {own}"
    raise GlowError(problem, f"output {each.output!r}")


def check_with_capacity(requirements: Requirements, sizes: Sizes) -> None:
    """As `Requirements.check`, but asks for a larger capacity if that is all that is lacking."""
    of_capacity = [condition for condition in requirements if CAPACITY in condition.symbols]
    if not all(condition.holds(sizes) for condition in of_capacity):
        for capacity in _CAPACITIES:
            if all(
                condition.holds(more := {**sizes, CAPACITY: capacity}) for condition in of_capacity
            ):
                requirements.check(more)
                raise NeedsCapacity(capacity)
    requirements.check(sizes)


def first_shapes(
    carried: Sequence[Carried], fed: Mapping[str, PortType | None], feeds: Mapping[str, Any]
) -> dict[str, tuple[int, ...]]:
    """The shapes of the zeros that carried tensors start as, where the model leaves sizes open.

    A concatenated axis starts empty, and one that shares a symbol with a fed input has its size.
    Failing both, a tensor's first symbolic axis is the batch if the feeds have one, and any other
    is taken for a length. A size that is not fed counts as 1.
    """
    known: dict[Dim, int] = {}
    batches = []
    for name, type in fed.items():
        if isinstance(type, TensorType):
            shape = feeds[name].shape if name in feeds else (1,) * type.rank
            known = dict(zip(type.shape, shape, strict=False)) | known
            batches += [known.get(dim, 1) for dim in type.shape[:1] if not isinstance(dim, int)]

    def shape_of(each: Carried) -> tuple[int, ...]:
        shape, spare = [], batches[:1]
        for axis, dim in enumerate(each.type.shape):
            if not isinstance(dim, int):
                batch = spare.pop() if spare else 0
                is_joined = axis == each.handover.axis or axis in each.handover.joined_axes
                dim = 0 if is_joined else known.get(dim, batch)
            shape.append(dim)
        return tuple(shape)

    return {each.input: shape_of(each) for each in carried}
