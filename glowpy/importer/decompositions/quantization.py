"""Quantized values, and the scales and zero points that go with them."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.checks import require_shape
from glowpy.importer.decompositions.moving import cropped, repeated
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Shape
from glowpy.types.kinds import KIND_SETS, ElemKind


def quantize(
    g: GuardedBuilder,
    x: Value,
    scale: Value,
    zero_point: Value | None,
    kind: ElemKind,
    axis: int = 1,
    block_size: int = 0,
    saturate: bool = True,
) -> Value:
    """`round(x / scale) + zero_point` as `kind`, for `x` and `scale` in float32 or float64.

    A parameter has one entry, or one for each position on the axis. With a block size it has the
    shape of `x`, but for one entry for each block on the axis.
    """
    shape = x.type.shape
    steps = g.element_div(x, spread(g, scale, shape, axis, block_size))
    offset = zero_point and spread(g, g.cast(zero_point, x.type.kind), shape, axis, block_size)
    return round_to_quantized(g, steps, offset, kind, saturate)


def dequantize(
    g: GuardedBuilder,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    axis: int = 1,
    block_size: int = 0,
) -> Value:
    """`(x - zero_point) * scale` in float32, with parameters as for `quantize`."""

    def laid_out(parameter: Value) -> Value:
        return spread(g, g.cast(parameter, ElemKind.FLOAT32), x.type.shape, axis, block_size)

    # As bytes, weights of fewer bits can stay quantized too.
    steps = g.cast(
        g.cast(x, ElemKind.INT8) if x.type.kind.is_narrow_integer else x, ElemKind.FLOAT32
    )
    if zero_point:
        steps = g.element_sub(steps, laid_out(zero_point))
    return g.element_mul(steps, laid_out(scale))


def check_quantized_type(kind: ElemKind, zero_point: Value | None, *admitted: str) -> None:
    if not any(kind in KIND_SETS[word] for word in admitted):
        raise GlowError(f"the quantized values must be {' or '.join(admitted)}, not {kind}")
    if zero_point and zero_point.type.kind is not kind:
        raise GlowError(f"the values are {kind}, but their zero point is {zero_point.type.kind}")


def clamped(g: GuardedBuilder, x: Value, kind: ElemKind) -> Value:
    """Clip a float to the range of a low-precision type. NaN stays NaN."""
    lowest, highest = kind.limits
    return g.clip(x, min=lowest, max=highest)


def round_to_quantized(
    g: GuardedBuilder, steps: Value, zero_point: Value | None, kind: ElemKind, saturate: bool = True
) -> Value:
    """Quantize `x / scale`. Integers are rounded before the zero point is added, and saturate."""
    if not kind.is_narrow_float:
        steps, saturate = g.element_round(steps), kind.is_narrow
    if zero_point:
        steps = g.element_add(steps, g.broadcast_to(zero_point, steps.type.shape))
    return g.cast(clamped(g, steps, kind) if saturate else steps, kind)


def is_per_tensor(g: GuardedBuilder, parameter: Value, likely: bool = False) -> bool:
    return parameter.type.rank <= 1 and g.holds(parameter.type.size, "==", 1, likely)


def along(g: GuardedBuilder, parameter: Value, shape: Shape, axis: int) -> Value:
    """One number, or one for each position on an axis, ready to be broadcast to `shape`."""
    if is_per_tensor(g, parameter, likely=not -len(shape) <= axis < len(shape)):
        return g.reshape(parameter, ())
    axis = g.axis(axis, len(shape))
    require_shape(g, parameter, [shape[axis]], f"one entry, or one for each on axis {axis}")
    return g.reshape(parameter, (shape[axis], *(1 for _ in shape[axis + 1 :])))


def spread(g: GuardedBuilder, parameter: Value, shape: Shape, axis: int, block_size: int) -> Value:
    """A scale or zero point for each element of a tensor of this shape."""
    if block_size < 0:
        raise GlowError(f"block_size={block_size} is negative")
    if block_size == 0 or is_per_tensor(g, parameter):
        return g.broadcast_to(along(g, parameter, shape, axis), shape)
    axis = g.axis(axis, len(shape))
    blocks = [*shape[:axis], dims.ceil_div(shape[axis], block_size), *shape[axis + 1 :]]
    require_shape(g, parameter, blocks, f"an entry for each block of {block_size} on axis {axis}")
    times = dims.minimum(block_size, shape[axis])
    return cropped(g, repeated(g, g.reshape(parameter, blocks), axis, times), shape)
