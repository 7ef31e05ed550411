"""The gradient of a convolution's filters: a product whose sum runs over all the pixels.

It is blocked as the core is, and summed on the same register tile, with the roles of the two
tables turned: a row is a tap and a channel, and each step of the sum looks up a pixel's window.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.instructions import CPUFilterGrad
from glowpy_backends.cpu.layout.tiles import Tile, choose_tile
from glowpy_backends.cpu.schedules.accumulators import Accumulators
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, I64, Buffer, fma
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import index
from glowpy_backends.loops.types import POINTER

_TILES_PER_BLOCK = 32
_UNROLL = 4
_PIXELS_PER_DEPTHWISE_PASS = 64
_MOST_UNROLLED_TAPS = 7
_ELEMENTS_PER_ITEM = 1024


@schedule(CPUFilterGrad)
def filter_grad(op: CPUFilterGrad, target: Target) -> list[Scheduled]:
    is_depthwise = 1 < op.group == op.src.type.shape[-1] == op.dest_grad.type.shape[-1]
    return [(_depthwise if is_depthwise else _tiled)(op, target), _sum_of_parts(op, target)]


class _Pixels:
    """The output pixels of all the images, in a row."""

    def __init__(self, k: KernelBuilder, op: CPUFilterGrad) -> None:
        self._k, self._op = k, op
        self.count = dims.product(op.dest_grad.type.shape[:-1])
        self.parts, self.part_size = op.partial.type.shape

    def passes(self, part: Dim, most: int) -> Iterator[tuple[Dim, Dim]]:
        """Yields the first pixel of each pass over a part, and how many it has."""
        k = self._k
        first, end = (k.let_index("pixel", n * self.count // self.parts) for n in (part, part + 1))
        for number in k.range("pass", dims.ceil_div(k.let_index("pixels", end - first), most)):
            start = k.let_index("start", first + number * most)
            yield start, k.let_index("length", dims.minimum(end - start, most))

    def window(self, pixel: Dim) -> Dim:
        """Where a pixel's window starts in Src."""
        (images, rows, columns, _), (down, across) = self._op.dest_grad.type.shape, self._op.strides
        image, y, x = self._k.coordinates(pixel, image=images, y=rows, x=columns)
        _, height, width, channels = self._op.src.type.shape
        return ((image * height + y * down) * width + x * across) * channels

    def tap(self, i: Dim, j: Dim) -> Dim:
        """How far a tap lies from the start of its window."""
        (down, across), (*_, width, channels) = self._op.dilation, self._op.src.type.shape
        return (i * down * width + j * across) * channels


def _tiled(op: CPUFilterGrad, target: Target) -> Scheduled:
    k = KernelBuilder(op)
    partial, src, grad = _operands(k, op)
    pixels, (high, wide, depth, filters) = _Pixels(k, op), op.dest.type.shape_at({})
    rows, columns = high * wide * depth, filters // op.group
    tile = choose_tile(target, columns)
    tiles, panels = math.ceil(rows / tile.rows), math.ceil(columns / tile.width)
    tile, blocks = replace(tile, rows=math.ceil(rows / tiles)), math.ceil(tiles / _TILES_PER_BLOCK)
    most = target.l1_bytes // (2 * F32.bits // 8 * tile.width)
    packed, windows = k.allocate("packed", F32, most * tile.width), k.allocate("windows", I64, most)
    runs = k.allocate("runs", POINTER, tile.rows)
    for item in k.items():
        part, group, panel, block = k.coordinates(
            item, part=pixels.parts, group=op.group, panel=panels, block=blocks
        )
        first, end = (k.let_index("tile", n * tiles // blocks) for n in (block, block + 1))
        left = group * columns + panel * tile.width
        sums = partial + (part * pixels.part_size + left)
        width = None if columns % tile.width == 0 else columns - panel * tile.width
        for row in k.range("row", first * tile.rows, dims.minimum(end * tile.rows, rows)):
            for column in range(0, tile.width, tile.lanes):
                sums[_within(width, column, tile) + row * filters] = 0.0
        for start, length in pixels.passes(part, most):
            for step in k.range("step", length):
                windows[step] = index(pixels.window(start + step))
                for column in range(0, tile.width, tile.lanes):
                    source = _within(width, column, tile) + ((start + step) * filters + left)
                    packed[Span(step * tile.width + column, tile.lanes)] = grad[source]
            for number in k.range("number", first, end):
                # Rows beyond the last repeat it, and are never stored.
                for row in k.unrolled("row", tile.rows):
                    own = k.let_index("own", dims.minimum(number * tile.rows + row, rows - 1))
                    i, j, channel = k.coordinates(own, i=high, j=wide, channel=depth)
                    runs[row] = src.address(pixels.tap(i, j) + group * depth + channel)
                registers = Accumulators(k, tile)
                for step in k.range("step", length, unroll=_UNROLL):
                    window = k.as_index("window", windows[step])
                    elements = [Buffer(k, runs[row], F32)[window] for row in range(tile.rows)]
                    registers.add_products(elements, tile.row_at(packed + step * tile.width))
                for row, offset, total in registers.sums():
                    with k.when(index(place := number * tile.rows + row) < rows):
                        sums[_within(width, offset, tile) + place * filters] += total
    products = pixels.count * rows * filters
    items = pixels.parts * op.group * panels * blocks
    return k.scheduled(
        items, cost=products // target.lanes, multiply_adds=products, flushes_subnormals=True
    )


def _within(width: Dim | None, column: Dim, tile: Tile) -> Span:
    """A vector of a panel that ends at `width`, or is whole."""
    return Span(column, tile.lanes, None if width is None else width - column)


def _depthwise(op: CPUFilterGrad, target: Target) -> Scheduled:
    """A vector of channels at a time. In a tile, each group would fill just one lane."""
    k = KernelBuilder(op)
    partial, src, grad = _operands(k, op)
    pixels, (high, wide, _, channels) = _Pixels(k, op), op.dest.type.shape_at({})
    windows = k.allocate("windows", I64, _PIXELS_PER_DEPTHWISE_PASS)
    totals = k.allocate("totals", F32.with_lanes(target.lanes), wide)
    unroll = min(wide, _MOST_UNROLLED_TAPS)
    for part in k.items():
        sums = partial + part * pixels.part_size
        for span in k.spans("vector", pixels.part_size, target.lanes):
            sums[span] = 0.0
        for start, length in pixels.passes(part, _PIXELS_PER_DEPTHWISE_PASS):
            for step in k.range("step", length):
                windows[step] = index(pixels.window(start + step))
            for span in k.spans("vector", channels, target.lanes):
                for i in k.range("i", high):
                    for j in k.range("j", wide, unroll=unroll):
                        totals[j] = 0.0
                    for step in k.range("step", length):
                        window = src + k.as_index("window", windows[step])
                        factor = k.let("factor", grad[span + (start + step) * channels])
                        for j in k.range("j", wide, unroll=unroll):
                            totals[j] = fma(window[span + pixels.tap(i, j)], factor, totals[j])
                    for j in k.range("j", wide, unroll=unroll):
                        sums[span + (i * wide + j) * channels] += totals[j]
    products = pixels.count * pixels.part_size
    return k.scheduled(
        pixels.parts,
        cost=2 * products // target.lanes,
        multiply_adds=products,
        flushes_subnormals=True,
    )


def _operands(k: KernelBuilder, op: CPUFilterGrad) -> tuple[Buffer, Buffer, Buffer]:
    return (
        k.operand("partial", op.partial),
        k.operand("src", op.src),
        k.operand("grad", op.dest_grad),
    )


def _sum_of_parts(op: CPUFilterGrad, target: Target) -> Scheduled:
    k = KernelBuilder(op)
    dest, partial = k.operand("dest", op.dest), k.operand("partial", op.partial)
    parts, size = op.partial.type.shape_at({})
    for item in k.items():
        start = item * _ELEMENTS_PER_ITEM
        length = k.let_index("length", dims.minimum(size - start, _ELEMENTS_PER_ITEM))
        for span in k.spans("vector", length, target.lanes):
            first, *others = (partial[span + (part * size + start)] for part in range(parts))
            dest[span + start] = sum(others, first)
    return k.scheduled(
        dims.ceil_div(size, _ELEMENTS_PER_ITEM), cost=2 * parts * size // target.lanes
    )
