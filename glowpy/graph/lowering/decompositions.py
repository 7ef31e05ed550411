"""Composite instructions in terms of simpler ones, for back ends that lack them.

The built-in back ends have kernels for all of these. The rules are for float32 and float64.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from glowpy.graph.builder import Builder
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

_WIDE = (ElemKind.FLOAT32, ElemKind.FLOAT64)


def decompose(g: Builder, op: Instruction) -> Value | None:
    if type(op) not in _RULES or not any({v.type.kind for v in op.operands} == {k} for k in _WIDE):
        return None
    return _RULES[type(op)](g, op)


def _fully_connected(g: Builder, op: ops.FullyConnected) -> Value:
    return g.add(g.mat_mul(op.src, op.weights), op.bias)


def _mat_mul(g: Builder, op: ops.MatMul) -> Value:
    lhs, rhs = (g.reshape(matrix, (1, *matrix.type.shape)) for matrix in (op.lhs, op.rhs))
    return g.reshape(g.batch_mat_mul(lhs, rhs), op.dest.type.shape)


def _clip(g: Builder, op: ops.Clip) -> Value:
    raised = g.element_max(op.src, g.full_like(op.src, op.min))
    return g.element_min(raised, g.full_like(op.src, op.max))


def _leaky_relu(g: Builder, op: ops.LeakyRelu) -> Value:
    is_negative = g.element_cmp_lt(op.src, g.full_like(op.src, 0))
    return g.element_select(is_negative, _times(g, op.src, op.alpha), op.src)


def _sigmoid(g: Builder, op: ops.Sigmoid) -> Value:
    return g.element_reciprocal(_plus(g, g.element_exp(g.element_neg(op.src)), 1))


def _gelu(g: Builder, op: ops.Gelu) -> Value:
    x = op.src
    if op.approximate:
        cubic = g.element_mul(x, _plus(g, _times(g, g.element_mul(x, x), 0.044715), 1))
        curve = g.tanh(_times(g, cubic, math.sqrt(2 / math.pi)))
    else:
        curve = g.element_erf(_times(g, x, math.sqrt(0.5)))
    return g.element_mul(_times(g, x, 0.5), _plus(g, curve, 1))


def _soft_max(g: Builder, op: ops.SoftMax) -> Value:
    powers = g.element_exp(_below_peak(g, op.src))
    return g.divide(powers, _row_sums(g, powers))


def _log_soft_max(g: Builder, op: ops.LogSoftMax) -> Value:
    shifted = _below_peak(g, op.src)
    return g.subtract(shifted, g.element_log(_row_sums(g, g.element_exp(shifted))))


def _layer_normalization(g: Builder, op: ops.LayerNormalization) -> Value:
    shape, length = op.src.type.shape, op.scale.type.size
    rows = g.reshape(op.src, (dims.product(shape[: len(shape) - op.scale.type.rank]), length))

    def mean(values: Value) -> Value:
        sums = _row_sums(g, values)
        return g.element_div(sums, g.full_like(sums, length))

    centred = g.subtract(rows, mean(rows))
    deviation = _deviation(g, mean(g.element_mul(centred, centred)), op.epsilon)
    return g.add(g.multiply(g.reshape(g.divide(centred, deviation), shape), op.scale), op.bias)


def _batch_normalization(g: Builder, op: ops.BatchNormalization) -> Value:
    shape = (op.mean.type.size, *[1] * (op.src.type.rank - op.channel_idx - 1))
    factor = g.element_div(op.scale, _deviation(g, op.var, op.epsilon))
    mean, factor, bias = (g.reshape(each, shape) for each in (op.mean, factor, op.bias))
    return g.add(g.multiply(g.subtract(op.src, mean), factor), bias)


def _deviation(g: Builder, variance: Value, epsilon: float) -> Value:
    return g.element_sqrt(_plus(g, variance, epsilon))


def _plus(g: Builder, x: Value, number: float) -> Value:
    return g.element_add(x, g.full_like(x, number))


def _times(g: Builder, x: Value, number: float) -> Value:
    return g.element_mul(x, g.full_like(x, number))


def _below_peak(g: Builder, x: Value) -> Value:
    peaks = g.batched_reduce_max(x, axes=[x.type.rank - 1])
    return g.subtract(x, g.reshape(peaks, (*x.type.shape[:-1], 1)))


def _row_sums(g: Builder, x: Value) -> Value:
    return g.reshape(g.batched_reduce_add(x, axis=x.type.rank - 1), (*x.type.shape[:-1], 1))


_RULES: dict[type[Instruction], Callable[[Builder, Any], Value]] = {
    ops.FullyConnected: _fully_connected,
    ops.MatMul: _mat_mul,
    ops.Relu: lambda g, op: g.element_max(op.src, g.full_like(op.src, 0)),
    ops.Clip: _clip,
    ops.LeakyRelu: _leaky_relu,
    ops.Sigmoid: _sigmoid,
    ops.Gelu: _gelu,
    ops.ElementNeg: lambda g, op: _times(g, op.src, -1),
    ops.ElementReciprocal: lambda g, op: g.element_div(g.full_like(op.src, 1), op.src),
    ops.ElementRsqrt: lambda g, op: g.element_reciprocal(g.element_sqrt(op.src)),
    ops.SoftMax: _soft_max,
    ops.LogSoftMax: _log_soft_max,
    ops.LayerNormalization: _layer_normalization,
    ops.BatchNormalization: _batch_normalization,
}
