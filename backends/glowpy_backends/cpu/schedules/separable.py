"""A depthwise convolution and the pointwise ones around it, as one sweep down the image.

    for each strip of columns:
      for each row of results:          a band of them is a work item
        expand the rows that its windows are the first to need, into a ring of rows
        convolve the ring into one row
        project that row

The wide images between the stages never leave the stack, and so stay in cache.
"""

from __future__ import annotations

from collections.abc import Callable

from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.instructions import (
    CPUConvolution,
    CPUDepthwiseConvolution,
    CPUSeparableConvolution,
)
from glowpy_backends.cpu.layout.separable import stages_of
from glowpy_backends.cpu.schedules.addressing import columns_in_row
from glowpy_backends.cpu.schedules.depthwise import PIXELS, Depthwise, Locate
from glowpy_backends.cpu.schedules.formulas import FormulaReader, FormulaWriter
from glowpy_backends.cpu.schedules.gemm import multiply_here
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.matrix import row_major
from glowpy_backends.cpu.schedules.pooling import covered
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, I64, Buffer, index

_WIDEST_STRIP = 64
_ROWS_PER_SHARED_ROW = 6
"""A band that starts a thread's work expands again the rows that it shares with the one above."""


@schedule(CPUSeparableConvolution)
def separable_convolution(op: CPUSeparableConvolution, target: Target) -> Scheduled:
    return _Sweep(op, target).kernel()


class _Results:
    """A stage's epilogue for a stretch of pixels. They go to the stack, or else to its Dest."""

    def __init__(
        self,
        k: KernelBuilder,
        stage: CPUConvolution | CPUDepthwiseConvolution,
        first: Dim,
        stack: Buffer | None = None,
    ) -> None:
        self._first, self._stack, self._columns = first, stack, stage.epilogue.shape[-1]
        self._formula = (
            FormulaReader(k, stage.epilogue, stage.inputs)
            if stack
            else FormulaWriter(k, stage.epilogue, stage.dest, stage.inputs)
        )
        self.cycles_per_vector = self._formula.cycles_per_vector

    def row(self, row: Dim) -> Callable[..., None]:
        if isinstance(self._formula, FormulaWriter):
            return self._formula.row(self._first + row)
        assert self._stack is not None
        read, stack = self._formula.values(self._first + row), self._stack + row * self._columns
        return lambda span, sums: stack.__setitem__(span, read(span, sums))

    def prefetch(self, row: Dim, column: Dim, count: int) -> None:
        if isinstance(self._formula, FormulaWriter):
            self._formula.prefetch(self._first + row, column, count)


class _Sweep:
    def __init__(self, op: CPUSeparableConvolution, target: Target) -> None:
        self.k, self.target, self.stages = KernelBuilder(op), target, stages_of(op)
        k, (expansion, stage, projection) = self.k, self.stages
        self.depthwise = Depthwise(k, stage, target)
        self.down, self.across = self.depthwise.down, self.depthwise.across
        self.images, self.height, self.width, _ = op.src.type.shape
        self.out_height, self.out_width = self.depthwise.result
        self.channels, self.src = self.depthwise.channels, k.operand("src", op.src)

        fitting = target.l2_bytes // 4 // (4 * self.channels * self.down.span * self.across.stride)
        widest = min(max(fitting // PIXELS, 1) * PIXELS, _WIDEST_STRIP)
        self.strips = dims.maximum(dims.ceil_div(self.out_width, widest), 1)
        self.strip = k.let_index(
            "strip", dims.ceil_div(self.out_width, PIXELS * self.strips) * PIXELS
        )
        self.ring_width = (widest - 1) * self.across.stride + self.across.span
        shared = max(self.down.span - self.down.stride, 0) if expansion else 0
        self.band = max(_ROWS_PER_SHARED_ROW * shared // self.down.stride, 1)
        self.bands = dims.ceil_div(self.out_height, self.band)
        if expansion:
            self.ring = k.allocate("ring", F32, self.down.span * self.ring_width * self.channels)
        if projection:
            self.filtered = k.allocate("filtered", F32, widest * self.channels)

    def kernel(self) -> Scheduled:
        k, begin, end, bands = self.k, self.k.begin, self.k.end, self.bands
        ready = k.allocate("ready", I64)
        for line in k.range("line", begin // bands, dims.ceil_div(end, bands)):
            image, strip = k.coordinates(line, image=self.images, strip=self.strips)
            left = k.let_index("left", dims.minimum(strip * self.strip, self.out_width))
            count = k.let_index("count", dims.minimum(self.out_width - left, self.strip))
            ready[0] = 0
            for band in columns_in_row(k, line, begin, end, bands):
                bottom = dims.minimum((band + 1) * self.band, self.out_height)
                for oy in k.range("oy", band * self.band, bottom):
                    self._row(image, oy, left, count, ready)
        expansion, _, projection = self.stages
        layers = filter(None, (expansion, projection))
        pointwise = sum(layer.dest.type.size * layer.src.type.shape[-1] for layer in layers)
        cost = self.depthwise.cycles(0) + pointwise // (2 * self.target.lanes)
        items = self.images * self.strips * bands
        return k.scheduled(
            items, cost, self.depthwise.multiply_adds + pointwise, flushes_subnormals=True
        )

    def _row(self, image: Dim, oy: Dim, left: Dim, count: Dim, ready: Buffer) -> None:
        k, (expansion, stage, projection) = self.k, self.stages
        if expansion:
            pixel = self._expand(expansion, image, oy, left, count, ready)
        else:
            pixel = self.depthwise.in_image(self.src, image)
        first = k.let_index("first", (image * self.out_height + oy) * self.out_width + left)
        results = _Results(k, stage, first, self.filtered if projection else None)
        for group in k.range("group", dims.ceil_div(count, PIXELS)):
            done = group * PIXELS
            for each, span, sums in self.depthwise.sums(pixel, oy, left + done):
                results.row(done + each)(span, sums)
        if projection:
            self._multiply(projection, self.filtered, count, _Results(k, projection, first))

    def _expand(
        self, stage: CPUConvolution, image: Dim, oy: Dim, left: Dim, count: Dim, ready: Buffer
    ) -> Locate:
        """Brings the ring up to date, and returns a function for the address of a pixel in it."""
        k, down, across = self.k, self.down, self.across
        top, bottom = covered(k, down, oy, self.height)
        start, stop = covered(k, across, left, self.width, count)

        def slot(y: Dim) -> Buffer:
            return self.ring + (y + down.pad_before) % down.span * self.ring_width * self.channels

        for y in k.range("y", dims.maximum(k.as_index("ready", ready[0]), top), bottom):
            first = k.let_index("first", (image * self.height + y) * self.width + start)
            results = _Results(k, stage, first, slot(y))
            self._multiply(
                stage, self.src + first * stage.src.type.shape[-1], stop - start, results
            )
        ready[0] = bottom
        return lambda y, x: slot(y).address((x - start) * self.channels)

    def _multiply(self, stage: CPUConvolution, left: Buffer, rows: Dim, results: _Results) -> None:
        k = self.k
        sizes = 1, k.let_index("rows", rows), stage.src.type.shape[-1], stage.epilogue.shape[-1]
        with k.when(index(sizes[1]) > 0):
            multiply_here(
                k, row_major(left, stage.filter, sizes, True, False), results, self.target
            )
