"""All that a graph's protobuf holds, its subgraphs included."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from glowpy.importer.onnx.protos import GraphProto, NodeProto, TensorProto


def nodes_in(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs_of(node):
            yield from nodes_in(graph.node)


def subgraphs_of(node: NodeProto) -> list[GraphProto]:
    # Iterating over a protobuf container ends in an exception, which is slow. Slicing does not.
    return [attribute.g for attribute in node.attribute[:] if attribute.HasField("g")]


def initializer_names(graph: GraphProto) -> list[str]:
    tensors = (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer))
    return [tensor.name for tensor in tensors]


def tensors_in(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    attributes = [attribute for node in graph.node for attribute in node.attribute[:]]
    yield from (a.t for a in attributes if a.HasField("t"))
    held = (a.sparse_tensor for a in attributes if a.HasField("sparse_tensor"))
    for sparse in (*graph.sparse_initializer, *held):
        yield from (sparse.values, sparse.indices)
    for node in graph.node:
        for inner in subgraphs_of(node):
            yield from tensors_in(inner)


def names_read(node: NodeProto) -> Iterator[str]:
    """The names that the node reads, including those that its subgraphs read."""
    for inner in nodes_in([node]):
        yield from inner.input
        yield from (info.name for graph in subgraphs_of(inner) for info in graph.output)
