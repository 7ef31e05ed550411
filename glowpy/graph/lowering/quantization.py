"""The arithmetic that QuantizeLinear and DequantizeLinear stand for."""

from __future__ import annotations

from glowpy.graph.arrays.slicing import repeated, take
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data, is_all, is_matrix
from glowpy.ir.generated import DequantizeLinear, QuantizeLinear
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Shape
from glowpy.types.kinds import ElemKind

BYTES = (ElemKind.INT8, ElemKind.UINT8)
REAL = (ElemKind.FLOAT32, ElemKind.FLOAT64, ElemKind.INT32)
"""The element types that hold the difference of any two 8-bit integers exactly."""


def expand_quantize(g: Builder, op: QuantizeLinear) -> Value:
    kind = op.dest.type.kind
    steps = quantized_steps(g, op.src, *_parameters(g, op), rounds=not kind.is_narrow_float)
    # A conversion to an ordinary integer saturates by itself.
    if kind.is_narrow_integer or (kind.is_narrow_float and op.saturate):
        lowest, highest = kind.limits
        steps = g.clip(steps, min=lowest, max=highest)
    return g.astype(steps, kind)


def expand_dequantize(g: Builder, op: DequantizeLinear) -> Value:
    return real_values(g, g.astype(op.src, op.dest.type.kind), *_parameters(g, op))


def quantized_steps(
    g: Builder, real: Value, scale: Value | None, zero_point: Value | None, rounds: bool = True
) -> Value:
    """Quantized values, still in the type of `real`, which the parameters have too."""
    steps = g.element_div(real, scale) if scale else real
    steps = g.element_round(steps) if rounds else steps
    return g.element_add(steps, zero_point) if zero_point else steps


def real_values(g: Builder, steps: Value, scale: Value | None, zero_point: Value | None) -> Value:
    """The inverse of `quantized_steps`."""
    centred = g.element_sub(steps, zero_point) if zero_point else steps
    return g.element_mul(centred, scale) if scale else centred


def without_nan(g: Builder, real: Value) -> Value:
    """Quantize gives the zero point for NaN, as it does for 0. QuantizeLinear gives 0."""
    return g.element_select(g.element_is_nan(real), g.full_like(real, 0), real)


def converted(g: Builder, value: Value, kind: ElemKind) -> Value:
    """A constant zero point is converted at once, so that later passes still see a constant."""
    data, is_exact = constant_data(value), value.type.kind in BYTES and kind in REAL
    if data is not None and is_exact and not is_matrix(value):
        return g.adopt(value.name, data.astype(kind.dtype))
    return g.astype(value, kind)


def spread(g: Builder, parameter: Value, shape: Shape, axis: int = 0, block_size: int = 1) -> Value:
    """A scale or zero point for each element of a tensor of this shape."""
    data, own = constant_data(parameter), parameter.type.shape
    if data is not None and data.size == 1:
        return g.splat(parameter.type.with_shape(shape), value=data.item())
    if block_size > 1 and own and own[axis] != 1:
        whole = repeated(g, parameter, axis, dims.minimum(block_size, shape[axis]))
        parameter = take(g, whole, {axis: (0, shape[axis], 1)})
    return g.broadcast_to(parameter, shape)


def _parameters(
    g: Builder, op: QuantizeLinear | DequantizeLinear
) -> tuple[Value | None, Value | None]:
    """The scale and the zero point, of the real tensor's type. None for one that has no effect."""

    def in_full(parameter: Value | None, neutral: int | None) -> Value | None:
        if parameter is None or (neutral is not None and is_all(parameter, neutral)):
            return None
        kind, data = op.scale.type.kind, constant_data(parameter)
        if data is not None and kind.is_float:  # Constants have been folded by now.
            parameter = g.adopt(parameter.name, data.astype(kind.dtype, copy=False))
        real = converted(g, parameter, kind)
        return spread(g, real, op.src.type.shape, op.axis, op.block_size)

    has_signed_zero = op.dest.type.kind.is_narrow_float
    return in_full(op.scale, 1), in_full(op.zero_point, None if has_signed_zero else 0)
