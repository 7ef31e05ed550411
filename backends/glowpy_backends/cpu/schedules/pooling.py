"""Two-dimensional pools, a vector of channels at a time."""

from __future__ import annotations

import math

from glowpy.ir.generated import AvgPool, ConvolutionLayout, MaxPool
from glowpy.ir.windows import Window, windows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.planar import planar_pool
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, cast, maximum, select
from glowpy_backends.loops.expressions import index


@schedule(MaxPool, AvgPool)
def pool(op: AvgPool | MaxPool, target: Target) -> list[Scheduled] | None:
    if op.layout == ConvolutionLayout.NCHW:
        return planar_pool(op, target)
    is_max = isinstance(op, MaxPool)
    kinds = (ElemKind.FLOAT32, *(ElemKind.INT8, ElemKind.UINT8) * is_max)
    if op.src.type.kind not in kinds or op.layout != ConvolutionLayout.NHWC:
        return None
    k = KernelBuilder(op)
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    _, height, width, channels = op.src.type.shape
    images, out_height, out_width, _ = op.dest.type.shape
    down, across = windows(op.kernels, op.strides, op.pads)
    lanes = target.vector_bytes // op.src.type.kind.itemsize
    result = k.allocate("result", src.element.with_lanes(lanes))
    for item in k.items():
        image, oy = k.coordinates(item, image=images, oy=out_height)
        top, bottom = covered(k, down, oy, height)
        for ox in k.range("ox", out_width):
            left, right = covered(k, across, ox, width)
            count = k.let_index("count", (bottom - top) * (right - left))
            for span in k.spans("vector", channels, lanes):
                result[0] = -math.inf if is_max else 0.0
                for y in k.range("y", top, bottom):
                    for x in k.range("x", left, right):
                        tap = src[span + ((image * height + y) * width + x) * channels]
                        result[0] = maximum(tap, result[0]) if is_max else tap + result[0]
                if isinstance(op, AvgPool):
                    divisor = down.kernel * across.kernel if op.count_include_pads else count
                    result[0] = result[0] / cast(index(divisor), F32)
                dest[span + (item * out_width + ox) * channels] = select(
                    index(count) > 0, result[0], 0
                )
    vectors = images * out_height * out_width * dims.ceil_div(channels, lanes)
    cost = vectors * dims.product(op.kernels) * 3
    return [k.scheduled(items=images * out_height, cost=cost)]


def covered(k: KernelBuilder, window: Window, position: Dim, size: Dim) -> tuple[Dim, Dim]:
    """The part of the image that the window covers on one axis."""
    start = position * window.stride - window.pad_before
    first, last = (
        dims.minimum(dims.maximum(end, 0), size) for end in (start, start + window.kernel)
    )
    return k.let_index("first", first), k.let_index("last", last)
