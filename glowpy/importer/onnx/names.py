"""The names in a model's protobuf."""

from __future__ import annotations

from collections.abc import Iterator

from glowpy.errors import GlowError
from glowpy.importer.onnx.protos import GraphProto, ModelProto
from glowpy.importer.onnx.walking import initializer_names

OWN_OPSET = "__glowpy_opset"
"""The attribute of a node that comes from a function whose opset is not the model's."""


def domain_of(written: str) -> str:
    """The default domain has two spellings."""
    return "" if written == "ai.onnx" else written


def qualified(domain: str, op_type: str) -> str:
    return f"{domain}.{op_type}" if domain_of(domain) else op_type


def opsets_of(model: ModelProto) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in model.opset_import}


def check_names(model: ModelProto) -> None:
    """Refuse a name that is not UTF-8, for which protobuf returns bytes instead of raising."""
    names = [*(entry.domain for entry in model.opset_import), *_of_graph(model.graph)]
    for function in model.functions:
        names += (function.domain, function.name, *function.input, *function.output)
    pending = [model.graph.node, *(function.node for function in model.functions)]
    while pending:
        for node in pending.pop():
            names += (node.name, node.domain, node.op_type, *node.input[:], *node.output[:])
            for attribute in node.attribute[:]:
                names.append(attribute.name)
                if attribute.HasField("g"):
                    names += _of_graph(attribute.g)
                    pending.append(attribute.g.node)
    for name in names:
        if not isinstance(name, str):
            raise GlowError(f"it is damaged: the name {name!r} is not UTF-8")


def _of_graph(graph: GraphProto) -> Iterator[object]:
    yield graph.name
    yield from (info.name for info in (*graph.input, *graph.output))
    yield from initializer_names(graph)
    yield from (dim.dim_param for info in graph.input for dim in info.type.tensor_type.shape.dim)
