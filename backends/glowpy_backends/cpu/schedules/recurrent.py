"""Recurrent layers. A step of a block of sequences is one matrix product, and then their gates.

Sequences do not affect each other, so a work item is a tile of them, run to its end. Neighbouring
items are run together, so that they fetch the weights once. Each sum is one chain in a fixed
order, so no result depends on the block, the batch or the thread count.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

from glowpy.ir.generated.recurrent import RecurrentActivation as Function
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu import vector_math
from glowpy_backends.cpu.instructions import CPURecurrent, RecurrentCell
from glowpy_backends.cpu.layout.tiles import Tile, choose_tile
from glowpy_backends.cpu.schedules.accumulators import Accumulators
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled, per_cache_line
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.cpu.vector_math.activations import soft_plus
from glowpy_backends.cpu.vector_math.exponentials import expm1
from glowpy_backends.loops import (
    F32,
    I64,
    Buffer,
    Expr,
    Span,
    cast,
    index,
    maximum,
    minimum,
    reduce,
    select,
    unary,
)

MOST_SUMS = 16384
"""Of one sequence. A block's sums are on the stack."""
_MOST_TILES_PER_BLOCK = 8
_CHAINS = 8
"""The vectors of sums that keep a single sequence from waiting on its own additions."""
_GATE, _CANDIDATE, _READOUT = range(3)
# Of the argument, alpha and beta.
_ACTIVATIONS: dict[Function, Callable[[Expr, float, float], Expr]] = {
    Function.SIGMOID: lambda x, a, b: vector_math.sigmoid(x),
    Function.TANH: lambda x, a, b: vector_math.tanh(x),
    Function.RELU: lambda x, a, b: maximum(x, 0.0),
    Function.AFFINE: lambda x, a, b: x * a + b,
    Function.LEAKY_RELU: lambda x, a, b: select(x < 0.0, x * a, x),
    Function.THRESHOLDED_RELU: lambda x, a, b: select(x < a, 0.0, x),
    Function.SCALED_TANH: lambda x, a, b: vector_math.tanh(x * b) * a,
    Function.HARD_SIGMOID: lambda x, a, b: minimum(maximum(x * a + b, 0.0), 1.0),
    Function.ELU: lambda x, a, b: select(x < 0.0, expm1(x) * a, x),
    Function.SOFTSIGN: lambda x, a, b: x / (abs(x) + 1.0),
    Function.SOFTPLUS: lambda x, a, b: soft_plus(x),
}


@schedule(CPURecurrent)
def recurrent(op: CPURecurrent, target: Target) -> list[Scheduled]:
    layer = _Layer(op, target)
    step = {RecurrentCell.RNN: _rnn, RecurrentCell.GRU: _gru, RecurrentCell.LSTM: _lstm}[op.kind]
    for _ in layer.steps():
        step(op, layer)
    products = op.inputs.type.size * layer.size
    return [
        layer.k.scheduled(layer.tiles, products // target.lanes, products, flushes_subnormals=True)
    ]


def _rnn(op: CPURecurrent, layer: _Layer) -> None:
    layer.project(range(1))
    for row in layer.running():
        h = layer.hidden(row)
        for unit in layer.units():
            h[unit] = layer.activate(_CANDIDATE, layer.argument(row, 0, unit))


def _gru(op: CPURecurrent, layer: _Layer) -> None:
    layer.project(range(3 if op.linear_before_reset else 2))
    if not op.linear_before_reset:
        for row in layer.running():
            for unit in layer.units():
                reset = layer.activate(_GATE, layer.argument(row, 1, unit))
                layer.sums(row, 1)[unit] = reset * layer.hidden(row)[unit]
        layer.project(range(2, 3), lambda row: layer.sums(row, 1))
    for row in layer.running():
        h = layer.hidden(row)
        for unit in layer.units():
            recalled = layer.recalled(row, 2, unit)
            if op.linear_before_reset:
                recalled *= layer.activate(_GATE, layer.argument(row, 1, unit))
            new = layer.activate(_CANDIDATE, layer.input(row, 2)[unit] + recalled)
            update = layer.activate(_GATE, layer.argument(row, 0, unit))
            h[unit] = (1.0 - update) * new + update * h[unit]


def _lstm(op: CPURecurrent, layer: _Layer) -> None:
    assert layer.cells and layer.peepholes
    for row in layer.running() if op.quantize_hidden else ():
        layer.round_to_bytes(layer.hidden(row))
    layer.project(range(4))
    for row in layer.running():
        h, c = layer.hidden(row), layer.cells + (layer.first + row) * layer.size
        # In one loop, the readout would wait for the cell with too little else to do.
        for unit in layer.units():
            i, f, n = (layer.argument(row, part, unit) for part in (0, 2, 3))
            pi, pf = (layer.peepholes[unit + part * layer.size] for part in (0, 2))
            admitted = layer.activate(_GATE, i + pi * c[unit])
            kept = 1.0 - admitted if op.input_forget else layer.activate(_GATE, f + pf * c[unit])
            new = kept * c[unit] + admitted * layer.activate(_CANDIDATE, n)
            c[unit] = _limited(new, op.cell_clip)
        for unit in layer.units():
            o = layer.argument(row, 1, unit) + layer.peepholes[unit + layer.size] * c[unit]
            h[unit] = layer.activate(_GATE, o) * layer.activate(_READOUT, c[unit])


def _limited(x: Expr, bound: float) -> Expr:
    return x if bound == math.inf else minimum(maximum(x, -bound), bound)


class _Layer:
    """What the three cells share. A `row` is a sequence's place in the block that is running."""

    def __init__(self, op: CPURecurrent, target: Target) -> None:
        self._op, self._target = op, target
        self.k = k = KernelBuilder(op)
        self._parts, self._panels, self.size, _ = op.weights.type.shape_at({})
        self._steps, self._batch, _ = op.inputs.type.shape
        self._tile = tile = choose_tile(target, self.size)
        self._dest, self._hidden = k.operand("dest", op.dest), k.operand("hidden", op.hidden)
        self._inputs, self._bias = k.operand("inputs", op.inputs), k.operand("bias", op.bias)
        self._weights = k.operand("weights", op.weights)
        self._lengths = k.operand("lengths", op.lengths)
        self.cells = op.cell and k.operand("cell", op.cell)
        self.peepholes = op.peepholes and k.operand("peepholes", op.peepholes)
        self.tiles = dims.ceil_div(self._batch, tile.rows)
        self._pitch = self._parts * self._panels * tile.width
        fitting = target.l2_bytes // (4 * F32.nbytes * self._pitch * tile.rows)
        self._tiles_per_block = min(max(fitting, 1), _MOST_TILES_PER_BLOCK)
        rows = self._tiles_per_block * tile.rows
        rows = min(rows, self._batch) if isinstance(self._batch, int) else rows
        self._sums = k.allocate("sums", F32, max(rows, 1) * self._pitch)

    def steps(self) -> Iterator[None]:
        """The loops over blocks and steps."""
        k, count = self.k, self.k.end - self.k.begin
        blocks = k.let_index("blocks", dims.ceil_div(count, self._tiles_per_block))
        for block in k.range("block", blocks):
            self._own = [
                k.let_index("tile", k.begin + n * count // blocks) for n in (block, block + 1)
            ]
            self.first, end = map(self._top_of, self._own)
            self._rows = k.let_index("rows", end - self.first)
            longest = self._longest()
            for done in k.range("done", self._steps):
                self._step = k.let_index(
                    "step", self._steps - 1 - done if self._op.reverse else done
                )
                with k.when(index(self._step) < longest):
                    yield
                for row in k.range("row", self._rows):
                    y, is_running = self._dest + self._place(row) * self.size, self._is_running(row)
                    for unit in self.units():
                        y[unit] = select(is_running, self.hidden(row)[unit], 0.0)

    def _top_of(self, tile: Dim) -> Dim:
        """Sequences are dealt out evenly."""
        return self.k.let_index("top", tile * self._batch // dims.maximum(self.tiles, 1))

    def _longest(self) -> Expr:
        k = self.k
        longest = k.allocate("longest", I64)
        longest[0] = 0
        for row in k.range("row", self._rows):
            length = k.let("length", cast(self._lengths[self.first + row], I64))
            k.require(
                (length >= 0) & (length <= index(self._steps)),
                "a sequence's length is negative, or exceeds the number of steps",
            )
            longest[0] = maximum(longest[0], length)
        return k.let("longest", longest[0])

    def _place(self, row: Dim) -> Dim:
        return self._step * self._batch + self.first + row

    def _is_running(self, row: Dim) -> Expr:
        return self.k.let("is_running", index(self._step) < self._lengths[self.first + row])

    def running(self) -> Iterator[Dim]:
        """The loop over the sequences that have this step."""
        for row in self.k.range("row", self._rows):
            with self.k.when(self._is_running(row)):
                yield row

    def units(self) -> Iterator[Span]:
        return self.k.spans("unit", self.size, self._target.lanes)

    def hidden(self, row: Dim) -> Buffer:
        return self._hidden + (self.first + row) * self.size

    def input(self, row: Dim, part: int) -> Buffer:
        return self._inputs + (self._place(row) * self._parts + part) * self.size

    def sums(self, row: Dim, part: int) -> Buffer:
        return self._sums + (row * self._pitch + part * self._panels * self._tile.width)

    def recalled(self, row: Dim, part: int, unit: Span) -> Expr:
        """`h @ weights + bias`."""
        return self.sums(row, part)[unit] + self._bias[unit + part * self.size]

    def argument(self, row: Dim, part: int, unit: Span) -> Expr:
        return self.input(row, part)[unit] + self.recalled(row, part, unit)

    def activate(self, role: int, x: Expr) -> Expr:
        op = self._op
        if role != _READOUT:
            x = _limited(x, op.clip)
        function = _ACTIVATIONS[(op.gate, op.candidate, op.readout)[role]]
        return self.k.let("activated", function(x, op.alphas[role], op.betas[role]))

    def round_to_bytes(self, h: Buffer) -> None:
        """Quantize to uint8 over the range of `h` and 0, and dequantize."""
        k = self.k
        bounds = k.allocate("bounds", F32.with_lanes(self._target.lanes), 2)
        bounds[0] = bounds[1] = 0.0
        for unit in self.units():
            x = unit.or_else(h[unit], 0.0)
            bounds[0], bounds[1] = minimum(bounds[0], x), maximum(bounds[1], x)
        low, high = k.let("low", reduce("min", bounds[0])), k.let("high", reduce("max", bounds[1]))
        scale = k.let("scale", select(low < high, (high - low) / 255.0, 1.0))
        lowest = k.let("lowest", unary("rint", low / scale))
        for unit in self.units():
            steps = unary("rint", h[unit] / scale)
            h[unit] = scale * minimum(maximum(steps, lowest), lowest + 255.0)

    def project(self, parts: range, state: Callable[[Dim], Buffer] | None = None) -> None:
        """Multiply each sequence's state, by default its hidden one, by these parts' weights."""
        k, tile, state = self.k, self._tile, state or self.hidden
        panels = range(parts.start * self._panels, parts.stop * self._panels)
        if dims.provably_at_most(self._batch, 1) or not isinstance(self._batch, int):
            streams = max(n for n in range(1, _CHAINS // tile.vectors + 1) if len(panels) % n == 0)
            with k.when(index(self._batch) <= 1):
                for panel in self._sweep(panels, streams):
                    self._multiply(replace(tile, rows=1), [state(0)], [0], panel, streams)
        if not dims.provably_at_most(self._batch, 1):
            with k.when(index(self._batch) > 1):
                for panel in self._sweep(panels, 1):
                    self._multiply_tiles(panel, state)

    def _sweep(self, panels: range, at_once: int) -> Iterator[Dim]:
        """Every other step runs backwards, and so starts on the weights that are still in cache."""
        count, turn = len(panels) // at_once, self._step % 2
        for number in self.k.range("number", count):
            own = number + turn * (count - 1 - 2 * number)
            yield self.k.let_index("panel", panels.start + own * at_once)

    def _multiply_tiles(self, panel: Dim, state: Callable[[Dim], Buffer]) -> None:
        k, tile = self.k, self._tile
        for number in k.range("tile", *self._own):
            top, end = (self._top_of(n) - self.first for n in (number, number + 1))
            height = index(end - top)
            for shorter, rows in pairwise((0, *self._heights())):
                with k.when((height > shorter) & (height <= rows)):
                    # Rows beyond the real height repeat the last.
                    own = [
                        top + n if n <= shorter else dims.minimum(top + n, end - 1)
                        for n in range(rows)
                    ]
                    self._multiply(
                        replace(tile, rows=rows), list(map(state, own)), own, panel, 1, number
                    )

    def _heights(self) -> list[int]:
        if isinstance(self._batch, int) and isinstance(self.tiles, int):
            return sorted({self._batch // self.tiles, math.ceil(self._batch / self.tiles)})
        return sorted({2, 2 * self._tile.rows // 3, self._tile.rows})

    def _multiply(
        self,
        tile: Tile,
        states: list[Buffer],
        rows: list[Dim],
        panel: Dim,
        streams: int,
        turn: Dim | None = None,
    ) -> None:
        k, length = self.k, self.size * tile.width
        registers = [Accumulators(k, tile) for _ in range(streams)]
        weights = self._weights + panel * length
        if turn is not None:
            lines = max(tile.width // per_cache_line(weights), 1)
            upcoming = weights + (
                (1 - self._step % 2 * 2) * length + turn % lines * per_cache_line(weights)
            )
        for step in k.range("step", self.size, unroll=self._target.unrolling(2)):
            elements = [k.let("element", state[step]) for state in states]
            if turn is not None:
                k.prefetch(upcoming.address(step * tile.width))
            for stream, own in enumerate(registers):
                own.add_products(
                    elements, tile.row_at(weights + (stream * length + step * tile.width))
                )
        for stream, own in enumerate(registers):
            left = self._sums + (panel + stream) * tile.width
            own.store([left + row * self._pitch for row in rows])
