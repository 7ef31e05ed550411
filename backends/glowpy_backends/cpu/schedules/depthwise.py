"""Depthwise convolutions, a vector of channels at a time. The GEMM would leave lanes idle.

A work item is a few neighbouring results, which share their weights and most of their pixels.
"""

from __future__ import annotations

from glowpy.ir.windows import windows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.instructions import CPUDepthwiseConvolution
from glowpy_backends.cpu.schedules.convolution import within, zeros_for_padding
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, Buffer, Expr, fma, select
from glowpy_backends.loops.expressions import shuffle
from glowpy_backends.loops.types import POINTER

_PIXELS = 4
_LONGEST_UNROLLED_ROW = 7
_DEPTHS = (1, 2, 4, 8)


def fits_vector(depth: Dim, target: Target) -> bool:
    """Whether groups of that many channels never straddle two vectors."""
    return depth in _DEPTHS and target.lanes % depth == 0


@schedule(CPUDepthwiseConvolution)
def depthwise_convolution(op: CPUDepthwiseConvolution, target: Target) -> list[Scheduled]:
    k = KernelBuilder(op)
    src, filter = k.operand("src", op.src), k.operand("filter", op.filter)
    epilogue = FormulaWriter(k, op.epilogue, op.dest, op.inputs)
    images, height, width, _ = op.src.type.shape
    *_, depth, channels = op.filter.type.shape_at({})
    down, across = windows(op.kernels, op.strides, op.pads, op.dilation)
    out_height, out_width = down.positions(height), across.positions(width)
    groups, taps = dims.ceil_div(out_width, _PIXELS), down.kernel * across.kernel * depth

    # Windows that overlap share their entries in the table of addresses.
    overlaps = across.dilation == 1 and across.stride < across.kernel
    apart = across.stride if overlaps else across.kernel
    entries = (_PIXELS - 1) * apart + across.kernel
    runs = k.allocate("runs", POINTER, down.kernel * entries)
    lanes = target.lanes * (2 if channels % (2 * target.lanes) == 0 else 1)
    sums, stored = (k.allocate(name, F32.with_lanes(lanes), _PIXELS) for name in ("sums", "stored"))
    # Without padding, only results beyond the last lie outside, and those may read anything.
    outside = zeros_for_padding(k, channels) if set(op.pads) != {0} else filter
    columns_at_once = across.kernel if across.kernel <= _LONGEST_UNROLLED_ROW else 1

    for line, group in k.item_grid(groups):
        image, oy = k.coordinates(line, image=images, oy=out_height)
        first, row = group * _PIXELS, line * out_width
        for i in k.range("i", down.kernel):
            y = oy * down.stride - down.pad_before + i * down.dilation
            for entry in k.range("entry", entries, unroll=entries if columns_at_once > 1 else 1):
                x = (first + entry // apart) * across.stride - across.pad_before
                x += entry % apart * across.dilation
                address = src.address(((image * height + y) * width + x) * channels)
                is_inside = within(y, height) & within(x, width)
                runs[i * entries + entry] = select(is_inside, address, outside.pointer)
        count = k.let_index("count", dims.minimum(out_width - first, _PIXELS))
        for span in k.spans("vector", channels, lanes):
            for pixel in range(_PIXELS):
                sums[pixel] = 0.0
            for i in k.range("i", down.kernel):
                for d in range(depth):
                    for j in k.range("j", across.kernel, unroll=columns_at_once):
                        tap = (i * across.kernel + j) * depth + d
                        weights = k.let("weights", filter[span + tap * channels])
                        for pixel in range(_PIXELS):
                            run = Buffer(k, runs[i * entries + pixel * apart + j], F32)
                            sums[pixel] = fma(_spread(run[span], d, depth), weights, sums[pixel])
            # Through memory, so that the epilogue is compiled once and the sums stay interleaved.
            for pixel in range(_PIXELS):
                stored[pixel] = sums[pixel]
            for each in k.range("pixel", count):
                epilogue.row(row + first + each)(span, stored[each])

    results = images * out_height * out_width
    cycles = (
        results * dims.ceil_div(channels, target.lanes) * (taps // 2 + epilogue.cycles_per_vector)
    )
    return [
        k.scheduled(
            images * out_height * groups, cycles, results * channels * taps, flushes_subnormals=True
        )
    ]


def _spread(channels: Expr, place: int, depth: int) -> Expr:
    """Each group's channel at that place, in all of the group's lanes."""
    picks = tuple(lane // depth * depth + place for lane in range(channels.type.lanes))
    return channels if depth == 1 else shuffle(channels, channels, picks)
