"""Roughly how long a kernel takes. By this the runtime keeps a long call open to Ctrl-C."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim

_CYCLES_PER_ELEMENT, _CYCLES_PER_TERM = 50, 8
_SORTING_TERMS = 256
"""For each element. Most of it is waiting for memory."""


def cost_of(op: Instruction) -> Dim:
    """In cycles. It had better be too high than too low."""
    cost: Dim = _CYCLES_PER_ELEMENT * sum(value.type.size for value in op.operands)
    terms = _TERMS.get(type(op))
    return cost + _CYCLES_PER_TERM * terms(op) if terms else cost


def _row_size(value: Value) -> Dim:
    return dims.product(value.type.shape[1:])


def _longest_axis(value: Value) -> Dim:
    return reduce(dims.maximum, value.type.shape)


_PRODUCTS = (
    *(ops.MatMul, ops.BatchMatMul, ops.IntegerMatMul),
    *(ops.WeightOnlyMatMul, ops.GatherMatMul),
)
_LAYERS = (
    *(ops.FullyConnected, ops.RowwiseQuantizedFullyConnected),
    *(ops.DynamicQuantizedFullyConnected, ops.DynamicRowwiseQuantizedFullyConnected),
)
_CONVOLUTIONS = (
    *(ops.Convolution, ops.Convolution3D, ops.ConvTranspose),
    *(ops.IntegerConvolution, ops.ChannelwiseQuantizedConvolution),
)
_GRADIENTS = ops.ConvolutionGrad, ops.Convolution3DGrad
_POOLS = ops.MaxPool, ops.AvgPool, ops.MaxPoolWithArgmax, ops.AvgPoolGrad
_RECURRENT = ops.LSTM, ops.GRU

# The instructions whose work outgrows their operands, each with how many terms it combines.
_TERMS: dict[type[Instruction], Callable[[Any], Dim]] = {
    **dict.fromkeys(_PRODUCTS, lambda op: op.dest.type.size * op.lhs.type.shape[-1]),
    **dict.fromkeys(_LAYERS, lambda op: op.dest.type.size * _row_size(op.src)),
    **dict.fromkeys(_CONVOLUTIONS, lambda op: op.dest.type.size * _row_size(op.filter)),
    **dict.fromkeys(_GRADIENTS, lambda op: 2 * op.dest_grad.type.size * _row_size(op.filter)),
    **dict.fromkeys(_POOLS, lambda op: op.dest.type.size * dims.product(op.kernels)),
    **dict.fromkeys(_RECURRENT, lambda op: op.dest.type.size * _longest_axis(op.weights)),
    ops.Attention: lambda op: (op.query.type.size + op.dest.type.size) * _longest_axis(op.key),
    ops.LinearAttention: lambda op: 4 * op.dest.type.size * op.key.type.shape[-1],
    ops.Determinant: lambda op: op.src.type.size * op.src.type.shape[-1],
    ops.TopK: lambda op: op.input.type.size * dims.minimum(op.k, _SORTING_TERMS),
    ops.RankRows: lambda op: op.dest.type.size * _SORTING_TERMS,
    ops.NonMaxSuppression: lambda op: op.scores.type.size * op.max_output_boxes_per_class,
    ops.TreeEnsemble: lambda op: op.src.type.shape[0] * op.roots.type.size * op.depth,
}
