"""ONNX's element types and tensors, in glowpy's terms."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from glowpy.errors import GlowError
from glowpy.importer.onnx.external_data import ExternalData
from glowpy.importer.onnx.protos import TensorProto
from glowpy.support.arrays import Array, unpacked_bits
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import check_size

if TYPE_CHECKING:
    from onnx import SparseTensorProto

DATA_TYPE_NAMES = {number: name for name, number in TensorProto.DataType.items()}
_BY_NAME = {**ElemKind.__members__, "FLOAT": ElemKind.FLOAT32, "DOUBLE": ElemKind.FLOAT64}
_KINDS = {number: _BY_NAME[name] for number, name in DATA_TYPE_NAMES.items() if name in _BY_NAME}
_EXTERNAL = TensorProto.EXTERNAL
# Where a tensor without raw bytes keeps its elements. The other kinds are in int32_data.
_FIELDS = {
    ElemKind.FLOAT32: ("float_data", "float32"),
    ElemKind.COMPLEX64: ("float_data", "float32"),
    ElemKind.FLOAT64: ("double_data", "float64"),
    ElemKind.COMPLEX128: ("double_data", "float64"),
    ElemKind.INT64: ("int64_data", "int64"),
    ElemKind.UINT32: ("uint64_data", "uint64"),
    ElemKind.UINT64: ("uint64_data", "uint64"),
}


def element_kind(data_type: int) -> ElemKind:
    if data_type not in _KINDS:
        name = DATA_TYPE_NAMES.get(data_type, data_type)
        raise GlowError(f"the element type {name} is not supported")
    return _KINDS[data_type]


def data_type_of(kind: ElemKind) -> int:
    return next(number for number in _KINDS if _KINDS[number] is kind)


def read_tensor(proto: TensorProto, external: ExternalData) -> Array:
    shape = tuple(proto.dims[:])
    if min(shape, default=0) < 0:
        raise GlowError(f"its shape {shape} has a negative dimension")
    if proto.data_type == TensorProto.STRING:
        return _read_strings(proto, shape)
    kind = element_kind(proto.data_type)
    count, bits = math.prod(shape), kind.bits
    if proto.data_location == _EXTERNAL:
        raw = external_bytes(proto, external)
    elif proto.HasField("raw_data"):
        raw = np.frombuffer(proto.raw_data, np.uint8)
    else:
        field, dtype = _FIELDS.get(kind, ("int32_data", "int32"))
        listed = np.array(getattr(proto, field), dtype)
        # An entry holds the bits of one element, or of as many as fit a byte.
        bits = 8 // (8 // bits) if bits < 8 else bits
        raw = (
            listed.astype(f"u{kind.itemsize}") if listed.itemsize > kind.itemsize else listed
        ).view(np.uint8)
    if raw.size != (nbytes := _bytes_for(count, bits)):
        raise GlowError(f"{kind} of shape {shape} needs {nbytes} bytes, but it has {raw.size}")
    if kind.bits < 8:
        raw = unpacked_bits(raw, bits)[:count] & ((1 << kind.bits) - 1)
    try:
        array = raw.view(kind.dtype).reshape(shape)
    except ValueError as error:
        raise GlowError(f"its shape {shape} is too large: {error}") from None
    array.flags.writeable = False
    return array


def _read_strings(proto: TensorProto, shape: tuple[int, ...]) -> Array:
    check_size(shape, np.dtype(object).itemsize)
    if (count := len(proto.string_data)) != math.prod(shape):
        raise GlowError(f"it has {count} strings, which do not fill its shape {shape}")
    strings = [data.decode(errors="replace") for data in proto.string_data]
    return np.array(strings, object).reshape(shape)


def read_sparse(proto: SparseTensorProto, external: ExternalData) -> Array:
    """A sparse tensor as a dense array. Its indices are flat, or rows of coordinates."""
    values, shape = read_tensor(proto.values, external), tuple(proto.dims[:])
    if min(shape, default=0) < 0:
        raise GlowError(f"its shape {shape} has a negative dimension")
    check_size(shape, values.itemsize)
    dense = np.full(shape, "", object) if values.dtype.hasobject else np.zeros(shape, values.dtype)
    if values.size:
        dense.reshape(-1)[_positions(read_tensor(proto.indices, external), values, shape)] = values
    dense.flags.writeable = False
    return dense


def _positions(indices: Array, values: Array, shape: tuple[int, ...]) -> Array:
    bounds = shape if indices.ndim == 2 else (math.prod(shape),)
    fits = indices.shape in ((values.size,), (values.size, len(shape)))
    if values.ndim != 1 or indices.dtype.kind != "i" or not fits:
        given = f"{indices.dtype} of shape {indices.shape} for values of shape {values.shape}"
        raise GlowError(f"it needs an integer position for each value, but has {given}")
    try:
        return np.asarray(np.ravel_multi_index(tuple(indices.reshape(values.size, -1).T), bounds))
    except ValueError:
        raise GlowError(f"one of its indices lies outside its shape {shape}") from None


def external_bytes(proto: TensorProto, external: ExternalData) -> Array:
    entries = {entry.key: str(entry.value) for entry in proto.external_data}
    return external.read(entries, stored_bytes(proto))


def stored_bytes(proto: TensorProto) -> int:
    return _bytes_for(math.prod(proto.dims), element_kind(proto.data_type).bits)


def _bytes_for(count: int, bits: int) -> int:
    return (count * bits + 7) // 8
