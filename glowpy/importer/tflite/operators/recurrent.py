"""Recurrent layers, whose states are variables that last from one call to the next."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import (
    require_shape,
    shape_of_rank,
)
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.operators.activation import ACTIVATIONS, activated
from glowpy.importer.tflite.operators.layers import dense
from glowpy.importer.tflite.registry import imports
from glowpy.importer.tflite.tensors import Tensor
from glowpy.ir.value import Value
from glowpy.types.tensors import TensorType

_INSTRUCTION_ACTIVATIONS = ("TANH", "RELU")
_LAYER_NORM_EPSILON = 1e-8
_GATE_SCALE = 2.0**-12
_MOST_UNROLLED_STEPS = 4096

_imports_layer = partial(imports, by_place=True, has_weights=True)


def _by_time(g: TfliteBuilder, x: Value, time_major: bool) -> Value:
    """To or from `[steps, batch, features]`."""
    shape_of_rank(x, 3)
    return x if time_major else g.transpose(x, shuffle=(1, 0, 2))


def _projected(g: TfliteBuilder, x: Value, weights: Value, bias: Value | None) -> Value:
    """The inputs' share of every step, in one matmul."""
    steps, batch, features = x.shape
    units, _ = shape_of_rank(weights, 2)
    y = dense(g, g.reshape(x, (steps * batch, features)), weights, bias)
    return g.reshape(y, (steps, batch, units))


def _unrolled(
    g: TfliteBuilder, inputs: Value, is_reversed: bool, step: Callable[[Value], Value]
) -> Value:
    """For the forms that the recurrent instructions lack."""
    order = -1 if is_reversed else 1
    times = range(g.env.fix(inputs.shape[0]))[::order]
    if not 0 < len(times) <= _MOST_UNROLLED_STEPS:
        raise GlowError(f"this form of the layer takes from 1 to {_MOST_UNROLLED_STEPS} steps")
    return g.stack([step(Term(g, inputs)[time].value) for time in times][::order])


def _whole_lengths(g: TfliteBuilder, x: Value) -> Value:
    return g.splat(TensorType("int32", x.shape[1:2]), value=x.shape[0])


def _rnn(
    g: TfliteBuilder, x: Value, first: int, activation: str, is_reversed: bool = False
) -> Sequence[Value]:
    """The outputs and the last state. Its inputs are the four from the place `first` on."""
    w, r, bias, h = map(g.real_input, range(first, first + 4))
    inputs = _projected(g, x, w, bias)
    require_shape(g, r, [inputs.shape[2]] * 2)
    h = g.reshape(h, inputs.shape[1:])
    if activation in _INSTRUCTION_ACTIVATIONS:
        operands = g.transpose(r, shuffle=(1, 0)), g.full_like(bias, 0), _whole_lengths(g, x)
        return g.rnn(h, inputs, *operands, candidate=activation, reverse=is_reversed)

    def step(given: Value) -> Value:
        nonlocal h
        h = activated(g, g.add(given, dense(g, h, r)), activation)
        return h

    return _unrolled(g, inputs, is_reversed, step), h


class _Lstm:
    """One direction. Its weights are the 17 inputs from `first` on, and its states two more."""

    def __init__(
        self, g: TfliteBuilder, first: int, states: int, activation: str, clips: tuple[float, float]
    ) -> None:
        self._g, self._activation = g, activation
        self._cell_clip, self._output_clip = (clip if clip > 0 else math.inf for clip in clips)
        # The file lists the gates as input, forget, cell and output. The first may be coupled.
        self._is_coupled = g.optional_input(first) is None
        gates = range(self._is_coupled, 4)
        self._w, self._r, self._biases = (
            [g.real_input(first + group + gate) for gate in gates] for group in (0, 4, 11)
        )
        self._size, _ = shape_of_rank(self._w[0], 2)
        input, forget, output = map(g.optional_input, range(first + 8, first + 11))
        self._peepholes = [input, forget, None, output]
        self._projection, self._projection_bias = map(g.optional_input, (first + 15, first + 16))
        # Only the operators that have one direction list gains for layer normalization.
        self._gains = [g.optional_input(20 + gate) if states == 18 else None for gate in range(4)]
        self._h, self._c = map(g.real_input, (states, states + 1))
        self._h_tensor, self._c_tensor = map(g.input_tensor, (states, states + 1))
        self.between: Sequence[Tensor] = ()
        """How an integer layer quantizes the sum of each gate, and the input of the projection."""

    def run(self, x: Value, is_reversed: bool = False) -> Sequence[Value]:
        """The outputs, and the last two states."""
        g, batch = self._g, x.shape[1]
        self._h, self._c = g.reshape(self._h, (batch, -1)), g.reshape(self._c, (batch, self._size))
        for bias in self._biases:
            require_shape(g, bias, [self._size])
        is_plain = not (self._is_coupled or self._projection or any(self._gains))
        if (
            is_plain
            and self._activation in _INSTRUCTION_ACTIVATIONS
            and not self._h_tensor.quantization
        ):
            return self._as_instruction(x, is_reversed)
        biases = [None] * len(self._w) if any(self._gains) else self._biases
        shares = (_projected(g, x, w, bias) for w, bias in zip(self._w, biases, strict=True))
        inputs = g.concat(*map(self._saturated, shares, range(self._is_coupled, 4)), axis=2)
        step = partial(self._step, g.concat(*self._r, axis=0))
        return _unrolled(g, inputs, is_reversed, step), self._h, self._c

    def _saturated(self, sums: Value, gate: int) -> Value:
        """An integer layer holds a gate's sum in 16 bits, after each of its terms."""
        if not self.between:
            return sums
        own = self.between[gate].quantization if any(self._gains) else None
        return self._clipped(sums, 2**15 * (float(own.scale.flat[0]) if own else _GATE_SCALE))

    def _as_instruction(self, x: Value, is_reversed: bool) -> Sequence[Value]:
        g, order = self._g, (0, 3, 1, 2)
        w, r, bias = (
            g.concat(*(parts[gate] for gate in order), axis=0)
            for parts in (self._w, self._r, self._biases)
        )
        none = g.full_like(self._biases[0], 0)
        return g.lstm(
            self._h,
            self._c,
            _projected(g, x, w, bias),
            g.transpose(r, shuffle=(1, 0)),
            g.full_like(bias, 0),
            _whole_lengths(g, x),
            g.concat(*(self._peepholes[gate] or none for gate in order[:3]), axis=0),
            candidate=self._activation,
            readout=self._activation,
            cell_clip=self._cell_clip,
            reverse=is_reversed,
        )

    def _step(self, recurrent: Value, given: Value) -> Value:
        g = self._g
        sums = g.split(g.add(given, dense(g, self._h, recurrent)), len(self._w), axis=1)

        def gate(number: int) -> Value:
            y = self._saturated(sums[number - self._is_coupled], number)
            if peephole := self._peepholes[number]:
                y = self._saturated(g.add(y, g.multiply(self._c, peephole)), number)
            if gain := self._gains[number]:
                bias = self._biases[number - self._is_coupled]
                y = g.layer_normalization(y, gain, bias, epsilon=_LAYER_NORM_EPSILON)
            return activated(g, y, self._activation) if number == 2 else g.sigmoid(y)

        kept = gate(1)
        admitted = g.subtract(1, kept) if self._is_coupled else gate(0)
        c = g.add(g.multiply(kept, self._c), g.multiply(admitted, gate(2)))
        self._c = g.rounded(self._clipped(c, self._cell_clip), self._c_tensor)
        h = g.multiply(gate(3), activated(g, self._c, self._activation))
        if self._projection:
            h = g.rounded(h, self.between[4]) if self.between else h
            h = self._clipped(
                dense(g, h, self._projection, self._projection_bias), self._output_clip
            )
        self._h = g.rounded(h, self._h_tensor)
        return self._h

    def _clipped(self, x: Value, bound: float) -> Value:
        return x if bound == math.inf else self._g.clip(x, min=-bound, max=bound)


def _results(g: TfliteBuilder, outputs: Sequence[Value], *states: Value) -> list[Value]:
    """Each state gets the shape of its variable again."""
    places = g.operator.states
    shapes = (g.input_tensor(place).static_type.shape for place in places)
    return [*outputs, *map(g.reshape, states, shapes)]


def _one_step(g: TfliteBuilder) -> Value:
    x = g.real_input(0)
    return g.reshape(x, (1, *shape_of_rank(x, 2)))


def _merged(
    g: TfliteBuilder, outputs: Sequence[Value], time_major: bool, merges: bool
) -> Sequence[Value]:
    outputs = [_by_time(g, y, time_major) for y in outputs]
    return [g.concat(*outputs, axis=2)] if merges else outputs


def _refuse_inputs_from(g: TfliteBuilder, place: int) -> None:
    if any(g.node.inputs[place:]):
        raise GlowError("auxiliary inputs are not supported")


@_imports_layer("RNN", states=[4])
def rnn_step(g: TfliteBuilder, *, activation: Annotated[str, ACTIVATIONS]) -> list[Value]:
    _, h = _rnn(g, _one_step(g), 1, activation)
    return _results(g, [h], h)


@_imports_layer("UNIDIRECTIONAL_SEQUENCE_RNN", states=[4])
def rnn(
    g: TfliteBuilder, *, time_major: bool, activation: Annotated[str, ACTIVATIONS]
) -> list[Value]:
    y, h = _rnn(g, _by_time(g, g.real_input(0), time_major), 1, activation)
    return _results(g, [_by_time(g, y, time_major)], h)


@_imports_layer("BIDIRECTIONAL_SEQUENCE_RNN", states=[4, 8])
def bidirectional_rnn(
    g: TfliteBuilder,
    *,
    time_major: bool,
    merge_outputs: bool,
    activation: Annotated[str, ACTIVATIONS],
) -> list[Value]:
    _refuse_inputs_from(g, 9)
    x = _by_time(g, g.real_input(0), time_major)
    outputs, states = zip(_rnn(g, x, 1, activation), _rnn(g, x, 5, activation, True), strict=True)
    return _results(g, _merged(g, outputs, time_major, merge_outputs), *states)


def _run_lstm(
    g: TfliteBuilder,
    x: Value,
    activation: str,
    clips: tuple[float, float],
    between: Sequence[Tensor],
) -> Sequence[Value]:
    layer = _Lstm(g, 1, 18, activation, clips)
    if len(between) > 5:
        raise GlowError("an LSTM whose every sum has a scale of its own is not supported")
    if len(between) == 5 and g.input_tensor(0).quantization:
        layer.between = between
    return layer.run(x)


@_imports_layer("LSTM", states=[18, 19])
def lstm_step(
    g: TfliteBuilder,
    *,
    activation: Annotated[str, ACTIVATIONS],
    cell_clip: float,
    proj_clip: float,
    intermediates: Any,
) -> list[Value]:
    _, h, c = _run_lstm(g, _one_step(g), activation, (cell_clip, proj_clip), intermediates)
    return _results(g, [h], h, c)


@_imports_layer("UNIDIRECTIONAL_SEQUENCE_LSTM", states=[18, 19])
def lstm(
    g: TfliteBuilder,
    *,
    activation: Annotated[str, ACTIVATIONS],
    cell_clip: float,
    proj_clip: float,
    time_major: bool,
    intermediates: Any,
) -> list[Value]:
    x = _by_time(g, g.real_input(0), time_major)
    y, h, c = _run_lstm(g, x, activation, (cell_clip, proj_clip), intermediates)
    return _results(g, [_by_time(g, y, time_major)], h, c)


@_imports_layer("BIDIRECTIONAL_SEQUENCE_LSTM", states=[35, 36, 37, 38])
def bidirectional_lstm(
    g: TfliteBuilder,
    *,
    activation: Annotated[str, ACTIVATIONS],
    cell_clip: float,
    proj_clip: float,
    time_major: bool,
    merge_outputs: bool,
) -> list[Value]:
    _refuse_inputs_from(g, 39)
    x, clips = _by_time(g, g.real_input(0), time_major), (cell_clip, proj_clip)
    forward, *first = _Lstm(g, 1, 35, activation, clips).run(x)
    backward, *second = _Lstm(g, 18, 37, activation, clips).run(x, is_reversed=True)
    return _results(g, _merged(g, [forward, backward], time_major, merge_outputs), *first, *second)


@_imports_layer("SVDF", states=[4])
def svdf(g: TfliteBuilder, *, rank: int, activation: Annotated[str, ACTIVATIONS]) -> list[Value]:
    """Each filter remembers its latest responses, and weighs them by their age.

    LiteRT's integer kernel leaves the activation to the range of the output, and so does this.
    """
    x, features, by_age, state = map(g.real_input, (0, 1, 2, 4))
    (batch, _), (filters, memory) = shape_of_rank(x, 2), shape_of_rank(by_age, 2)
    newest = g.rounded(dense(g, x, features), tensor := g.input_tensor(4))
    older = take(g, g.reshape(state, (batch, filters, memory)), {2: (1, memory - 1, 1)})
    state = g.concat(older, g.reshape(newest, (batch, filters, 1)), axis=2)
    if rank < 1:
        raise GlowError("the rank must be positive")
    y = g.sum(g.reshape(g.multiply(state, by_age), (batch, filters // rank, rank * memory)), 2)
    y = g.add(y, bias) if (bias := g.optional_input(3)) else y
    return _results(g, [y if tensor.quantization else activated(g, y, activation)], state)
