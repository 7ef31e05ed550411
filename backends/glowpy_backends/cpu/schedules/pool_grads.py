"""What the backward pass of a two-dimensional pool needs, a vector of channels at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from glowpy.ir.generated import (
    AvgPoolGrad,
    ConvolutionLayout,
    MaxPoolWithArgmax,
    MaxPoolWithArgmaxGrad,
)
from glowpy.ir.windows import windows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.pooling import covered
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, cast, equal, nodes, select
from glowpy_backends.loops.expressions import broadcast, constant, index
from glowpy_backends.loops.types import I64

_Pool = MaxPoolWithArgmax | MaxPoolWithArgmaxGrad | AvgPoolGrad


@schedule(MaxPoolWithArgmax)
def max_pool_with_argmax(op: MaxPoolWithArgmax, target: Target) -> list[Scheduled] | None:
    if not _is_plain(op):
        return None
    k, lanes = KernelBuilder(op), target.lanes
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    argmax, (images, *_, channels) = k.operand("argmax", op.argmax), op.src.type.shape
    best, start = (k.allocate("best", type.with_lanes(lanes)) for type in (F32, I64))
    for window in _windows(k, op):
        for span in k.spans("vector", channels, lanes):
            best[0], start[0] = -math.inf, 0
            for pixel in window.pixels(k):
                tap = k.let("tap", src[span + pixel])
                wins = k.let("wins", (tap >= best[0]) | ~equal(tap, tap))
                best[0] = select(wins, tap, best[0])
                start[0] = select(wins, broadcast(index(pixel), lanes), start[0])
            own = nodes.Ramp(I64.with_lanes(lanes), index(span.start), constant(1, I64))
            is_occupied = index(window.count) > 0
            dest[span + window.result] = select(is_occupied, best[0], 0.0)
            argmax[span + window.result] = select(is_occupied, start[0] + own, 0)
    return [k.scheduled(images, _cost(op, target))]


@schedule(MaxPoolWithArgmaxGrad)
def max_pool_grad(op: MaxPoolWithArgmaxGrad, target: Target) -> list[Scheduled] | None:
    """Argmax may name any position, so only the zeros can be shared out among threads."""
    if not _is_plain(op):
        return None
    k = KernelBuilder(op)
    src_grad, dest_grad = k.operand("src_grad", op.src_grad), k.operand("dest_grad", op.dest_grad)
    argmax, size = k.operand("argmax", op.argmax), op.src.type.size
    for window in _windows(k, op, every_image=True):
        with k.when(index(window.count) > 0):
            for channel in k.range("channel", op.src.type.shape[-1]):
                place = k.let("place", argmax[window.result + channel])
                k.require(
                    (place >= 0) & (place < index(size)), "a position in Argmax is out of range"
                )
                src_grad[k.as_index("winner", place)] += dest_grad[window.result + channel]
    return [_zeros(op, target), k.scheduled(items=1, cost=3 * op.dest.type.size)]


@schedule(AvgPoolGrad)
def avg_pool_grad(op: AvgPoolGrad, target: Target) -> list[Scheduled] | None:
    if not _is_plain(op):
        return None
    k = KernelBuilder(op)
    src_grad, dest_grad = k.operand("src_grad", op.src_grad), k.operand("dest_grad", op.dest_grad)
    images, *_, channels = op.src.type.shape
    for window in _windows(k, op):
        divisor = math.prod(op.kernels) if op.count_include_pads else window.count
        for span in k.spans("vector", channels, target.lanes):
            share = k.let("share", dest_grad[span + window.result] / cast(index(divisor), F32))
            for pixel in window.pixels(k):
                src_grad[span + pixel] += share
    return [_zeros(op, target), k.scheduled(images, _cost(op, target))]


@dataclass(frozen=True)
class _Window:
    """The part of one window that lies in the image. Places count elements."""

    result: Dim
    corner: Dim
    rows: Dim
    columns: Dim
    row_stride: Dim
    channels: Dim

    @property
    def count(self) -> Dim:
        return self.rows * self.columns

    def pixels(self, k: KernelBuilder) -> Iterator[Dim]:
        for y in k.range("y", self.rows):
            for x in k.range("x", self.columns):
                yield self.corner + y * self.row_stride + x * self.channels


def _windows(k: KernelBuilder, op: _Pool, every_image: bool = False) -> Iterator[_Window]:
    """A work item is an image, since its windows may overlap."""
    images, height, width, channels = op.src.type.shape
    _, out_height, out_width, _ = op.dest.type.shape
    down, across = windows(op.kernels, op.strides, op.pads)
    for image in k.range("image", images) if every_image else k.items():
        for oy in k.range("oy", out_height):
            top, bottom = covered(k, down, oy, height)
            for ox in k.range("ox", out_width):
                left, right = covered(k, across, ox, width)
                yield _Window(
                    result=((image * out_height + oy) * out_width + ox) * channels,
                    corner=((image * height + top) * width + left) * channels,
                    rows=bottom - top,
                    columns=right - left,
                    row_stride=width * channels,
                    channels=channels,
                )


def _zeros(op: MaxPoolWithArgmaxGrad | AvgPoolGrad, target: Target) -> Scheduled:
    k = KernelBuilder(op)
    src_grad, (images, *image) = k.operand("src_grad", op.src_grad), op.src.type.shape
    for item in k.items():
        for span in k.spans("vector", dims.product(image), target.lanes):
            src_grad[span + item * dims.product(image)] = 0.0
    return k.scheduled(images, cost=2 * op.src.type.size // target.lanes)


def _is_plain(op: _Pool) -> bool:
    return op.src.type.kind is ElemKind.FLOAT32 and op.layout == ConvolutionLayout.NHWC


def _cost(op: _Pool, target: Target) -> Dim:
    return op.dest.type.size * math.prod(op.kernels) * 4 // target.lanes
