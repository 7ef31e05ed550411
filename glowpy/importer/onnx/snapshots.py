"""An ONNX model as a snapshot: its protobuf, with each large tensor detached."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from glowpy.importer.onnx.detaching import copy_of, point_to
from glowpy.importer.onnx.external_data import ExternalData
from glowpy.importer.onnx.loading import LoadedModel, load_model
from glowpy.importer.onnx.protos import ModelProto, TensorProto
from glowpy.importer.onnx.tensors import element_kind, external_bytes, read_tensor
from glowpy.importer.onnx.walking import nodes_in, tensors_in
from glowpy.support.arrays import Array
from glowpy.support.names import Names


def serialize(inlined: ModelProto, external: ExternalData) -> tuple[bytes, dict[str, Array]]:
    external.check_unchanged()
    model, names, weights = copy_of(inlined), Names(), dict[str, Array]()
    model.ClearField("functions")
    model.ClearField("training_info")
    # Exporters put stack traces here, with the paths of the machine that they ran on.
    for node in nodes_in(model.graph.node):
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    for tensor in tensors_in(model.graph):
        if tensor.data_location == TensorProto.EXTERNAL:
            name = names.fresh(str(tensor.name) or "unnamed")
            # Reading would give each narrow element a byte of its own.
            is_packed = element_kind(tensor.data_type).bits < 8
            weights[name] = (external_bytes if is_packed else read_tensor)(tensor, external)
            point_to(tensor, name)
    return model.SerializeToString(deterministic=True), weights


def deserialize(
    structure: bytes, weights: Mapping[str, Array], unneeded: Collection[str]
) -> LoadedModel:
    return LoadedModel(load_model(structure).proto, None, weights, unneeded)
