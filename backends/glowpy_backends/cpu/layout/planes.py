"""The patches that a plane of a channels-first image is cut into, for a window to slide over."""

from __future__ import annotations

from dataclasses import dataclass

from glowpy.ir.windows import Window
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.target import Target

FLOATS = (ElemKind.FLOAT32, ElemKind.FLOAT64)
BYTES = (ElemKind.INT8, ElemKind.UINT8)
LONGEST_SHUFFLED_STRIDE = 4
"""Beyond it, splitting a row into phases costs as much as transposing it."""
MOST_FILTERS = 16
VECTORS_PER_STEP = 4
SHARED_ROWS = 4
"""Where windows overlap vertically, a patch has room for at least this many rows of results."""
_VECTORS_PER_ROW = 16


def phases_of(window: Window) -> int:
    """How many of the remainders modulo the stride lie under the window."""
    return min(window.stride, window.span)


def halo_of(window: Window) -> int:
    """How many elements of each phase a run of windows needs beyond one apiece."""
    return (window.span - 1) // window.stride


@dataclass(frozen=True)
class PatchSize:
    columns: int
    """The most results in a row."""
    elements: int
    """The most that one phase holds."""


def patch_size(
    target: Target, kind: ElemKind, down: Window, across: Window, results: int
) -> PatchSize | None:
    """The patch and its `results` buffers share the L1 cache. None if they overflow even L2."""
    buffers = phases_of(down) * phases_of(across) + results
    step, halo = VECTORS_PER_STEP * target.lanes, halo_of(down)
    share = max(target.l1_bytes // (8 * buffers * step), 1) * step
    widest = share if down.span == 1 else min(share, _VECTORS_PER_ROW * target.lanes)
    room = 0 if target.spares_memory else target.l2_bytes // (2 * buffers * max(kind.itemsize, 4))
    # The halo is copied again for the next patch, so it should be a small part, if there is room.
    tall = 1 + SHARED_ROWS * halo
    for columns, rows in ((widest, tall), (step, tall), (step, halo + SHARED_ROWS)):
        elements = max(share, rows * (columns + halo_of(across)))
        if elements + step <= room:
            return PatchSize(columns, elements)
    return None


def filters_per_item(filters: int) -> int:
    """Of one group's. They share a patch, and all their sums are on the stack at once."""
    return max(count for count in range(1, MOST_FILTERS + 1) if filters % count == 0)


def pools_by_patch(target: Target, kind: ElemKind, down: Window, across: Window) -> bool:
    """Or else window by window, which is best where their rows fill vectors and seldom overlap."""
    is_apart = min(across.kernel, across.stride) >= target.lanes
    is_long = down.kernel == 1 and across.kernel >= VECTORS_PER_STEP * target.lanes
    fits = patch_size(target, kind, down, across, 1 + phases_of(across))
    return fits is not None and not (is_apart or is_long)
