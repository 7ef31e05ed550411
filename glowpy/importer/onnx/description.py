"""What a model says about itself, in the forms that ONNX Runtime's sessions give."""

from __future__ import annotations

from typing import Any

from glowpy.importer.onnx.protos import ModelProto, TypeProto, ValueInfoProto
from glowpy.importer.onnx.tensors import DATA_TYPE_NAMES
from glowpy.importer.onnx.walking import initializer_names


def describe(model: ModelProto) -> dict[str, Any]:
    """Plain data, for the plan cache to keep. Each port is its name, its type and its shape."""
    graph = model.graph
    initialized = set(initializer_names(graph))
    return {
        "inputs": [_port(info) for info in graph.input if info.name not in initialized],
        "overridable": [_port(info) for info in graph.input if info.name in initialized],
        "outputs": [_port(info) for info in graph.output],
        "metadata": {
            "producer_name": model.producer_name,
            "graph_name": graph.name,
            "graph_description": graph.doc_string,
            "domain": model.domain,
            "description": model.doc_string,
            "version": model.model_version,
            "custom_metadata_map": {entry.key: entry.value for entry in model.metadata_props},
        },
    }


def _port(info: ValueInfoProto) -> tuple[str, str, list[int | str | None]]:
    dims = info.type.tensor_type.shape.dim
    shape = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in dims]
    return info.name, _type_name(info.type), shape


def _type_name(proto: TypeProto) -> str:
    if proto.HasField("sequence_type"):
        return f"seq({_type_name(proto.sequence_type.elem_type)})"
    if proto.HasField("optional_type"):
        return f"optional({_type_name(proto.optional_type.elem_type)})"
    if proto.HasField("map_type"):
        key, value = proto.map_type.key_type, proto.map_type.value_type
        return f"map({_element_name(key)},{_type_name(value)})"
    return f"tensor({_element_name(proto.tensor_type.elem_type)})"


def _element_name(data_type: int) -> str:
    return str(DATA_TYPE_NAMES.get(data_type, "undefined")).lower()
