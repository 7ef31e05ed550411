"""Casts between element kinds."""

from __future__ import annotations

import math

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.ir.generated import BitCast, ConvertTo
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind
from glowpy_backends.interpreter.kernels.common import (
    Scalar,
    highest_of,
    lowest_of,
    on_integers,
    saturated,
)
from glowpy_backends.interpreter.kernels.halves import (
    FRACTION_BITS,
    decode_half,
    encode_half,
    has_sign,
    nearest_step,
)
from glowpy_backends.interpreter.kernels.narrow import byte_by_step, float_format
from glowpy_backends.interpreter.kernels.packed import (
    layout_of,
    read_code,
    split_fused,
    write_float,
)
from glowpy_backends.interpreter.registry import AS_STORED, expands, kernel
from glowpy_backends.interpreter.views import whole

_WIDE_FLOATS = (ElemKind.FLOAT32, ElemKind.FLOAT64)
_OVERFLOWS_EVERY_NARROW_FLOAT = 2.0**200


@kernel(ConvertTo, keeps=AS_STORED)
def cast(result: Array, input: Array) -> None:
    for i in range(result.size):
        result[i] = input[i]


@kernel(
    ConvertTo,
    when=lambda op: op.input.type.kind.is_float and op.result.type.kind.is_integer,
    keeps=AS_STORED,
    lowest=lambda op: lowest_of(op.result),
    highest=lambda op: highest_of(op.result),
)
def saturate(result: Array, input: Array, lowest: Scalar, highest: Scalar) -> None:
    for i in range(result.size):
        result[i] = saturated(0.0 if math.isnan(input[i]) else input[i], lowest, highest)


@kernel(
    ConvertTo,
    when=lambda op: op.input.type.kind in FRACTION_BITS,
    keeps=AS_STORED,
    fraction_bits=lambda op: FRACTION_BITS[op.input.type.kind],
)
def from_half(result: Array, input: Array, fraction_bits: int) -> None:
    for i in range(result.size):
        result[i] = decode_half(int(input[i]), fraction_bits)


@kernel(
    ConvertTo,
    when=lambda op: op.result.type.kind in FRACTION_BITS,
    keeps=AS_STORED,
    fraction_bits=lambda op: FRACTION_BITS[op.result.type.kind],
)
def to_half(result: Array, input: Array, fraction_bits: int) -> None:
    for i in range(result.size):
        result[i] = encode_half(np.float64(input[i]), fraction_bits)


@kernel(
    ConvertTo,
    when=lambda op: on_integers(op) and op.result.type.kind in FRACTION_BITS,
    keeps=AS_STORED,
    fraction_bits=lambda op: FRACTION_BITS[op.result.type.kind],
)
def integer_to_half(result: Array, input: Array, fraction_bits: int) -> None:
    for i in range(result.size):
        x = np.float64(input[i])
        if abs(x) >= 2.0**53:
            # Rounding to float64 could land on a tie. Half a unit stands in for the lost bits.
            x = ((input[i] >> 12) + (0.5 if input[i] & 0xFFF else 0.0)) * 2.0**12
        result[i] = encode_half(x, fraction_bits)


@kernel(
    ConvertTo,
    when=lambda op: op.input.type.kind.is_narrow,
    keeps=AS_STORED,
    values=lambda op: op.input.type.kind.values_by_byte().tolist(),
)
def from_narrow(result: Array, input: Array, values: Array) -> None:
    for i in range(result.size):
        result[i] = values[input[i]]


@kernel(
    ConvertTo,
    when=lambda op: op.result.type.kind.is_narrow_float,
    keeps=AS_STORED,
    format=lambda op: float_format(op.result.type.kind),
    positive=lambda op: byte_by_step(op.result.type.kind, sign=1),
    negative=lambda op: byte_by_step(op.result.type.kind, sign=-1),
)
def to_narrow_float(
    result: Array, input: Array, format: Array, positive: Array, negative: Array
) -> None:
    fraction_bits, least_exponent = format
    for i in range(result.size):
        x = np.float64(input[i])
        table = negative if has_sign(x) else positive
        if math.isnan(x):
            result[i] = table[-1]
        else:
            magnitude = min(abs(x), _OVERFLOWS_EVERY_NARROW_FLOAT)
            step = nearest_step(magnitude, fraction_bits, least_exponent)
            result[i] = table[min(step, table.size - 2)]


@kernel(
    ConvertTo,
    when=lambda op: op.result.type.kind.is_narrow_integer,
    keeps=AS_STORED,
    bits=lambda op: op.result.type.kind.bits,
)
def to_narrow_integer(result: Array, input: Array, bits: int) -> None:
    for i in range(result.size):
        result[i] = np.uint8(input[i]) & ((1 << bits) - 1)


@kernel(
    ConvertTo,
    when=lambda op: op.input.type.kind.is_float and op.result.type.kind.is_narrow_integer,
    keeps=AS_STORED,
    bits=lambda op: op.result.type.kind.bits,
    limits=lambda op: op.result.type.kind.limits,
)
def float_to_narrow_integer(result: Array, input: Array, bits: int, limits: Array) -> None:
    lowest, highest = limits
    for i in range(result.size):
        fits = lowest - 1 < input[i] < highest + 1
        result[i] = int(input[i]) & ((1 << bits) - 1) if fits else 0


@expands(ConvertTo)
def convert_in_two_steps(g: Builder, op: ConvertTo) -> Value | None:
    between = _kind_between(op.input.type.kind, op.result.type.kind)
    if between is None:
        return None
    return g.convert_to(g.convert_to(op.input, op.input.type.with_kind(between)), op.result.type)


def _kind_between(source: ElemKind, target: ElemKind) -> ElemKind | None:
    """The kind to pass through, where no one kernel makes the conversion."""
    if target in _WIDE_FLOATS:
        return None
    if source.is_narrow_integer and target is not ElemKind.INT8:
        return ElemKind.INT8
    return ElemKind.FLOAT64 if source.is_narrow_float or source in FRACTION_BITS else None


@kernel(
    ConvertTo,
    when=lambda op: op.input.type.kind.is_fused,
    view=whole,
    old=layout_of("input"),
    new=layout_of("result"),
)
def repack(result: Array, input: Array, old: Array, new: Array) -> None:
    (old_bits, old_scale_bytes), (new_bits, scale_bytes) = old, new
    end = result.shape[1] - 2 * scale_bytes
    for row in range(len(result)):
        codes, scale, offset = split_fused(input[row], old_scale_bytes)
        for i in range(end):
            result[row, i] = codes[i] if old_bits == new_bits else read_code(codes, i, old_bits)
        write_float(result[row], end, scale_bytes, scale)
        write_float(result[row], end + scale_bytes, scale_bytes, offset)


@kernel(BitCast, keeps=AS_STORED, bits=lambda op: min(op.src.type.kind.bits, 8))
def copy_bytes(dest: Array, src: Array, bits: int) -> None:
    """Kinds disagree on what the spare bits of a byte mean, so those are cleared."""
    dest_bytes, src_bytes = dest.view(np.uint8), src.view(np.uint8)
    for i in range(dest_bytes.size):
        dest_bytes[i] = src_bytes[i] & ((1 << bits) - 1)
