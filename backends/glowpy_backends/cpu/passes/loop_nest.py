"""The loop nest of a fused run: the fewest axes on which all of its broadcasts can be expressed.

Reshapes may lie between the instructions of a run, so axes are described by flat positions. A
broadcast repeats its operand over stretches, each from one stride up to a larger one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from glowpy.ir.generated import Broadcast
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape

Repeats = tuple[tuple[Dim, Dim], ...]


def repeats_of(op: Broadcast) -> Repeats | None:
    """None if it takes the run-time sizes to tell which axes repeat."""
    axes = [a for a in zip(op.src.type.shape, op.dest.type.shape, strict=True) if a[1] != 1]
    if any(size not in (1, full) for size, full in axes):
        return None
    stretches, stride = [], dims.product(())
    for is_repeated, group in groupby(reversed(axes), key=lambda axis: axis[0] == 1):
        beyond = stride * dims.product(full for _, full in group)
        if is_repeated:
            stretches.append((stride, beyond))
        stride = beyond
    return tuple(stretches)


@dataclass(frozen=True)
class Nest:
    strides: tuple[Dim, ...]
    """From 1 up to the number of positions. Each divides the next."""
    columns: Dim | None = None
    """What the last axis has to be, if the run follows a matmul."""

    @classmethod
    def over(cls, size: Dim) -> Nest:
        return cls((1,) if size == 1 else (1, size))

    def refined(self, strides: Iterable[Dim], columns: Dim | None = None) -> Nest | None:
        """The nest with axes split at these strides too, or None if they do not fit in."""
        chain, columns = list(self.strides), self.columns or columns
        for stride in strides:
            if stride in chain:
                continue
            gaps = (i for i, (a, b) in enumerate(pairwise(chain)) if _divides(a, stride, b))
            if (gap := next(gaps, None)) is None:
                return None
            chain.insert(gap + 1, stride)
        if columns not in (None, *chain[:2]):
            return None
        return Nest(tuple(chain), columns)

    def shape(self, repeats: Sequence[tuple[Dim, Dim]] = ()) -> Shape:
        """The nest's shape, with 1 on the axes along which an operand repeats."""
        place = self.strides.index
        repeated = {axis for low, high in repeats for axis in range(place(low), place(high))}
        extents = [b // a for a, b in pairwise(self.strides)]
        shape = [1 if axis in repeated else extent for axis, extent in enumerate(extents)]
        return (*reversed(shape), *[1] * (self.columns == 1 or not shape))


def _divides(*chain: Dim) -> bool:
    return all(dims.exact_quotient(b, a) is not None for a, b in pairwise(chain))
