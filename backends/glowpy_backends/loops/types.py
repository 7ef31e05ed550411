"""Scalar and vector types."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Type(NamedTuple):
    kind: Literal["f", "i", "u", "b", "p", "h"]
    """Float, signed, unsigned, bool, pointer, or bfloat16, which only a `Native` can read."""
    bits: int
    """In memory, where a bool takes a byte."""
    lanes: int = 1

    def with_lanes(self, lanes: int) -> Type:
        return self if lanes == self.lanes else Type(self.kind, self.bits, lanes)

    @property
    def scalar(self) -> Type:
        return self.with_lanes(1)

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def nbytes(self) -> int:
        return self.bits // 8 * self.lanes

    @property
    def width(self) -> int:
        """The bits that arithmetic works on."""
        return 1 if self.kind == "b" else self.bits

    @property
    def limits(self) -> tuple[int, int]:
        """The lowest and highest value of an integer type."""
        low = -(1 << (self.width - 1)) if self.kind == "i" else 0
        return low, low + (1 << self.width) - 1

    def __str__(self) -> str:
        name = {"b": "bool", "p": "ptr"}.get(self.kind, f"{self.kind}{self.bits}")
        return name if self.lanes == 1 else f"{name}x{self.lanes}"


F32, F64 = Type("f", 32), Type("f", 64)
I32, I64, U64 = Type("i", 32), Type("i", 64), Type("u", 64)
BOOL, POINTER = Type("b", 8), Type("p", 64)
