"""What a model says about itself, in the forms that ONNX Runtime's sessions give."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from glowpy.importer.onnx.detaching import copy_of
from glowpy.importer.onnx.protos import ModelProto, TypeProto, ValueInfoProto
from glowpy.importer.onnx.tensors import DATA_TYPE_NAMES
from glowpy.importer.onnx.walking import initializer_names, names_read

Size = int | str | None
Port = tuple[str, str, list[Size]]


def describe(model: ModelProto) -> dict[str, Any]:
    """Plain data, for the plan cache to keep. Each port is its name, its type and its shape."""
    graph = model.graph
    initialized = set(initializer_names(graph))
    # Before version 4, every initializer had to be listed as an input.
    overridable = initialized if model.ir_version >= 4 else ()
    read = {name for node in graph.node for name in names_read(node)}
    read.update(info.name for info in graph.output)
    return {
        "inputs": [_port(info) for info in graph.input if info.name not in initialized],
        "overridable": [_port(info) for info in graph.input if info.name in overridable],
        "outputs": [_port(info) for info in graph.output],
        "are_outputs_static": all(map(_is_static, graph.output)),
        "unread": [info.name for info in graph.input if info.name not in read],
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


def inferred_outputs(model: ModelProto) -> list[Port]:
    """The outputs' ports, with what ONNX's shape inference adds to their declarations."""
    from onnx import shape_inference

    # Without the declarations, since inference gives up where one is wrong.
    bare = copy_of(model)
    for info in bare.graph.output:
        if info.type.HasField("tensor_type"):
            info.type.tensor_type.ClearField("shape")
    for info in bare.graph.input:
        for dim in info.type.tensor_type.shape.dim:
            if dim.dim_value < 0:
                dim.ClearField("dim_value")
    try:
        inferred = shape_inference.infer_shapes(bare, data_prop=True).graph.output
    except Exception:  # The C++ code raises a variety of classes. The declarations still serve.
        inferred = model.graph.output
    names = {size for info in model.graph.input for size in _port(info)[2] if isinstance(size, str)}
    return [_merged(*pair, names) for pair in zip(model.graph.output, inferred, strict=True)]


def _merged(declared: ValueInfoProto, inferred: ValueInfoProto, names: Collection[str]) -> Port:
    """A number prevails over a name, and a declared name over an input's. Others are made up."""
    (name, type, shape), (_, found_type, found) = _port(declared), _port(inferred)
    found = [size if isinstance(size, int) or size in names else None for size in found]
    if not declared.type.tensor_type.HasField("shape"):
        shape = found
    elif len(shape) == len(found):
        shape = list(map(_merged_size, shape, found))
    return name, type if declared.type.WhichOneof("value") else found_type, shape


def _merged_size(declared: Size, found: Size) -> Size:
    if isinstance(declared, int) and isinstance(found, int) and declared != found:
        return None
    is_better = declared is None or isinstance(found, int)
    return found if is_better else declared


def _is_static(info: ValueInfoProto) -> bool:
    """Whether inference has nothing to add."""
    if not info.type.HasField("tensor_type"):
        return info.type.WhichOneof("value") is not None
    is_ranked = info.type.tensor_type.HasField("shape")
    return is_ranked and all(isinstance(size, int) for size in _port(info)[2])


def _port(info: ValueInfoProto) -> Port:
    shape = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in info.type.tensor_type.shape.dim
    ]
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
