"""Quantized values, and the scales and zero points that go with them."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.checks import require_shape
from glowpy.ir.value import Value
from glowpy.types.dims import Shape
from glowpy.types.kinds import KIND_SETS, ElemKind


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
