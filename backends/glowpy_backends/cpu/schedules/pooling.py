"""Two-dimensional pools, window by window. A vector holds channels, or a run of a long window."""

from __future__ import annotations

import math

from glowpy.ir.generated import AvgPool, MaxPool
from glowpy.ir.windows import Window, channels_last, is_channels_first, windows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.layout.planes import BYTES, FLOATS, pools_by_patch
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.planar_pools import planar_pool
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Expr, cast, reduce, select
from glowpy_backends.loops.expressions import binary, index
from glowpy_backends.loops.nodes import BinaryOp

_WINDOWS_PER_ITEM = 16


@schedule(MaxPool, AvgPool)
def pool(op: AvgPool | MaxPool, target: Target) -> list[Scheduled] | None:
    kind = op.src.type.kind
    if kind not in (*FLOATS, *BYTES * isinstance(op, MaxPool)) or len(op.kernels) != 2:
        return None
    down, across = windows(op.kernels, op.strides, op.pads)
    if is_channels_first(op.layout) and pools_by_patch(target, kind, down, across):
        return planar_pool(op, target)
    return [_window_by_window(op, target.vector_bytes // kind.itemsize)]


def _window_by_window(op: AvgPool | MaxPool, lanes: int) -> Scheduled:
    k, is_max, is_planar = KernelBuilder(op), isinstance(op, MaxPool), is_channels_first(op.layout)
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    images, height, width, channels = channels_last(op.src.type.shape, op.layout)
    images, channels = (images * channels, 1) if is_planar else (images, channels)
    down, across = windows(op.kernels, op.strides, op.pads)
    out_height, out_width = down.positions(height), across.positions(width)
    result = k.allocate("result", src.element.with_lanes(lanes))
    neutral = 0 if not is_max else -math.inf if src.element.is_float else src.element.limits[0]
    combine: BinaryOp = "max" if is_max else "add"

    def finished(total: Expr, count: Dim) -> Expr:
        if isinstance(op, AvgPool):
            total /= cast(
                index(math.prod(op.kernels) if op.count_include_pads else count), total.type
            )
        return select(index(count) > 0, total, 0)

    pieces = dims.ceil_div(out_width, _WINDOWS_PER_ITEM)
    for row, piece in k.item_grid(pieces):
        image, oy = k.coordinates(row, image=images, oy=out_height)
        top, bottom = covered(k, down, oy, height)
        first, pixels = piece * _WINDOWS_PER_ITEM, src + image * height * width * channels
        for ox in k.range("ox", first, dims.minimum(first + _WINDOWS_PER_ITEM, out_width)):
            left, right = covered(k, across, ox, width)
            count = k.let_index("count", (bottom - top) * (right - left))
            own = dest + (row * out_width + ox) * channels
            if is_planar:
                result[0] = neutral
                for y in k.range("y", top, bottom):
                    for span in k.spans("vector", k.let_index("length", right - left), lanes):
                        taps = span.or_else(pixels[span + (y * width + left)], neutral)
                        result[0] = binary(combine, taps, result[0])
                own[0] = finished(reduce(combine, result[0]), count)
            else:
                for span in k.spans("vector", channels, lanes):
                    result[0] = neutral
                    for y in k.range("y", top, bottom):
                        for x in k.range("x", left, right):
                            taps = pixels[span + (y * width + x) * channels]
                            result[0] = binary(combine, taps, result[0])
                    own[span] = finished(result[0], count)
    vectors = dims.ceil_div(channels * across.kernel, lanes) * down.kernel
    return k.scheduled(images * out_height * pieces, images * out_height * out_width * vectors * 3)


def covered(
    k: KernelBuilder, window: Window, position: Dim, size: Dim, count: Dim = 1
) -> tuple[Dim, Dim]:
    """The part of the image that `count` neighbouring windows cover on one axis."""
    start = position * window.stride - window.pad_before
    ends = start, start + (count - 1) * window.stride + window.span
    first, last = (dims.minimum(dims.maximum(end, 0), size) for end in ends)
    return k.let_index("first", first), k.let_index("last", last)
