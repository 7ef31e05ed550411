"""Builds the instructions that read numbers out of rows of bytes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from glowpy.errors import GlowError, unknown
from glowpy.graph.arrays.reducing import sum_over
from glowpy.graph.arrays.slicing import repeated
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.moving import cropped
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

EVERY_BYTE = np.arange(256)


def unpacked_codes(g: GuardedBuilder, packed: Value, bits: int, count: Dim | None = None) -> Value:
    """The fields of each byte along the last axis, from the lowest up, or the first `count`."""
    if bits not in (2, 4, 8):
        raise unknown("number of bits", str(bits), ["2", "4", "8"])
    if packed.type.kind is not ElemKind.UINT8 or packed.type.rank == 0:
        raise GlowError(f"packed data must be uint8 with at least one axis, not {packed.type}")
    *leading, width = packed.type.shape
    codes = packed
    if bits < 8:
        apart = g.reshape(packed, (*leading, width, 1))
        mask, shifts = g.full_like(apart, 2**bits - 1), range(0, 8, bits)
        moved = (g.element_shift_right_logical(apart, g.full_like(apart, n)) for n in shifts)
        fields = g.concat(*(g.element_bitwise_and(x, mask) for x in moved), axis=len(leading) + 1)
        codes = g.reshape(fields, (*leading, width * len(shifts)))
    if count is None:
        return codes
    problem = f"{packed} is {packed.type}, but its last axis must hold {count} codes of {bits} bits"
    g.require(Condition(width, "==", dims.ceil_div(count * bits, 8)), problem)
    return cropped(g, codes, (*leading, count))


@dataclass(frozen=True)
class Numbers:
    """Rows of float32. In arithmetic, each number of the shorter row repeats to fill the longer."""

    g: GuardedBuilder
    value: Value

    def __add__(self, other: Numbers | float) -> Numbers:
        return self._combined(self.g.element_add, other)

    def __sub__(self, other: Numbers | float) -> Numbers:
        return self._combined(self.g.element_sub, other)

    def __mul__(self, other: Numbers | float) -> Numbers:
        return self._combined(self.g.element_mul, other)

    def then(self, other: Numbers) -> Numbers:
        return Numbers(self.g, self.g.concat(self.value, other.value, axis=1))

    def _combined(self, operation: Callable[..., Value], other: Numbers | float) -> Numbers:
        g = self.g
        if not isinstance(other, Numbers):
            return Numbers(g, operation(self.value, g.full_like(self.value, other)))
        width = dims.maximum(self.value.type.shape[1], other.value.type.shape[1])
        pair = (repeated(g, x, 1, width // x.type.shape[1]) for x in (self.value, other.value))
        return Numbers(g, operation(*pair))


@dataclass(frozen=True)
class PackedRows:
    """A matrix of bytes. A slice of it takes the same bytes of every row."""

    g: GuardedBuilder
    value: Value

    def __post_init__(self) -> None:
        if self.value.type.kind is not ElemKind.UINT8:
            raise GlowError(f"packed data must be uint8, not {self.value.type.kind}")

    def __getitem__(self, span: slice[int, int, None]) -> PackedRows:
        type = self.value.type.with_shape((self.value.type.shape[0], span.stop - span.start))
        return PackedRows(self.g, self.g.extract_tensor(self.value, type, offsets=(0, span.start)))

    def through(self, table: npt.ArrayLike, run: int = 1) -> Numbers:
        """Each byte's entry in the table.

        Where an entry has several numbers, `run` bytes give their first, then their second, ...
        """
        g, (rows, width) = self.g, self.value.type.shape
        entries = np.asarray(table, np.float32).reshape(256, -1)
        indices = g.cast(g.reshape(self.value, (rows, width // run, run)), ElemKind.INT32)
        found = g.transpose(g.gather(g.constant("table", entries), indices), shuffle=(0, 1, 3, 2))
        return Numbers(g, g.reshape(found, (rows, width * entries.shape[1])))

    def fields(self, bits: int, run: int = 1, values: npt.ArrayLike = EVERY_BYTE) -> Numbers:
        """Each byte's fields from the lowest up, as the `values` that they index."""
        fields = (EVERY_BYTE[:, None] >> np.arange(0, 8, bits)) % 2**bits
        return self.through(np.take(values, fields), run)

    def float_at(self, start: int, kind: ElemKind = ElemKind.FLOAT16) -> Numbers:
        """A little-endian float, at any alignment."""
        g, unsigned = self.g, ElemKind.of(f"uint{kind.bits}")
        places = g.constant("places", 256 ** np.arange(kind.itemsize, dtype=unsigned.dtype))
        digits = g.cast(self[start : start + kind.itemsize].value, unsigned)
        word = sum_over(g, g.multiply(digits, places), [1])
        return Numbers(g, g.cast(g.bit_cast(word, word.type.with_kind(kind)), ElemKind.FLOAT32))
