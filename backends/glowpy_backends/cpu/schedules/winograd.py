"""A Winograd convolution in three steps: transform the image, multiply, and transform back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.bodies import ELEMENT_TYPES
from glowpy_backends.cpu.instructions import CPUWinogradConvolution
from glowpy_backends.cpu.layout import integer_winograd as integers
from glowpy_backends.cpu.layout.dots import find_dot
from glowpy_backends.cpu.layout.winograd import rows_for, tile_counts, tiles_per_block, transforms
from glowpy_backends.cpu.schedules.blocking import Product
from glowpy_backends.cpu.schedules.convolution import within, zeros_for_padding
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.gemm import multiply, multiply_here
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.low_precision import Dots
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, I32, Buffer, Expr, Type, cast, constant, equal, fma, select
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import reduce
from glowpy_backends.loops.types import POINTER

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
    cycles_per_vector = 1

    def at(self, position: Dim, tile: Dim) -> Buffer:
        return self.buffer + (position * self.rows + tile - self.first) * self.columns

    def row(self, row: Dim) -> Callable[..., None]:
        """As the GEMM's epilogue, it only stores."""
        return (self.buffer + row * self.columns).__setitem__

    def prefetch(self, row: Dim, column: Dim, count: int) -> None:
        """Rows are short and adjacent, so there is no need."""


class _Layer:
    """In float32."""

    patch_type = sum_type = F32

    def __init__(self, op: CPUWinogradConvolution, target: Target) -> None:
        self.op, self.target, self.lanes = op, target, target.lanes
        self.side, self.reach, self.positions = op.tile, op.tile + 2, (op.tile + 2) ** 2
        self.channels, self.filters = op.filter.type.shape_at({})[2:]
        (images, height, width, _), (top, left, bottom, right) = op.src.type.shape, op.pads
        self.result = (images, top + height + bottom - 2, left + width + right - 2)
        self.grid = dict(zip(("image", "ty", "tx"), tile_counts(self.result, op.tile), strict=True))
        self.tiles = dims.product(self.grid.values())
        self.multiply_adds = dims.product(self.result) * op.filter.type.size
        self.transforms = transforms(op.tile)

    def kernels(self) -> list[Scheduled]:
        return [self.block_by_block()] if self.op.blockwise else self.step_by_step()

    def step_by_step(self) -> list[Scheduled]:
        """Each step takes the whole image, so that a large filter is read only once."""
        kernels = first, second, third = [KernelBuilder(self.op) for _ in range(3)]
        rows = rows_for(self.tiles)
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
            first.scheduled(self.tiles, self._cycles(self.channels), flushes_subnormals=True),
            multiplying,
            third.scheduled(self.tiles, self._cycles(self.filters), flushes_subnormals=True),
        ]

    def block_by_block(self) -> Scheduled:
        """A few tiles go through all the steps on the stack, so that they stay in cache."""
        k = KernelBuilder(self.op)
        size = tiles_per_block(self.target, self.side, self.channels, self.filters)
        rows, widths = size | 1, (self.channels, self.filters)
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
            self._transform_image(k, patches, first, first + count)
            multiply_here(k, self._product(patches, count), products, self.target)
            self._transform_back(k, products, first, first + count)
        cycles = self._cycles(
            sum(widths) + self.channels * self.filters // (2 * _CYCLES_PER_VECTOR)
        )
        return k.scheduled(
            dims.ceil_div(self.tiles, size), cycles, self.multiply_adds, flushes_subnormals=True
        )

    def _transform_image(self, k: KernelBuilder, patches: _Matrices, begin: Dim, end: Dim) -> None:
        pixel, runs = self._pixels(k), k.allocate("runs", POINTER, self.positions)
        stored, type = ELEMENT_TYPES[self.op.src.type.kind], self.patch_type
        for tile in k.range("tile", begin, end):
            image, ty, tx = k.coordinates(tile, **self.grid)
            for i in k.range("i", self.reach):
                for j in k.unrolled("j", self.reach):
                    runs[i * self.reach + j] = pixel(image, ty * self.side + i, tx * self.side + j)
            for span in k.spans("vector", self.channels, self.lanes * 32 // type.bits):
                transformed = _both_ways(
                    k, self.transforms.image, lambda at: Buffer(k, runs[at], stored), span, type
                )
                for position, value in transformed:
                    patches.at(position, tile)[span] = value

    def _product(self, patches: _Matrices, tiles: Dim) -> Product:
        def locate(position: Dim, row: Dim) -> Iterator[tuple[Dim, Expr]]:
            yield 0, patches.at(position, patches.first + row).pointer

        return Product(
            batches=self.positions,
            rows=tiles,
            columns=self.filters,
            taps=1,
            depth=self.channels,
            rhs=self.op.transformed,
            is_packed=True,
            locate=locate,
            origin=lambda position: (position * patches.rows, 0),
            longest_pass=_LONGEST_PASS,
        )

    def _transform_back(self, k: KernelBuilder, products: _Matrices, begin: Dim, end: Dim) -> None:
        op, side, (_, height, width) = self.op, self.side, self.result
        epilogue, repair = FormulaWriter(k, op.epilogue, op.dest, op.inputs), self._repairing(k)
        sums = k.allocate("sums", self.sum_type.with_lanes(self.lanes), side**2)
        for tile in k.range("tile", begin, end):
            image, ty, tx = k.coordinates(tile, **self.grid)
            top, left, product = ty * side, tx * side, partial(products.at, tile=tile)
            rows = k.let_index("rows", dims.minimum(height - top, side))
            columns = k.let_index("columns", dims.minimum(width - left, side))
            for span in k.spans("vector", self.filters, self.lanes):
                matrix = self.transforms.result
                for position, value in _both_ways(k, matrix, product, span, self.sum_type):
                    sums[position] = self._result_of(value)
                repair(sums, span, image, top, left)
                for i in k.range("i", rows):
                    for j in k.range("j", columns):
                        pixel = k.let_index("pixel", (image * height + top + i) * width + left + j)
                        epilogue.row(pixel)(span, sums[i * side + j])

    def _result_of(self, transformed: Expr) -> Expr:
        return transformed

    def _repairing(self, k: KernelBuilder) -> Callable[[Buffer, Span, Dim, Dim, Dim], None]:
        """A function that sums a tile directly if it is not finite.

        The transforms spread a NaN over its tile, and turn an infinity into one.
        """
        convolve, side = self._directly(k), self.side

        def repair(sums: Buffer, filters: Span, image: Dim, top: Dim, left: Dim) -> None:
            rows = [
                sum((sums[i * side + j] for j in range(1, side)), sums[i * side])
                for i in range(side)
            ]
            with k.when(~equal(reduce("add", sum(rows[1:], rows[0]) * 0.0), 0.0)):
                for at in k.range("position", side**2):
                    convolve(sums + at, filters, image, top + at // side, left + at % side)

        return repair

    def _directly(self, k: KernelBuilder) -> Callable[[Buffer, Span, Dim, Dim, Dim], None]:
        """A function that convolves some filters at one pixel directly, without the transforms."""
        pixel, filter = self._pixels(k), k.operand("filter", self.op.filter)

        def convolve(total: Buffer, filters: Span, image: Dim, y: Dim, x: Dim) -> None:
            total[0] = 0.0
            for tap in k.range("tap", 9):
                run = Buffer(k, k.let("run", pixel(image, y + tap // 3, x + tap % 3)), F32)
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
        self.transforms = integers.TRANSFORMS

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

    def _repairing(self, k: KernelBuilder) -> Callable[[Buffer, Span, Dim, Dim, Dim], None]:
        return lambda *tile: None


def _both_ways(
    k: KernelBuilder, matrix: Array, tile: Callable[[Dim], Buffer], span: Span, type: Type
) -> Iterator[tuple[Dim, Expr]]:
    """Yields each flat position of `matrix @ tile @ matrix.T` with its vector."""
    side, reach = matrix.shape
    half_done = k.allocate("half_done", type.with_lanes(span.lanes), side * reach)
    for j in k.range("j", reach):
        column = [k.let("element", cast(tile(i * reach + j)[span], type)) for i in range(reach)]
        for i, coefficients in enumerate(matrix.tolist()):
            half_done[i * reach + j] = _combination(coefficients, column)
    for line in k.range("line", side):
        row = [k.let("element", half_done[line * reach + j]) for j in range(reach)]
        for j, coefficients in enumerate(matrix.tolist()):
            yield line * side + j, _combination(coefficients, row)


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
