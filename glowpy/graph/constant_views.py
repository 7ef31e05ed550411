"""Folds transposes, reshapes and slices of constants to numpy views, which copy no weights."""

from __future__ import annotations

from glowpy.ir.generated import Slice, TensorView, Transpose
from glowpy.ir.instruction import Instruction
from glowpy.ir.shapes.memory import view_start
from glowpy.ir.value import Storage, Value
from glowpy.support.arrays import Array
from glowpy.types import dims


def constant_data(value: Value) -> Array | None:
    return value.data if value.storage is Storage.CONSTANT else None


def is_all(value: Value, number: int) -> bool:
    data = constant_data(value)
    return data is not None and bool((data == number).all())


def is_matrix(value: Value) -> bool:
    """Whether several axes are longer than 1. That tells weights from scales and zero points."""
    return sum(size != 1 for size in value.type.shape) > 1


def rearranged_constant(node: Instruction) -> Array | None:
    """The node's result, if all that it does is to rearrange a constant."""
    if (
        not isinstance(node, (Transpose, TensorView, Slice))
        or (data := constant_data(node.src)) is None
    ):
        return None
    if isinstance(node, Transpose):
        return data.transpose(node.shuffle)
    if isinstance(node, Slice):
        return _sliced(node, data)
    start, size = view_start(node), node.ty.size
    if not isinstance(start, int) or not node.ty.is_static:
        return None
    if size != data.size:
        data = data.reshape(-1)[start : dims.evaluate(start + size, {})]
    return data.reshape(node.ty.shape_at({}))


def _sliced(node: Slice, data: Array) -> Array | None:
    if dims.free_symbols(*node.starts, *node.dest.type.shape) or 0 in node.steps or not node.steps:
        return None
    from_starts = data[
        tuple(slice(a, None, b) for a, b in zip(node.starts, node.steps, strict=True))
    ]
    return from_starts[tuple(map(slice, node.dest.type.shape))]
