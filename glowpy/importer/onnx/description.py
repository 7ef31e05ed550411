"""What a model says about itself, in the forms that ONNX Runtime's sessions give."""

from __future__ import annotations

from dataclasses import dataclass

from glowpy.importer.onnx.protos import ModelProto, TypeProto, ValueInfoProto
from glowpy.importer.onnx.tensors import DATA_TYPE_NAMES


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class Description:
    inputs: list[NodeArg]
    overridable: list[NodeArg]
    outputs: list[NodeArg]
    metadata: ModelMetadata


def describe(model: ModelProto) -> Description:
    graph = model.graph
    initialized = {tensor.name for tensor in graph.initializer}
    return Description(
        inputs=[_argument(info) for info in graph.input if info.name not in initialized],
        overridable=[_argument(info) for info in graph.input if info.name in initialized],
        outputs=[_argument(info) for info in graph.output],
        metadata=ModelMetadata(
            producer_name=model.producer_name,
            graph_name=graph.name,
            graph_description=graph.doc_string,
            domain=model.domain,
            description=model.doc_string,
            version=model.model_version,
            custom_metadata_map={entry.key: entry.value for entry in model.metadata_props},
        ),
    )


def _argument(info: ValueInfoProto) -> NodeArg:
    dims = info.type.tensor_type.shape.dim
    shape = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in dims]
    return NodeArg(info.name, _type_name(info.type), shape)


def _type_name(proto: TypeProto) -> str:
    if proto.HasField("sequence_type"):
        return f"seq({_type_name(proto.sequence_type.elem_type)})"
    if proto.HasField("optional_type"):
        return f"optional({_type_name(proto.optional_type.elem_type)})"
    return f"tensor({DATA_TYPE_NAMES.get(proto.tensor_type.elem_type, 'undefined').lower()})"
