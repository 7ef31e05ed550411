"""Decompositions of this back end's own instructions into the shared ones.

So the interpreter runs them too, and IR that was packed for one target is packed anew for another.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.formula import Formula
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu import instructions as ops
from glowpy_backends.cpu.instructions import CPUConvert, CPUDotConvolution, CPUWeightOnlyMatMul
from glowpy_backends.cpu.layout.separable import stages_of
from glowpy_backends.interpreter.lowering import convert
from glowpy_backends.interpreter.registry import expands


@expands(ops.CPUMaxSplat)
def max_splat(g: Builder, op: ops.CPUMaxSplat) -> Value:
    return g.clip(op.src, min=op.splat_value, max=math.inf)


@expands(ops.CPUConvDKKC8)
def convolution_dkkc8(g: Builder, op: ops.CPUConvDKKC8) -> Value:
    blocks, *window, lanes = op.filter.type.shape
    filter = g.reshape(g.transpose(op.filter, shuffle=(0, 4, 1, 2, 3)), (blocks * lanes, *window))
    return g.convolution(op.src, filter, op.bias, **op.members)


@expands(ops.CPUElementwise)
def elementwise(g: Builder, op: ops.CPUElementwise) -> Value:
    return apply_formula(g, op.body, op.inputs, op.dest)


@expands(ops.CPURowReduction)
def row_reduction(g: Builder, op: ops.CPURowReduction) -> Value:
    values, axis = _evaluated(g, op.body, op.inputs), len(op.body.shape) - 1
    if op.reduction == ops.RowReduction.SUM:
        return g.tensor_view(g.batched_reduce_add(values, axis=axis), op.dest.type)
    is_max = op.reduction == ops.RowReduction.MAX
    extreme = g.batched_reduce_max if is_max else g.batched_reduce_min
    return g.tensor_view(extreme(values, axes=[axis]), op.dest.type)


@expands(ops.CPUMatMul)
def mat_mul(g: Builder, op: ops.CPUMatMul) -> Value:
    *batch, rows, depth = op.lhs.type.shape
    count, columns = dims.product(batch), op.epilogue.shape[-1]
    rhs = unpacked(g, op.rhs, columns) if op.rhs.type.rank > op.lhs.type.rank else op.rhs
    if rhs.type.kind is not ElemKind.FLOAT32:
        data = constant_data(rhs)
        rhs = _as_float32(g, rhs) if data is None else g.adopt(rhs.name, data.astype("float32"))
    if op.transposed_rhs:
        rhs = g.transpose(g.reshape(rhs, (count, columns, depth)), shuffle=(0, 2, 1))
    product = g.batch_mat_mul(
        g.reshape(op.lhs, (count, rows, depth)), g.reshape(rhs, (count, depth, columns))
    )
    return apply_formula(g, op.epilogue, (product, *op.inputs), op.dest)


@expands(ops.CPUConvolution)
def convolution(g: Builder, op: ops.CPUConvolution) -> Value:
    group, filters = dims.evaluate(op.filter.type.shape[0], {}), op.epilogue.shape[-1]
    matrices = unpacked(g, op.filter, filters // group) if op.filter.type.rank == 4 else op.filter
    shape = (filters, *op.kernels, op.src.type.shape[-1] // group)
    return _convolved(g, op, g.reshape(g.transpose(matrices, shuffle=(0, 2, 1)), shape), group)


@expands(ops.CPUDepthwiseConvolution)
def depthwise_convolution(g: Builder, op: ops.CPUDepthwiseConvolution) -> Value:
    *_, depth, channels = op.filter.type.shape
    filter = g.transpose(op.filter, shuffle=(3, 0, 1, 2))
    return _convolved(g, op, filter, group=dims.evaluate(channels // depth, {}))


@expands(ops.CPUPlanarConvolution)
def planar_convolution(g: Builder, op: ops.CPUPlanarConvolution) -> Value:
    window = {name: member for name, member in op.members.items() if name != "epilogue"}
    kernels, bias = op.filter.type.shape_at({})[2:], _no_bias(g, op.filter)
    sums = g.convolution(op.src, op.filter, bias, kernels=kernels, layout="NCHW", **window)
    return apply_formula(g, op.epilogue, (sums, *op.inputs), op.dest)


@expands(ops.CPUSlidingMax)
def sliding_max(g: Builder, op: ops.CPUSlidingMax) -> Value:
    return g.sliding_max(op.src, **op.members)[0]


@expands(ops.CPURecurrent)
def recurrent(g: Builder, op: ops.CPURecurrent) -> tuple[Value, ...]:
    parts, _, size, _ = op.weights.type.shape
    by_unit = g.transpose(unpacked(g, op.weights, size), shuffle=(1, 0, 2))
    operands = op.inputs, g.reshape(by_unit, (size, parts * size)), op.bias, op.lengths
    shared: dict[str, Any] = {"candidate": op.candidate, "clip": op.clip, "reverse": op.reverse}
    if op.cell and op.peepholes:
        members = {n: m for n, m in op.members.items() if n not in ("kind", "linear_before_reset")}
        return g.lstm(op.hidden, op.cell, *operands, op.peepholes, **members)
    if op.kind == ops.RecurrentCell.RNN:
        return g.rnn(op.hidden, *operands, alphas=op.alphas[1:2], betas=op.betas[1:2], **shared)
    shared |= {"gate": op.gate, "linear_before_reset": op.linear_before_reset}
    return g.gru(op.hidden, *operands, alphas=op.alphas[:2], betas=op.betas[:2], **shared)


@expands(ops.CPUSeparableConvolution)
def separable_convolution(g: Builder, op: ops.CPUSeparableConvolution) -> Value:
    image = op.src
    for stage in stages_of(op).present:
        image = g.rebuild(stage, {stage.src: image}, stage.dest.type)
    return image


@expands(ops.CPUFilterGrad)
def filter_grad(g: Builder, op: ops.CPUFilterGrad) -> Value:
    *window, filters = op.dest.type.shape
    unused = g.splat(op.dest.type.with_shape((filters, *window)), value=0)
    _, grad, _ = g.convolution_grad(op.src, unused, op.dest_grad, **op.members)
    return g.transpose(grad, shuffle=(1, 2, 3, 0))


@expands(ops.CPUWinogradConvolution)
def winograd_convolution(g: Builder, op: ops.CPUWinogradConvolution) -> Value:
    filter = g.transpose(op.filter, shuffle=(3, 0, 1, 2))
    window = {"kernels": op.filter.type.shape[:2], "pads": op.pads, "dilation": op.dilation}
    sums = _exact_sums(g, op.src, filter, **window)
    return apply_formula(g, op.epilogue, (sums, *op.inputs), op.dest)


@expands(ops.CPUTopK)
def top_k(g: Builder, op: ops.CPUTopK) -> tuple[Value, Value]:
    return g.top_k(op.input, k=op.k, indices_type=op.indices.type)


@expands(ops.CPUGatherColumns)
def gather_columns(g: Builder, op: ops.CPUGatherColumns) -> Value:
    panels = _rows_apart(g, op.data) if op.data.type.rank == 4 else op.data
    return g.gather(g.transpose(unpacked(g, panels, op.columns), shuffle=(1, 0)), op.indices)


def _rows_apart(g: Builder, words: Value) -> Value:
    """Panels `[..., K / D, W, D]` as `[..., K, W]`."""
    *outer, steps, width, terms = words.type.shape
    first = len(outer)
    by_term = g.transpose(words, shuffle=(*range(first + 1), first + 2, first + 1))
    return g.reshape(by_term, (*outer, steps * terms, width))


def _no_bias(g: Builder, filter: Value) -> Value:
    return g.splat(filter.type.with_shape(filter.type.shape[:1]), value=0)


def _convolved(
    g: Builder, op: ops.CPUConvolution | ops.CPUDepthwiseConvolution, filter: Value, group: int
) -> Value:
    window = {
        name: member for name, member in op.members.items() if name not in ("epilogue", "sparse")
    }
    sums = g.convolution(op.src, filter, _no_bias(g, filter), group=group, **window)
    return apply_formula(g, op.epilogue, (sums, *op.inputs), op.dest)


def unpacked(g: Builder, packed: Value, columns: Dim) -> Value:
    *batch, panels, depth, width = packed.type.shape
    first = len(batch)
    swapped = g.transpose(packed, shuffle=(*range(first), first + 1, first, first + 2))
    padded = g.reshape(swapped, (*batch, depth, panels * width))
    if (data := constant_data(padded)) is not None and isinstance(columns, int):
        return g.adopt(packed.name, data[..., :columns])
    return g.extract_tensor(
        padded, padded.type.with_shape((*batch, depth, columns)), offsets=[0] * (first + 2)
    )


def apply_formula(g: Builder, formula: Formula, inputs: Sequence[Value], dest: Value) -> Value:
    return g.tensor_view(_evaluated(g, formula, inputs), dest.type)


def _evaluated(g: Builder, formula: Formula, inputs: Sequence[Value]) -> Value:
    values = {
        parameter: g.broadcast_to(g.tensor_view(given, parameter.type), formula.shape)
        for parameter, given in zip(formula.parameters, inputs, strict=True)
    }
    for step in formula.steps:
        (result,) = step.writes
        values[result] = g.rebuild(step, values, result.type.with_shape(formula.shape))
    return values[formula.result]


@expands(CPUConvert)
def conversion(g: Builder, op: CPUConvert) -> Value:
    return convert(g, op.src, op.dest.type)


@expands(CPUDotConvolution)
def dot_convolution(g: Builder, op: CPUDotConvolution) -> Value:
    groups, filters = dims.evaluate(op.filter.type.shape[0], {}), op.epilogue.shape[-1]
    by_term = _rows_apart(g, op.filter)
    by_filter = g.transpose(unpacked(g, by_term, filters // groups), shuffle=(0, 2, 1))
    filter = g.reshape(by_filter, (filters, *op.kernels, op.src.type.shape[-1] // groups))
    window = {name: op.members[name] for name in ("kernels", "strides", "pads", "dilation")}
    sums = _exact_sums(g, op.src, filter, group=groups, **window)
    return apply_formula(g, op.epilogue, (sums, *op.inputs), op.dest)


def _exact_sums(g: Builder, src: Value, filter: Value, **window: Any) -> Value:
    """Sums of integers are exact in float64, and wrap on their way from int64 to int32."""
    is_integer = src.type.kind.is_integer
    wide = ElemKind.FLOAT64 if is_integer else ElemKind.FLOAT32
    src, filter = g.astype(src, wide), g.astype(filter, wide)
    sums = g.convolution(src, filter, _no_bias(g, filter), **window)
    return g.astype(g.astype(sums, ElemKind.INT64), ElemKind.INT32) if is_integer else sums


@expands(CPUWeightOnlyMatMul)
def weight_only_mat_mul(g: Builder, op: CPUWeightOnlyMatMul) -> Value:
    weights, scales, offsets = _unpacked_weights(g, op, op.epilogue.shape[-1])
    product = g.weight_only_mat_mul(op.lhs, weights, scales, offsets, block_size=op.block_size)
    return apply_formula(g, op.epilogue, (product, *op.inputs), op.dest)


@expands(ops.CPUQuantizeBlocks)
def quantize_blocks(g: Builder, op: ops.CPUQuantizeBlocks) -> tuple[Value, Value]:
    rows, blocks, _ = op.blocks.type.shape
    values, column = g.reshape(op.src, (rows, blocks, op.block_size)), (rows, blocks, 1)
    peaks = g.reshape(g.batched_reduce_max(g.element_abs(values), axes=[2]), column)
    scales = g.element_div(peaks, g.full_like(peaks, 127))
    steps = g.element_round(g.element_div(values, g.broadcast_to(scales, values.type.shape)))
    codes = convert(g, steps, steps.type.with_kind(ElemKind.INT8))
    sums = g.reshape(g.batched_reduce_add(_as_float32(g, codes), axis=2), column)
    return g.reshape(codes, op.src.type.shape), g.concat(scales, sums, axis=2)


@expands(ops.CPUBlockMatMul)
def block_mat_mul(g: Builder, op: ops.CPUBlockMatMul) -> Value:
    (rows, depth), blocks, columns = (
        op.codes.type.shape,
        op.blocks.type.shape[1],
        op.epilogue.shape[-1],
    )
    codes = g.reshape(_as_float32(g, op.codes), (rows, blocks, depth // blocks))
    steps = g.extract_tensor(
        op.blocks, op.blocks.type.with_shape((rows, blocks, 1)), offsets=[0] * 3
    )
    lhs = g.reshape(g.element_mul(codes, g.broadcast_to(steps, codes.type.shape)), (rows, depth))
    panels = _rows_apart(g, op.weights)
    if op.nibbles:
        four = g.full_like(panels, 4)
        at_top = g.concat(g.element_shift_left(panels, four), panels, axis=2)
        panels = g.element_shift_right_logical(at_top, g.full_like(at_top, 4))
    scales = _as_float32(g, unpacked(g, op.scales, columns))
    offsets = g.full_like(scales, op.offset)
    if op.offsets:
        offsets = g.element_add(offsets, _as_float32(g, unpacked(g, op.offsets, columns)))
    weights = unpacked(g, panels, columns)
    product = g.weight_only_mat_mul(lhs, weights, scales, offsets, block_size=op.block_size)
    return apply_formula(g, op.epilogue, (product, *op.inputs), op.dest)


def _as_float32(g: Builder, value: Value) -> Value:
    return convert(g, value, value.type.with_kind(ElemKind.FLOAT32))


@expands(ops.CPUGatherMatMul)
def gather_mat_mul(g: Builder, op: ops.CPUGatherMatMul) -> Value:
    weights, scales, offsets = _unpacked_weights(g, op, op.dest.type.shape[-1])
    return g.gather_mat_mul(op.lhs, weights, op.indices, scales, offsets, block_size=op.block_size)


def _unpacked_weights(
    g: Builder, op: CPUWeightOnlyMatMul | ops.CPUGatherMatMul, columns: Dim
) -> tuple[Value, Value | None, Value | None]:
    panels = op.weights
    if op.nibbles:
        four = g.full_like(panels, 4)
        at_top = g.concat(g.element_shift_left(panels, four), panels, axis=panels.type.rank - 1)
        panels = g.element_shift_right_arithmetic(at_top, g.full_like(at_top, 4))
    scales, offsets = (
        v and _as_float32(g, unpacked(g, v, columns)) for v in (op.scales, op.offsets)
    )
    return unpacked(g, panels, columns), scales, offsets
