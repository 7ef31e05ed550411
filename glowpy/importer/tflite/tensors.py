"""A file's tensors. Each part of one is checked when it is first needed."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from glowpy.errors import GlowError
from glowpy.importer.tflite.schema import entry, name_in, numbers, text
from glowpy.importer.tflite.sparsity import densified
from glowpy.support.arrays import Array, unpacked_bits
from glowpy.types import dims
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

_KINDS = {
    **{
        name: ElemKind[name]
        for name in (
            *("FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64", "COMPLEX64", "COMPLEX128", "BOOL"),
            *("INT2", "INT4", "INT8", "INT16", "INT32", "INT64"),
            *("UINT4", "UINT8", "UINT16", "UINT32", "UINT64"),
        )
    },
    "FLOAT8_E4M3FN": ElemKind.FLOAT8E4M3FN,
    "FLOAT8_E5M2": ElemKind.FLOAT8E5M2,
}


class Quantization(NamedTuple):
    """The parameters of `decompositions.quantization.dequantize`."""

    scale: Array
    zero_point: Array
    axis: int = 0
    block_size: int = 0

    def equals(self, other: Quantization | None) -> bool:
        return other is not None and all(map(np.array_equal, self[:2], other[:2]))


class File(NamedTuple):
    table: Any
    """Its `ModelT`."""
    data: Array

    def subgraph(self, index: int) -> Any:
        return entry(self.table.subgraphs, index, "subgraph")

    def buffer(self, index: int) -> Array:
        """The first is empty by convention, and may be left out."""
        if index == 0 and not self.table.buffers:
            return self.data[:0]
        if (buffer := entry(self.table.buffers, index, "buffer")).offset > 1:
            return self.appended(buffer.offset, buffer.size)
        return self.data[:0] if buffer.data is None else np.asarray(buffer.data, np.uint8)

    def appended(self, offset: int, size: int) -> Array:
        """Bytes behind the flatbuffer, which itself can hold only 2 GiB."""
        if offset + size > self.data.size:
            raise GlowError(f"the file ends before byte {offset + size}, and so is truncated")
        return self.data[offset : offset + size]


class Tensor:
    def __init__(self, file: File, subgraph: Any, index: int) -> None:
        self._file, self._subgraph = file, subgraph
        self._table = entry(subgraph.tensors, index, "tensor")
        self.name = text(self._table.name) or f"tensor {index}"
        self.type_name = name_in("TensorType", self._table.type)
        self.is_variable = bool(self._table.isVariable)

    @cached_property
    def kind(self) -> ElemKind:
        if self.type_name not in _KINDS:
            raise GlowError(f"tensors of the type {self.type_name} are not supported")
        return _KINDS[self.type_name]

    @cached_property
    def static_type(self) -> TensorType:
        """An open axis has the size that the converter chose, which is usually 1."""
        return TensorType(self.kind, numbers(self._table.shape))

    def open_type(self, name: str) -> TensorType | None:
        """With a symbol for each open axis. None if its elements are not supported."""
        if self.type_name not in _KINDS:
            return None
        sizes = numbers(self._table.shapeSignature) or numbers(self._table.shape)
        shape = (dims.symbol(f"{name}.{axis}") if n == -1 else n for axis, n in enumerate(sizes))
        return TensorType(self.kind, shape)

    def check(self) -> None:
        """Raises if its type or its quantization is damaged or unsupported."""
        _ = self.kind, self.quantization

    def constant(self) -> Array:
        if self._table.externalBuffer:
            raise GlowError("its data lies in another file, which is not supported")
        stored, sparsity = self._file.buffer(self._table.buffer), self._table.sparsity
        shape, kind = self.static_type.shape_at({}), self.kind
        count = math.prod(shape)
        if count and not stored.size and not sparsity:
            raise GlowError("it has no data, and no earlier operator computes it")
        if sparsity:
            count = stored.size * 8 // kind.bits
        if stored.size < (needed := -(-count * kind.bits // 8)):
            raise GlowError(f"it has {stored.size} bytes, but {self.static_type} takes {needed}")
        stored = stored[:needed]
        if kind.bits < 8:
            stored = unpacked_bits(stored, kind.bits)[:count] & (2**kind.bits - 1)
        values = stored != 0 if kind is ElemKind.BOOL else stored.view(kind.dtype)
        data = densified(values, shape, sparsity) if sparsity else values.reshape(shape)
        data.flags.writeable = False
        return data

    @cached_property
    def quantization(self) -> Quantization | None:
        """Converters leave parameters on floats, and a scale of 0 on plain integers."""
        table = self._table.quantization
        if table is None or not (self.kind.is_integer or self.kind.is_narrow):
            return None
        if (details := name_in("QuantizationDetails", table.detailsType)) != "NONE":
            if details != "BlockwiseQuantization" or table.details is None:
                raise GlowError(f"quantization of the kind {details} is not supported")
            return self._checked(self._by_block(table.details))
        if table.scale is None or not np.any(table.scale):
            return None
        zero_points = np.array(numbers(table.zeroPoint) or (0,), np.int64)
        return self._checked(Quantization(table.scale, zero_points, table.quantizedDimension))

    def zeros(self) -> Array:
        """What a variable starts as."""
        zero = self.quantization.zero_point.flat[0] if self.quantization else 0
        return np.full(self.static_type.shape_at({}), zero, self.kind.dtype)

    def _by_block(self, details: Any) -> Quantization:
        def parameter(index: int) -> Array:
            return Tensor(self._file, self._subgraph, index).constant()

        *rows, width = self.static_type.shape_at({}) or (0,)
        block, scale = details.blockSize, parameter(details.scales)
        if numbers(details.blockShape) not in ((), (*[1] * len(rows), block)):
            raise GlowError("only blocks that lie along the last axis are supported")
        if block < 1 or scale.size * block != math.prod(rows) * width or width % block:
            raise GlowError(f"it does not have {scale.size} blocks of {block}")
        zero_points = parameter(details.zeroPoints) if details.zeroPoints >= 0 else np.zeros(1)
        return Quantization(scale.reshape(*rows, width // block), zero_points, -1, block)

    def _checked(self, given: Quantization) -> Quantization:
        """With a zero point of the tensor's own type for each scale."""
        scale, zero_point = given.scale.astype(np.float32), given.zero_point.astype(np.int64)
        if zero_point.size not in (1, scale.size):
            raise GlowError(f"it has {scale.size} scales, but {zero_point.size} zero points")
        if not (np.isfinite(scale) & (scale >= 0)).all():
            raise GlowError("its scales must be finite, and not negative")
        lowest, highest = self.kind.limits
        if not ((lowest <= zero_point) & (zero_point <= highest)).all():
            raise GlowError(f"its zero points do not fit {self.kind}")
        zero_point = np.resize(zero_point, scale.shape).astype(self.kind.dtype)
        return given._replace(scale=scale, zero_point=zero_point)
