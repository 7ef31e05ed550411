"""Element types, the row layouts of the fused ones, and the groups that a spec can name."""

from __future__ import annotations

from enum import Enum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from glowpy.errors import unknown
from glowpy.types.dims import Dim
from glowpy.types.interning import Interned

if TYPE_CHECKING:
    import numpy.typing as npt


class ElemKind(Enum):
    """An element type: its name in IR text, group, numpy type, bits, and Glow's name.

    The low-precision types, whose groups are `narrow_float` and `narrow_integer`, are only moved
    and converted. Such an element takes the low bits of a whole byte.
    """

    FLOAT16 = ("f16", "float", "float16", 16, "Float16Ty")
    BFLOAT16 = ("bf16", "float", "bfloat16", 16, "BFloat16Ty")
    FLOAT32 = ("f32", "float", "float32", 32, "FloatTy")
    FLOAT64 = ("f64", "float", "float64", 64, "Float64Ty")
    INT8 = ("i8", "integer", "int8", 8)
    INT16 = ("i16", "integer", "int16", 16)
    INT32 = ("i32", "integer", "int32", 32, "Int32ITy")
    INT64 = ("i64", "integer", "int64", 64, "Int64ITy")
    UINT8 = ("u8", "integer", "uint8", 8, "UInt8ITy")
    UINT16 = ("u16", "integer", "uint16", 16)
    UINT32 = ("u32", "integer", "uint32", 32)
    UINT64 = ("u64", "integer", "uint64", 64)
    BOOL = ("bool", "bool", "bool", 8, "BoolTy")
    COMPLEX64 = ("c64", "complex", "complex64", 64)
    COMPLEX128 = ("c128", "complex", "complex128", 128)
    FLOAT8E4M3FN = ("f8e4m3fn", "narrow_float", "float8_e4m3fn", 8)
    FLOAT8E4M3FNUZ = ("f8e4m3fnuz", "narrow_float", "float8_e4m3fnuz", 8)
    FLOAT8E5M2 = ("f8e5m2", "narrow_float", "float8_e5m2", 8)
    FLOAT8E5M2FNUZ = ("f8e5m2fnuz", "narrow_float", "float8_e5m2fnuz", 8)
    FLOAT8E8M0 = ("f8e8m0", "narrow_float", "float8_e8m0fnu", 8)
    FLOAT6E2M3 = ("f6e2m3", "narrow_float", "float6_e2m3fn", 6)
    FLOAT6E3M2 = ("f6e3m2", "narrow_float", "float6_e3m2fn", 6)
    FLOAT4E2M1 = ("f4e2m1", "narrow_float", "float4_e2m1fn", 4)
    INT4 = ("i4", "narrow_integer", "int4", 4)
    UINT4 = ("u4", "narrow_integer", "uint4", 4)
    INT2 = ("i2", "narrow_integer", "int2", 2)
    UINT2 = ("u2", "narrow_integer", "uint2", 2)
    INT8Q = ("i8q", "quantized", "int8", 8, "Int8QTy")
    UINT8Q = ("u8q", "quantized", "uint8", 8, "UInt8QTy")
    INT16Q = ("i16q", "quantized", "int16", 16, "Int16QTy")
    INT32Q = ("i32q", "quantized", "int32", 32, "Int32QTy")
    INT64Q = ("i64q", "quantized", "int64", 64, "Int64QTy")
    UINT8_FUSED = ("u8fused", "fused", "uint8", 8, "UInt8FusedQTy")
    UINT8_FUSED_FP16 = ("u8fused16", "fused", "uint8", 8, "UInt8FusedFP16QTy")
    UINT4_FUSED = ("u4fused", "fused", "uint8", 8, "UInt4FusedQTy")
    UINT4_FUSED_FP16 = ("u4fused16", "fused", "uint8", 8, "UInt4FusedFP16QTy")

    def __init__(self, text: str, group: str, storage: str, bits: int, glow_name: str = "") -> None:
        self.text = text
        self.group = group
        self.storage = storage
        self.bits = bits
        self.glow_name = glow_name

    __hash__ = object.__hash__  # Enum's own is written in Python, and is several times slower.

    def __reduce_ex__(self, protocol: object) -> Any:
        """Pickled by name, which is shorter than the value."""
        return f"ElemKind.{self.name}"

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The numpy type of the arrays that hold this kind."""
        if self is ElemKind.BFLOAT16 or self.is_narrow:
            import ml_dtypes  # Takes a second to import, and few models need it.

            element: type[np.generic] = getattr(ml_dtypes, self.storage)
            return np.dtype(element)
        return np.dtype(self.storage)

    @property
    def itemsize(self) -> int:
        return max(self.bits // 8, 1)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest finite value of an integer or narrow kind."""
        if not self.is_narrow:
            return np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        values = self.values_by_byte()
        finite = values[np.isfinite(values)]
        return float(finite.min()), float(finite.max())

    def values_by_byte(self) -> npt.NDArray[np.float64]:
        """What each of the 256 bytes means, in a kind whose elements take one."""
        with np.errstate(invalid="ignore"):
            return np.arange(256, dtype=np.uint8).view(self.dtype).astype(np.float64)

    @property
    def is_float(self) -> bool:
        return self.group == "float"

    @property
    def is_integer(self) -> bool:
        return self.group == "integer"

    @property
    def is_narrow_float(self) -> bool:
        return self.group == "narrow_float"

    @property
    def is_narrow_integer(self) -> bool:
        return self.group == "narrow_integer"

    @property
    def is_narrow(self) -> bool:
        return self.is_narrow_float or self.is_narrow_integer

    @property
    def is_quantized(self) -> bool:
        return self.group == "quantized"

    @property
    def is_fused(self) -> bool:
        return self.group == "fused"

    @classmethod
    def of(cls, kind: Any) -> ElemKind:
        """The kind meant by a name ("float32", "f32", "FloatTy") or a numpy type."""
        if isinstance(kind, ElemKind):
            return kind
        name = _dtype_name(np.dtype(kind)) if isinstance(kind, np.dtype | type) else str(kind)
        if name not in _BY_NAME:
            raise unknown("element kind", name, _BY_NAME)
        return _BY_NAME[name]

    def __str__(self) -> str:
        return self.name.lower()


@lru_cache
def _dtype_name(dtype: np.dtype[Any]) -> str:
    """numpy spells the name out anew each time, in Python."""
    return dtype.name


HALVES = (ElemKind.FLOAT16, ElemKind.BFLOAT16)

_BY_NAME = {
    name: kind for kind in ElemKind for name in (str(kind), kind.text, kind.glow_name) if name
} | {kind.storage: kind for kind in ElemKind if kind.is_narrow}


class FusedLayout(Interned):
    """A fused tensor is `[rows, bytes]`. A row holds quantized values, a scale and an offset.

    A value `q` is unsigned and means `q * scale + offset`. Values fill a byte from its lowest bit
    up, and the two floats are little-endian and unaligned.
    """

    __match_args__ = ("code_bits", "scale_kind")
    code_bits: int
    scale_kind: ElemKind
    """The kind of the offset too."""

    def __new__(cls, code_bits: int, scale_kind: ElemKind) -> FusedLayout:
        return cls._intern(code_bits, scale_kind)

    @property
    def codes_per_byte(self) -> int:
        return 8 // self.code_bits

    @property
    def trailer_bytes(self) -> int:
        """What the scale and the offset take."""
        return 2 * self.scale_kind.itemsize

    def columns(self, row_bytes: Dim) -> Dim:
        return (row_bytes - self.trailer_bytes) * self.codes_per_byte

    def row_bytes(self, columns: Dim) -> Dim:
        """The quantized values must fill whole bytes."""
        return columns // self.codes_per_byte + self.trailer_bytes


FUSED_LAYOUTS = {
    ElemKind.UINT8_FUSED: FusedLayout(8, ElemKind.FLOAT32),
    ElemKind.UINT8_FUSED_FP16: FusedLayout(8, ElemKind.FLOAT16),
    ElemKind.UINT4_FUSED: FusedLayout(4, ElemKind.FLOAT32),
    ElemKind.UINT4_FUSED_FP16: FusedLayout(4, ElemKind.FLOAT16),
}


def _in_groups(*groups: str) -> frozenset[ElemKind]:
    return frozenset(kind for kind in ElemKind if kind.group in groups)


KIND_SETS: dict[str, frozenset[ElemKind]] = {
    **{name: frozenset([kind]) for name, kind in _BY_NAME.items()},
    **{group: _in_groups(group) for group in dict.fromkeys(kind.group for kind in ElemKind)},
    "narrow": _in_groups("narrow_float", "narrow_integer"),
    "index": frozenset([ElemKind.INT32, ElemKind.INT64]),
    "numeric": _in_groups("float", "integer", "quantized"),
}
"""Every word that an `elem_kind` check takes, and the kinds that it admits."""
