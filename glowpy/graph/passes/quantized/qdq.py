"""Recognises and builds the quantize and dequantize (QDQ) steps of 8-bit tensors.

An importer writes them as plain arithmetic, and the simplifier may then have dropped a scale of 1
or a zero point of 0. These are the only functions that know that form.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data, rearranged_constant
from glowpy.graph.patterns import Pattern, either, match, node, var
from glowpy.ir.generated import (
    Broadcast,
    ConvertTo,
    ElementAdd,
    ElementDiv,
    ElementMul,
    ElementRound,
    ElementSub,
    Splat,
    TensorView,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind

BYTES = (ElemKind.INT8, ElemKind.UINT8)
# The element types that hold the difference of any two 8-bit integers exactly.
_REAL = (ElemKind.FLOAT32, ElemKind.FLOAT64, ElemKind.INT32)


def _optionally(op: type[Instruction], operand: Pattern, parameter: str) -> Pattern:
    return either(node(op, operand, var(parameter)), operand)


_CENTRED = _optionally(ElementSub, node(ConvertTo, var("source")), "zero_point")
_DEQUANTIZED = _optionally(ElementMul, _CENTRED, "scale")
_STEPS = node(ElementRound, _optionally(ElementDiv, var("source"), "scale"))
_QUANTIZED = node(ConvertTo, _optionally(ElementAdd, _STEPS, "zero_point"))


class QuantParams(NamedTuple):
    """A quantized value `q` means `(q - zero_point) * scale`. The zero point has the type of `q`.

    Each is a scalar, or a constant with the tensor's rank and size 1 wherever it repeats.
    """

    scale: Value
    zero_point: Value

    def varies_only_on(self, *axes: int) -> bool:
        sizes = (*enumerate(self.scale.type.shape), *enumerate(self.zero_point.type.shape))
        return all(size == 1 or axis in axes for axis, size in sizes)

    def equals(self, other: QuantParams) -> bool:
        return _same(self.scale, other.scale) and _same(self.zero_point, other.zero_point)

    def dequantize(self, g: Builder, integers: Value) -> Value:
        real = g.convert_to(integers, integers.type.with_kind(self.scale.type.kind))
        if not is_all(self.zero_point, 0):
            real = g.subtract(real, converted(g, self.zero_point, real.type.kind))
        return real if is_all(self.scale, 1) else g.multiply(real, self.scale)

    def quantize(self, g: Builder, real: Value, nan_to_zero_point: bool = False) -> Value:
        """NaN gives 0, or with `nan_to_zero_point` the zero point."""
        steps = g.element_round(real if is_all(self.scale, 1) else g.divide(real, self.scale))
        if nan_to_zero_point:
            steps = g.element_select(g.element_is_nan(steps), g.full_like(steps, 0), steps)
        if not is_all(self.zero_point, 0):
            steps = g.add(steps, converted(g, self.zero_point, real.type.kind))
        return converted(g, steps, self.zero_point.type.kind)


def dequantized(g: Builder, real: Value) -> tuple[Value, QuantParams] | None:
    """The 8-bit tensor that `real` is dequantized from, with its parameters."""
    if (found := match(g.graph, real, _DEQUANTIZED)) is None:
        return None
    return _with_params(g, found, found["source"].type.kind, real.type.kind)


def quantized(g: Builder, integers: Value) -> tuple[Value, QuantParams] | None:
    """The real tensor that the 8-bit `integers` are quantized from, with their parameters."""
    if (found := match(g.graph, integers, _QUANTIZED)) is None:
        return None
    return _with_params(g, found, integers.type.kind, found["source"].type.kind)


def converted(g: Builder, value: Value, kind: ElemKind) -> Value:
    """A constant zero point is converted at once, so that the rules still see a constant."""
    if value.type.kind is kind:
        return value
    data, is_exact = constant_data(value), value.type.kind in BYTES and kind in _REAL
    if data is not None and is_exact and not is_matrix(value):
        return g.adopt(value.name, data.astype(kind.dtype))
    return g.convert_to(value, value.type.with_kind(kind))


def is_all(value: Value, number: int) -> bool:
    data = constant_data(value)
    return data is not None and bool((data == number).all())


def is_matrix(value: Value) -> bool:
    """Whether several axes are longer than 1. That tells weights from scales and zero points."""
    return sum(size != 1 for size in value.type.shape) > 1


def repeated_constant(g: Builder, value: Value) -> Array | None:
    """What the value holds, if that is known, with size 1 on the axes along which it repeats."""
    match g.graph.producers.get(value):
        case Splat(value=int() | float() as number):
            return np.array(number, value.type.dtype)
        case Broadcast(src=value):
            pass
        case TensorView(src=whole) as view if g.graph.producer(whole, Broadcast):
            # The scales of blocks, which are too many to be worth folding.
            return rearranged(g, view, repeated_constant(g, whole))
    data = constant_data(value)
    return None if data is None else _compact(data)


def rearranged(g: Builder, node: Instruction, repeated: Array | None) -> Array | None:
    """What a view, a slice or a transpose gives, if `repeated` fills its operand."""
    source = node.reads[0]
    if repeated is None or not source.type.is_static:
        return None
    spread = g.adopt(source.name, np.broadcast_to(repeated, source.type.shape_at({})))
    data = rearranged_constant(node.clone({source: spread}))
    return None if data is None else _compact(_found_repeating(data))


def _found_repeating(data: Array) -> Array:
    """numpy copies where it cannot reshape a broadcast, and that hides the repetitions."""
    for axis, stride in enumerate(data.strides):
        lines = np.moveaxis(data, axis, 0)
        # The last line alone usually tells.
        if stride and all((part == lines[:1]).all() for part in (lines[-1:], lines)):
            data = np.moveaxis(lines[:1], 0, axis)
    return data


def _compact(data: Array) -> Array:
    """Without the repetitions that numpy's broadcasting gave it."""
    data = data[(..., *(slice(None if stride else 1) for stride in data.strides))]
    return data.reshape(()) if data.size == 1 else data


def _with_params(
    g: Builder, found: dict[str, Value], stored: ElemKind, real: ElemKind
) -> tuple[Value, QuantParams] | None:
    if stored not in BYTES or real not in _REAL:
        return None
    scale = _parameter(g, found["scale"]) if "scale" in found else _scalar(g, 1, real)
    given = found.get("zero_point")
    zero_point = _zero_point(g, given, stored) if given else _scalar(g, 0, stored)
    return (found["source"], QuantParams(scale, zero_point)) if scale and zero_point else None


def _scalar(g: Builder, number: int, kind: ElemKind) -> Value:
    return g.adopt(str(number), np.array(number, kind.dtype))


def _parameter(g: Builder, value: Value) -> Value | None:
    """A constant, or one number that is computed at run time."""
    if (data := repeated_constant(g, value)) is not None:
        return g.adopt(value.name, data)
    number = _before_broadcast(g, value)
    return g.reshape(number, ()) if number.type.size == 1 else None


def _zero_point(g: Builder, value: Value, kind: ElemKind) -> Value | None:
    """The zero point in the quantized type, if it is sure to be exact in that type."""
    if (data := repeated_constant(g, value)) is not None:
        fits = np.array_equal(data, np.clip(np.rint(data), *kind.limits))
        return g.adopt(value.name, data.astype(kind.dtype)) if fits else None
    conversion = g.graph.producer(_before_broadcast(g, value), ConvertTo)
    if conversion is None or conversion.input.type.kind is not kind:
        return None
    return _parameter(g, conversion.input)


def _before_broadcast(g: Builder, value: Value) -> Value:
    while isinstance(step := g.graph.producers.get(value), Broadcast | TensorView):
        if step.src.type.size != 1:
            break
        value = step.src
    return value


def _same(a: Value, b: Value) -> bool:
    x, y = constant_data(a), constant_data(b)
    return a is b or (a.type == b.type and x is not None and y is not None and np.array_equal(x, y))
