"""Rules that remove or merge nodes that only move data."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.graph.constant_views import constant_data
from glowpy.graph.patterns import node, var
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir.generated import Broadcast, Concat, Copy, Slice, Splat, TensorView, Transpose
from glowpy.ir.instruction import Instruction
from glowpy.ir.shapes.memory import view_start
from glowpy.ir.value import Value

RULES = Rules()


@RULES.on(Copy)
def drop_copy(g: Rewriter, node: Copy) -> Value | None:
    """A copy of a state is how a graph updates it without the update lasting."""
    return None if g.is_state(node.src) else node.src


@RULES.on(Broadcast, TensorView)
def drop_identity(g: Rewriter, node: Broadcast | TensorView) -> Value | None:
    return node.src if node.src.type == node.results[0].type else None


@RULES.on(Concat)
def drop_lone_concat(g: Rewriter, node: Concat) -> Value | None:
    return node.inputs[0] if len(node.inputs) == 1 else None


@RULES.on(Slice)
def slice_to_view(g: Rewriter, node: Slice) -> Value | None:
    """A slice is contiguous if it cuts one axis, and keeps one element of every axis before it."""
    axes = zip(node.dest.type.shape, node.src.type.shape, strict=True)
    cut = max((axis for axis, (kept, size) in enumerate(axes) if kept != size), default=0)
    is_contiguous = set(node.dest.type.shape[:cut]) <= {1} and set(node.steps) <= {1}
    if not is_contiguous or node.dest.type.size == 0:
        return None
    if not all(isinstance(start, int) for start in node.starts):
        return None  # It might be empty and start anywhere, which a view may not.
    return g.tensor_view(node.src, node.dest.type, node.starts) if node.src.type.is_static else None


@RULES.on(TensorView)
def merge_views(g: Rewriter, node: TensorView) -> Value | None:
    inner = g.graph.producer(node.src, TensorView)
    if inner is None or view_start(node) != 0:
        return None
    if inner.src.type == node.ty:
        return inner.src
    return g.tensor_view(inner.src, node.ty, inner.offsets)


@RULES.on(node(Transpose, node(Transpose, var("x"), shuffle=var("inner")), shuffle=var("outer")))
def merge_transposes(g: Rewriter, x: Value, inner: Sequence[int], outer: Sequence[int]) -> Value:
    """Two permutations in a row are one permutation."""
    shuffle = [inner[axis] for axis in outer]
    return x if shuffle == sorted(shuffle) else g.transpose(x, shuffle=shuffle)


@RULES.on(Transpose)
def transpose_to_reshape(g: Rewriter, node: Transpose) -> Value | None:
    """Moving only axes of size 1 leaves every element where it is."""
    moved = [axis for axis in node.shuffle if node.src.type.shape[axis] != 1]
    return g.reshape(node.src, node.dest.type.shape) if moved == sorted(moved) else None


@RULES.on(Broadcast)
def merge_broadcasts(g: Rewriter, node: Broadcast) -> Value | None:
    inner = g.graph.producer(node.src, Broadcast)
    return g.broadcast(inner.src, node.dest.type) if inner else None


@RULES.on(Broadcast)
def broadcast_scalar_to_splat(g: Rewriter, node: Broadcast) -> Value | None:
    data, kind = constant_data(node.src), node.src.type.kind
    if data is None or data.size != 1 or kind.group not in ("float", "integer", "bool"):
        return None
    return g.splat(node.dest.type, value=data.item())


@RULES.on(Broadcast, Slice, TensorView, Transpose)
def move_splat(g: Rewriter, node: Instruction) -> Value | None:
    """However a uniform tensor is rearranged, it stays uniform."""
    splat, result = g.graph.producer(node.reads[0], Splat), node.results[0]
    if splat is None or result.type.kind.is_quantized:
        return None
    return g.splat(result.type, value=splat.value)
