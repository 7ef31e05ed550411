"""What the compiler and the runtime agree on about a tensor that is carried from call to call.

One that each call appends to has *room*. Its input is then a buffer whose growing axis is
`CAPACITY` long, and an empty *marker* beside it gives the length. A stage that has appended in
place returns a marker of the new length, and any other returns the whole tensor.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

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
"""Nothing is allocated by it, so it is as large as any typical length."""


class Handover(NamedTuple):
    """How a model makes an output of the input that it is carried to."""

    axis: int | None = None
    """The one along which it appends."""
    is_kept: bool = False
    """Whether it hands the input on as it is."""
    may_be_omitted: bool = False
    """Whether a branch gives an empty constant for "as before", as optimum's merged decoders do."""
    joined_axes: frozenset[int] = frozenset()
    """Those on which anything is joined to the input, as to a sliding window."""


class Carried(NamedTuple):
    input: str
    output: str
    type: TensorType
    """The input's, as it is declared."""
    handover: Handover
    has_room: bool = False
    is_halved: bool = False
    """Whether its buffer holds float16, though the model and the caller see float32."""

    @property
    def stored_kind(self) -> ElemKind:
        return ElemKind.FLOAT16 if self.is_halved else self.type.kind

    @property
    def axis(self) -> int:
        """Of one that grows."""
        assert self.handover.axis is not None
        return self.handover.axis

    @property
    def marker(self) -> str:
        return f"{self.input} (length)"


class NeedsRoom(GlowError):
    """The call would be valid if the state's buffers had this capacity."""

    def __init__(self, capacity: int) -> None:
        super().__init__(f"the call needs a state with room for {capacity}")
        self.capacity = capacity


def marker_type(length: Dim) -> TensorType:
    return TensorType(MARKER, (0, length))


def marker_of(length: int) -> Array:
    return np.empty((0, length), MARKER)


def is_marker(result: object) -> bool:
    """Of a tensor that has room or is shared, which is never of the marker's dtype itself."""
    return getattr(result, "dtype", None) is MARKER


def buffer_type(type: TensorType, axis: int) -> TensorType:
    return type.with_shape(resized(type.shape, axis, dims.symbol(CAPACITY)))


def resized(shape: tuple[Dim, ...], axis: int, size: Dim) -> tuple[Dim, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def with_markers(
    shapes: Mapping[str, Sequence[int]], carried: Sequence[Carried]
) -> dict[str, Sequence[int]]:
    """Typical shapes of a model's inputs, as those of its program's."""
    roomy = [each for each in carried if each.has_room and each.input in shapes]
    solve_sizes({c.input: c.type for c in roomy}, {c.input: shapes[c.input] for c in roomy})
    fed = dict(shapes)
    for each in roomy:
        axis, shape = each.axis, list(shapes[each.input])
        fed[each.marker], shape[axis] = (0, shape[axis]), _TYPICAL_CAPACITY
        fed[each.input] = shape
    return fed


def check_pair(each: Carried, produced: PortType | None) -> None:
    """Refuse an output whose type can never be its input's. A call checks what this cannot."""
    if produced is None or (each.has_room and is_marker(produced)):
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


def check_with_room(requirements: Requirements, sizes: Sizes) -> None:
    """As `Requirements.check`, but asks for a larger capacity if that is all that is lacking."""
    of_room = [condition for condition in requirements if CAPACITY in condition.symbols]
    if not all(condition.holds(sizes) for condition in of_room):
        for capacity in _CAPACITIES:
            if all(condition.holds(more := {**sizes, CAPACITY: capacity}) for condition in of_room):
                requirements.check(more)
                raise NeedsRoom(capacity)
    requirements.check(sizes)
