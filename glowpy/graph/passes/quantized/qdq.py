"""Reads and builds the QuantizeLinear and DequantizeLinear (QDQ) nodes of integer tensors."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data, rearranged_constant
from glowpy.graph.lowering.quantization import BYTES, REAL
from glowpy.graph.patterns import Pattern, either, match, node, var
from glowpy.ir.generated import (
    Broadcast,
    ConvertTo,
    DequantizeLinear,
    ElementMul,
    ElementSub,
    QuantizeLinear,
    Splat,
    TensorView,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind


def _optionally(op: type[Instruction], operand: Pattern, parameter: str) -> Pattern:
    return either(node(op, operand, var(parameter)), operand)


_CENTRED = _optionally(ElementSub, node(ConvertTo, var("integers")), "zero_point")
_CAST_AND_SCALED = _optionally(ElementMul, _CENTRED, "scale")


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
        return g.dequantize_linear(integers, *self)

    def quantize(self, g: Builder, real: Value) -> Value:
        type = real.type.with_kind(self.zero_point.type.kind)
        return g.quantize_linear(real, *self, dest_type=type)


def dequantized(
    g: Builder, real: Value, kinds: Collection[ElemKind] = BYTES
) -> tuple[Value, QuantParams] | None:
    """The integers that `real` is dequantized from, with their parameters."""
    if (op := g.graph.producer(real, DequantizeLinear)) is None:
        return _cast_and_scaled(g, real, kinds)
    params = _params_of(g, op, op.src.type.kind) if op.src.type.kind in kinds else None
    return (op.src, params) if params else None


def byte_params(g: Builder, op: QuantizeLinear) -> QuantParams | None:
    """The parameters of a quantization to 8-bit integers."""
    return _params_of(g, op, op.dest.type.kind) if op.dest.type.kind in BYTES else None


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


def _params_of(
    g: Builder, op: QuantizeLinear | DequantizeLinear, kind: ElemKind
) -> QuantParams | None:
    """Each must be a constant, or one number that is computed at run time."""

    def parameter(value: Value) -> Value | None:
        if (data := repeated_constant(g, value)) is None:
            return g.reshape(value, ()) if value.type.size == 1 else None
        if op.block_size > 1 and data.ndim and data.shape[op.axis] != 1:
            if not isinstance(size := op.src.type.shape[op.axis], int):
                return None
            data = data.take(np.arange(size) // op.block_size, op.axis)
        return g.adopt(value.name, data)

    scale = parameter(op.scale)
    zero_point = parameter(op.zero_point or g.adopt("zero_point", np.zeros((), kind.dtype)))
    return QuantParams(scale, zero_point) if scale and zero_point else None


def _cast_and_scaled(
    g: Builder, real: Value, kinds: Collection[ElemKind]
) -> tuple[Value, QuantParams] | None:
    """Models with quantized weights often spell this out, with constants."""
    found = match(g.graph, real, _CAST_AND_SCALED)
    if found is None or real.type.kind not in REAL or found["integers"].type.kind not in kinds:
        return None
    integers = found["integers"]
    scale, zero_point = (
        repeated_constant(g, found[name]) if name in found else np.array(neutral, real.type.dtype)
        for name, neutral in (("scale", 1), ("zero_point", 0))
    )
    if scale is None or zero_point is None:
        return None
    with np.errstate(invalid="ignore"):
        stored = zero_point.astype(integers.type.dtype)
    if not np.array_equal(stored, zero_point):
        return None
    return integers, QuantParams(g.adopt("scale", scale), g.adopt("zero_point", stored))


def _same(a: Value, b: Value) -> bool:
    x, y = constant_data(a), constant_data(b)
    return a is b or (a.type == b.type and x is not None and y is not None and np.array_equal(x, y))
