"""Quantized values, and the scales and zero points that go with them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from glowpy.errors import GlowError
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.checks import require_shape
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
    lay_out = partial(laid_out, g, shape=x.type.shape, axis=axis, block_size=block_size)
    parameters = lay_out(scale), zero_point and lay_out(zero_point)
    axis, block_size = _blocks(g, parameters, axis, block_size)
    type = x.type.with_kind(kind)
    return g.quantize_linear(
        x, *parameters, dest_type=type, axis=axis, block_size=block_size, saturate=saturate
    )


def dequantize(
    g: GuardedBuilder,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    axis: int = 1,
    block_size: int = 0,
) -> Value:
    """`(x - zero_point) * scale` in float32, with parameters as for `quantize`."""
    if x.type.kind.is_narrow_integer:  # As bytes, weights of fewer bits can stay quantized too.
        x, zero_point = g.cast(x, ElemKind.INT8), zero_point and g.cast(zero_point, ElemKind.INT8)
    lay_out = partial(laid_out, g, shape=x.type.shape, axis=axis, block_size=block_size)
    parameters = lay_out(g.cast(scale, ElemKind.FLOAT32)), zero_point and lay_out(zero_point)
    axis, block_size = _blocks(g, parameters, axis, block_size)
    return g.dequantize_linear(x, *parameters, axis=axis, block_size=block_size)


def check_quantized_type(kind: ElemKind, zero_point: Value | None, *admitted: str) -> None:
    if not any(kind in KIND_SETS[word] for word in admitted):
        raise GlowError(f"the quantized values must be {' or '.join(admitted)}, not {kind}")
    if zero_point and zero_point.type.kind is not kind:
        raise GlowError(f"the values are {kind}, but their zero point is {zero_point.type.kind}")


def clamped(g: GuardedBuilder, x: Value, kind: ElemKind) -> Value:
    """Clip a float to the range of a low-precision type. NaN stays NaN."""
    lowest, highest = kind.limits
    return g.clip(x, min=lowest, max=highest)


def is_per_tensor(g: GuardedBuilder, parameter: Value, likely: bool = False) -> bool:
    return parameter.type.rank <= 1 and g.holds(parameter.type.size, "==", 1, likely)


def along(g: GuardedBuilder, parameter: Value, shape: Shape, axis: int) -> Value:
    """One number, or one for each position on an axis, ready to be broadcast to `shape`."""
    if is_per_tensor(g, parameter, likely=not -len(shape) <= axis < len(shape)):
        return g.reshape(parameter, ())
    axis = g.axis(axis, len(shape))
    require_shape(g, parameter, [shape[axis]], f"one entry, or one for each on axis {axis}")
    return g.reshape(parameter, (shape[axis], *(1 for _ in shape[axis + 1 :])))


def laid_out(
    g: GuardedBuilder, parameter: Value, shape: Shape, axis: int, block_size: int
) -> Value:
    """A scale or zero point as the instructions take it: a scalar, or of the tensor's rank."""
    if block_size < 0:
        raise GlowError(f"block_size={block_size} is negative")
    if block_size == 0 or is_per_tensor(g, parameter):
        own = (parameter := along(g, parameter, shape, axis)).type.shape
        return g.reshape(parameter, (*[1] * (len(shape) - len(own)), *own) if own else ())
    axis = g.axis(axis, len(shape))
    blocks = [*shape[:axis], dims.ceil_div(shape[axis], block_size), *shape[axis + 1 :]]
    require_shape(g, parameter, blocks, f"an entry for each block of {block_size} on axis {axis}")
    return g.reshape(parameter, blocks)


def _blocks(
    g: GuardedBuilder, parameters: Iterable[Value | None], axis: int, block_size: int
) -> tuple[int, int]:
    """The members Axis and BlockSize. Scalar parameters heed neither, so the axis may be any."""
    rank = max(parameter.type.rank for parameter in parameters if parameter)
    return (g.axis(axis, rank), block_size) if rank and block_size > 1 else (0, 1)
