"""The gradient of a convolution's filters: a product whose sum runs over all the pixels.

Both operands are read where they lie. A pixel's gradients are a row of the right one already, and
the left one's elements are broadcast one by one, so their stride does not matter.
"""

from __future__ import annotations

from collections.abc import Iterator

from glowpy.ir import dims
from glowpy.ir.dims import Dim
from glowpy_backends.cpu.instructions import CPUFilterGrad
from glowpy_backends.cpu.schedules.accumulators import Accumulators
from glowpy_backends.cpu.schedules.building import KernelBuilder, Scheduled
from glowpy_backends.cpu.target import Target
from glowpy_backends.cpu.tiles import Tile, choose_tile
from glowpy_backends.loops import F32, Buffer, fma
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import index
from glowpy_backends.loops.types import POINTER

_TILES_PER_BLOCK = 32
# Enough to repay storing the sums, and few enough for both operands to stay in cache.
_PIXELS_PER_PASS = 256
_ELEMENTS_PER_ITEM = 1024


def filter_grad(op: CPUFilterGrad, target: Target) -> list[Scheduled]:
    is_depthwise = op.group == op.src.type.shape[-1] == op.dest_grad.type.shape[-1] > 1
    return [(_depthwise if is_depthwise else _tiled)(op, target), _sum_of_parts(op, target)]


class _Pixels:
    """The loops over the output pixels. A line is one row of one image."""

    def __init__(self, k: KernelBuilder, op: CPUFilterGrad) -> None:
        self._k, self._op = k, op
        self.images, self.height, self.width, self.filters = op.dest_grad.type.shape
        self.parts, self.part_size = op.partial.type.shape
        self.count = self.images * self.height * self.width

    def passes(self, part: Dim) -> Iterator[tuple[Dim, Dim]]:
        """Yields the first line of each pass, and its end."""
        k, lines = self._k, self.images * self.height
        first, end = (k.let_index("line", n * lines // self.parts) for n in (part, part + 1))
        step = k.let_index("step", dims.ceil_div(_PIXELS_PER_PASS, dims.maximum(self.width, 1)))
        for number in k.range("pass", dims.ceil_div(k.let_index("lines", end - first), step)):
            start = k.let_index("start", first + number * step)
            yield start, k.let_index("stop", dims.minimum(start + step, end))

    def within(self, start: Dim, stop: Dim) -> Iterator[tuple[Dim, Dim]]:
        """Yields where each pixel's window starts in Src, and where its gradients are."""
        k, (down, across) = self._k, self._op.strides
        _, height, width, channels = self._op.src.type.shape
        for line in k.range("line", start, stop):
            image, y = k.coordinates(line, image=self.images, y=self.height)
            corner = k.let_index("corner", (image * height + y * down) * width * channels)
            for x in k.range("x", self.width, unroll=2):
                yield corner + x * across * channels, (line * self.width + x) * self.filters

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
    tiles, panels = -(-rows // tile.rows), -(-columns // tile.width)
    tile, blocks = Tile(-(-rows // tiles), tile.vectors, tile.lanes), -(-tiles // _TILES_PER_BLOCK)
    runs = k.allocate("runs", POINTER, tile.rows)
    for item in k.items():
        part, group, panel, block = k.coordinates(
            item, part=pixels.parts, group=op.group, panel=panels, block=blocks
        )
        first, end = (k.let_index("tile", n * tiles // blocks) for n in (block, block + 1))
        left = group * columns + panel * tile.width
        sums = partial + (part * pixels.part_size + left)

        def span(start: Dim, panel: Dim = panel) -> Span:
            present = None if columns % tile.width == 0 else columns - panel * tile.width - start
            return Span(start, tile.lanes, present)

        for row in k.range("row", first * tile.rows, dims.minimum(end * tile.rows, rows)):
            for vector in k.unrolled("vector", tile.vectors):
                sums[span(vector * tile.lanes) + row * filters] = 0.0
        for start, stop in pixels.passes(part):
            for number in k.range("number", first, end):
                # Rows beyond the last repeat it, and are never stored.
                for row in k.unrolled("row", tile.rows):
                    own = k.let_index("own", dims.minimum(number * tile.rows + row, rows - 1))
                    i, j, channel = k.coordinates(own, i=high, j=wide, channel=depth)
                    runs[row] = src.address(pixels.tap(i, j) + group * depth + channel)
                registers = Accumulators(k, tile)
                for window, pixel in pixels.within(start, stop):
                    starts = range(0, tile.width, tile.lanes)
                    registers.add_products(
                        [Buffer(k, runs[row], F32)[window] for row in range(tile.rows)],
                        [k.let("grad", grad[span(at) + (pixel + left)]) for at in starts],
                    )
                for row, column, total in registers.sums():
                    with k.when(index(number * tile.rows + row) < rows):
                        sums[span(column) + (number * tile.rows + row) * filters] += total
    products = pixels.count * rows * filters
    return k.scheduled(
        items=pixels.parts * op.group * panels * blocks,
        cost=products // target.lanes,
        multiply_adds=products,
    )


def _depthwise(op: CPUFilterGrad, target: Target) -> Scheduled:
    """A vector of channels at a time. In a tile, each group would fill just one lane."""
    k = KernelBuilder(op)
    partial, src, grad = _operands(k, op)
    pixels, (high, wide, _, channels) = _Pixels(k, op), op.dest.type.shape_at({})
    for part in k.items():
        sums = partial + part * pixels.part_size
        for span in k.spans("vector", pixels.part_size, target.lanes):
            sums[span] = 0.0
        for start, stop in pixels.passes(part):
            for window, pixel in pixels.within(start, stop):
                for span in k.spans("vector", channels, target.lanes):
                    factor = k.let("grad", grad[span + pixel])
                    for i in k.range("i", high):
                        for j in k.range("j", wide):
                            place = span + (i * wide + j) * channels
                            element = src[span + (window + pixels.tap(i, j))]
                            sums[place] = fma(element, factor, sums[place])
    products = pixels.count * pixels.part_size
    return k.scheduled(pixels.parts, cost=2 * products // target.lanes, multiply_adds=products)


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
