"""Puts tensors' bytes back into a model's protobuf, for programs other than glowpy."""

from __future__ import annotations

from pathlib import Path

from glowpy.errors import located
from glowpy.importer.onnx.detaching import DETACHED, copy_of
from glowpy.importer.onnx.loading import LoadedModel
from glowpy.importer.onnx.protos import ModelProto, TensorProto
from glowpy.importer.onnx.tensors import external_bytes
from glowpy.importer.onnx.walking import tensors_in
from glowpy.support.arrays import Array


def external_files(model: LoadedModel) -> set[Path]:
    entries = (entry for tensor in tensors_in(model.proto.graph) for entry in tensor.external_data)
    locations = {str(entry.value) for entry in entries if entry.key == "location"}
    return {model.path.parent / name for name in locations if model.path and "\0" not in name}


def attached(model: LoadedModel, with_files: bool = False) -> ModelProto:
    """A copy that holds its detached tensors, and `with_files` those in files too."""
    proto, external = copy_of(model.proto), model.external_data()
    for tensor in tensors_in(proto.graph):
        is_wanted = with_files or any(entry.key == DETACHED for entry in tensor.external_data)
        if tensor.data_location == tensor.EXTERNAL and is_wanted:
            with located(f"{model.where}: tensor {tensor.name!r}"):
                fill(tensor, external_bytes(tensor, external))
    return proto


def fill(tensor: TensorProto, contents: Array) -> None:
    """Gives the tensor these bytes, in place of its floats or external data."""
    for field in ("float_data", "double_data", "external_data", "data_location"):
        tensor.ClearField(field)
    tensor.raw_data = contents.tobytes()
