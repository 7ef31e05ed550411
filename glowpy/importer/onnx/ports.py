"""The types that a graph declares for its inputs and outputs."""

from __future__ import annotations

from collections.abc import Iterable

from glowpy.errors import GlowError
from glowpy.importer.onnx.protos import GraphProto, TensorProto, TypeProto, ValueInfoProto
from glowpy.importer.onnx.tensors import element_kind
from glowpy.importer.onnx.walking import initializer_names
from glowpy.types.dims import Dim, symbol
from glowpy.types.ports import AnyRank, MapOf, OptionalOf, PortType, SequenceOf, StringTensor
from glowpy.types.tensors import TensorType

_MEANINGLESS_NAMES = ("", "?", "None", "-1", "unk")


def port_type(proto: TypeProto, name: str) -> PortType:
    """An axis with neither a size nor a name gets a symbol of its own."""
    match proto.WhichOneof("value"):
        case "sequence_type":
            return SequenceOf(port_type(proto.sequence_type.elem_type, name))
        case "optional_type":
            return OptionalOf(port_type(proto.optional_type.elem_type, name))
        case "map_type" if proto.map_type.value_type.HasField("tensor_type"):
            value = proto.map_type.value_type.tensor_type.elem_type
            return MapOf(_element_name(proto.map_type.key_type), _element_name(value))
        case "tensor_type":
            tensor = proto.tensor_type
        case form:
            problem = "only tensors, sequences, optionals and maps of scalars are supported"
            raise GlowError(f"{problem}, and this is {form or 'untyped'}")
    is_string = tensor.elem_type == TensorProto.STRING
    kind = element_kind(TensorProto.INT64 if is_string else tensor.elem_type)
    if not tensor.HasField("shape"):
        return StringTensor(None) if is_string else AnyRank(kind)
    shape: list[Dim] = []
    for axis, dim in enumerate(tensor.shape.dim):
        if dim.HasField("dim_value") and dim.dim_value >= 0:
            shape.append(dim.dim_value)
        else:
            is_named = dim.dim_param not in _MEANINGLESS_NAMES
            shape.append(symbol(str(dim.dim_param) if is_named else f"{name}.{axis}"))
    type = TensorType(kind, shape)
    return StringTensor(type.shape) if is_string else type


def _element_name(data_type: int) -> str:
    return "string" if data_type == TensorProto.STRING else str(element_kind(data_type))


def hinted_type(proto: TypeProto, name: str) -> PortType | None:
    """As `port_type`, but None for a bad declaration, where that is optional and unchecked."""
    try:
        return port_type(proto, name)
    except GlowError:
        return None


def declared_inputs(graph: GraphProto) -> dict[str, PortType | None]:
    """The inputs that a call must feed. The type of one that is not supported is None."""
    initialized = set(initializer_names(graph))
    return {i.name: hinted_type(i.type, i.name) for i in graph.input if i.name not in initialized}


def declaration(name: str, data_type: int, shape: Iterable[int]) -> ValueInfoProto:
    info = ValueInfoProto(name=name)
    type = info.type.tensor_type
    type.elem_type = data_type
    type.shape.SetInParent()
    for size in shape:
        type.shape.dim.add(dim_value=size)
    return info
