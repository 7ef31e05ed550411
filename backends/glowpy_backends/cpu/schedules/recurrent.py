"""Recurrent layers. A work item runs one sequence to its end, a vector of units at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

from glowpy.ir.generated import GRU, LSTM, RNN
from glowpy.ir.generated.recurrent import RecurrentActivation
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu import vector_math
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, I64, Buffer, Expr, cast, fma, maximum, minimum, select, unary
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import index, reduce

_ACTIVATIONS: dict[RecurrentActivation, Callable[[Expr], Expr]] = {
    RecurrentActivation.SIGMOID: vector_math.sigmoid,
    RecurrentActivation.TANH: vector_math.tanh,
    RecurrentActivation.RELU: partial(maximum, 0.0),
}
# A step's sums are on the stack, so that sequences can run side by side.
_MOST_SUMS = 16384
_ROWS_PER_PASS = 8


@schedule(RNN)
def rnn(op: RNN, target: Target) -> list[Scheduled] | None:
    if not _suits(op, op.candidate):
        return None
    layer = _Layer(op, target)
    for _, x, h in layer.steps():
        layer.project(h, parts=range(1))
        for unit in layer.units():
            h[unit] = layer.activate(op.candidate, x[unit] + layer.sums[unit])
    return layer.scheduled()


@schedule(GRU)
def gru(op: GRU, target: Target) -> list[Scheduled] | None:
    if not _suits(op, op.gate, op.candidate):
        return None
    layer = _Layer(op, target)
    size = layer.size
    update, reset, recalled = (layer.sums + part * size for part in range(3))
    for _, x, h in layer.steps():
        layer.project(h, parts=range(3 if op.linear_before_reset else 2))
        for unit in layer.units():
            update[unit] = layer.activate(op.gate, x[unit] + update[unit])
            gate = layer.activate(op.gate, x[unit + size] + reset[unit])
            if op.linear_before_reset:
                recalled[unit] *= gate
            else:
                reset[unit] = gate * h[unit]
        if not op.linear_before_reset:
            layer.project(reset, parts=range(2, 3))
        for unit in layer.units():
            new = layer.activate(op.candidate, x[unit + 2 * size] + recalled[unit])
            h[unit] = (1.0 - update[unit]) * new + update[unit] * h[unit]
    return layer.scheduled()


@schedule(LSTM)
def lstm(op: LSTM, target: Target) -> list[Scheduled] | None:
    if not _suits(op, op.gate, op.candidate, op.readout):
        return None
    layer = _Layer(op, target)
    size, k = layer.size, layer.k
    cells, peepholes = k.operand("cell", op.cell), k.operand("peepholes", op.peepholes)
    for sequence, x, h in layer.steps():
        c = cells + sequence * size
        if op.quantize_hidden:
            layer.round_to_bytes(h)
        layer.project(h, parts=range(4))
        for unit in layer.units():
            places = [unit + part * size for part in range(4)]
            i, o, f, n = (x[place] + layer.sums[place] for place in places)
            pi, po, pf = (peepholes[place] for place in places[:3])
            admitted = layer.activate(op.gate, i + pi * c[unit])
            kept = 1.0 - admitted if op.input_forget else layer.activate(op.gate, f + pf * c[unit])
            c[unit] = kept * c[unit] + admitted * layer.activate(op.candidate, n)
            h[unit] = layer.activate(op.gate, o + po * c[unit]) * _ACTIVATIONS[op.readout](c[unit])
    return layer.scheduled()


def _suits(op: RNN | GRU | LSTM, *activations: RecurrentActivation) -> bool:
    width = op.bias.type.size
    fits = isinstance(width, int) and 0 < width <= _MOST_SUMS
    is_float32 = op.inputs.type.kind is ElemKind.FLOAT32
    return fits and is_float32 and set(activations) <= _ACTIVATIONS.keys()


class _Layer:
    """What the three cells share: the walk along a sequence, and the product with its state."""

    def __init__(self, op: RNN | GRU | LSTM, target: Target) -> None:
        self._op, self._lanes = op, target.lanes
        self.k = k = KernelBuilder(op)
        self.size, self._width = op.weights.type.shape_at({})
        self._dest, self._hidden = k.operand("dest", op.dest), k.operand("hidden", op.hidden)
        self._inputs, self._bias = k.operand("inputs", op.inputs), k.operand("bias", op.bias)
        self._weights = k.operand("weights", op.weights)
        self._lengths = k.operand("lengths", op.lengths)
        self.sums = k.allocate("sums", F32, self._width)

    def steps(self) -> Iterator[tuple[Dim, Buffer, Buffer]]:
        """The loop over steps. It yields the sequence's number, its input, and its state."""
        k, (steps, batch, _) = self.k, self._op.inputs.type.shape
        for sequence in k.items():
            length = k.let("length", cast(self._lengths[sequence], I64))
            k.require(
                (length >= 0) & (length <= index(steps)),
                "a sequence's length is negative, or exceeds the number of steps",
            )
            h = self._hidden + sequence * self.size
            for count in k.range("count", steps):
                step = k.let_index("step", steps - 1 - count if self._op.reverse else count)
                y = self._dest + (step * batch + sequence) * self.size
                with k.when(index(step) < length):
                    yield sequence, self._inputs + (step * batch + sequence) * self._width, h
                    for unit in self.units():
                        y[unit] = h[unit]
                with k.otherwise():
                    for unit in self.units():
                        y[unit] = 0.0

    def units(self) -> Iterator[Span]:
        return self.k.spans("unit", self.size, self._lanes)

    def activate(self, function: RecurrentActivation, x: Expr) -> Expr:
        if (clip := self._op.clip) != math.inf:
            x = minimum(maximum(x, -clip), clip)
        return self.k.let("activated", _ACTIVATIONS[function](x))

    def round_to_bytes(self, h: Buffer) -> None:
        """Quantize to uint8 over the range of `h` and 0, and dequantize."""
        k = self.k
        bounds = k.allocate("bounds", F32.with_lanes(self._lanes), 2)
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

    def project(self, state: Buffer, parts: range) -> None:
        """`sums = state @ weights + bias` on these parts, reading the weights' rows in order."""
        k, start, columns = self.k, parts.start * self.size, len(parts) * self.size
        sums, weights = self.sums + start, self._weights + start

        def add_rows(first: Dim, count: int) -> None:
            factors = {first + n: k.let("factor", state[first + n]) for n in range(count)}
            for span in k.spans("vector", columns, self._lanes):
                total = sums[span]
                for row, factor in factors.items():
                    total = fma(factor, weights[span + row * self._width], total)
                sums[span] = total

        for span in k.spans("vector", columns, self._lanes):
            sums[span] = self._bias[span + start]
        passes, rest = divmod(self.size, _ROWS_PER_PASS)
        for number in k.range("pass", passes):
            add_rows(number * _ROWS_PER_PASS, _ROWS_PER_PASS)
        if rest:
            add_rows(self.size - rest, rest)

    def scheduled(self) -> list[Scheduled]:
        inputs = self._op.inputs.type
        products = inputs.size * self.size
        return [
            self.k.scheduled(
                inputs.shape[1],
                products // self._lanes,
                multiply_adds=products,
                flushes_subnormals=True,
            )
        ]
