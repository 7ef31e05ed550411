"""Recurrent layers. Each direction is one matmul for all steps, then one instruction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.importer.torch.builder import AtenBuilder
from glowpy.importer.torch.operators.matrices import linear
from glowpy.importer.torch.operators.movement import swap_axes
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind

Cell = Callable[..., Sequence[Value]]


def _layers(
    g: AtenBuilder,
    cell: Cell,
    gates: Sequence[int],
    x: Value,
    states: Sequence[Value],
    parameters: Sequence[Value],
    has_biases: bool,
    layers: int,
    dropout: float,
    is_training: bool,
    is_bidirectional: bool,
    is_batch_first: bool,
) -> list[Value]:
    """`gates` lists PyTorch's blocks of weights in the order that the instruction has them."""
    directions, each = 1 + is_bidirectional, 4 if has_biases else 2
    if (dropout and is_training) or len(parameters) != layers * directions * each:
        raise GlowError("dropout and projections are not supported")
    x = widened(g, swap_axes(g, x, 0, int(is_batch_first)))
    steps, batch, _ = x.shape
    lengths, finals = g.operand(steps, ElemKind.INT32, (batch,)), []

    def reordered(blocks: Value) -> Value:
        parts = g.split(widened(g, blocks), len(gates))
        return g.concat(*(parts[gate] for gate in gates), axis=0)

    for layer in range(layers):
        outputs = []
        for place in range(layer * directions, (layer + 1) * directions):
            w, r, *biases = map(reordered, parameters[place * each : (place + 1) * each])
            w_bias, r_bias = biases or [g.operand(0, x.type.kind, w.shape[:1])] * 2
            starts = (g.operate("[]", widened(g, state), place) for state in states)
            operands = linear(g, x, w, w_bias), swap_axes(g, r), r_bias, lengths
            output, *lasts = cell(*starts, *operands, reverse=bool(place % directions))
            outputs.append(output)
            finals.append(lasts)
        x = g.concat(*outputs, axis=2)
    return [swap_axes(g, x, 0, int(is_batch_first)), *map(g.stack, zip(*finals, strict=True))]


@imports("lstm.input")
def lstm(g: AtenBuilder, x: Value, states: Sequence[Value], *rest: Any) -> list[Value]:
    peepholes = g.operand(0, widened(g, x).type.kind, (3 * states[1].shape[2],))
    return _layers(g, partial(g.lstm, peepholes=peepholes), (0, 3, 1, 2), x, states, *rest)


@imports("gru.input")
def gru(g: AtenBuilder, x: Value, state: Value, *rest: Any) -> list[Value]:
    return _layers(g, partial(g.gru, linear_before_reset=True), (1, 0, 2), x, [state], *rest)


def _rnn(activation: str, g: AtenBuilder, x: Value, state: Value, *rest: Any) -> list[Value]:
    return _layers(g, partial(g.rnn, candidate=activation), (0,), x, [state], *rest)


imports("rnn_tanh.input")(partial(_rnn, "TANH"))
imports("rnn_relu.input")(partial(_rnn, "RELU"))
