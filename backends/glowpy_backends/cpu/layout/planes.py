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


def patch_size(target: Target, down: Window, across: Window, results: int) -> PatchSize | None:
    """The patch and its `results` buffers share the L1 cache. None if they overflow even L2."""
    buffers = phases_of(down) * phases_of(across) + results
    step = VECTORS_PER_STEP * target.lanes
    share = max(target.l1_bytes // (8 * buffers * step), 1) * step
    columns = share if down.span == 1 else min(share, _VECTORS_PER_ROW * target.lanes)
    # The halo is copied again for the next patch, so it should be a small part.
    rows = 1 + SHARED_ROWS * halo_of(down)
    elements = max(share, rows * (columns + halo_of(across)))
    fits = 8 * buffers * (elements + step) <= target.l2_bytes // 2
    return PatchSize(columns, elements) if fits and not target.spares_memory else None
