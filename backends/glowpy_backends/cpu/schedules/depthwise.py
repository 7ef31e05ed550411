"""Depthwise convolutions, a vector of channels at a time. The GEMM would leave lanes idle.

A work item is a few neighbouring results, which share their weights and most of their pixels.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from glowpy.ir.windows import windows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.instructions import CPUDepthwiseConvolution
from glowpy_backends.cpu.schedules.convolution import within, zeros_for_padding
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, Buffer, Expr, Span, fma, select
from glowpy_backends.loops.expressions import shuffle
from glowpy_backends.loops.types import POINTER

Locate = Callable[[Dim, Dim], Expr]
"""Gives the address of the pixel in a row and a column."""

PIXELS = 4
_LONGEST_UNROLLED_ROW = 7
_DEPTHS = (1, 2, 4, 8)


def fits_vector(depth: Dim, target: Target) -> bool:
    """Whether groups of that many channels never straddle two vectors."""
    return depth in _DEPTHS and target.lanes % depth == 0


@schedule(CPUDepthwiseConvolution)
def depthwise_convolution(op: CPUDepthwiseConvolution, target: Target) -> Scheduled:
    k = KernelBuilder(op)
    src, epilogue = k.operand("src", op.src), FormulaWriter(k, op.epilogue, op.dest, op.inputs)
    depthwise, images = Depthwise(k, op, target), op.src.type.shape[0]
    out_height, out_width = depthwise.result
    groups = dims.ceil_div(out_width, PIXELS)
    for line, group in k.item_grid(groups):
        image, oy = k.coordinates(line, image=images, oy=out_height)
        first = group * PIXELS
        for each, span, sums in depthwise.sums(depthwise.in_image(src, image), oy, first):
            epilogue.row(line * out_width + first + each)(span, sums)
    cycles = depthwise.cycles(epilogue.cycles_per_vector)
    items = images * out_height * groups
    return k.scheduled(items, cycles, depthwise.multiply_adds, flushes_subnormals=True)


class Depthwise:
    def __init__(self, k: KernelBuilder, op: CPUDepthwiseConvolution, target: Target) -> None:
        self._k, self._lanes, self._filter = k, target.lanes, k.operand("filter", op.filter)
        images, self._height, self._width, _ = op.src.type.shape
        *_, self._depth, self.channels = op.filter.type.shape_at({})
        self.down, self.across = windows(op.kernels, op.strides, op.pads, op.dilation)
        self.result = self.down.positions(self._height), self.across.positions(self._width)
        self._pixels = images * dims.product(self.result)
        self.multiply_adds = self._pixels * op.filter.type.size
        # Without padding, only results beyond the last lie outside, and those may read anything.
        self._outside = zeros_for_padding(k, self.channels) if set(op.pads) != {0} else self._filter

    def cycles(self, of_epilogue: int) -> Dim:
        taps = self.down.kernel * self.across.kernel * self._depth
        return self._pixels * dims.ceil_div(self.channels, self._lanes) * (taps // 2 + of_epilogue)

    def in_image(self, src: Buffer, image: Dim) -> Locate:
        rows = image * self._height
        return lambda y, x: src.address(((rows + y) * self._width + x) * self.channels)

    def sums(self, locate: Locate, oy: Dim, first: Dim) -> Iterator[tuple[Dim, Span, Expr]]:
        """The loop over the results of a group of pixels: which one, some channels, and sums."""
        k, down, across, depth = self._k, self.down, self.across, self._depth
        # Windows that overlap share their entries in the table of addresses.
        overlaps = across.dilation == 1 and across.stride < across.kernel
        apart = across.stride if overlaps else across.kernel
        entries = (PIXELS - 1) * apart + across.kernel
        runs = k.allocate("runs", POINTER, down.kernel * entries)
        lanes = self._lanes * (2 if self.channels % (2 * self._lanes) == 0 else 1)
        sums, stored = (
            k.allocate(name, F32.with_lanes(lanes), PIXELS) for name in ("sums", "stored")
        )
        columns_at_once = across.kernel if across.kernel <= _LONGEST_UNROLLED_ROW else 1

        for i in k.range("i", down.kernel):
            y = oy * down.stride - down.pad_before + i * down.dilation
            for entry in k.range("entry", entries, unroll=entries if columns_at_once > 1 else 1):
                x = (first + entry // apart) * across.stride - across.pad_before
                x += entry % apart * across.dilation
                is_inside = within(y, self._height) & within(x, self._width)
                runs[i * entries + entry] = select(is_inside, locate(y, x), self._outside.pointer)
        count = k.let_index("count", dims.minimum(self.result[1] - first, PIXELS))
        for span in k.spans("vector", self.channels, lanes):
            for pixel in range(PIXELS):
                sums[pixel] = 0.0
            for i in k.range("i", down.kernel):
                for d in range(depth):
                    for j in k.range("j", across.kernel, unroll=columns_at_once):
                        tap = (i * across.kernel + j) * depth + d
                        weights = k.let("weights", self._filter[span + tap * self.channels])
                        for pixel in range(PIXELS):
                            run = Buffer(k, runs[i * entries + pixel * apart + j], F32)
                            sums[pixel] = fma(_spread(run[span], d, depth), weights, sums[pixel])
            # Through memory, so that the epilogue is compiled once and the sums stay interleaved.
            for pixel in range(PIXELS):
                stored[pixel] = sums[pixel]
            for each in k.range("pixel", count):
                yield each, span, stored[each]


def _spread(channels: Expr, place: int, depth: int) -> Expr:
    """Each group's channel at that place, in all of the group's lanes."""
    picks = tuple(lane // depth * depth + place for lane in range(channels.type.lanes))
    return channels if depth == 1 else shuffle(channels, channels, picks)
