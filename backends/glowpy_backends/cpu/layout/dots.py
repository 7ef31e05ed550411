"""Widening dot products: all that an integer or bfloat16 tile needs to know of a processor.

Each lane of each operand is a 32-bit word of two or four elements, and a dot product adds the
products of these to the lane's sum. `Dot.portable` is the definition, and the table at the end says
which instructions compute it. No sum ever saturates.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.halves import to_half
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, I32, Expr, Type, bit_cast, cast, constant
from glowpy_backends.loops.expressions import native, regrouped, shuffle

_I8, _I16, _U16, _BF16 = Type("i", 8), Type("i", 16), Type("u", 16), Type("h", 16)

Instruction = Callable[[Expr, Expr, Expr], Expr]
"""Of the sums, the left words and the right words."""


def terms_per_word(kind: ElemKind) -> int:
    return 4 // kind.itemsize


def sum_kind(kind: ElemKind) -> ElemKind:
    return ElemKind.FLOAT32 if kind.is_float else ElemKind.INT32


@dataclass(frozen=True)
class Dot:
    left: ElemKind
    right: ElemKind
    instruction: Instruction | None = None
    is_exact_for: Callable[[Array], bool] = lambda words: True
    """Given the right operand, whose last axis holds the elements of a word."""
    fallback: Instruction | None = None
    """Slower, and always exact. `instruction` is too on left words without `excess`."""

    rounded: Callable[[Expr], Expr] = lambda x: to_half(x, ElemKind.BFLOAT16)
    """For bfloat16: the bits nearest to two vectors' worth of float32. Subnormals may give zero."""

    @property
    def speed(self) -> int:
        """Products per lane and multiplying instruction. One with a fallback takes two of those."""
        return terms_per_word(self.left) // (2 if self.fallback else 1) if self.instruction else 1

    def __call__(self, sums: Expr, left: Expr, right: Expr) -> Expr:
        return (self.instruction or self.portable)(sums, left, right)

    def portable(self, sums: Expr, left: Expr, right: Expr) -> Expr:
        for place in range(terms_per_word(self.left)):
            sums += _element(left, self.left, place) * _element(right, self.right, place)
        return sums

    def holds(self, words: Array) -> bool:
        low, high = self.right.limits
        return bool(low <= words.min() and words.max() <= high)


def excess(words: Expr) -> Expr:
    """Not 0 where two unsigned bytes add up to over 255, which any saturated pair needs."""
    pairs = regrouped(words, _U16)
    return regrouped((pairs & 0xFF) + (pairs >> 8), I32) & 0x01000100


def _element(words: Expr, kind: ElemKind, place: int) -> Expr:
    at_top = words << (32 - kind.bits * (place + 1))
    if kind is ElemKind.BFLOAT16:
        return bit_cast(at_top & -(1 << 16), F32)
    extended = at_top if kind.dtype.kind == "i" else cast(at_top, Type("u", 32))
    return cast(extended >> (32 - kind.bits), I32)


def _accumulating(name: str, element: Type) -> Instruction:
    return lambda sums, left, right: native(
        name, sums.type, sums, regrouped(left, element), regrouped(right, element)
    )


def _adding_pairs(pmaddwd: str) -> Instruction:
    return lambda sums, left, right: (
        sums + native(pmaddwd, sums.type, regrouped(left, _I16), regrouped(right, _I16))
    )


def _adding_pairs_twice(pmaddubsw: str, pmaddwd: str) -> Instruction:
    def instruction(sums: Expr, left: Expr, right: Expr) -> Expr:
        shorts = _I16.with_lanes(2 * sums.type.lanes)
        pairs = native(pmaddubsw, shorts, regrouped(left, _I8), regrouped(right, _I8))
        return sums + native(pmaddwd, sums.type, pairs, constant(1, shorts))

    return instruction


def _adding_even_and_odd(pmaddwd: str) -> Instruction:
    def instruction(sums: Expr, left: Expr, right: Expr) -> Expr:
        codes, weights = regrouped(left, _U16), regrouped(right, _I16)
        even = native(pmaddwd, sums.type, codes & 0xFF, (weights << 8) >> 8)
        return sums + even + native(pmaddwd, sums.type, codes >> 8, weights >> 8)

    return instruction


def _pairs_fit_16_bits(words: Array) -> bool:
    """Whatever the unsigned bytes that they meet. Weights of 7 bits always do."""
    first, second = words[..., 0::2], words[..., 1::2]
    return int(np.abs(first + second).max()) * 255 < 2**15


def _quads(instruction: Instruction) -> Dot:
    return Dot(ElemKind.UINT8, ElemKind.INT8, instruction)


def _small_quads(pmaddubsw: str, pmaddwd: str) -> Dot:
    dot = _quads(_adding_pairs_twice(pmaddubsw, pmaddwd))
    return replace(dot, is_exact_for=_pairs_fit_16_bits, fallback=_adding_even_and_odd(pmaddwd))


def _pairs(instruction: Instruction | None) -> Dot:
    return Dot(ElemKind.INT16, ElemKind.INT16, instruction)


def _halves(instruction: Instruction) -> Dot:
    return Dot(ElemKind.BFLOAT16, ElemKind.BFLOAT16, instruction)


def _rounding_halves(instruction: Instruction, cvtne2ps2bf16: str) -> Dot:
    def rounded(x: Expr) -> Expr:
        lanes = range(x.type.lanes)
        low, high = (
            shuffle(x, x, tuple(half))
            for half in (lanes[: len(lanes) // 2], lanes[len(lanes) // 2 :])
        )
        return regrouped(native(cvtne2ps2bf16, _BF16.with_lanes(len(lanes)), high, low), _U16)

    return replace(_halves(instruction), rounded=rounded)


_DPBF16PS = _accumulating("x86.avx512bf16.dpbf16ps.512", _BF16)
_SDOT = _accumulating("aarch64.neon.sdot.v4i32.v16i8", _I8)
# Each row: the feature that it needs, the bytes of a vector, and the dot product. Fastest first.
DOTS = (
    ("avx512vnni", 64, _quads(_accumulating("x86.avx512.vpdpbusd.512", _I8))),
    ("avx512vnni", 64, _pairs(_accumulating("x86.avx512.vpdpwssd.512", _I16))),
    ("avx512bw", 64, _small_quads("x86.avx512.pmaddubs.w.512", "x86.avx512.pmaddw.d.512")),
    ("avx512bw", 64, _pairs(_adding_pairs("x86.avx512.pmaddw.d.512"))),
    ("avx512bf16", 64, _rounding_halves(_DPBF16PS, "x86.avx512bf16.cvtne2ps2bf16.512")),
    ("avxvnni", 32, _quads(_accumulating("x86.avx512.vpdpbusd.256", _I8))),
    ("avxvnni", 32, _pairs(_accumulating("x86.avx512.vpdpwssd.256", _I16))),
    ("avx2", 32, _small_quads("x86.avx2.pmadd.ub.sw", "x86.avx2.pmadd.wd")),
    ("avx2", 32, _pairs(_adding_pairs("x86.avx2.pmadd.wd"))),
    ("dotprod", 16, Dot(ElemKind.INT8, ElemKind.INT8, _SDOT)),
    ("bf16", 16, _halves(_accumulating("aarch64.neon.bfdot.v4f32.v8bf16", _BF16))),
)


def dots_of(target: Target) -> list[Dot]:
    """Fastest first. The last takes any integers that 16 bits can hold."""
    own = [
        dot for feature, size, dot in DOTS if size == target.vector_bytes and target.has(feature)
    ]
    return [*own, _pairs(None)]


def byte_dot(target: Target) -> Dot | None:
    """The one that multiplies bytes, if there is one. Its right operand is signed."""
    return next((dot for dot in dots_of(target) if dot.right is ElemKind.INT8), None)


def find_dot(target: Target, left: ElemKind) -> Dot | None:
    return next((dot for dot in dots_of(target) if dot.left is left), None)
