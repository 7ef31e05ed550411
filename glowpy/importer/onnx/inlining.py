"""Operators without an importer become their bodies, from the model or from ONNX's schemas."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from glowpy.errors import GlowError, located, unknown
from glowpy.importer.onnx.detaching import copy_of
from glowpy.importer.onnx.limits import MOST_NESTING
from glowpy.importer.onnx.names import OWN_OPSET, domain_of, opsets_of, qualified
from glowpy.importer.onnx.protos import AttributeProto, ModelProto, NodeProto
from glowpy.importer.onnx.registry import is_imported
from glowpy.importer.onnx.walking import nodes_in, subgraphs_of

Name = tuple[str, str]
"""An operator's domain, and its name there."""

# ONNX's bodies make something of any other value too, which is not what was meant.
_CHOICES = {"periodic": ("0", "1")}


def with_functions_inlined(model: ModelProto) -> ModelProto:
    """The model with every operator that has no importer inlined. The original is unchanged."""
    for _ in range(MOST_NESTING):
        opsets = opsets_of(model)
        missing = {
            (domain, op_type)
            for domain, op_type in {(n.domain, n.op_type) for n in nodes_in(model.graph.node)}
            if not is_imported(qualified(domain, op_type), opsets.get(domain_of(domain), 0))
        }
        inlined = _inlined(model, missing) if missing else None
        if inlined is None or inlined.graph.node == model.graph.node:
            break
        model = inlined
    return model


def _inlined(model: ModelProto, missing: set[Name]) -> ModelProto | None:
    # Slow to import, and most models have no need of it.
    from onnx import inliner, shape_inference

    own = _outermost(model, missing)
    schemas = {} if own else _schemas_with_bodies(missing, opsets_of(model))
    if not (chosen := sorted(own or schemas)):
        return None
    for node in nodes_in(model.graph.node):
        if schema := schemas.get((node.domain, node.op_type)):
            _check_attributes(node, schema)
    model = _with_defaults(model, own, schemas)
    try:
        typed = (
            _in_one_opset(model) if own else _with_all_types(shape_inference.infer_shapes(model))
        )
        return inliner.inline_selected_functions(typed, chosen, inline_schema_functions=not own)
    except Exception as error:  # The C++ code raises a variety of classes.
        names = ", ".join(qualified(*operator) for operator in chosen)
        problem = f"cannot expand the function bodies of {names}: {error}"
        hint = "declare that tensor in value_info" if "Type unknown" in str(error) else None
        raise GlowError(problem, hint=hint) from error


def _in_one_opset(model: ModelProto) -> ModelProto:
    """The inliner takes only functions of the model's opsets, so a node notes any other itself."""
    opsets = opsets_of(model)
    for function in model.functions:
        for entry in function.opset_import:
            domain = domain_of(entry.domain)
            if opsets.get(domain, entry.version) == entry.version:
                continue
            for node in nodes_in(function.node):
                if domain_of(node.domain) == domain:
                    node.attribute.add(name=OWN_OPSET, type=AttributeProto.INT, i=entry.version)
            entry.version = opsets[domain]
    return model


def _with_all_types(model: ModelProto) -> ModelProto:
    """Some bodies depend on their inputs' types, which the inliner seeks only in the main graph."""
    from onnx import helper

    main = model.graph
    inner = [graph for node in nodes_in(main.node) for graph in subgraphs_of(node)]
    for graph in inner:
        main.value_info.extend([*graph.input, *graph.value_info, *graph.output])
    declared = {info.name for info in (*main.input, *main.value_info)}
    for tensor in (tensor for graph in (main, *inner) for tensor in graph.initializer):
        if tensor.name not in declared:
            info = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            main.value_info.add().ParseFromString(info.SerializeToString())
    return model


def _outermost(model: ModelProto, operators: set[Name]) -> set[Name]:
    """The model's own functions among these, less those that the others call.

    A call gets its defaults once it is in the graph, where it is known which attributes it has.
    """
    callees: dict[Name, set[Name]] = {}
    for function in model.functions:
        called = callees.setdefault((function.domain, function.name), set())
        called.update((node.domain, node.op_type) for node in nodes_in(function.node))
    own = operators & callees.keys()
    inner, reached = set[Name](), own
    while reached := {name for caller in reached for name in callees.get(caller, ())} - inner:
        inner |= reached
    # Only recursion leaves none, and the inliner reports that.
    return own - inner or own


def _with_defaults(model: ModelProto, own: set[Name], schemas: Mapping[Name, Any]) -> ModelProto:
    """A copy whose calls spell out their default attributes, which ONNX's inliner would drop."""
    defaults = {
        (function.domain, function.name, function.overload): list(function.attribute_proto)
        for function in model.functions
        if (function.domain, function.name) in own
    }
    for name, schema in schemas.items():
        declared = (attribute.default_value for attribute in schema.attributes.values())
        defaults[(*name, "")] = [default for default in declared if default.type]
    completed = copy_of(model)
    for node in nodes_in(completed.graph.node):
        given = {attribute.name for attribute in node.attribute}
        for default in defaults.get((node.domain, node.op_type, node.overload), ()):
            if default.name not in given:
                node.attribute.add().ParseFromString(default.SerializeToString())
    return completed


def _schemas_with_bodies(operators: Collection[Name], opsets: Mapping[str, int]) -> dict[Name, Any]:
    from onnx import defs

    schemas: dict[Name, Any] = {
        (domain, op_type): defs.get_schema(op_type, opset, domain)
        for domain, op_type in operators
        if defs.has(op_type, opset := opsets.get(domain_of(domain), 0), domain)
    }
    return {n: s for n, s in schemas.items() if s.has_function or s.has_context_dependent_function}


def _check_attributes(node: NodeProto, schema: Any) -> None:
    """Validate against the schema, since a function body ignores unknown attributes."""
    with located(f"{node.op_type} {node.name or next(iter(node.output), '')!r}"):
        for attribute in node.attribute:
            if (name := attribute.name) not in schema.attributes:
                raise unknown("attribute", name, schema.attributes)
            if attribute.type != int(wanted := schema.attributes[name].type):
                raise GlowError(f"the attribute {name} is not of the type {wanted.name}")
            is_text = attribute.type == AttributeProto.STRING
            value = attribute.s.decode(errors="replace") if is_text else str(attribute.i)
            if name in _CHOICES and value not in _CHOICES[name]:
                raise unknown(name, value, _CHOICES[name])
