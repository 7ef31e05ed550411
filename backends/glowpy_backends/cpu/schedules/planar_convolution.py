"""Convolutions on channels-first planes, whose vectors run along the rows.

They fill their lanes however few the channels are. A work item is a patch, for a few filters.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product

from glowpy.ir.windows import Window, windows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.instructions import CPUPlanarConvolution
from glowpy_backends.cpu.layout.planes import (
    SHARED_ROWS,
    VECTORS_PER_STEP,
    filters_per_item,
)
from glowpy_backends.cpu.layout.tiles import Tile
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.patches import Patches
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    F32,
    Buffer,
    Expr,
    Span,
    Type,
    fma,
    index,
    select,
)

_TALLEST_SHARED_WINDOW = 32


@schedule(CPUPlanarConvolution)
def planar_convolution(op: CPUPlanarConvolution, target: Target) -> list[Scheduled]:
    """The channels of a group pass through the patch in turn, and add to the filters' sums."""
    k = KernelBuilder(op)
    src, filter = k.operand("src", op.src), k.operand("filter", op.filter)
    epilogue = FormulaWriter(k, op.epilogue, op.dest, op.inputs)
    images, _, height, width = op.src.type.shape
    filters, depth, *kernels = op.filter.type.shape_at({})
    down, across = windows(kernels, op.strides, op.pads, op.dilation)
    count, taps = filters_per_item(filters // op.group), math.prod(kernels)
    blocks = filters // count
    shape = (images * blocks, height, width)
    tile = _tile_of(
        target, src.element, down, down.positions(height), across.positions(width), count
    )
    patches = Patches(k, target, op.src.type.kind, shape, (down, across), count, tile)
    sums = patches.allocate("sums", count)
    # Beside the sums, the pixels and the weights that they meet are in registers.
    at_once = (target.registers - tile.vectors - tile.rows - 1) // (tile.rows * tile.vectors)
    parts = math.ceil(count / max(at_once, 1))

    def accumulate(span: Span, is_first: Expr, weights: Buffer, own: range) -> None:
        totals, stored = {}, {}
        for number, row in product(own, range(tile.rows)):
            totals[number, row] = total = k.allocate("total", src.element.with_lanes(span.lanes))
            stored[number, row] = sums[number] + row * patches.pitch
            total[0] = select(is_first, 0.0, stored[number, row][span])
        for j in k.range("j", across.kernel):
            for under, uses in _rows_under(k, down, tile.rows):
                pixels = k.let("pixels", patches.row_of(under)[span + patches.column_of(j)])
                for number, (row, i) in product(own, uses):
                    weight = weights[number * depth * taps + i * across.kernel + j]
                    totals[number, row][0] = fma(pixels, weight, totals[number, row][0])
        for place, total in totals.items():
            stored[place][span] = total[0]

    for patch in patches:
        group = k.let_index("group", patch.plane // (blocks // op.group))
        for channel in k.range("channel", depth):
            patches.load(patch, src + (group * depth + channel) * height * width, 0.0)
            weights = filter + (patch.plane % blocks * count * depth + channel) * taps
            for part in range(parts):
                own = range(part * count // parts, (part + 1) * count // parts)
                for span in patches.tiles(patch):
                    accumulate(span, index(channel) < 1, weights, own)
        for number in k.range("filter", count):
            top = (patch.plane * count + number) * patches.height + patch.top
            for row in k.range("row", patch.rows):
                write = epilogue.row(k.let_index("place", top + row))
                line = sums[0] + (number * patches.capacity + row * patches.pitch)
                for span in k.spans("vector", patch.columns, patches.lanes):
                    # The processor does not foresee the next patch of so many planes.
                    epilogue.prefetch(
                        top + row, patch.left + patch.columns + span.start, span.lanes
                    )
                    write(span + patch.left, line[Span(span.start, span.lanes)])

    cost = patches.cycles(count * (taps + epilogue.cycles_per_vector)) * depth
    multiply_adds = op.dest.type.size * depth * taps
    return [k.scheduled(patches.items, cost, multiply_adds, flushes_subnormals=src.element == F32)]


def _tile_of(
    target: Target, element: Type, down: Window, height: Dim, width: Dim, filters: int
) -> Tile:
    """Most loads straddle two cache lines, so each should serve several filters, or else rows."""
    lanes = target.vector_bytes // element.nbytes
    overlaps = down.stride < down.kernel <= _TALLEST_SHARED_WINDOW and down.dilation == 1
    if overlaps and filters <= 2 and not dims.provably_at_most(height, 1):
        return Tile(SHARED_ROWS, 1 if dims.provably_at_most(width, lanes) else 2, lanes)
    fits = VECTORS_PER_STEP * (min(filters, 4) + 1) < target.registers
    return Tile(1, VECTORS_PER_STEP if fits else VECTORS_PER_STEP // 2, lanes)


def _rows_under(
    k: KernelBuilder, down: Window, rows: int
) -> Iterator[tuple[Dim, list[tuple[int, Dim]]]]:
    """Each row of pixels under a tile, with the tile's rows that use it and their window's row."""
    if rows == 1:
        yield from ((i, [(0, i)]) for i in k.range("i", down.kernel))
        return
    for under in range((rows - 1) * down.stride + down.kernel):
        uses = ((row, under - row * down.stride) for row in range(rows))
        yield under, [(row, i) for row, i in uses if 0 <= i < down.kernel]
