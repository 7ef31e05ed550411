"""Conversions between float32 and the bits of the 16-bit floats, in loop IR."""

from __future__ import annotations

from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.loops import F32, Buffer, Expr, Span, Type, bit_cast, cast, equal, select

HALF_BITS = Type("u", 16)
_F16, _U32 = Type("f", 16), Type("u", 32)
_QUIET = 0x40


def from_half(bits: Expr, kind: ElemKind) -> Expr:
    if kind is ElemKind.FLOAT16:
        return cast(bit_cast(bits, _F16), F32)
    return bit_cast(cast(bits, _U32) << 16, F32)


def to_half(x: Expr, kind: ElemKind) -> Expr:
    """Rounds to nearest, with ties to even."""
    if kind is ElemKind.FLOAT16:
        return bit_cast(cast(x, _F16), HALF_BITS)
    bits = bit_cast(x, _U32)
    nearest = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return cast(select(equal(x, x), nearest, (bits >> 16) | _QUIET), HALF_BITS)


class Float16Buffer(Buffer):
    """Holds float16, and is read as float32."""

    def __add__(self, position: Dim) -> Buffer:
        return Float16Buffer(self.builder, self.address(position), self.element)

    def __getitem__(self, where: Dim | Span) -> Expr:
        return from_half(super().__getitem__(where), ElemKind.FLOAT16)
