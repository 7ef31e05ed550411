"""Keeps images channels-last through group and instance normalization.

Exporters write these over a view `[batch, groups, the rest]` of a channels-first image, which would
cost two transposes. As plain arithmetic, the last step also fuses with the activation after it.
"""

from __future__ import annotations

from glowpy.graph.patterns import uniform
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir import generated as ops
from glowpy.ir.value import Value
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

RULES = Rules()


@RULES.on(ops.LayerNormalization)
def normalize_channels_last(g: Rewriter, node: ops.LayerNormalization) -> Value | None:
    is_plain = uniform(g.graph, node.scale) == 1 and uniform(g.graph, node.bias) == 0
    transpose = _grouped_image(g, node.src)
    if transpose is None or not is_plain or node.scale.ndim != 1:
        return None
    x, (batch, groups, count) = transpose.src, node.src.type.shape
    channels = x.type.shape[-1]

    def mean(values: Value) -> Value:
        """Along a row of the image first, so that threads can share the rows."""
        for axis in reversed(range(1, x.ndim - 1)):
            values = g.batched_reduce_add(values, axis=axis)
        by_group = g.reshape(values, (batch, groups, channels // groups))
        total = g.reshape(g.batched_reduce_add(by_group, axis=2), (batch, groups, 1))
        return g.element_div(total, g.splat(total.type, value=count))

    def spread(statistic: Value) -> Value:
        each = _for_each_channel(g, statistic, groups, channels)
        return g.broadcast_to(g.reshape(each, (batch, *[1] * (x.ndim - 2), channels)), x.type.shape)

    centre = mean(x)
    centred = g.element_sub(x, spread(centre))
    variance = mean(g.element_mul(centred, centred))
    factor = g.element_rsqrt(g.element_add(variance, g.full_like(variance, node.epsilon)))
    # Sharing `centred` would keep it in memory. Spelled otherwise, it fuses into both its readers.
    result = g.element_mul(g.element_add(x, spread(g.element_neg(centre))), spread(factor))
    return g.reshape(g.transpose(result, shuffle=transpose.shuffle), node.dest.type.shape)


@RULES.on(ops.ElementMul, ops.ElementAdd)
def scale_groups_as_channels(g: Rewriter, node: ops.ElementMul | ops.ElementAdd) -> Value | None:
    """Done on the image itself, it lets the transpose sink further."""
    transpose, repeating = _grouped_image(g, node.lhs), g.graph.producer(node.rhs)
    if transpose is None or (image := transpose.dest) is node.lhs:
        return None
    if isinstance(repeating, ops.Splat):
        operand = g.splat(image.type, value=repeating.value)
    elif isinstance(repeating, ops.Broadcast) and repeating.src.type.shape[-1] == 1:
        each = _for_each_channel(g, repeating.src, node.lhs.type.shape[1], image.type.shape[1])
        shape = (*each.type.shape, *[1] * (image.ndim - 2))
        operand = g.broadcast_to(g.reshape(each, shape), image.type.shape)
    else:
        return None
    result = g.rebuild(node, {node.lhs: image, node.rhs: operand}, image.type)
    return g.reshape(result, node.dest.type.shape)


def _grouped_image(g: Rewriter, rows: Value) -> ops.Transpose | None:
    """The move to channels-first, if the value is that image as `[batch, groups, the rest]`."""
    view = g.graph.producer(rows, ops.TensorView)
    transpose = g.graph.producer(view.src if view else rows, ops.Transpose)
    if transpose is None or rows.ndim != 3 or rows.type.kind is not ElemKind.FLOAT32:
        return None
    image, last = transpose.dest.type, transpose.dest.ndim - 1
    if (
        last < 2
        or transpose.shuffle != (0, last, *range(1, last))
        or image.kind is not rows.type.kind
    ):
        return None
    (batch, groups, _), channels = rows.type.shape, image.shape[1]
    is_fixed = isinstance(groups, int) and isinstance(channels, int) and groups > 0
    is_whole = rows.type.size == image.size and batch == image.shape[0]
    return transpose if is_fixed and is_whole and channels % groups == 0 else None


def _for_each_channel(g: Rewriter, by_group: Value, groups: Dim, channels: Dim) -> Value:
    """`[batch, groups, 1]` as `[batch, channels]`."""
    batch = by_group.type.shape[0]
    repeated = g.broadcast_to(by_group, (batch, groups, channels // groups))
    return g.reshape(repeated, (batch, channels))
