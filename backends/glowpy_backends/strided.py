"""Every instruction that only rearranges elements, as copies between two strided blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from glowpy.ir.generated import (
    Broadcast,
    Concat,
    Copy,
    ExtractTensor,
    Flip,
    InsertTensor,
    Slice,
    SpaceToDepth,
    Transpose,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.tensors import strides_of

REARRANGEMENTS = (
    Broadcast,
    Concat,
    Copy,
    ExtractTensor,
    Flip,
    InsertTensor,
    Slice,
    SpaceToDepth,
    Transpose,
)


@dataclass(frozen=True)
class Axis:
    extent: Dim
    dest_stride: Dim
    src_stride: Dim


@dataclass(frozen=True)
class StridedCopy:
    """Distances are in elements. There is at least one axis, and no two that could be merged."""

    dest: Value
    src: Value
    axes: tuple[Axis, ...]
    dest_start: Dim
    src_start: Dim


def strided_copies(op: Instruction) -> Iterator[StridedCopy]:
    assert isinstance(op, REARRANGEMENTS)
    dest = op.dest.type
    if isinstance(op, Concat):
        start: Dim = 0
        for part in op.inputs:
            yield _copy(op.dest, part, part.type.shape, dest.strides, part.type.strides, start, 0)
            start += part.type.shape[op.axis] * dest.strides[op.axis]
        return
    src = op.src.type
    if isinstance(op, InsertTensor):
        step = src.shape[op.axis] * dest.strides[op.axis] if op.count > 1 else 0
        shape, start = (op.count, *src.shape), _dot(op.offsets, dest.strides)
        yield _copy(op.dest, op.src, shape, (step, *dest.strides), (0, *src.strides), start, 0)
        return
    shape, start = dest.shape, 0
    strides: Sequence[Dim] = src.strides
    match op:
        case Transpose():
            strides = [src.strides[axis] for axis in op.shuffle]
        case Broadcast():
            # A symbolic size that differs from the result's may turn out to be 1, or equal to it.
            axes = zip(src.shape, dest.shape, src.strides, strict=True)
            strides = [
                s if size == full else s * dims.minimum(size - 1, 1) for size, full, s in axes
            ]
        case ExtractTensor():
            start = _dot(op.offsets, src.strides)
        case Slice():
            start = _dot(op.starts, src.strides)
            strides = [step * stride for step, stride in zip(op.steps, src.strides, strict=True)]
        case Flip():
            start = (src.shape[op.axis] - 1) * src.strides[op.axis]
            strides = [-s if axis == op.axis else s for axis, s in enumerate(src.strides)]
        case SpaceToDepth():
            side, (image, row, pixel, _) = op.block_size, src.strides
            shape = (*dest.shape[:3], side, side * pixel)
            strides = (image, side * row, side * pixel, row, 1)
    yield _copy(op.dest, op.src, shape, strides_of(shape), strides, 0, start)


def _dot(a: Sequence[Dim], b: Sequence[Dim]) -> Dim:
    return sum(x * y for x, y in zip(a, b, strict=True))


def _copy(
    dest: Value,
    src: Value,
    shape: Sequence[Dim],
    dest_strides: Sequence[Dim],
    src_strides: Sequence[Dim],
    dest_start: Dim,
    src_start: Dim,
) -> StridedCopy:
    axes: list[Axis] = []
    for axis in map(Axis, shape, dest_strides, src_strides):
        if axis.extent == 1:
            continue
        span = (axis.extent * axis.dest_stride, axis.extent * axis.src_stride)
        if axes and (axes[-1].dest_stride, axes[-1].src_stride) == span:
            axis = Axis(axes.pop().extent * axis.extent, axis.dest_stride, axis.src_stride)
        axes.append(axis)
    return StridedCopy(dest, src, tuple(axes) or (Axis(1, 1, 1),), dest_start, src_start)
