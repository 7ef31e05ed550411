"""Recurrent layers. Each direction is one matmul for all steps, then one instruction."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.arrays.slicing import repeated, take
from glowpy.importer.decompositions.checks import require_shape, shape_of_rank
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.quantization import dequantize_linear, dynamic_quantize_linear
from glowpy.importer.onnx.recurrent_activations import activation_members
from glowpy.importer.onnx.registry import Floats, Strings, imports
from glowpy.ir.value import Value
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType

_REVERSED = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


@imports("RNN")
def rnn(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    sequence_lens: Value | None = None,
    initial_h: Value | None = None,
    *,
    activations: Strings = ("Tanh", "Tanh"),
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    clip: float = math.inf,
    direction: Annotated[str, _REVERSED] = "forward",
    hidden_size: int | None = None,
    layout: bool = False,
) -> list[Value]:
    layer = _Layer(g, x, w, r, b, sequence_lens, direction, hidden_size, layout, parts=1)
    members = activation_members(
        ["candidate"], layer.directions, activations, activation_alpha, activation_beta
    )
    return layer.run(partial(g.rnn, clip=clip), {"initial_h": initial_h}, members)


@imports("GRU")
def gru(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    sequence_lens: Value | None = None,
    initial_h: Value | None = None,
    *,
    activations: Strings = (),
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    clip: float = math.inf,
    direction: Annotated[str, _REVERSED] = "forward",
    hidden_size: int | None = None,
    layout: bool = False,
    linear_before_reset: int = 0,
) -> list[Value]:
    layer = _Layer(g, x, w, r, b, sequence_lens, direction, hidden_size, layout, parts=3)
    members = activation_members(
        ["gate", "candidate"], layer.directions, activations, activation_alpha, activation_beta
    )
    cell = partial(g.gru, clip=clip, linear_before_reset=linear_before_reset != 0)
    return layer.run(cell, {"initial_h": initial_h}, members)


@imports("LSTM")
def lstm(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    sequence_lens: Value | None = None,
    initial_h: Value | None = None,
    initial_c: Value | None = None,
    p: Value | None = None,
    *,
    activations: Strings = (),
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    clip: float = math.inf,
    direction: Annotated[str, _REVERSED] = "forward",
    hidden_size: int | None = None,
    layout: bool = False,
    input_forget: bool = False,
) -> list[Value]:
    layer = _Layer(g, x, w, r, b, sequence_lens, direction, hidden_size, layout, parts=4)
    cell = partial(g.lstm, clip=clip, input_forget=input_forget)
    return _run_lstm(
        layer, cell, initial_h, initial_c, p, activations, activation_alpha, activation_beta
    )


@imports("com.microsoft.DynamicQuantizeLSTM")
def dynamic_quantize_lstm(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    sequence_lens: Value | None = None,
    initial_h: Value | None = None,
    initial_c: Value | None = None,
    p: Value | None = None,
    w_scale: Value | None = None,
    w_zero: Value | None = None,
    r_scale: Value | None = None,
    r_zero: Value | None = None,
    *,
    activations: Strings = (),
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    clip: float = math.inf,
    direction: Annotated[str, _REVERSED] = "forward",
    hidden_size: int | None = None,
    input_forget: bool = False,
) -> list[Value]:
    """X is quantized once, for an integer matmul, and each sequence's h in every step."""
    if not (w_scale and w_zero and r_scale and r_zero):
        raise GlowError("it needs a scale and a zero point for each of W and R")
    w, r = _dequantized(g, w, w_scale, w_zero), _dequantized(g, r, r_scale, r_zero)
    x = dequantize_linear(g, *dynamic_quantize_linear(g, x))
    layer = _Layer(g, x, w, r, b, sequence_lens, direction, hidden_size, False, parts=4)
    cell = partial(g.lstm, clip=clip, input_forget=input_forget, quantize_hidden=True)
    return _run_lstm(
        layer, cell, initial_h, initial_c, p, activations, activation_alpha, activation_beta
    )


def _dequantized(g: OnnxBuilder, codes: Value, scale: Value, zero: Value) -> Value:
    """From `[directions, inputs, columns]` to LSTM's layout. A scale may be one column's."""
    directions, inputs, columns = shape_of_rank(codes, 3)
    is_by_column = len(shape_of_rank(scale, 1, 2)) == 2
    require_shape(g, scale, (directions, columns) if is_by_column else [directions])
    require_shape(g, zero, scale.type.shape)
    scale, zero = (
        g.reshape(y, [y.type.size]) if is_by_column else repeated(g, y, 0, columns)
        for y in (scale, zero)
    )
    rows = g.reshape(g.transpose(codes, shuffle=(0, 2, 1)), (directions * columns, inputs))
    return g.reshape(dequantize_linear(g, rows, scale, zero, axis=0), (directions, columns, inputs))


def _run_lstm(
    layer: _Layer,
    cell: Callable[..., Sequence[Value]],
    initial_h: Value | None,
    initial_c: Value | None,
    p: Value | None,
    activations: Strings,
    alphas: Floats,
    betas: Floats,
) -> list[Value]:
    roles = ["gate", "candidate", "readout"]
    members = activation_members(roles, layer.directions, activations, alphas, betas)
    peepholes = layer.per_direction("P", p, [3 * layer.size])
    return layer.run(
        cell,
        {"initial_h": initial_h, "initial_c": initial_c},
        (own | {"peepholes": peephole} for own, peephole in zip(members, peepholes, strict=True)),
    )


class _Layer:
    """What the three operators share. `parts` counts the blocks of hidden_size rows in W."""

    def __init__(
        self,
        g: OnnxBuilder,
        x: Value,
        w: Value,
        r: Value,
        b: Value | None,
        lengths: Value | None,
        direction: str,
        hidden_size: int | None,
        is_batch_first: bool,
        parts: int,
    ) -> None:
        if x.type.rank != 3 or r.type.rank != 3:
            raise GlowError(f"X is {x.type} and R is {r.type}, but both need rank 3")
        self._g, self._kind, self._is_batch_first = g, x.type.kind, is_batch_first
        self._reversed, self._lengths = _REVERSED[direction], lengths
        self._x = widened(g, self._swapped_if_batch_first(x))
        self.directions = len(self._reversed)
        self.size = r.type.shape[2] if hidden_size is None else hidden_size
        self._width = parts * self.size
        self._w = self.per_direction("W", w, (self._width, x.type.shape[2]))
        self._r = self.per_direction("R", r, (self._width, self.size))
        self._b = self.per_direction("B", b, [2 * self._width])

    def per_direction(self, name: str, stacked: Value | None, shape: Sequence[Dim]) -> list[Value]:
        """The slices of an input whose first axis is the direction. One that is absent is zero."""
        g, full = self._g, (self.directions, *shape)
        if stacked is None:
            return [g.splat(self._x.type.with_shape(shape), value=0)] * self.directions
        problem = f"{name} is {stacked.type}, but must be {self._kind} of shape {list(full)}"
        if (stacked.type.kind, stacked.type.rank) != (self._kind, len(full)):
            raise GlowError(problem)
        for actual, wanted in zip(stacked.type.shape, full, strict=True):
            g.require(Condition(actual, "==", wanted), problem)
        stacked = widened(g, g.reshape(stacked, full))
        return [g.reshape(take(g, stacked, {0: (d, 1, 1)}), shape) for d in range(self.directions)]

    def run(
        self,
        cell: Callable[..., Sequence[Value]],
        initial: Mapping[str, Value | None],
        keywords: Iterable[Mapping[str, Any]],
    ) -> list[Value]:
        """Y, and the final value of each state. `cell` gets keywords for each direction."""
        g, (steps, batch, _) = self._g, self._x.type.shape
        states = [
            self.per_direction(
                name, state and self._swapped_if_batch_first(state), (batch, self.size)
            )
            for name, state in initial.items()
        ]
        lengths = self._lengths or g.splat(TensorType("int32", [batch]), value=steps)
        runs = [
            cell(*(state[d] for state in states), *self._operands(d), lengths, reverse=back, **own)
            for d, (back, own) in enumerate(zip(self._reversed, keywords, strict=True))
        ]
        outputs, *finals = zip(*runs, strict=True)
        y = self._stacked(outputs, axis=1)
        y = g.transpose(y, shuffle=(2, 0, 1, 3)) if self._is_batch_first else y
        lasts = (self._stacked(final, axis=0) for final in finals)
        return [y, *(self._swapped_if_batch_first(self._unless_empty(last)) for last in lasts)]

    def _operands(self, direction: int) -> tuple[Value, Value, Value]:
        """The instruction's Inputs, Weights and Bias."""
        g, width, (steps, batch, features) = self._g, self._width, self._x.type.shape
        w, r = (g.transpose(weights[direction], shuffle=(1, 0)) for weights in (self._w, self._r))
        w_bias, r_bias = (take(g, self._b[direction], {0: (at, width, 1)}) for at in (0, width))
        projected = g.fully_connected(g.reshape(self._x, (steps * batch, features)), w, w_bias)
        return g.reshape(projected, (steps, batch, width)), r, r_bias

    def _stacked(self, results: Sequence[Value], axis: int) -> Value:
        g, shape = self._g, results[0].type.shape
        first, *others = (g.reshape(part, (*shape[:axis], 1, *shape[axis:])) for part in results)
        return g.cast(g.concat(first, *others, axis=axis) if others else first, self._kind)

    def _unless_empty(self, last: Value) -> Value:
        """ONNX is silent on a sequence_lens of 0. ONNX Runtime gives zeros, and so does this."""
        if self._lengths is None:
            return last
        g, lengths = self._g, self._g.reshape(self._lengths, (last.type.shape[1], 1))
        is_empty = g.broadcast_to(
            g.element_cmp_eq(lengths, g.full_like(lengths, 0)), last.type.shape
        )
        return g.element_select(is_empty, g.full_like(last, 0), last)

    def _swapped_if_batch_first(self, value: Value) -> Value:
        return self._g.transpose(value, shuffle=(1, 0, 2)) if self._is_batch_first else value
