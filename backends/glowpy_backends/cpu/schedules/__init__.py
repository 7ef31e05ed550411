"""Schedules: functions that build the loop IR of an instruction for a target."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, get_args

from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy_backends.cpu.instructions import (
    CPUConvolution,
    CPUDepthwiseConvolution,
    CPUDotConvolution,
    CPUElementwise,
    CPUFilterGrad,
    CPUGatherColumns,
    CPUGatherMatMul,
    CPUMatMul,
    CPURowReduction,
    CPUWeightOnlyMatMul,
    CPUWinogradConvolution,
)
from glowpy_backends.cpu.schedules import (
    attention,
    convolution,
    copies,
    depthwise,
    elementwise,
    experts,
    filter_grad,
    gathering,
    generators,
    indexing,
    integers,
    linear_attention,
    low_precision,
    matrix,
    ordering,
    pool_grads,
    pooling,
    recurrent,
    reductions,
    rows,
    scans,
    trees,
    updates,
    winograd,
)
from glowpy_backends.cpu.schedules.kernel_builder import Scheduled
from glowpy_backends.cpu.schedules.symbols import CanonicalForm
from glowpy_backends.cpu.target import Target
from glowpy_backends.strided import REARRANGEMENTS

Schedule = Callable[[Any, Target], Sequence[Scheduled] | None]
"""Gives the kernels to call in order, or None to leave the instruction to the interpreter."""

_SCHEDULES: dict[type[Instruction], Schedule] = {
    CPUElementwise: elementwise.elementwise,
    CPUMatMul: matrix.mat_mul,
    CPUConvolution: convolution.convolution,
    CPUDepthwiseConvolution: depthwise.depthwise_convolution,
    CPUDotConvolution: low_precision.dot_convolution,
    CPUWeightOnlyMatMul: low_precision.weight_only_mat_mul,
    CPUGatherMatMul: experts.gather_mat_mul,
    CPUWinogradConvolution: winograd.winograd_convolution,
    ops.Attention: attention.attention,
    CPURowReduction: reductions.row_reduction,
    **dict.fromkeys(get_args(reductions.Reducing), reductions.column_reduction),
    ops.BatchedReduceProd: scans.reduction,
    ops.CumSum: scans.scan,
    ops.CumProd: scans.scan,
    ops.ArgMax: ordering.arg_extreme,
    ops.ArgMin: ordering.arg_extreme,
    ops.TopK: ordering.top_k,
    ops.TreeEnsemble: trees.tree_ensemble,
    ops.NonZero: indexing.non_zero,
    ops.CountNonZero: indexing.count_non_zero,
    ops.GatherND: indexing.gather_nd,
    ops.ScatterData: indexing.scatter_data,
    ops.GatherElements: indexing.gather_elements,
    ops.ScatterElements: indexing.scatter_elements,
    ops.ConvertTo: integers.widen_sub_byte,
    ops.ElementPow: integers.power,
    ops.Iota: generators.iota,
    ops.RandomUniform: generators.random_uniform,
    ops.Gather: gathering.gather,
    ops.WeightedGather: gathering.weighted_gather,
    CPUGatherColumns: gathering.gather_columns,
    ops.MaxPool: pooling.pool,
    ops.AvgPool: pooling.pool,
    ops.RNN: recurrent.rnn,
    ops.GRU: recurrent.gru,
    ops.LSTM: recurrent.lstm,
    ops.LinearAttention: linear_attention.linear_attention,
    ops.SoftMax: rows.soft_max,
    ops.LogSoftMax: rows.log_soft_max,
    ops.LayerNormalization: rows.layer_normalization,
    CPUFilterGrad: filter_grad.filter_grad,
    ops.MaxPoolWithArgmax: pool_grads.max_pool_with_argmax,
    ops.MaxPoolWithArgmaxGrad: pool_grads.max_pool_grad,
    ops.AvgPoolGrad: pool_grads.avg_pool_grad,
    ops.SGDUpdate: updates.sgd,
    ops.AdamUpdate: updates.adam,
    ops.CheckFinite: updates.check_finite,
    **dict.fromkeys(REARRANGEMENTS, copies.rearrangement),
}


def schedule(op: Instruction, target: Target) -> Sequence[Scheduled] | None:
    if (build := _SCHEDULES.get(type(op))) is None:
        return None
    canonical = CanonicalForm(op)
    parts = build(canonical.op, target)
    return None if parts is None else [canonical.restored(part) for part in parts]
