"""Codes and unaligned floats in rows of bytes, as fused kinds and split tables hold them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from glowpy.ir.instruction import Instruction
from glowpy.support.arrays import Array
from glowpy.types.kinds import FUSED_LAYOUTS
from glowpy_backends.interpreter.kernels.common import Scalar
from glowpy_backends.interpreter.kernels.halves import (
    FLOAT16_FRACTION_BITS,
    decode_half,
    encode_half,
)


def layout_of(operand: str) -> Callable[[Instruction], list[int] | None]:
    """For `@kernel`: the bits of a code and the bytes of the scale, if this operand is fused."""

    def describe(op: Instruction) -> list[int] | None:
        layout = FUSED_LAYOUTS.get(getattr(op, operand).type.kind)
        return None if layout is None else [layout.code_bits, layout.scale_kind.itemsize]

    return describe


def read_code(codes: Array, column: int, bits: int) -> int:
    byte, shift = divmod(column * bits, 8)
    return (int(codes[byte]) >> shift) & ((1 << bits) - 1)


def read_float(row: Array, start: int, size: int) -> Scalar:
    """The little-endian float of 2 or 4 bytes, as a float64."""
    bits = 0
    for byte in range(size):
        bits |= int(row[start + byte]) << (8 * byte)
    if size == 2:
        return decode_half(bits, FLOAT16_FRACTION_BITS)
    return np.float64(np.uint32(bits).view(np.float32))


def write_float(row: Array, start: int, size: int, x: float) -> None:
    bits = encode_half(x, FLOAT16_FRACTION_BITS) if size == 2 else int(np.float32(x).view(np.int32))
    for byte in range(size):
        row[start + byte] = (bits >> (8 * byte)) & 0xFF


def scale_and_offset(row: Array, start: int, size: int) -> tuple[Scalar, Scalar]:
    return read_float(row, start, size), read_float(row, start + size, size)


def split_fused(row: Array, scale_bytes: int) -> tuple[Array, Scalar, Scalar]:
    """A fused row's bytes of codes, its scale and its offset."""
    end = row.size - 2 * scale_bytes
    scale, offset = scale_and_offset(row, end, scale_bytes)
    return row[:end], scale, offset


def add_codes(
    total: Array, weight: float, codes: Array, bits: int, scale: float, offset: float
) -> None:
    for column in range(total.size):
        total[column] += weight * (read_code(codes, column, bits) * scale + offset)
