"""Copies a patch of a plane to the stack, so that a sliding window reads only whole vectors.

The copy has its padding filled in, and is split into a phase for each remainder modulo the strides.
Each phase has the same row pitch as the results. So whatever the stride, padding or width, a tap
lies at one offset from every result, and a window is one loop that tests no bounds.
The few results that this computes between the end of a row and the next are never stored.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from glowpy.ir.windows import Window
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.layout.planes import (
    LONGEST_SHUFFLED_STRIDE,
    VECTORS_PER_STEP,
    halo_of,
    patch_size,
    phases_of,
)
from glowpy_backends.cpu.layout.tiles import Tile
from glowpy_backends.cpu.schedules.convolution import within
from glowpy_backends.cpu.schedules.kernel_builder import MANY_ITEMS, KernelBuilder
from glowpy_backends.cpu.schedules.transposing import LARGEST_SQUARE, turned
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    BOOL,
    F32,
    F64,
    Buffer,
    Expr,
    Span,
    cast,
    constant,
    index,
    nodes,
    select,
)
from glowpy_backends.loops.expressions import broadcast, first_lanes, shuffle

_LONGEST_UNROLLED_WINDOW = 5


@dataclass(frozen=True)
class Patch:
    """The results that one work item computes."""

    plane: Dim
    top: Dim
    left: Dim
    rows: Dim
    columns: Dim


class Patches:
    """Cuts planes of `shape` into patches, each of which needs `results` buffers."""

    def __init__(
        self,
        k: KernelBuilder,
        target: Target,
        kind: ElemKind,
        shape: tuple[Dim, Dim, Dim],
        windows: tuple[Window, Window],
        results: int,
        tile: Tile | None = None,
    ) -> None:
        self._k, (self._planes, *self._image) = k, shape
        self.element = F64 if kind is ElemKind.FLOAT64 else F32
        self.lanes = target.vector_bytes // self.element.nbytes
        self.height, self.width = map(Window.positions, windows, self._image)
        # A lone window takes no strides, so it can do without phases.
        plain = [
            replace(window, stride=1) if count == 1 else window
            for window, count in zip(windows, (self.height, self.width), strict=True)
        ]
        self.down, self.across = (
            plain if patch_size(target, kind, plain[0], plain[1], results) else windows
        )
        size = patch_size(target, kind, self.down, self.across, results)
        assert size is not None
        wanted = dims.ceil_div(MANY_ITEMS, dims.maximum(self._planes, 1))
        step = VECTORS_PER_STEP * self.lanes
        most_columns: Dim = size.columns
        if self.height == 1:
            fewest = 1 + halo_of(self.across) // step
            most_columns = dims.minimum(
                size.columns, dims.maximum(self.width // (wanted * step), fewest) * step
            )
        self._across_count, columns = _dealt(self.width, most_columns, self.lanes)
        self._tile = tile = tile or Tile(1, VECTORS_PER_STEP, self.lanes)
        whole_tiles = dims.ceil_div(columns, tile.width) * tile.width if tile.rows > 1 else 0
        pitch = dims.maximum(dims.maximum(columns + halo_of(self.across), whole_tiles), 1)
        # Smaller patches give more threads work, but each copies its halo and runs whole steps.
        shortest = dims.maximum(2 * halo_of(self.down) + tile.rows, dims.ceil_div(4 * step, pitch))
        shared = dims.maximum(self.height * self._across_count // wanted, shortest)
        most_rows = dims.minimum(size.elements // pitch - halo_of(self.down), shared)
        self._down_count, rows = _dealt(self.height, most_rows // tile.rows * tile.rows, tile.rows)
        self.items = self._planes * self._down_count * self._across_count
        self._rows, self._columns = k.let_index("rows", rows), k.let_index("columns", columns)
        self.pitch = k.let_index("pitch", pitch)
        # A loop may overrun by a step. An odd number of lines keeps phases in different cache sets.
        self.capacity = (size.elements // self.lanes + VECTORS_PER_STEP + 1 | 1) * self.lanes
        self._phases = self.allocate("phases", phases_of(self.down) * phases_of(self.across))[0]

    def allocate(self, name: str, count: int) -> list[Buffer]:
        """Buffers that lie as far apart as the phases do."""
        first = self._k.allocate(name, self.element, count * self.capacity)
        return [first + number * self.capacity for number in range(count)]

    def cycles(self, per_vector: int) -> Dim:
        """Of all the work items, given those that a vector of results takes after its copy."""
        vectors = self._planes * self.height * dims.ceil_div(self.width, self.lanes)
        return vectors * (per_vector + 4 * self.down.stride * self.across.stride)

    def __iter__(self) -> Iterator[Patch]:
        k = self._k
        for item in k.items():
            plane, row, column = k.coordinates(
                item, plane=self._planes, row=self._down_count, column=self._across_count
            )
            top, left = row * self._rows, column * self._columns
            rows = k.let_index("rows", dims.minimum(self.height - top, self._rows))
            columns = k.let_index("columns", dims.minimum(self.width - left, self._columns))
            yield Patch(plane, top, left, rows, columns)

    def tiles(self, patch: Patch, with_halo: bool = False) -> Iterator[Span]:
        """The loop over the first rows of the register tiles that cover the patch's results.

        Tiles of one row run on from each row into the next, and may cover its halo too.
        """
        k, tile = self._k, self._tile
        if tile.rows > 1:
            for row in k.range("row", dims.ceil_div(patch.rows, tile.rows)):
                for column in k.range("column", dims.ceil_div(patch.columns, tile.width)):
                    yield Span(row * tile.rows * self.pitch + column * tile.width, tile.width)
            return
        beyond, width = 0 if with_halo else halo_of(self.across), tile.width
        while width > self.lanes and dims.provably_at_most(
            self._rows * self.pitch - beyond, width // 2
        ):
            width //= 2
        count = k.let_index("count", patch.rows * self.pitch - beyond)
        for step in k.range("step", dims.ceil_div(count, width)):
            yield Span(step * width, width)

    def later_taps(self, window: Window) -> Iterator[Dim]:
        """The loop over all taps but the first."""
        if window.kernel > 1:
            unroll = window.kernel if window.kernel <= _LONGEST_UNROLLED_WINDOW else 1
            yield from self._k.range("tap", 1, window.kernel, unroll=unroll)

    def row_of(self, tap: Dim, phase: Dim = 0) -> Buffer:
        """What lies under a row of the window, from one of the phases across."""
        reach, stride = tap * self.down.dilation, self.down.stride
        phases = reach % stride * phases_of(self.across) + phase
        return self._phases + (phases * self.capacity + reach // stride * self.pitch)

    def column_of(self, tap: Dim) -> Dim:
        """How far from the start of such a row a column of the window lies."""
        reach, stride = tap * self.across.dilation, self.across.stride
        return reach % stride * self.capacity + reach // stride

    def load(self, patch: Patch, plane: Buffer, filler: float) -> None:
        """Copy what the patch's windows cover."""
        k, down, (height, width) = self._k, self.down, self._image
        left = patch.left * self.across.stride - self.across.pad_before
        for row in k.range("row", patch.rows + halo_of(down)):
            for phase in k.range("phase", phases_of(down)):
                y = (patch.top + row) * down.stride + phase - down.pad_before
                is_inside = within(y, height)
                line = plane + k.as_index("y", select(is_inside, y, 0)) * width
                length = k.as_index("length", select(is_inside, width, 0))
                start = phase * phases_of(self.across) * self.capacity + row * self.pitch
                self._load_row(self._phases + start, line, left, length, filler)

    def _load_row(self, dest: Buffer, line: Buffer, left: Dim, length: Dim, filler: float) -> None:
        k, stride = self._k, self.across.stride
        is_short = stride <= LONGEST_SHUFFLED_STRIDE
        lanes = self.lanes if is_short else min(self.lanes, LARGEST_SQUARE)
        split = self._split_by_shuffles if is_short else self._split_by_squares
        reach = lanes * stride + (0 if is_short else lanes)

        def read(x: Dim, is_whole: bool, offset: Dim) -> Expr:
            span = Span(x + offset, lanes)
            if is_whole:
                return cast(line[span], self.element)
            mask = _lanes_below(length - span.start, lanes)
            if self.across.pad_before != 0:
                mask &= ~_lanes_below(-span.start, lanes)
            loaded = nodes.Load(line.element.with_lanes(lanes), line.address(span.start), mask)
            return select(mask, cast(loaded, self.element), filler)

        for vector in k.range("vector", dims.ceil_div(self.pitch, lanes)):
            x, to = left + vector * lanes * stride, dest + vector * lanes
            with k.when((index(x) >= 0) & (index(x + reach) <= index(length))):
                split(to, partial(read, x, True), lanes)
            with k.otherwise():
                split(to, partial(read, x, False), lanes)

    def _split_by_shuffles(self, dest: Buffer, read: Callable[[Dim], Expr], lanes: int) -> None:
        stride = self.across.stride
        vectors = [self._k.let("pixels", read(n * lanes)) for n in range(stride)]
        for phase in range(phases_of(self.across)):
            places = [divmod(lane * stride + phase, lanes) for lane in range(lanes)]
            picked = vectors[0]
            for number, vector in enumerate(vectors[1:], start=1):
                picks = (
                    lanes + at if source == number else at if number == 1 else lane
                    for lane, (source, at) in enumerate(places)
                )
                picked = shuffle(picked, vector, tuple(picks))
            dest[Span(phase * self.capacity, lanes)] = picked

    def _split_by_squares(self, dest: Buffer, read: Callable[[Dim], Expr], side: int) -> None:
        k, stride = self._k, self.across.stride
        for phases in k.spans("square", phases_of(self.across), side):
            lines = turned(k, [read(n * stride + phases.start) for n in range(side)])
            for n, line in enumerate(
                lines[: phases_of(self.across) % side if phases.count else side]
            ):
                dest[Span((phases.start + n) * self.capacity, side)] = line


def _dealt(total: Dim, most: Dim, multiple: int = 1) -> tuple[Dim, Dim]:
    """The number and the size of nearly equal parts. `most` must be a multiple of `multiple`."""
    even = dims.ceil_div(total, dims.maximum(dims.ceil_div(total, dims.maximum(most, 1)), 1))
    size = dims.minimum(dims.ceil_div(even, multiple) * multiple, total)
    return dims.ceil_div(total, dims.maximum(size, 1)), size


def _lanes_below(count: Dim, lanes: int) -> Expr:
    mask = first_lanes(count, lanes)
    return broadcast(constant(1, BOOL), lanes) if mask is None else mask
