"""The names in a model's protobuf."""

from __future__ import annotations

from collections.abc import Iterator

from glowpy.errors import GlowError
from glowpy.importer.onnx.protos import GraphProto, ModelProto, NodeProto
from glowpy.importer.onnx.walking import nodes_in, subgraphs_of


def domain_of(written: str) -> str:
    """The default domain has two spellings."""
    return "" if written == "ai.onnx" else written


def qualified(domain: str, op_type: str) -> str:
    return f"{domain}.{op_type}" if domain_of(domain) else op_type


def opsets_of(model: ModelProto) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in model.opset_import}


def check_names(model: ModelProto) -> None:
    """For a name that is not UTF-8, protobuf hands out bytes instead of raising."""
    names = [*(entry.domain for entry in model.opset_import), *_of_graph(model.graph)]
    for function in model.functions:
        names += (function.domain, function.name, *function.input, *function.output)
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        names += (name for node in nodes_in(nodes) for name in _of_node(node))
    for name in names:
        if not isinstance(name, str):
            raise GlowError(f"it is damaged: the name {name!r} is not UTF-8")


def _of_graph(graph: GraphProto) -> Iterator[object]:
    yield graph.name
    yield from (info.name for info in (*graph.input, *graph.output))
    yield from (tensor.name for tensor in graph.initializer)
    yield from (dim.dim_param for info in graph.input for dim in info.type.tensor_type.shape.dim)


def _of_node(node: NodeProto) -> Iterator[object]:
    yield from (node.name, node.domain, node.op_type, *node.input, *node.output)
    yield from (attribute.name for attribute in node.attribute)
    yield from (name for graph in subgraphs_of(node) for name in _of_graph(graph))
