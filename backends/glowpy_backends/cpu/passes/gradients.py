"""Replaces gradient instructions by convolutions, matmuls and nodes that fuse."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product

from glowpy.graph.builder import Builder
from glowpy.ir.generated import ConvolutionGrad, ReluGrad
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.ir.windows import Window, windows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.passes.matmul import extended, padded
from glowpy_backends.cpu.schedules.convolution import MOST_TAPS


def lower_gradient(g: Builder, op: Instruction) -> Value | tuple[Value, ...] | None:
    """A result that nobody reads, such as a first layer's SrcGrad, is then a dead store."""
    match op:
        case ReluGrad():
            zeros = g.full_like(op.dest, 0)
            return g.element_select(g.element_cmp_lt(zeros, op.dest), op.dest_grad, zeros)
        case ConvolutionGrad() if _is_plain(op):
            *pixels, filters = op.dest_grad.type.shape
            rows = g.reshape(op.dest_grad, (dims.product(pixels), filters))
            return _src_grad(g, op), _filter_grad(g, op), g.batched_reduce_add(rows, axis=0)
    return None


def _is_plain(op: ConvolutionGrad) -> bool:
    is_fixed = op.filter.type.is_static and not dims.free_symbols(*op.pads)
    is_empty = any(value.type.size == 0 for value in op.operands)
    fits = math.prod(op.kernels) <= MOST_TAPS
    return op.src.type.kind is ElemKind.FLOAT32 and is_fixed and fits and not is_empty


def _filter_grad(g: Builder, op: ConvolutionGrad) -> Value:
    src = op.src if set(op.pads) == {0} else padded(g, op.src, op.pads)
    window = {name: op.members[name] for name in ("kernels", "strides", "dilation", "group")}
    columns = extended(g).cpu_filter_grad(src, op.dest_grad, **window)
    return g.transpose(columns, shuffle=(3, 0, 1, 2))


@dataclass(frozen=True)
class _Phase:
    """On one axis, the pixels of Src that lie a whole number of strides from the one at `number`.

    They all meet the same taps, so their gradients are a convolution without strides.
    """

    number: int
    taps: range
    """Last first."""
    window: Window
    skipped: int
    """How many of that convolution's first results lie before the image."""

    @classmethod
    def all_of(cls, axis: Window, count: Dim, positions: Dim) -> list[_Phase]:
        """Those that meet any tap. Each has `count` pixels, and DestGrad has `positions`."""
        phases, common = [], math.gcd(axis.stride, axis.dilation)
        for number in range(axis.stride):
            place = number + dims.evaluate(axis.pad_before, {})
            met = [i for i in range(axis.kernel) if (place - i * axis.dilation) % axis.stride == 0]
            if met:
                first, last = (
                    (place - i * axis.dilation) // axis.stride for i in (met[-1], met[0])
                )
                after = dims.maximum(count + last - positions, 0)
                window = Window(len(met), 1, max(-first, 0), after, axis.dilation // common)
                taps = range(met[-1], -1, -axis.stride // common)
                phases.append(cls(number, taps, window, max(first, 0)))
        return phases


def _src_grad(g: Builder, op: ConvolutionGrad) -> Value:
    batch, *image, channels = op.src.type.shape
    counts = list(map(dims.ceil_div, image, op.strides))
    axes = windows(op.kernels, op.strides, op.pads, op.dilation)
    phases = map(_Phase.all_of, axes, counts, op.dest_grad.type.shape[1:3])
    parts = {
        (down.number, across.number): _phase_grad(g, op, down, across, counts)
        for down, across in product(*phases)
    }
    if op.strides == (1, 1):
        return parts[0, 0]
    (rows, columns), (down, across) = counts, op.strides
    woven = g.splat(op.src.type.with_shape((batch, rows, down, columns, across, channels)), value=0)
    for (y, x), part in parts.items():
        spread = g.reshape(part, (batch, rows, 1, columns, 1, channels))
        woven = g.insert_tensor(woven, spread, offsets=(0, 0, y, 0, x, 0))
    return _cropped(g, g.reshape(woven, (batch, rows * down, columns * across, channels)), image)


def _phase_grad(
    g: Builder, op: ConvolutionGrad, down: _Phase, across: _Phase, counts: list[Dim]
) -> Value:
    filters, *_, depth = op.filter.type.shape
    kernels, per_group = (len(down.taps), len(across.taps)), filters // op.group
    taps = g.slice(
        op.filter,
        op.filter.type.with_shape((filters, *kernels, depth)),
        starts=(0, down.taps.start, across.taps.start, 0),
        steps=(1, down.taps.step, across.taps.step, 1),
    )
    by_group = g.reshape(taps, (op.group, per_group, *kernels, depth))
    turned = g.transpose(by_group, shuffle=(0, 4, 2, 3, 1))
    a, b = down.window, across.window
    sums = g.convolution(
        op.dest_grad,
        g.reshape(turned, (op.group * depth, *kernels, per_group)),
        g.splat(op.filter.type.with_shape([op.group * depth]), value=0),
        kernels=kernels,
        pads=(a.pad_before, b.pad_before, a.pad_after, b.pad_after),
        group=op.group,
        dilation=(a.dilation, b.dilation),
    )
    return _cropped(g, sums, counts, down.skipped, across.skipped)


def _cropped(g: Builder, images: Value, sizes: list[Dim], top: int = 0, left: int = 0) -> Value:
    batch, *_, channels = images.type.shape
    type = images.type.with_shape((batch, *sizes, channels))
    return (
        images if type == images.type else g.extract_tensor(images, type, offsets=(0, top, left, 0))
    )
