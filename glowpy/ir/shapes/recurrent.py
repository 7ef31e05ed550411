"""Shape rules for recurrent layers."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.recurrent import GRU, LSTM, RNN, LinearAttention
from glowpy.types.tensors import TensorType


def _layer(op: RNN | GRU | LSTM, check: Checker, parts: int, activations: int) -> list[TensorType]:
    """The types of Dest, Hidden and Sums."""
    steps, batch, _ = check.rank(op.inputs, 3)
    size, _ = check.rank(op.weights, 2)
    check.shape(op.weights, (size, parts * size))
    check.shape(op.inputs, (steps, batch, parts * size))
    check.shape(op.bias, [parts * size])
    check.shape(op.lengths, [batch])
    check.shape(op.hidden, (batch, size))
    check.length("Alphas", op.alphas, activations)
    check.length("Betas", op.betas, activations)
    check.that(op.clip >= 0, "Clip must be at least 0")
    dest = op.inputs.type.with_shape((steps, batch, size))
    return [dest, op.hidden.type, op.bias.type]


def rnn(op: RNN, check: Checker) -> list[TensorType]:
    return _layer(op, check, parts=1, activations=1)


def gru(op: GRU, check: Checker) -> list[TensorType]:
    return _layer(op, check, parts=3, activations=2)


def lstm(op: LSTM, check: Checker) -> list[TensorType]:
    dest, hidden, sums = _layer(op, check, parts=4, activations=3)
    check.shape(op.cell, hidden.shape)
    check.shape(op.peepholes, [3 * dest.shape[2]])
    return [dest, hidden, op.cell.type, sums]


def linear_attention(op: LinearAttention, check: Checker) -> tuple[TensorType, TensorType]:
    batch, steps, heads, groups, depth = check.rank(op.query, 5)
    width = check.rank(op.values, 4)[3]
    check.shape(op.state, (batch, heads, depth, width))
    for operand, size in ((op.key, depth), (op.decay, depth), (op.values, width)):
        check.shape(operand, (batch, steps, heads, size))
    if op.rate:
        check.shape(op.rate, (batch, steps, heads))
    return op.query.type.with_shape((batch, steps, heads, groups, width)), op.state.type
