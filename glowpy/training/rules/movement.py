"""Gradients of instructions that only move data."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from glowpy.graph.builder import Builder
from glowpy.graph.terms import Term
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.shapes.memory import view_start
from glowpy.ir.value import Value
from glowpy.training.differentiation import Gradients, gradient
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType, inverse_of


@gradient(ops.Transpose)
def transpose(g: Builder, node: ops.Transpose, grad: Value) -> Gradients:
    return [g.transpose(grad, shuffle=inverse_of(node.shuffle))]


@gradient(ops.Flip)
def flip(g: Builder, node: ops.Flip, grad: Value) -> Gradients:
    return [g.flip(grad, axis=node.axis)]


@gradient(ops.TensorView)
def view(g: Builder, node: ops.TensorView, grad: Value) -> Gradients:
    src = node.src.type
    if node.ty.size != src.size:
        flat = g.reshape(grad, [node.ty.size])
        grad = _amid_zeros(g, flat, src.with_shape([src.size]), [view_start(node)])
    return [g.reshape(grad, src.shape)]


@gradient(ops.Broadcast)
def broadcast(g: Builder, node: ops.Broadcast, grad: Value) -> Gradients:
    own, full = node.src.type.shape, node.dest.type.shape
    repeated = [axis for axis, size in enumerate(own) if size != full[axis]]
    for axis in repeated:
        if own[axis] != 1:  # A symbol, which is 1 in some calls and the full size in others.
            shape = grad.type.shape
            copies = dims.floor_div(full[axis], dims.maximum(own[axis], 1))
            grad = g.reshape(grad, (*shape[:axis], copies, own[axis], *shape[axis + 1 :]))
            grad = g.batched_reduce_add(grad, axis=axis)
    return [Term(g, grad).sum(*(axis for axis in repeated if own[axis] == 1)).value]


@gradient(ops.Concat)
def concat(g: Builder, node: ops.Concat, grad: Value) -> Gradients:
    starts = accumulate((part.type.shape[node.axis] for part in node.inputs), initial=0)
    axes = range(grad.type.rank)
    return [
        g.extract_tensor(grad, part.type, offsets=[start if a == node.axis else 0 for a in axes])
        for part, start in zip(node.inputs, starts, strict=False)
    ]


@gradient(ops.ExtractTensor)
def extract(g: Builder, node: ops.ExtractTensor, grad: Value) -> Gradients:
    return [_amid_zeros(g, grad, node.src.type, node.offsets)]


@gradient(ops.Slice)
def strided_slice(g: Builder, node: ops.Slice, grad: Value) -> Gradients:
    # An empty slice may start anywhere, which a block may not.
    is_inside = node.dest.type.size != 0 and all(isinstance(start, int) for start in node.starts)
    if is_inside and set(node.steps) <= {1}:
        return [_amid_zeros(g, grad, node.src.type, node.starts)]
    return by_origins(g, node, grad)


@gradient(ops.InsertTensor)
def insert(g: Builder, node: ops.InsertTensor, grad: Value) -> Gradients:
    if node.count > 1:
        return by_origins(g, node, grad)
    kept = g.insert_tensor(grad, g.full_like(node.src, 0), offsets=node.offsets)
    return [kept, g.extract_tensor(grad, node.src.type, offsets=node.offsets)]


@gradient(ops.SpaceToDepth, ops.ResizeNearest, ops.GatherND)
def by_origins(g: Builder, node: Instruction, grad: Value) -> Gradients:
    """For any node whose result's every element is a copy of one among its float operands.

    Run on the elements' serial numbers, the node itself tells where each came from.
    """
    floats = [value for value in node.reads if value.type.kind.is_float]
    *starts, total = accumulate((value.type.size for value in floats), initial=0)
    numbers = {
        value: (Term(g, g.iota(value.type.with_kind("int64"))) + start).value
        for value, start in zip(floats, starts, strict=True)
    }
    is_update = node.results[0] in node.reads
    origins = g.rebuild(node, numbers, *([] if is_update else [grad.type.with_kind("int64")]))
    sums = summed_at(g, origins, grad, grad.type.with_shape([total]))
    shares = {
        value: g.tensor_view(sums, value.type, [start])
        for value, start in zip(floats, starts, strict=True)
    }
    return [shares.get(value) for value in node.reads]


def summed_at(g: Builder, positions: Value, addends: Value, type: TensorType) -> Value:
    """Scatter-add each addend into zeros, at its flat position."""
    count = positions.type.size
    zeros = g.splat(type.with_shape([type.size]), value=0)
    positions, addends = g.reshape(positions, (count, 1)), g.reshape(addends, [count])
    return g.reshape(g.scatter_data(zeros, positions, addends, cumulative=True), type.shape)


def _amid_zeros(g: Builder, block: Value, type: TensorType, offsets: Sequence[Dim]) -> Value:
    return g.insert_tensor(g.splat(type, value=0), block, offsets=offsets)
