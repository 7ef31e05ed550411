"""The opset to assume where a model names none for a domain."""

from __future__ import annotations

from glowpy.importer.onnx.detaching import copy_of
from glowpy.importer.onnx.names import domain_of, opsets_of
from glowpy.importer.onnx.protos import ModelProto
from glowpy.importer.onnx.reading import NEWEST_OPSET
from glowpy.importer.onnx.walking import nodes_in

# The other domains have only ever had version 1.
_NEWEST = {"": NEWEST_OPSET, "ai.onnx.ml": 5}


def with_domains_declared(model: ModelProto) -> ModelProto:
    """An undeclared domain has the version that a function gives it, or else its newest.

    The caller's model stays as it was.
    """
    bodies = [model.graph.node, *(function.node for function in model.functions)]
    used = {node.domain for body in bodies for node in nodes_in(body)}
    if not (undeclared := set(map(domain_of, used)) - opsets_of(model).keys()):
        return model
    entries = (entry for function in model.functions for entry in function.opset_import)
    versions = _NEWEST | {domain_of(entry.domain): entry.version for entry in entries}
    model = copy_of(model)
    for domain in sorted(undeclared):
        model.opset_import.add(domain=domain, version=versions.get(domain, 1))
    return model
