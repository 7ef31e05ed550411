"""Pools over upright boxes of a feature map, a vector of channels at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product

from glowpy.ir.generated import BoxMax, ROIAlign
from glowpy.ir.generated.enums import PoolingMode
from glowpy.ir.shapes.detection import has_image_column
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    F32,
    F64,
    I64,
    Buffer,
    Expr,
    cast,
    constant,
    equal,
    fma,
    index,
    maximum,
    minimum,
    select,
    unary,
)
from glowpy_backends.loops.expressions import ramp

_FARTHEST = 2.0**40
_USUAL_SAMPLING_RATIO, _USUAL_BOX_AREA, _CYCLES_PER_SAMPLE = 2, 8, 8


@schedule(BoxMax)
def box_max(op: BoxMax, target: Target) -> list[Scheduled]:
    k, (images, height, width, channels) = KernelBuilder(op), op.src.type.shape
    dest, argmax = k.operand("dest", op.dest), k.operand("argmax", op.argmax)
    src, boxes = k.operand("src", op.src), k.operand("boxes", op.boxes)
    count, lanes = op.boxes.type.shape[0], target.vector_bytes // src.element.nbytes
    best, winner = (
        k.allocate("best", src.element.with_lanes(lanes)),
        k.allocate("winner", I64.with_lanes(lanes)),
    )
    for box in k.items():
        number, *edges = (k.let("edge", cast(boxes[5 * box + n], I64)) for n in range(5))
        k.require((number >= 0) & (number < index(images)), "a box's image number is out of range")
        top, left, bottom, right = (
            k.as_index("edge", minimum(maximum(edge, 0), size))
            for edge, size in zip(edges, (height, width) * 2, strict=True)
        )
        first_row = k.as_index("image", number) * height
        is_filled = k.let("is_filled", (index(top) < index(bottom)) & (index(left) < index(right)))
        for span in k.spans("vector", channels, lanes):
            best[0], winner[0] = -math.inf, ((first_row + top) * width + left) * channels
            for y in k.range("y", top, bottom):
                for x in k.range("x", left, right):
                    pixel = ((first_row + y) * width + x) * channels
                    tap = k.let("tap", src[span + pixel])
                    wins = k.let("wins", ~(tap <= best[0]) & equal(best[0], best[0]))
                    best[0], winner[0] = select(wins, tap, best[0]), select(wins, pixel, winner[0])
            dest[span + box * channels] = select(is_filled, best[0], 0.0)
            argmax[span + box * channels] = select(
                is_filled, winner[0] + ramp(index(span.start), lanes), 0
            )
    vectors = count * dims.ceil_div(channels, lanes)
    return [k.scheduled(count, vectors * _USUAL_BOX_AREA * _CYCLES_PER_SAMPLE)]


@schedule(ROIAlign)
def roi_align(op: ROIAlign, target: Target) -> list[Scheduled] | None:
    """A work item is a row of a box's bins."""
    if op.feature_map.type.kind is not ElemKind.FLOAT32 or op.mode is not PoolingMode.AVG:
        return None
    if op.rotated or op.batch_indices is None or has_image_column(op.boxes, op.rotated):
        return None
    k, (images, height, width, channels) = KernelBuilder(op), op.feature_map.type.shape
    result, maps = k.operand("result", op.result), k.operand("feature_map", op.feature_map)
    boxes, numbers = k.operand("boxes", op.boxes), k.operand("batch_indices", op.batch_indices)
    count, out_height, out_width, _ = op.result.type.shape
    lanes = target.lanes
    while lanes > 1 and dims.provably_at_most(channels, lanes // 2):
        lanes //= 2
    for box, oy in k.item_grid(out_height):
        number = k.let("number", cast(numbers[box], I64))
        is_known = (number >= 0) & (number < index(images))
        k.require(is_known, "a box's image number is out of range, or is not whole")
        image = maps + k.as_index("image", number) * height * width * channels
        across = _Side(k, op, boxes + 4 * box, out_width, width)
        down = _Side(k, op, boxes + 4 * box + 1, out_height, height)
        samples = k.let("samples", cast(maximum(down.samples * across.samples, 1.0), F32))
        for ox in k.range("ox", out_width):
            pixel = result + ((box * out_height + oy) * out_width + ox) * channels
            for span in k.spans("vector", channels, lanes):
                pixel[span] = 0.0
            for rows in down.neighbours(oy):
                for columns in across.neighbours(ox):
                    corners = [
                        (image + (y * width + x) * channels, k.let("weight", v * u))
                        for (y, v), (x, u) in product(rows, columns)
                    ]
                    for span in k.spans("vector", channels, lanes):
                        (first, weight), *others = corners
                        sample = first[span] * weight
                        for corner, weight in others:
                            sample = fma(corner[span], weight, sample)
                        pixel[span] += sample
            for span in k.spans("vector", channels, lanes):
                pixel[span] /= samples
    vectors = count * out_height * out_width * (2 + dims.ceil_div(channels, lanes))
    ratio = op.sampling_ratio if op.sampling_ratio > 0 else _USUAL_SAMPLING_RATIO
    return [k.scheduled(count * out_height, vectors * ratio**2 * _CYCLES_PER_SAMPLE)]


class _Side:
    """A box along one axis, whose two ends are `box[0]` and `box[2]`. Positions are float64."""

    def __init__(self, k: KernelBuilder, op: ROIAlign, box: Buffer, bins: Dim, size: Dim) -> None:
        self._k, self._size = k, size
        start, end = (k.let("end", cast(box[at], F64) * op.spatial_scale) for at in (0, 2))
        is_near = (abs(start) <= _FARTHEST) & (abs(end) <= _FARTHEST)
        k.require(is_near, "a box holds a NaN, an infinity or a number beyond 2^40")
        if op.aligned:
            k.require(start <= end, "an aligned box has a negative width or height")
        length = end - start if op.aligned else maximum(end - start, 1.0)
        self._start = start - 0.5 * op.aligned
        self._bin = k.let("bin", length / cast(index(bins), F64))
        given = constant(op.sampling_ratio, F64)
        self.samples = (
            given if op.sampling_ratio > 0 else k.let("samples", unary("ceil", self._bin))
        )

    def neighbours(self, bin: Dim) -> Iterator[list[tuple[Dim, Expr]]]:
        """The loop over a bin's samples in the image. It yields two pixels with their weights."""
        k, size = self._k, cast(index(self._size), F64)
        start = k.let("start", self._start + cast(index(bin), F64) * self._bin)

        def sample_at(position: Expr, if_empty: Expr) -> Dim:
            number = select(self._bin > 0.0, position * self.samples / self._bin, if_empty)
            return k.as_index("bound", cast(minimum(maximum(number, 0.0), self.samples), I64))

        # Only samples near the image are visited, so a huge box costs no more than the image.
        first = sample_at(-2.0 - start, constant(0, F64))
        end = dims.minimum(
            sample_at(size + 1.0 - start, self.samples) + 1,
            k.as_index("count", cast(self.samples, I64)),
        )
        for number in k.range("sample", first, end):
            at = k.let("at", start + (cast(index(number), F64) + 0.5) * self._bin / self.samples)
            with k.when((at >= -1.0) & (at <= size)):
                inside = k.let("inside", minimum(maximum(at, 0.0), size - 1.0))
                low = k.as_index("low", cast(inside, I64))
                share = k.let("share", inside - unary("floor", inside))
                high = k.let_index("high", dims.minimum(low + 1, self._size - 1))
                yield [(low, cast(1.0 - share, F32)), (high, cast(share, F32))]
