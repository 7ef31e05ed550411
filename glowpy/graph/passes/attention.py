"""Rules that find attention where an exporter has spelled it out.

Exporters order the reshapes, transposes and scalings in many ways. So these rules walk back from
each operand and take in whatever Attention can express, instead of matching a fixed tree.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from glowpy.graph.constant_views import constant_data
from glowpy.graph.patterns import match, node, number, uniform, var
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir import generated as ops
from glowpy.ir.shapes.attention import shuffled
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import inverse_of

RULES = Rules()
_MatMul = ops.MatMul | ops.BatchMatMul
_NAN_TO_ZERO = node(ops.ElementSelect, node(ops.ElementIsNaN, var("x")), number(0), var("x"))


@RULES.on(ops.MatMul, ops.BatchMatMul)
def recognise_attention(g: Rewriter, root: _MatMul) -> Value | None:
    if root.dest.type.kind is not ElemKind.FLOAT32 or root.lhs.type.size == 0:
        return None
    weights = _with_same_rows(g, root.lhs)
    guarded = match(g.graph, weights, _NAN_TO_ZERO)
    soft_max = g.graph.producer(guarded["x"] if guarded else weights, ops.SoftMax)
    # Weights that are wanted for their own sake have to be in memory anyway.
    is_private = g.has_one_use(weights) and g.has_one_use(root.lhs)
    if soft_max is None or not is_private or g.use_counts[soft_max.dest] > 1 + bool(guarded):
        return None
    scores = _scores(g, soft_max.src)
    if scores is None or scores.matmul.dest.type.shape != root.lhs.type.shape:
        return None

    *batch, rows, columns = axes = tuple(range(root.lhs.type.rank))
    query = _farthest(g, _Operand(scores.matmul.lhs, axes))
    key = _farthest(g, _Operand(scores.matmul.rhs, (*batch, columns, rows)))
    values = _farthest(g, _Operand(root.rhs, axes), through_scales=False)
    scale = scores.scale * query.scale * key.scale
    if not 1e-30 < abs(scale) < 1e30:
        return None
    if (shared := _unrepeated(g, key, values)) is not None:
        key, values = shared
    key = key if key.has_whole_rows else _Operand(g.transpose(key.value, shuffle=key.shuffle), axes)
    return g.attention(
        query.value,
        key.value,
        values.value,
        *(g.element_not(mask) if is_inverted else mask for mask, is_inverted in scores.masks),
        dest_type=root.dest.type,
        scale=scale,
        fill=-math.inf if scores.fill is None else scores.fill,
        zero_undefined=bool(guarded),
        scores=scores.shape,
        query_shuffle=query.shuffle,
        key_shuffle=key.shuffle,
        values_shuffle=values.shuffle,
    )


@RULES.on(ops.Transpose)
def write_attention_in_place(g: Rewriter, root: ops.Transpose) -> Value | None:
    result, last = _with_same_rows(g, root.src), root.src.type.rank - 1
    attention = g.graph.producer(result, ops.Attention)
    if attention is None or attention.dest_shuffle or root.shuffle[last] != last or last == 0:
        return None
    if not (g.has_one_use(result) and g.has_one_use(root.src)):
        return None
    undo = inverse_of(root.shuffle)
    moved: Value = g.rebuild(attention, {}, root.dest.type, dest_shuffle=undo)
    return moved


@dataclass(frozen=True)
class _Scores:
    matmul: _MatMul
    scale: float = 1.0
    masks: tuple[tuple[Value, bool], ...] = ()
    """Each with whether it is true where the score is replaced."""
    shape: Shape = ()
    fill: float | None = None


def _scores(g: Rewriter, value: Value, most_masks: int = 4) -> _Scores | None:
    """Match `value` as a matmul that is scaled and then masked."""
    value = _with_same_rows(g, value)
    if not g.has_one_use(value):
        return None
    if plain := _scaled_matmul(g, value):
        return plain
    for unmasked, mask, is_inverted, fill in _maskings(g, value) if most_masks else ():
        inner = _scores(g, unmasked, most_masks - 1)
        if inner is None or inner.shape not in ((), value.type.shape):
            continue
        if fill is not None and inner.fill not in (None, fill):
            continue
        mask = _unbroadcast(g, mask)
        data = constant_data(mask)
        if fill is None and (uniform(g.graph, mask) == 0 or (data is not None and not data.any())):
            return inner
        masks, fill = (*inner.masks, (mask, is_inverted)), inner.fill if fill is None else fill
        return replace(inner, masks=masks, shape=value.type.shape, fill=fill)
    return None


def _scaled_matmul(g: Rewriter, value: Value) -> _Scores | None:
    scale = 1.0
    while g.has_one_use(value) and (scaled := _scaled(g, value)):
        value, scale = _with_same_rows(g, scaled[0]), scale * scaled[1]
    producer = g.graph.producers.get(value)
    if isinstance(producer, _MatMul) and g.has_one_use(value):
        return _Scores(producer, scale)
    return None


def _maskings(g: Rewriter, value: Value) -> Iterator[tuple[Value, Value, bool, float | None]]:
    """Each way to read `value` as scores and a mask, with the mask's sense and its fill."""
    match g.graph.producers.get(value):
        case ops.ElementAdd(lhs=a, rhs=b):
            yield from ((a, b, False, None), (b, a, False, None))
        case ops.ElementSelect(cond=mask, lhs=a, rhs=b):
            for scores, other, is_inverted in ((a, b, False), (b, a, True)):
                if isinstance(fill := uniform(g.graph, other), int | float):
                    yield scores, mask, is_inverted, fill


def _unbroadcast(g: Rewriter, mask: Value) -> Value:
    if (broadcast := g.graph.producer(mask, ops.Broadcast)) is None:
        return mask
    own, full = broadcast.src.type.shape, mask.type.shape
    is_plain = own[-1] == full[-1] and all(a in (1, b) for a, b in zip(own, full, strict=True))
    return broadcast.src if is_plain else mask


@dataclass(frozen=True)
class _Operand:
    """Represents `scale * transpose(value, shuffle)`, whose leading axes may be split further."""

    value: Value
    shuffle: tuple[int, ...]
    scale: float = 1.0

    @property
    def has_whole_rows(self) -> bool:
        return self.shuffle[-1] == len(self.shuffle) - 1

    @property
    def shape(self) -> Shape:
        return shuffled(self.value.type.shape, self.shuffle)


def _farthest(g: Rewriter, start: _Operand, through_scales: bool = True) -> _Operand:
    """The earliest form of the operand whose rows are contiguous, or else the one given."""
    best, operand = start, _earlier(g, start, through_scales)
    while operand is not None:
        best = operand if operand.has_whole_rows else best
        operand = _earlier(g, operand, through_scales)
    return best


def _earlier(g: Rewriter, operand: _Operand, through_scales: bool) -> _Operand | None:
    match g.graph.producers.get(operand.value):
        case ops.Transpose(src=src, shuffle=inner):
            return replace(operand, value=src, shuffle=shuffled(inner, operand.shuffle))
        case ops.TensorView(src=src):
            shuffle = _before_reshape(operand.value.type.shape, operand.shuffle, src.type.shape)
            return None if shuffle is None else replace(operand, value=src, shuffle=shuffle)
    if through_scales and (scaled := _scaled(g, operand.value)):
        return replace(operand, value=scaled[0], scale=operand.scale * scaled[1])
    return None


def _before_reshape(
    shape: Shape, shuffle: tuple[int, ...], earlier: Shape
) -> tuple[int, ...] | None:
    """The shuffle that reads the same matrices from the earlier shape, if there is one."""
    leading = len(shape) - 2
    if shuffle[:leading] == tuple(range(leading)):  # Then they may be regrouped in any way.
        shape = (dims.product(shape[:leading]), *shape[leading:])
        shuffle = (0, *(axis - leading + 1 for axis in shuffle[leading:]))
    parts = _parts(shape, earlier)
    if parts is None or any(len(parts[axis]) != 1 for axis in shuffle[-2:]):
        return None
    return tuple(part for axis in shuffle for part in parts[axis])


def _parts(coarse: Shape, fine: Shape) -> list[range] | None:
    """For each coarse axis, the fine ones that make it up. Spare axes of size 1 join the first."""
    parts, end = list[range](), len(fine)
    for axis in reversed(range(len(coarse))):
        starts = range(end - 1, -1, -1) if axis else [0]
        fitting = (start for start in starts if dims.product(fine[start:end]) == coarse[axis])
        if (start := next(fitting, end if coarse[axis] == 1 and axis else None)) is None:
            return None
        parts.append(range(start, end))
        end = start
    return parts[::-1]


def _unrepeated(g: Rewriter, key: _Operand, values: _Operand) -> tuple[_Operand, _Operand] | None:
    """The keys and values before each matrix of both was repeated for a group of heads."""
    found: list[tuple[_Operand, Dim]] = []
    for operand in (key, values):
        broadcast = g.graph.producer(operand.value, ops.Broadcast)
        if broadcast is None or not operand.has_whole_rows:
            return None
        before = replace(operand, value=broadcast.src)
        own, full = before.shape, operand.shape
        kept = next((axis for axis, size in enumerate(own) if size != full[axis]), len(own))
        if set(own[kept:-2]) != {1} or own[-2:] != full[-2:]:
            return None
        found.append((before, dims.product(full[kept:-2])))
    (key, group), (values, values_group) = found
    return (key, values) if group == values_group and isinstance(group, int) else None


def _scaled(g: Rewriter, value: Value) -> tuple[Value, float] | None:
    """Match `value` as another value times a number."""
    for kind in (ops.ElementMul, ops.ElementDiv):
        found = match(g.graph, value, node(kind, var("x"), number("by")))
        if found and isinstance(by := found["by"], int | float) and by != 0:
            return found["x"], by if kind is ops.ElementMul else 1 / by
    return None


def _with_same_rows(g: Rewriter, value: Value) -> Value:
    """`value` before any reshape that leaves its last axis alone."""
    while (view := g.graph.producer(value, ops.TensorView)) is not None:
        before, after = view.src.type, value.type
        if before.size != after.size or before.shape[-1:] != after.shape[-1:]:
            break
        value = view.src
    return value
