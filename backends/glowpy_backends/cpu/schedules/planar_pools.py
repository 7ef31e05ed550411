"""Pools on channels-first planes, whose vectors run along the rows. A work item is one patch."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial

from glowpy.ir.generated import AvgPool, MaxPool, SlidingMax
from glowpy.ir.windows import Window, windows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.instructions import CPUSlidingMax
from glowpy_backends.cpu.layout.planes import (
    BYTES,
    FLOATS,
    patch_size,
    phases_of,
)
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.patches import Patch, Patches
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    BOOL,
    F32,
    I32,
    Buffer,
    Expr,
    Span,
    cast,
    constant,
    equal,
    index,
    maximum,
    minimum,
    select,
)
from glowpy_backends.loops.expressions import ramp

_Under = Callable[[Dim], Buffer]
"""What lies under a tap."""
_Planes = tuple[tuple[Dim, Dim, Dim], tuple[Window, Window]]


def planar_pool(op: AvgPool | MaxPool, target: Target) -> list[Scheduled]:
    """Down the columns and then along the rows, so a window costs its height plus its width."""
    k, is_max = KernelBuilder(op), isinstance(op, MaxPool)
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    images, channels, height, width = op.src.type.shape
    down, across = windows(op.kernels, op.strides, op.pads)
    shape = (images * channels, height, width)
    patches = Patches(k, target, op.src.type.kind, shape, (down, across), 1 + phases_of(across))
    results, *_ = patches.allocate("results", 1)
    columns, *_ = patches.allocate("columns", phases_of(patches.across))
    combine = maximum if is_max else operator.add

    def fold(tiles: Iterator[Span], to: Buffer, window: Window, under: _Under) -> None:
        for span in tiles:
            total = k.allocate("total", patches.element.with_lanes(span.lanes))
            total[0] = under(0)[span]
            for tap in patches.later_taps(window):
                total[0] = combine(total[0], under(tap)[span])
            to[span] = total[0]

    for patch in patches:
        patches.load(patch, src + patch.plane * height * width, -math.inf if is_max else 0.0)
        for phase in k.range("phase", phases_of(patches.across)):
            tiles, rows = patches.tiles(patch, with_halo=True), partial(patches.row_of, phase=phase)
            fold(tiles, columns + phase * patches.capacity, down, rows)
        fold(patches.tiles(patch), results, across, lambda tap: columns + patches.column_of(tap))
        for row, span, place in _results(k, patches, patch):
            result = results[Span(row * patches.pitch + span.start, span.lanes)]
            if isinstance(op, AvgPool) and (op.count_include_pads or set(op.pads) == {0}):
                result /= float(down.kernel * across.kernel)
            elif not (is_max and _always_covers(down, height) and _always_covers(across, width)):
                count = _covered(down, patch.top + row, height, 1)
                count *= _covered(across, patch.left + span.start, width, span.lanes)
                result = select(count > 0, result if is_max else result / count, 0.0)
            dest[place] = cast(result, dest.element)
    cycles = 2 * (down.kernel * across.stride + across.kernel)
    return [k.scheduled(patches.items, patches.cycles(cycles))]


def sliding_planes(op: SlidingMax | CPUSlidingMax, target: Target) -> _Planes | None:
    """The planes and the windows that the instruction amounts to, if it has a schedule."""
    shape, kind = op.src.type.shape, op.src.type.kind
    window = Window(op.kernel, op.stride, op.pads[0], op.pads[1], op.dilation)
    outer, inner = dims.product(shape[: op.axis]), dims.product(shape[op.axis + 1 :])
    planes: _Planes = (outer, shape[op.axis], inner), (window, Window(1))
    if inner == 1:
        planes = (1, outer, shape[op.axis]), (Window(1), window)
    fits = kind in (*FLOATS, *BYTES) and patch_size(target, kind, *planes[1], results=2)
    return planes if fits else None


@schedule(SlidingMax, CPUSlidingMax)
def sliding_max(op: SlidingMax | CPUSlidingMax, target: Target) -> list[Scheduled] | None:
    if (planes := sliding_planes(op, target)) is None:
        return None
    k, ((_, height, width), (down, across)) = KernelBuilder(op), planes
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    argmax = k.operand("argmax", op.argmax) if isinstance(op, SlidingMax) else None
    is_across = dims.product(op.src.type.shape[op.axis + 1 :]) == 1
    window, size = (across, width) if is_across else (down, height)
    patches = Patches(k, target, op.src.type.kind, *planes, results=2)
    maxima, winners = patches.allocate("results", 2)

    def under(tap: Dim) -> Buffer:
        return patches.row_of(0) + patches.column_of(tap) if is_across else patches.row_of(tap)

    for patch in patches:
        patches.load(patch, src + patch.plane * height * width, -math.inf)
        for span in patches.tiles(patch):
            type = patches.element.with_lanes(span.lanes)
            best, reach = k.allocate("best", type), k.allocate("reach", type)
            best[0], reach[0] = under(0)[span], 0.0
            for tap in patches.later_taps(window):
                x, own = k.let("x", under(tap)[span]), cast(index(tap * window.dilation), type)
                wins = k.let("wins", ~(x <= best[0]) & equal(best[0], best[0]))
                best[0], reach[0] = select(wins, x, best[0]), select(wins, own, reach[0])
            maxima[span] = best[0]
            if argmax:
                winners[span] = reach[0]
        for row, span, place in _results(k, patches, patch):
            held = Span(row * patches.pitch + span.start, span.lanes)
            y, x = index(patch.top + row), ramp(index(patch.left + span.start), span.lanes)
            first, start, is_filled = _first_inside(k, window, x if is_across else y, size)
            dest[place] = cast(select(is_filled, maxima[held], 0.0), dest.element)
            if argmax:
                # If nothing beats the padding, the first tap inside wins.
                at = maximum(start + cast(winners[held], I32), first)
                y, x = (y, at) if is_across else (at, x)
                position = (y + index(patch.plane * height)) * index(width) + x
                argmax[place] = select(is_filled, position, 0)
    return [k.scheduled(patches.items, patches.cycles(4 * window.kernel + 10))]


def _first_inside(
    k: KernelBuilder, window: Window, positions: Expr, size: Dim
) -> tuple[Expr, Expr, Expr]:
    """Of each window: its first tap inside the image, its start, and whether it has such a tap."""
    start = k.let("start", positions * window.stride - index(window.pad_before))
    beyond_padding = (start + index(window.pad_before * window.dilation)) % window.dilation
    first = select(start < 0, beyond_padding, start)
    is_filled = (first < start + window.span) & (first < index(size))
    return first, start, constant(1, BOOL) if _always_covers(window, size) else is_filled


def _results(k: KernelBuilder, patches: Patches, patch: Patch) -> Iterator[tuple[Dim, Span, Span]]:
    """The loop over a patch's results: a row, a span of it, and where those are stored."""
    for row in k.range("row", patch.rows):
        start = (patch.plane * patches.height + patch.top + row) * patches.width + patch.left
        for span in k.spans("vector", patch.columns, patches.lanes):
            yield row, span, span + start


def _always_covers(window: Window, size: Dim) -> bool:
    """Whether every window has a tap inside the image."""
    pads = window.pad_before, window.pad_after
    is_near = all(dims.provably_at_most(pad, window.span - 1) for pad in pads)
    return pads == (0, 0) or (is_near and dims.provably_at_most(window.dilation, size))


def _covered(window: Window, first: Dim, size: Dim, lanes: int) -> Expr:
    """How many taps lie inside the image, for consecutive windows from the `first` on."""
    start = first * window.stride - window.pad_before
    low, high = (
        cast(index(dims.maximum(edge - start, 0)), I32, saturating=True) for edge in (0, size)
    )
    starts = ramp(constant(0, I32), lanes) * window.stride
    return cast(maximum(minimum(starts + window.kernel, high) - maximum(starts, low), 0), F32)
