"""Convolutions and matrix products of quantized operands.

Each becomes its float64 counterpart on the codes less their offsets. Those are whole numbers, so
the sum is exact in any order while it stays below 2^53: two million products of 16-bit codes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from glowpy.graph.builder import Builder
from glowpy.ir import generated as ops
from glowpy.ir.value import Value
from glowpy.types.tensors import TensorType
from glowpy_backends.interpreter.kernels.convolution import activate
from glowpy_backends.interpreter.lowering import convert
from glowpy_backends.interpreter.registry import expands

_LOWEST_CODE, _HIGHEST_CODE = -128, 127


@dataclass(frozen=True)
class Steps:
    """A quantized tensor in float64: how many steps each element is from zero, and their size."""

    counts: Value
    scale: Value
    """One for the whole tensor, or one for each row or channel."""


def dot_product(
    g: Builder,
    multiply: Callable[..., Value],
    data: Steps,
    weights: Steps,
    bias: Steps | None = None,
) -> Value:
    """The real value of an integer sum of products, which the bias joins as an integer too."""
    unit = g.multiply(data.scale, weights.scale)
    operands = [data.counts, weights.counts]
    if bias is not None:
        real_bias = g.element_mul(bias.counts, _spread(g, bias.scale, bias.counts))
        operands.append(g.element_round(g.element_div(real_bias, _spread(g, unit, real_bias))))
    total = multiply(*operands)
    return g.element_mul(total, _spread(g, unit, total))


@expands(ops.MatMul, ops.BatchMatMul, ops.FullyConnected, ops.Convolution3D)
def product(
    g: Builder, op: ops.MatMul | ops.BatchMatMul | ops.FullyConnected | ops.Convolution3D
) -> Value | None:
    if not op.dest.type.kind.is_quantized:
        return None
    multiply = partial(getattr(g, op.mnemonic), **op.members)
    real = dot_product(g, multiply, *(_by_tensor(g, value) for value in op.reads))
    return g.quantize(real, op.dest.type)


@expands(ops.Convolution)
def convolution(g: Builder, op: ops.Convolution) -> Value | None:
    if not op.dest.type.kind.is_quantized:
        return None
    convolve = partial(g.convolution, **_window(op), dilation=op.dilation, layout=op.layout)
    real = dot_product(g, convolve, *(_by_tensor(g, value) for value in op.reads))
    return g.quantize(activate(g, op, real), op.dest.type)


@expands(ops.ChannelwiseQuantizedConvolution)
def channelwise_convolution(g: Builder, op: ops.ChannelwiseQuantizedConvolution) -> Value:
    filter = _by_channel(g, op.filter, op.filter_scales, op.filter_offsets, axis=0)
    bias = _by_channel(g, op.bias, op.bias_scales, op.bias_offsets, axis=0)
    is_planar = op.src.type.rank == 4
    convolve = partial(g.convolution, dilation=op.dilation) if is_planar else g.convolution_3d
    real = dot_product(g, partial(convolve, **_window(op)), _by_tensor(g, op.src), filter, bias)
    return g.quantize(activate(g, op, real), op.dest.type)


@expands(ops.RowwiseQuantizedFullyConnected)
def rowwise_fully_connected(g: Builder, op: ops.RowwiseQuantizedFullyConnected) -> Value:
    columns = g.transpose(op.weights, shuffle=(1, 0))
    weights = _by_channel(g, columns, op.scales, op.offsets, axis=1)
    real = dot_product(g, g.fully_connected, _by_tensor(g, op.src), weights, _by_tensor(g, op.bias))
    return g.quantize(real, op.dest.type)


@expands(ops.DynamicQuantizedFullyConnected, ops.DynamicRowwiseQuantizedFullyConnected)
def dynamic_fully_connected(
    g: Builder, op: ops.DynamicQuantizedFullyConnected | ops.DynamicRowwiseQuantizedFullyConnected
) -> Value:
    """The bias is a float here, so it is added to the real value."""
    if isinstance(op, ops.DynamicRowwiseQuantizedFullyConnected):
        weights = _by_channel(g, op.weights, op.scales, op.offsets, axis=1)
    else:
        weights = _by_tensor(g, op.weights)
    data = _quantize_rows(g, _wide(g, op.src))
    total = g.mat_mul(data.counts, weights.counts)
    unit = g.element_mul(_spread(g, data.scale, total, axis=0), _spread(g, weights.scale, total))
    real = g.element_add(g.element_mul(total, unit), _spread(g, _wide(g, op.bias), total))
    return convert(g, real, op.dest.type)


def _window(op: ops.Convolution | ops.ChannelwiseQuantizedConvolution) -> dict[str, Any]:
    """The members that every convolution has."""
    return {"kernels": op.kernels, "strides": op.strides, "pads": op.pads, "group": op.group}


def _by_tensor(g: Builder, value: Value) -> Steps:
    assert value.type.scale is not None
    scale = g.constant("scale", value.type.scale)
    return Steps(_codes(g, value, less=value.type.offset), scale)


def _by_channel(g: Builder, value: Value, scales: Value, offsets: Value, axis: int) -> Steps:
    codes = _codes(g, value, less=0)
    return Steps(g.element_sub(codes, _spread(g, _wide(g, offsets), codes, axis)), _wide(g, scales))


def _quantize_rows(g: Builder, rows: Value) -> Steps:
    """Each row in the smallest steps with which it fits the codes of an int8."""
    low, high = g.batched_reduce_min(rows, axes=[1]), g.batched_reduce_max(rows, axes=[1])
    scale = g.element_max(
        g.element_div(low, g.full_like(low, _LOWEST_CODE)),
        g.element_div(high, g.full_like(high, _HIGHEST_CODE)),
    )
    # Any scale suits a row of zeros or an empty one, as long as it can be divided by.
    is_usable = g.element_cmp_lt(g.full_like(scale, 0), scale)
    scale = g.element_select(is_usable, scale, g.full_like(scale, 1))
    return Steps(g.element_round(g.element_div(rows, _spread(g, scale, rows, axis=0))), scale)


def _codes(g: Builder, value: Value, less: int) -> Value:
    """With a scale of 1, the real values are the codes less the offset."""
    unscaled = TensorType(value.type.kind, value.type.shape, scale=1, offset=less)
    return _wide(g, g.tensor_view(value, unscaled))


def _wide(g: Builder, value: Value) -> Value:
    return convert(g, value, value.type.with_kind("float64"))


def _spread(g: Builder, value: Value, like: Value, axis: int = -1) -> Value:
    """A scalar, or a vector that runs along `axis`, repeated to the shape of `like`."""
    shape = like.type.shape
    if value.type.rank:
        value = g.reshape(value, (shape[axis], *(1 for _ in shape[axis:][1:])))
    return g.broadcast_to(value, shape)
