"""Tensors in files of their own, as ONNX's test data holds them."""

from __future__ import annotations

from pathlib import Path

from google.protobuf.message import DecodeError

from glowpy.errors import GlowError, located
from glowpy.importer.onnx.external_data import ExternalData
from glowpy.importer.onnx.protos import TensorProto
from glowpy.importer.onnx.tensors import read_tensor
from glowpy.support.arrays import Array
from glowpy.support.external_files import ExternalFiles
from glowpy.support.files import read_bytes


def read_tensor_file(path: Path) -> tuple[str, Array]:
    """The tensor's name, which may be empty, and its data."""
    try:
        proto = TensorProto.FromString(read_bytes(path))
    except DecodeError:
        proto = TensorProto()
    if not proto.data_type:
        raise GlowError("this is not an ONNX tensor, or it is truncated or damaged", path)
    with located(path):
        return str(proto.name), read_tensor(proto, ExternalData(ExternalFiles(path)))
