"""Changes to the protobuf before it is read. Each leaves the caller's model as it was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from glowpy.errors import GlowError, unknown
from glowpy.importer.limits import MOST_NESTING
from glowpy.importer.names import domain_of, opsets_of, qualified
from glowpy.importer.protos import GraphProto, ModelProto, NodeProto, ValueInfoProto
from glowpy.importer.registry import is_imported
from glowpy.importer.walking import nodes_in, subgraphs_of


def with_outputs(model: ModelProto, outputs: Sequence[str]) -> ModelProto:
    """With only what these tensors depend on, and with them as its outputs."""
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output if name}
    known = [*makers, *(info.name for info in graph.input), *(t.name for t in graph.initializer)]
    for name in set(outputs).difference(known):
        raise unknown("tensor", name, known, "outputs=")
    needed, pending = set(outputs), list(outputs)
    while pending:
        maker = makers.get(pending.pop())
        fresh = set(_names_read(maker) if maker is not None else ()) - needed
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


def with_functions_inlined(model: ModelProto) -> ModelProto:
    """Operators without an importer become their bodies, from the model or from ONNX's schemas."""
    for _ in range(MOST_NESTING):
        opsets = opsets_of(model)
        missing = {
            (domain, op_type)
            for domain, op_type in {(n.domain, n.op_type) for n in nodes_in(model.graph.node)}
            if not is_imported(qualified(domain, op_type), opsets.get(domain_of(domain), 0))
        }
        inlined = _inlined(model, missing, opsets) if missing else None
        if inlined is None or inlined.graph.node == model.graph.node:
            break
        model = inlined
    return model


def _inlined(
    model: ModelProto, missing: set[tuple[str, str]], opsets: dict[str, int]
) -> ModelProto | None:
    # Slow to import, and most models have no need of it.
    from onnx import defs, inliner, shape_inference

    def has_body(domain: str, op_type: str) -> bool:
        opset = opsets.get(domain_of(domain), 0)
        if not defs.has(op_type, opset, domain):
            return False
        schema: Any = defs.get_schema(op_type, opset, domain)
        return bool(schema.has_function or schema.has_context_dependent_function)

    own = missing & {(function.domain, function.name) for function in model.functions}
    chosen = sorted(own or {operator for operator in missing if has_body(*operator)})
    if not chosen:
        return None
    try:
        # Some of ONNX's bodies depend on the types of their inputs.
        typed = model if own else shape_inference.infer_shapes(model)
        return inliner.inline_selected_functions(typed, chosen, inline_schema_functions=not own)
    except Exception as error:  # The C++ code raises a variety of classes.
        names = ", ".join(qualified(*operator) for operator in chosen)
        raise GlowError(f"cannot expand the function bodies of {names}: {error}") from error


def _names_read(node: NodeProto) -> Iterator[str]:
    """Its subgraphs' too."""
    for inner in nodes_in([node]):
        yield from inner.input
        yield from (info.name for graph in subgraphs_of(inner) for info in graph.output)
