"""Strided copies: transposes, slices, concatenations and broadcasts that nothing read through."""

from __future__ import annotations

from glowpy.ir.instruction import Instruction
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.transposing import LARGEST_SQUARE, turned
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Buffer, Type
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import broadcast
from glowpy_backends.strided import Axis, StridedCopy, strided_copies

# A work item is a patch of the two axes along which the memory is closest together.
_PATCH_ROWS, _PATCH_COLUMNS = 16, 512


def rearrangement(op: Instruction, target: Target) -> list[Scheduled] | None:
    itemsize = op.writes[0].type.kind.itemsize
    if itemsize > 8:
        return None
    element, lanes = Type("u", 8 * itemsize), target.vector_bytes // itemsize
    return [_copy(op, copy, element, lanes) for copy in strided_copies(op)]


def _copy(op: Instruction, copy: StridedCopy, element: Type, lanes: int) -> Scheduled:
    k = KernelBuilder(op, sizes=[size for axis in copy.axes for size in vars(axis).values()])
    # An unrolled loop slices and stacks the same shape at hundreds of places.
    dest = k.operand("dest", copy.dest, element) + k.argument("dest_start", copy.dest_start)
    src = k.operand("src", copy.src, element) + k.argument("src_start", copy.src_start)
    *outer, across = copy.axes
    dense = [number for number, axis in enumerate(outer) if axis.src_stride == 1]
    down = outer.pop(dense[0] if dense else -1) if outer else Axis(1, 0, 0)
    grid = [*outer, _in_steps(down, _PATCH_ROWS), _in_steps(across, _PATCH_COLUMNS)]
    for item in k.items():
        place = k.coordinates(
            item, **{f"axis{number}": axis.extent for number, axis in enumerate(grid)}
        )
        rows = k.let_index("rows", _extent_of_patch(down, place[-2], _PATCH_ROWS))
        columns = k.let_index("columns", _extent_of_patch(across, place[-1], _PATCH_COLUMNS))
        to = dest + sum(n * axis.dest_stride for n, axis in zip(place, grid, strict=True))
        source = src + sum(n * axis.src_stride for n, axis in zip(place, grid, strict=True))
        patch = (
            Axis(rows, down.dest_stride, down.src_stride),
            Axis(columns, across.dest_stride, across.src_stride),
        )
        if across.dest_stride == 1 and across.src_stride in (0, 1):
            _copy_runs(k, to, source, *patch, lanes)
        elif across.dest_stride == 1 and down.src_stride == 1:
            _transpose(k, to, source, *patch, min(lanes, LARGEST_SQUARE))
        else:
            _copy_elements(k, to, source, *patch)
    size = dims.product(axis.extent for axis in copy.axes)
    return k.scheduled(items=dims.product(axis.extent for axis in grid), cost=size // 2)


def _in_steps(axis: Axis, step: int) -> Axis:
    return Axis(dims.ceil_div(axis.extent, step), axis.dest_stride * step, axis.src_stride * step)


def _extent_of_patch(axis: Axis, number: Dim, step: int) -> Dim:
    return step if axis.extent % step == 0 else dims.minimum(axis.extent - number * step, step)


def _copy_runs(
    k: KernelBuilder, dest: Buffer, src: Buffer, down: Axis, across: Axis, lanes: int
) -> None:
    for row in k.range("row", down.extent):
        start = row * down.src_stride
        for span in k.spans("vector", across.extent, lanes):
            value = src[span + start if across.src_stride == 1 else start]
            dest[span + row * down.dest_stride] = broadcast(value, lanes)


def _copy_elements(
    k: KernelBuilder,
    dest: Buffer,
    src: Buffer,
    down: Axis,
    across: Axis,
    top: Dim = 0,
    left: Dim = 0,
) -> None:
    for row in k.range("row", top, down.extent):
        for column in k.range("column", left, across.extent, unroll=4):
            value = src[row * down.src_stride + column * across.src_stride]
            dest[row * down.dest_stride + column * across.dest_stride] = value


def _transpose(
    k: KernelBuilder, dest: Buffer, src: Buffer, down: Axis, across: Axis, side: int
) -> None:
    """Squares are turned in registers. The edges that remain go an element at a time."""
    rows, columns = down.extent // side, across.extent // side
    for row in k.range("row", rows):
        for column in k.range("column", columns):
            starts = (row * side + (column * side + n) * across.src_stride for n in range(side))
            for n, line in enumerate(turned(k, [src[Span(start, side)] for start in starts])):
                dest[Span((row * side + n) * down.dest_stride + column * side, side)] = line
    _copy_elements(
        k, dest, src, Axis(rows * side, down.dest_stride, 1), across, left=columns * side
    )
    _copy_elements(k, dest, src, down, across, top=rows * side)
