"""GGUF's formats for blocks of weights, each as a formula over the bytes of a block."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glowpy.importer.decompositions.packed_rows import EVERY_BYTE, Numbers, PackedRows
from glowpy.types.kinds import ElemKind

Decoder = Callable[[PackedRows], Numbers]

_SIGNED = EVERY_BYTE.astype(np.int8)
_UNEVEN_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
# float4e2m1 times two, without its negative zero. The scales that go with it are halved.
_DOUBLED_FLOAT4 = np.outer([1, -1], [0, 1, 2, 3, 4, 6, 8, 12]).reshape(-1)
# A byte is a fraction of 256, and these are its first five digits in base 3.
_TRITS = EVERY_BYTE[:, None] * 3 ** np.arange(1, 6) // 256 % 3


@dataclass(frozen=True)
class Format:
    elements: int
    nbytes: int
    decode: Decoder


FORMATS: dict[str, Format] = {}


def _format(elements: int, nbytes: int) -> Callable[[Decoder], Decoder]:
    def register(decode: Decoder) -> Decoder:
        FORMATS[f"gguf:{decode.__name__}"] = Format(elements, nbytes, decode)
        return decode

    return register


@_format(elements=128, nbytes=18)
def q1_0(b: PackedRows) -> Numbers:
    return b.float_at(0) * b[2:18].fields(1, values=(-1, 1))


@_format(elements=64, nbytes=18)
def q2_0(b: PackedRows) -> Numbers:
    return b.float_at(0) * (b[2:18].fields(2) - 1)


@_format(elements=32, nbytes=18)
def q4_0(b: PackedRows) -> Numbers:
    return b.float_at(0) * (b[2:18].fields(4, run=16) - 8)


@_format(elements=32, nbytes=20)
def q4_1(b: PackedRows) -> Numbers:
    return b.float_at(0) * b[4:20].fields(4, run=16) + b.float_at(2)


@_format(elements=32, nbytes=22)
def q5_0(b: PackedRows) -> Numbers:
    return b.float_at(0) * (b[2:6].fields(1) * 16 + b[6:22].fields(4, run=16) - 16)


@_format(elements=32, nbytes=24)
def q5_1(b: PackedRows) -> Numbers:
    return b.float_at(0) * (b[4:8].fields(1) * 16 + b[8:24].fields(4, run=16)) + b.float_at(2)


@_format(elements=32, nbytes=34)
def q8_0(b: PackedRows) -> Numbers:
    return b.float_at(0) * b[2:34].through(_SIGNED)


@_format(elements=32, nbytes=36)
def q8_1(b: PackedRows) -> Numbers:
    return b.float_at(0) * b[4:36].through(_SIGNED)


@_format(elements=256, nbytes=84)
def q2_k(b: PackedRows) -> Numbers:
    scales, minima = b[0:16].through(EVERY_BYTE % 16), b[0:16].through(EVERY_BYTE // 16)
    return b.float_at(80) * scales * b[16:80].fields(2, run=32) - b.float_at(82) * minima


@_format(elements=256, nbytes=110)
def q3_k(b: PackedRows) -> Numbers:
    scales = b[104:108].fields(2, run=4) * 16 + b[96:104].fields(4, run=8) - 32
    quants = b[0:32].fields(1, run=32) * 4 + b[32:96].fields(2, run=32) - 4
    return b.float_at(108) * scales * quants


@_format(elements=256, nbytes=144)
def q4_k(b: PackedRows) -> Numbers:
    return _with_six_bit_scales(b, b[16:144].fields(4, run=32))


@_format(elements=256, nbytes=176)
def q5_k(b: PackedRows) -> Numbers:
    return _with_six_bit_scales(b, b[16:48].fields(1, run=32) * 16 + b[48:176].fields(4, run=32))


def _with_six_bit_scales(b: PackedRows, quants: Numbers) -> Numbers:
    def eight(first_four: PackedRows, nibble: int) -> Numbers:
        """The top bits of the last four lie above the first four."""
        low = b[12:16].through((EVERY_BYTE >> 4 * nibble) % 16)
        last_four = first_four.through(EVERY_BYTE // 64) * 16 + low
        return first_four.through(EVERY_BYTE % 64).then(last_four)

    scales, minima = eight(b[4:8], nibble=0), eight(b[8:12], nibble=1)
    return b.float_at(0) * scales * quants - b.float_at(2) * minima


@_format(elements=256, nbytes=210)
def q6_k(b: PackedRows) -> Numbers:
    quants = b[128:192].fields(2, run=32) * 16 + b[0:128].fields(4, run=64) - 32
    return b.float_at(208) * b[192:208].through(_SIGNED) * quants


@_format(elements=256, nbytes=292)
def q8_k(b: PackedRows) -> Numbers:
    return b.float_at(0, ElemKind.FLOAT32) * b[4:260].through(_SIGNED)


@_format(elements=32, nbytes=18)
def iq4_nl(b: PackedRows) -> Numbers:
    return b.float_at(0) * b[2:18].fields(4, run=16, values=_UNEVEN_LEVELS)


@_format(elements=256, nbytes=136)
def iq4_xs(b: PackedRows) -> Numbers:
    scales = b[2:4].fields(2) * 16 + b[4:8].fields(4) - 32
    return b.float_at(0) * scales * b[8:136].fields(4, run=16, values=_UNEVEN_LEVELS)


@_format(elements=256, nbytes=54)
def tq1_0(b: PackedRows) -> Numbers:
    trits = b[0:32].through(_TRITS, run=32).then(b[32:48].through(_TRITS, run=16))
    return b.float_at(52) * (trits.then(b[48:52].through(_TRITS[:, :4], run=4)) - 1)


@_format(elements=256, nbytes=66)
def tq2_0(b: PackedRows) -> Numbers:
    return b.float_at(64) * (b[0:64].fields(2, run=32) - 1)


@_format(elements=32, nbytes=17)
def mxfp4(b: PackedRows) -> Numbers:
    scale = b[0:1].through(2.0 ** (EVERY_BYTE - 128))
    return scale * b[1:17].fields(4, run=16, values=_DOUBLED_FLOAT4)


@_format(elements=64, nbytes=36)
def nvfp4(b: PackedRows) -> Numbers:
    """A scale is a float8e4m3fn without a sign, whose NaN means zero."""
    magnitudes = np.nan_to_num(ElemKind.FLOAT8E4M3FN.values_by_byte())[EVERY_BYTE % 128]
    return b[0:4].through(magnitudes / 2) * b[4:36].fields(4, run=8, values=_DOUBLED_FLOAT4)
