"""A Winograd convolution in three steps: transform the image, multiply, and transform back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from glowpy.ir.windows import windows
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.bodies import ELEMENT_TYPES
from glowpy_backends.cpu.instructions import CPUWinogradConvolution
from glowpy_backends.cpu.layout import integer_winograd as integers
from glowpy_backends.cpu.layout.dots import find_dot
from glowpy_backends.cpu.layout.winograd import Axis, Tiling, rows_for, tiles_per_block, transforms
from glowpy_backends.cpu.schedules.blocking import Product
from glowpy_backends.cpu.schedules.convolution import within, zeros_for_padding
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.gemm import multiply, multiply_here
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled, per_cache_line
from glowpy_backends.cpu.schedules.low_precision import Dots
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, I32, Buffer, Expr, Type, cast, constant, equal, fma, select
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import index, reduce
from glowpy_backends.loops.types import I64, POINTER

_Pixel = tuple[Dim, Dim, Dim]
"""An image, a row and a column."""

_CYCLES_PER_VECTOR = 5
_LONGEST_PASS = 256
"""Transforming back magnifies the rounding of the sums."""


@schedule(CPUWinogradConvolution)
def winograd_convolution(op: CPUWinogradConvolution, target: Target) -> list[Scheduled]:
    return (_IntegerLayer if op.src.type.kind.is_integer else _Layer)(op, target).kernels()


@dataclass(frozen=True)
class _Matrices:
    """One for each position of a tile, with a row for each tile from `first` on."""

    buffer: Buffer
    rows: Dim
    columns: int
    first: Dim = 0
    prefetch: Callable[[Dim, Dim, int], None] = lambda *place: None
    """Their own rows are short and adjacent, and need none."""
    cycles_per_vector = 1

    def at(self, position: Dim, tile: Dim) -> Buffer:
        return self.buffer + (position * self.rows + tile - self.first) * self.columns

    def row(self, row: Dim) -> Callable[..., None]:
        """As the GEMM's epilogue, it only stores."""
        return (self.buffer + row * self.columns).__setitem__


class _Layer:
    """In float32."""

    patch_type = sum_type = F32

    def __init__(self, op: CPUWinogradConvolution, target: Target) -> None:
        self.op, self.target, self.lanes = op, target, target.lanes
        *window, self.channels, self.filters = op.filter.type.shape_at({})
        self.tiling = Tiling.of(window, op.dilation, op.tile)
        (self.down, self.across), self.positions = self.tiling, self.tiling.positions
        images, height, width, _ = op.src.type.shape
        down, across = windows(window, (1, 1), op.pads, op.dilation)
        self.result = (images, down.positions(height), across.positions(width))
        self.patches, self.overhang = self.tiling.patches(self.result), self.tiling.parts - 1
        # A tile is known by its first patch. Those that start near the end of a line are void.
        self.tiles = dims.maximum(self.patches - self.overhang, 0)
        self.multiply_adds = dims.product(self.result) * op.filter.type.size
        self.transforms = [transforms(axis) for axis in self.tiling]

    def kernels(self) -> list[Scheduled]:
        return [self.block_by_block()] if self.op.blockwise else self.step_by_step()

    def step_by_step(self) -> list[Scheduled]:
        """Each step takes the whole image, so that a large filter is read only once."""
        kernels = first, second, third = [KernelBuilder(self.op) for _ in range(3)]
        rows = rows_for(self.patches)
        patches, products = (
            {k: _Matrices(k.operand(name, value), rows, columns) for k in kernels}
            for name, value, columns in (
                ("patches", self.op.patches, self.channels),
                ("products", self.op.products, self.filters),
            )
        )
        self._transform_image(first, patches[first], first.begin, first.end)
        product = self._product(patches[second], self.tiles)
        multiplying = multiply(second, product, products[second], self.target, self.multiply_adds)
        self._transform_back(third, products[third], third.begin, third.end)
        return [
            first.scheduled(self.patches, self._cycles(self.channels), flushes_subnormals=True),
            multiplying,
            third.scheduled(self.tiles, self._cycles(self.filters), flushes_subnormals=True),
        ]

    def block_by_block(self) -> Scheduled:
        """A few tiles go through all the steps on the stack, so that they stay in cache."""
        k = KernelBuilder(self.op)
        size = tiles_per_block(self.target, self.tiling, self.channels, self.filters)
        rows, widths = (size + self.overhang) | 1, (self.channels, self.filters)
        stack = [
            k.allocate("matrices", type, self.positions * rows * width)
            for type, width in zip((self.patch_type, self.sum_type), widths, strict=True)
        ]
        for block in k.items():
            first = block * size
            count = k.let_index("count", dims.minimum(self.tiles - first, size))
            patches, products = (
                _Matrices(buffer, rows, width, first)
                for buffer, width in zip(stack, widths, strict=True)
            )
            self._transform_image(k, patches, first, first + count + self.overhang)
            prefetching = replace(products, prefetch=self._prefetcher(k, products, size))
            multiply_here(k, self._product(patches, count), prefetching, self.target)
            self._transform_back(k, products, first, first + count)
        weights = self.tiling.parts * self.channels * self.filters
        cycles = self._cycles(sum(widths) + weights // (2 * _CYCLES_PER_VECTOR))
        return k.scheduled(
            dims.ceil_div(self.tiles, size), cycles, self.multiply_adds, flushes_subnormals=True
        )

    def _prefetcher(
        self, k: KernelBuilder, products: _Matrices, size: int
    ) -> Callable[[Dim, Dim, int], None]:
        """The GEMM hides the wait for its block's results, and for the next block's new pixels.

        Each of its first positions stands for one pixel of a tile.
        """
        op, (down, across) = self.op, self.tiling
        src, epilogue = k.operand("src", op.src), FormulaWriter(k, op.epilogue, op.dest, op.inputs)
        image = op.src.type.shape[:3]
        corners = k.allocate("corners", I64, 2 * (size + self.overhang + 1))
        for tile in k.range("tile", products.rows):
            number, y, x = self._corner(k, products.first + tile + size + self.overhang)
            unseen = self._moved(
                (number, y - op.pads[0], x - op.pads[1]), down.taps - 1, across.taps - 1
            )
            corners[2 * tile] = _flat(unseen, image)
            corners[2 * tile + 1] = _flat(self._corner(k, products.first + tile), self.result)

        def prefetch(row: Dim, column: Dim, count: int) -> None:
            position, tile = k.coordinates(row, position=self.positions, tile=products.rows)
            with k.when(index(position) < down.side * across.side):
                offset = self._moved((0, 0, 0), position // across.side, position % across.side)
                source, result = (k.as_index("corner", corners[2 * tile + n]) for n in range(2))
                epilogue.prefetch(result + _flat(offset, self.result), column, count)
                with k.when(index(column) < 1):
                    pixel = src + (source + _flat(offset, image)) * self.channels
                    for line in k.range("line", dims.ceil_div(self.channels, per_cache_line(src))):
                        k.prefetch(pixel.address(line * per_cache_line(src)))

        return prefetch

    def _transform_image(self, k: KernelBuilder, patches: _Matrices, begin: Dim, end: Dim) -> None:
        pixel, runs = self._pixels(k), k.allocate("runs", POINTER, self.positions)
        stored, type = ELEMENT_TYPES[self.op.src.type.kind], self.patch_type
        down, across, matrices = *self.tiling, [each.image for each in self.transforms]
        for tile in k.range("tile", begin, end):
            corner = self._corner(k, tile)
            for i in k.range("i", down.reach):
                for j in k.unrolled("j", across.reach):
                    runs[i * across.reach + j] = pixel(*self._moved(corner, i, j))
            for span in k.spans("vector", self.channels, self.lanes * 32 // type.bits):
                transformed = _both_ways(
                    k, matrices, lambda at: Buffer(k, runs[at], stored), span, type
                )
                for position, value in transformed:
                    patches.at(position, tile)[span] = value

    def _corner(self, k: KernelBuilder, tile: Dim) -> _Pixel:
        """The tile's first result."""
        grid = self.tiling.grid(self.result)
        at = dict(zip(grid, k.coordinates(tile, **grid), strict=True))
        y = at["ty"] * self.down.side * self.down.dilation + at["y_phase"]
        x = at["tx"] * self.across.side * self.across.dilation + at["x_phase"]
        return at["image"], y, x

    def _moved(self, pixel: _Pixel, rows: Dim, columns: Dim) -> _Pixel:
        image, y, x = pixel
        return image, y + rows * self.down.dilation, x + columns * self.across.dilation

    def _product(self, patches: _Matrices, tiles: Dim) -> Product:
        def locate(position: Dim, row: Dim) -> Iterator[tuple[Dim, Expr]]:
            yield 0, patches.at(position, patches.first + row).pointer

        return Product(
            batches=self.positions,
            rows=tiles,
            columns=self.filters,
            taps=1,
            depth=self.tiling.parts * self.channels,
            rhs=self.op.transformed,
            is_packed=True,
            locate=locate,
            origin=lambda position: (position * patches.rows, 0),
            longest_pass=_LONGEST_PASS,
        )

    def _transform_back(self, k: KernelBuilder, products: _Matrices, begin: Dim, end: Dim) -> None:
        op, (down, across), (_, height, width) = self.op, self.tiling, self.result
        epilogue, repair = FormulaWriter(k, op.epilogue, op.dest, op.inputs), self._repairing(k)
        sums = k.allocate("sums", self.sum_type.with_lanes(self.lanes), down.side * across.side)
        matrices = [each.result for each in self.transforms]
        for tile in k.range("tile", begin, end):
            _, top, left = corner = self._corner(k, tile)
            product = partial(products.at, tile=tile)
            rows, columns = _count(k, down, height - top), _count(k, across, width - left)
            for span in k.spans("vector", self.filters, self.lanes):
                for position, value in _both_ways(k, matrices, product, span, self.sum_type):
                    sums[position] = self._result_of(value)
                repair(sums, span, corner)
                for i in k.range("i", rows):
                    for j in k.range("j", columns):
                        pixel = k.let_index("pixel", _flat(self._moved(corner, i, j), self.result))
                        epilogue.row(pixel)(span, sums[i * across.side + j])

    def _result_of(self, transformed: Expr) -> Expr:
        return transformed

    def _repairing(self, k: KernelBuilder) -> Callable[[Buffer, Span, _Pixel], None]:
        """A function that sums a tile directly if it is not finite.

        The transforms spread a NaN over its tile, and turn an infinity into one.
        """
        convolve, side = self._directly(k), self.across.side
        count = self.down.side * side

        def repair(sums: Buffer, filters: Span, corner: _Pixel) -> None:
            rows = [
                sum((sums[start + j] for j in range(1, side)), sums[start])
                for start in range(0, count, side)
            ]
            with k.when(~equal(reduce("add", sum(rows[1:], rows[0]) * 0.0), 0.0)):
                for at in k.range("position", count):
                    convolve(sums + at, filters, self._moved(corner, at // side, at % side))

        return repair

    def _directly(self, k: KernelBuilder) -> Callable[[Buffer, Span, _Pixel], None]:
        """A function that convolves some filters at one pixel directly, without the transforms."""
        pixel, filter = self._pixels(k), k.operand("filter", self.op.filter)

        def convolve(total: Buffer, filters: Span, result: _Pixel) -> None:
            total[0] = 0.0
            for tap in k.range("tap", self.down.kernel * (side := self.across.kernel)):
                address = pixel(*self._moved(result, tap // side, tap % side))
                run = Buffer(k, k.let("run", address), F32)
                for channel in k.range("channel", self.channels):
                    weights = filter[filters + (tap * self.channels + channel) * self.filters]
                    total[0] = fma(run[channel], weights, total[0])

        return convolve

    def _pixels(self, k: KernelBuilder) -> Callable[[Dim, Dim, Dim], Expr]:
        """A function that gives the address of a pixel of the padded image."""
        src, zeros = k.operand("src", self.op.src), zeros_for_padding(k, self.channels)
        _, height, width, _ = self.op.src.type.shape

        def pixel(image: Dim, y: Dim, x: Dim) -> Expr:
            y, x = y - self.op.pads[0], x - self.op.pads[1]
            address = src.address(((image * height + y) * width + x) * self.channels)
            return select(within(y, height) & within(x, width), address, zeros.pointer)

        return pixel

    def _cycles(self, channels: int) -> Dim:
        return self.tiles * self.positions * channels * _CYCLES_PER_VECTOR // self.lanes


class _IntegerLayer(_Layer):
    """Transforms bytes to 16 bits, and multiplies those in pairs."""

    patch_type, sum_type = Type("i", 16), I32

    def __init__(self, op: CPUWinogradConvolution, target: Target) -> None:
        super().__init__(op, target)
        self.transforms = [integers.TRANSFORMS] * 2

    def kernels(self) -> list[Scheduled]:
        return [replace(part, flushes_subnormals=False) for part in super().kernels()]

    def _product(self, patches: _Matrices, tiles: Dim) -> Product:
        dot = find_dot(self.target, ElemKind.INT16)
        assert dot is not None
        in_floats = super()._product(patches, tiles)
        pairs = Dots(dot, self.op.transformed.type.kind)
        return replace(in_floats, depth=self.channels // 2, arithmetic=pairs, longest_pass=None)

    def _result_of(self, transformed: Expr) -> Expr:
        return transformed * constant(pow(integers.ODD_FACTOR, -1, 2**32), I32) >> integers.SHIFT

    def _repairing(self, k: KernelBuilder) -> Callable[[Buffer, Span, _Pixel], None]:
        return lambda *tile: None


def _flat(pixel: _Pixel, extents: Sequence[Dim]) -> Dim:
    (image, y, x), (_, height, width) = pixel, extents
    return (image * height + y) * width + x


def _count(k: KernelBuilder, axis: Axis, remaining: Dim) -> Dim:
    """How many of a tile's results on this axis lie within the image."""
    if axis.side == 1:
        return 1
    in_phase = dims.ceil_div(dims.maximum(remaining, 0), axis.dilation)
    return k.let_index("count", dims.minimum(in_phase, axis.side))


def _both_ways(
    k: KernelBuilder,
    matrices: Sequence[Array],
    tile: Callable[[Dim], Buffer],
    span: Span,
    type: Type,
) -> Iterator[tuple[Dim, Expr]]:
    """Yields each flat position of `down @ tile @ across.T` with its vector."""
    down, across = matrices
    (rows, height), (columns, width) = down.shape, across.shape
    half_done = k.allocate("half_done", type.with_lanes(span.lanes), rows * width)
    for j in k.range("j", width, unroll=width if height == 1 else 1):
        column = [k.let("element", cast(tile(i * width + j)[span], type)) for i in range(height)]
        for i, coefficients in enumerate(down.tolist()):
            half_done[i * width + j] = _combination(coefficients, column)
    for line in k.range("line", rows, unroll=rows if width == 1 else 1):
        row = [k.let("element", half_done[line * width + j]) for j in range(width)]
        for j, coefficients in enumerate(across.tolist()):
            yield line * columns + j, _combination(coefficients, row)


def _combination(coefficients: Sequence[float], vectors: Sequence[Expr]) -> Expr:
    terms = [pair for pair in zip(coefficients, vectors, strict=True) if pair[0]]
    (factor, vector), *others = sorted(terms, key=lambda term: term[0] != 1)
    total = factor * vector
    for factor, vector in others:
        if abs(factor) == 1:
            total = total + vector if factor == 1 else total - vector
        else:
            total = fma(factor, vector, total)
    return total
