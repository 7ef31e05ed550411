"""Keeps large tensors' bytes out of a model's protobuf, which would hold a copy of its own.

A detached tensor is external data that names an array in memory instead of a file.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from glowpy.importer.onnx.protos import ModelProto, TensorProto
from glowpy.importer.onnx.walking import tensors_in
from glowpy.support.arrays import Array

DETACHED = "detached"
"""The key of the external data entry that has the array's name."""

# ONNX's shape inference reads the contents of small tensors.
_SMALLEST_DETACHED_BYTES = 1024
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_FIXED_BYTES = {_FIXED64: 8, _FIXED32: 4}


def parse_detached(model: ModelProto, data: Array) -> dict[str, Array]:
    """Fill `model` from `data`, and return its large tensors as views, which have not been read."""
    detached: dict[str, Array] = {}
    try:
        _merge(model, data, detached)
    except RecursionError:
        raise DecodeError from None
    return detached


def copy_detached(model: ModelProto) -> tuple[ModelProto, dict[str, Array]]:
    stripped, detached = copy_of(model), dict[str, Array]()
    for tensor in tensors_in(stripped.graph):
        if len(raw := tensor.raw_data) >= _SMALLEST_DETACHED_BYTES:
            _detach(tensor, np.frombuffer(raw, np.uint8), detached)
    # A message frees no memory until it is dropped as a whole.
    return copy_of(stripped), detached


def copy_of(model: ModelProto) -> ModelProto:
    twin = ModelProto()
    twin.CopyFrom(model)
    return twin


def point_to(tensor: TensorProto, name: str) -> None:
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.external_data.add(key=DETACHED, value=name)
    tensor.data_location = TensorProto.EXTERNAL


def _detach(tensor: TensorProto, raw: Array, detached: dict[str, Array]) -> None:
    if tensor.data_location != TensorProto.EXTERNAL:
        name = str(len(detached))
        detached[name] = raw
        point_to(tensor, name)


def _merge(message: Any, data: Array, detached: dict[str, Array]) -> None:
    """Parsing pieces in turn is the same as parsing the whole, so protobuf gets all short ones."""
    done, raw = 0, None
    for number, start, contents in _long_fields(data.data):
        field = message.DESCRIPTOR.fields_by_number.get(number)
        is_raw = field is not None and field.full_name == "onnx.TensorProto.raw_data"
        if not is_raw and (field is None or field.message_type is None):
            continue
        message.MergeFromString(data[done:start].tobytes())
        done = contents.stop
        if is_raw:
            raw = data[contents]
        else:
            inner = getattr(message, field.name)
            _merge(inner.add() if hasattr(inner, "add") else inner, data[contents], detached)
    message.MergeFromString(data[done:].tobytes())
    if raw is not None:
        _detach(message, raw, detached)


def _long_fields(data: memoryview) -> Iterator[tuple[int, int, slice]]:
    """The number, start and contents of each field that is long enough to hold a large tensor."""
    position = 0
    while position < len(data):
        start = position
        tag, position = _varint(data, position)
        number, wire_type = divmod(tag, 8)
        if wire_type in _FIXED_BYTES:
            position += _FIXED_BYTES[wire_type]
        elif wire_type == _VARINT:
            _, position = _varint(data, position)
        elif wire_type == _DELIMITED:
            length, position = _varint(data, position)
            if _SMALLEST_DETACHED_BYTES <= length <= len(data) - position:
                yield number, start, slice(position, position + length)
            position += length
        else:
            return  # Whether the rest is sound is for protobuf to say.


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    """The number that is written here, seven bits to a byte, and where it ends."""
    number = 0
    for index, byte in enumerate(data[start : start + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise DecodeError
