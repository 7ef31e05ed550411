"""Strided copies: transposes, slices, concatenations and broadcasts that were not fused."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from glowpy.ir.instruction import Instruction
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled, is_tiny
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.schedules.shuffling import Shuffling
from glowpy_backends.cpu.schedules.transposing import LARGEST_SQUARE, turned
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Buffer, Type
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import broadcast, index
from glowpy_backends.strided import REARRANGEMENTS, Axis, StridedCopy, strided_copies

# A work item is a patch of the two axes along which the memory is closest together.
_PATCH_ROWS, _PATCH_COLUMNS = 16, 512
_TALL_PATCH_ROWS = 128
# Constant strides save up to a fifth of the time, unless the copy is of long runs.
_WORTH_SPECIALISING = 4096
_LONGEST_FIXED_ROW = 32
_UNIT_AXIS = Axis(1, 0, 0)


@schedule(*REARRANGEMENTS)
def rearrangement(op: Instruction, target: Target) -> list[Scheduled] | None:
    itemsize = op.writes[0].type.kind.itemsize
    if itemsize > 8:
        return None
    element, lanes = Type("u", 8 * itemsize), target.vector_bytes // itemsize
    return [_copy(op, copy, element, lanes) for copy in strided_copies(op)]


def _copy(op: Instruction, copy: StridedCopy, element: Type, lanes: int) -> Scheduled:
    """Starts, and mostly strides and extents too, are arguments, so that copies share kernels."""
    k = KernelBuilder(op, sizes=(), name="copy")
    dest = k.operand("dest", copy.dest, element) + k.argument("dest_start", copy.dest_start)
    src = k.operand("src", copy.src, element) + k.argument("src_start", copy.src_start)
    size = dims.product(axis.extent for axis in copy.axes)
    *outer, across = copy.axes
    dense = [number for number, axis in enumerate(outer) if axis.src_stride == 1]
    down = outer.pop(dense[0] if dense else -1) if outer else _UNIT_AXIS
    copy_patch = _copy_elements if is_tiny(size) else _method(down, across, lanes, size)
    is_short = not is_tiny(size) and _is_short(across.extent, lanes)
    has_long_runs = _is_run(across) and not is_short
    is_specialised = isinstance(size, int) and size >= _WORTH_SPECIALISING and not has_long_runs
    number = k.size if is_specialised else k.argument
    height = _TALL_PATCH_ROWS if is_short else _PATCH_ROWS

    def passed(axis: Axis, is_fixed: bool = False) -> Axis:
        return Axis(
            axis.extent if is_fixed else number("extent", axis.extent),
            number("dest_stride", axis.dest_stride),
            number("src_stride", axis.src_stride),
        )

    # Small patches do not repay dividing by extents that are only known at run time.
    is_small = is_short and bool(outer) and _is_short(down.extent, lanes)
    outer = [passed(axis, is_small and isinstance(axis.extent, int)) for axis in outer]
    outer = outer or [passed(_UNIT_AXIS)]
    down, across = passed(down, is_small), passed(across, is_short)
    grid = [*outer, _in_steps(down, height), _in_steps(across, _PATCH_COLUMNS)]
    for item in k.items():
        place = k.coordinates(
            item, **{f"axis{number}": axis.extent for number, axis in enumerate(grid)}
        )
        rows = k.let_index("rows", dims.minimum(down.extent - place[-2] * height, height))
        rest = across.extent - place[-1] * _PATCH_COLUMNS
        columns = k.let_index("columns", dims.minimum(rest, _PATCH_COLUMNS))
        to = dest + sum(n * axis.dest_stride for n, axis in zip(place, grid, strict=True))
        source = src + sum(n * axis.src_stride for n, axis in zip(place, grid, strict=True))
        copy_patch(k, to, source, replace(down, extent=rows), replace(across, extent=columns))
    return k.scheduled(items=dims.product(axis.extent for axis in grid), cost=size // 2)


def _method(down: Axis, across: Axis, lanes: int, size: Dim) -> Callable[..., None]:
    """The function that copies a patch with these strides."""
    side = min(lanes, LARGEST_SQUARE)
    if not dims.provably_at_most(size, _WORTH_SPECIALISING - 1):
        if not dims.provably_at_most(down.extent, lanes - 1) and (
            way := Shuffling.find(down, across, lanes)
        ):
            return partial(_shuffle_rows, way=way)
        is_long = not _is_run(across) and not dims.provably_at_most(across.extent, lanes - 1)
        if is_long and (way := Shuffling.find(across, _UNIT_AXIS, lanes)):
            return partial(_shuffle_within_rows, way=way)
    if _is_run(across):
        return partial(_copy_runs, lanes=lanes, is_repeated=across.src_stride == 0)
    is_narrow = any(dims.provably_at_most(axis.extent, side - 1) for axis in (down, across))
    if across.dest_stride == 1 and down.src_stride == 1 and not is_narrow:
        return partial(_transpose, side=side)
    return _copy_elements


def _is_run(axis: Axis) -> bool:
    return axis.dest_stride == 1 and axis.src_stride in (0, 1)


def _is_short(extent: Dim, lanes: int) -> bool:
    return isinstance(extent, int) and extent <= max(_LONGEST_FIXED_ROW, lanes)


def _in_steps(axis: Axis, step: Dim) -> Axis:
    return Axis(dims.ceil_div(axis.extent, step), axis.dest_stride * step, axis.src_stride * step)


def _copy_runs(
    k: KernelBuilder,
    dest: Buffer,
    src: Buffer,
    down: Axis,
    across: Axis,
    lanes: int,
    is_repeated: bool,
) -> None:
    def copy(row: Dim, span: Span) -> None:
        start = row * down.src_stride
        value = src[start if is_repeated else span + start]
        dest[span + row * down.dest_stride] = broadcast(value, lanes)

    length = across.extent
    if isinstance(length, int):
        for row in k.range("row", down.extent):
            for span in k.spans("vector", length, lanes):
                copy(row, span)
        return
    # A mask that is only known at run time is slow, so the last vector overlaps the one before.
    with k.when(index(length) >= lanes):
        for row in k.range("row", down.extent):
            for vector in k.range("vector", (length - 1) // lanes):
                copy(row, Span(vector * lanes, lanes))
            copy(row, Span(length - lanes, lanes))
    with k.otherwise():
        for row in k.range("row", down.extent):
            copy(row, Span(0, lanes, length))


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


def _shuffle_rows(
    k: KernelBuilder, dest: Buffer, src: Buffer, down: Axis, across: Axis, way: Shuffling
) -> None:
    blocks = down.extent // way.lanes
    for block in k.range("block", blocks):
        row = block * way.lanes
        way.copy(dest + row * down.dest_stride, src + row * down.src_stride)
    _copy_elements(k, dest, src, down, across, top=blocks * way.lanes)


def _shuffle_within_rows(
    k: KernelBuilder, dest: Buffer, src: Buffer, down: Axis, across: Axis, way: Shuffling
) -> None:
    for row in k.range("row", down.extent):
        to, source = dest + row * down.dest_stride, src + row * down.src_stride
        _shuffle_rows(k, to, source, across, _UNIT_AXIS, way)


def _transpose(
    k: KernelBuilder, dest: Buffer, src: Buffer, down: Axis, across: Axis, side: int
) -> None:
    """Square blocks are transposed in registers. The remaining edges go an element at a time."""
    rows, columns = down.extent // side, across.extent // side
    for row in k.range("row", rows):
        for column in k.range("column", columns):
            starts = (row * side + (column * side + n) * across.src_stride for n in range(side))
            for n, line in enumerate(turned(k, [src[Span(start, side)] for start in starts])):
                dest[Span((row * side + n) * down.dest_stride + column * side, side)] = line
    down, across = replace(down, src_stride=1), replace(across, dest_stride=1)
    _copy_elements(k, dest, src, replace(down, extent=rows * side), across, left=columns * side)
    _copy_elements(k, dest, src, down, across, top=rows * side)
