"""Lowers matmuls, convolutions and attention for `precision="bfloat16"`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from glowpy.graph.builder import Builder
from glowpy.graph.lowering.expansion import expand
from glowpy.ir.function import Function
from glowpy.ir.generated import (
    Attention,
    Convolution,
    FullyConnected,
    MatMul,
    WeightOnlyMatMul,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.layout.dots import Dot, find_dot
from glowpy_backends.cpu.passes.conversions import converted
from glowpy_backends.cpu.passes.dot_products import (
    convolved,
    layer_of,
)
from glowpy_backends.cpu.passes.matmul import (
    lower_winograd,
)
from glowpy_backends.cpu.passes.sparsity import with_sparse_input
from glowpy_backends.cpu.target import Target


def use_bfloat16(function: Function, target: Target, allows_winograd: bool) -> None:
    """Lets attention and the products with constant weights round their operands."""
    if (dot := find_dot(target, ElemKind.BFLOAT16)) is None:
        return
    function.instructions = [
        op.clone(may_round=True) if isinstance(op, Attention) else op for op in function
    ]
    if allows_winograd:
        # It often wins even in float32. A direct sum in bfloat16 is priced as a sparse one.
        expand(function, partial(lower_winograd, set(function), target))
    sparse = with_sparse_input(function) if target.skips_zeros else set()
    expand(function, lambda g, op: _in_bfloat16(target, g, dot, op, op in sparse))


def _in_bfloat16(
    target: Target, g: Builder, dot: Dot, op: Instruction, is_sparse: bool
) -> Value | None:
    is_unscaled = (
        isinstance(op, WeightOnlyMatMul) and op.weights.type.kind.is_float and not op.reads[2:]
    )
    if not (is_unscaled or isinstance(op, MatMul | FullyConnected | Convolution)):
        return None
    if op.writes[0].type.kind is not ElemKind.FLOAT32:
        return None
    if (layer := layer_of(g, op)) is None or layer.is_depthwise:
        return None
    rounded = replace(layer, src=converted(g, layer.src, dot.left), is_sparse=is_sparse)
    sums = convolved(target, g, dot, rounded, layer.filter.astype(dot.right.dtype), (dot.left,))
    for bias in op.reads[2:]:
        sums = g.add(sums, bias)
    return sums
