"""Cuts a model down to the tensors that are wanted. The caller's model stays as it was."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.errors import unknown
from glowpy.importer.onnx.protos import GraphProto, ModelProto, ValueInfoProto
from glowpy.importer.onnx.walking import initializer_names, names_read


def with_outputs(model: ModelProto, outputs: Sequence[str]) -> ModelProto:
    """The model cut down to what these tensors depend on, with them as its outputs."""
    graph = model.graph
    producers = {name: node for node in graph.node for name in node.output if name}
    known = [*producers, *(info.name for info in graph.input), *initializer_names(graph)]
    for name in set(outputs).difference(known):
        raise unknown("tensor", name, known, "outputs=")
    needed, pending = set(outputs), list(outputs)
    while pending:
        producer = producers.get(pending.pop())
        fresh = set(names_read(producer) if producer is not None else ()) - needed
        needed |= fresh
        pending += fresh
    declared = {info.name: info for info in (*graph.value_info, *graph.output)}
    pruned = GraphProto(
        name=graph.name,
        node=[node for node in graph.node if not needed.isdisjoint(filter(None, node.output))],
        input=[info for info in graph.input if info.name in needed],
        output=[declared.get(name) or ValueInfoProto(name=name) for name in outputs],
        initializer=[tensor for tensor in graph.initializer if tensor.name in needed],
        sparse_initializer=[s for s in graph.sparse_initializer if s.values.name in needed],
    )
    return ModelProto(
        ir_version=model.ir_version,
        opset_import=model.opset_import,
        functions=model.functions,
        graph=pruned,
    )
