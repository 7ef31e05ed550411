"""Turns the protobuf into the source form, and reports all that is wrong with it at once."""

from __future__ import annotations

import graphlib
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from glowpy.errors import GlowError, combined, located
from glowpy.importer.onnx.external_data import ExternalData
from glowpy.importer.onnx.loading import LoadedModel
from glowpy.importer.onnx.names import OWN_OPSET, domain_of, opsets_of, qualified
from glowpy.importer.onnx.ports import hinted_type, port_type
from glowpy.importer.onnx.protos import AttributeProto, GraphProto, NodeProto
from glowpy.importer.onnx.registry import find_operator
from glowpy.importer.onnx.tensors import read_sparse, read_tensor
from glowpy.importer.onnx.unsupported import hint_for
from glowpy.importer.onnx.upgrading import upgraded
from glowpy.importer.onnx.walking import initializer_names
from glowpy.importer.staging.nodes import Node, SourceGraph
from glowpy.importer.staging.signatures import check_attribute
from glowpy.support.arrays import Array
from glowpy.support.external_files import ExternalDataError
from glowpy.support.formatting import some_of
from glowpy.types.ports import PortType

OLDEST_OPSET, NEWEST_OPSET = 1, 29
_PLAIN_ATTRIBUTES: dict[int, Callable[[AttributeProto], Any]] = {
    AttributeProto.INT: lambda proto: proto.i,
    AttributeProto.FLOAT: lambda proto: proto.f,
    AttributeProto.STRING: lambda proto: proto.s.decode(errors="replace"),
    AttributeProto.INTS: lambda proto: tuple(proto.ints[:]),
    AttributeProto.FLOATS: lambda proto: tuple(proto.floats[:]),
    AttributeProto.STRINGS: lambda proto: tuple(s.decode(errors="replace") for s in proto.strings),
}
_CONSTANT_FORMS = {
    "value": ("Array", None),
    "sparse_value": ("Array", None),
    "value_float": ("float", np.float32),
    "value_floats": ("Floats", np.float32),
    "value_int": ("int", np.int64),
    "value_ints": ("Ints", np.int64),
    "value_string": ("str", object),
    "value_strings": ("Strings", object),
}


class SourceModel(NamedTuple):
    graph: SourceGraph
    external: ExternalData


def check_header(model: LoadedModel) -> None:
    opsets = opsets_of(model.proto)
    if not opsets:
        raise GlowError("it names no opset, so it is truncated or not an ONNX model", model.where)
    if not OLDEST_OPSET <= opsets.get("", OLDEST_OPSET) <= NEWEST_OPSET:
        problem = f"it uses opset {opsets['']}, and {OLDEST_OPSET} to {NEWEST_OPSET} are supported"
        raise GlowError(problem, model.where, "export it again, or use onnx.version_converter")
    if not model.proto.graph.output:
        raise GlowError("its graph has no outputs, so there is nothing to compute", model.where)


def read_model(model: LoadedModel) -> SourceModel:
    reader = _Reader(opsets_of(model.proto), model.external_data())
    with located(model.where):
        graph = reader.graph(model.proto.graph, outer=None)
    if problems := reader.problems():
        raise combined(problems, model.where)
    return SourceModel(graph, reader.external)


class _Reader:
    def __init__(self, opsets: dict[str, int], external: ExternalData) -> None:
        self.external = external
        self._opsets = opsets
        self._errors: dict[str, GlowError] = {}
        self._unsupported: defaultdict[tuple[str, int], list[str]] = defaultdict(list)

    def problems(self) -> list[GlowError]:
        unsupported = []
        for (op_type, opset), names in self._unsupported.items():
            problem = f"unsupported operator {op_type} (opset {opset}), at {some_of(names)}"
            unsupported.append(GlowError(problem, hint=hint_for(op_type)))
        return unsupported + list(self._errors.values())

    def graph(self, proto: GraphProto, outer: Collection[str] | None) -> SourceGraph:
        """`outer` has the names that a subgraph can see, and is None for the model's own graph."""
        constants: dict[str, Array] = {}
        for tensor in proto.initializer:
            with self._noting(f"initializer {tensor.name!r}"):
                constants[tensor.name] = read_tensor(tensor, self.external)
        for sparse in proto.sparse_initializer:
            with self._noting(f"initializer {sparse.values.name!r}"):
                constants[sparse.values.name] = read_sparse(sparse, self.external)
        initialized = set(initializer_names(proto))
        inputs: dict[str, PortType | None] = {}
        overridable: dict[str, PortType] = {}
        for info in proto.input:
            with self._noting(f"input {info.name!r}"):
                if info.name not in initialized:
                    inputs[info.name] = (port_type if outer is None else hinted_type)(
                        info.type, info.name
                    )
                elif declared := hinted_type(info.type, info.name):
                    overridable[info.name] = declared

        defined = initialized | {info.name for info in proto.input}
        protos = [(node, node.output[:]) for node in proto.node]
        for name in (name for _, names in protos for name in names if name):
            if name in defined:
                self._note(
                    GlowError(f"the tensor {name!r} is defined twice", f"graph {proto.name!r}")
                )
            defined.add(name)
        visible = defined.union(outer or ())
        nodes: list[Node] = []
        for node in (self._node(node, names, visible) for node, names in protos):
            with self._noting(node):
                if node.op_type == "Constant":
                    constants.update(_constant(node))
                else:
                    nodes += (parts := upgraded(node))
                    self._check(node, parts, visible)
        outputs = [info.name for info in proto.output]
        for name in outputs:
            if name not in visible:
                self._note(GlowError("no node computes it", f"output {name!r}"))
        with self._noting(f"graph {proto.name!r}"):
            nodes = _in_order(nodes)
        types = [hinted_type(info.type, info.name) for info in proto.output]
        return SourceGraph(
            proto.name or "main", inputs, overridable, constants, nodes, outputs, types
        )

    def _node(self, proto: NodeProto, outputs: list[str], visible: Collection[str]) -> Node:
        name, domain = proto.name or next(iter(outputs), ""), proto.domain
        attributes: dict[str, Any] = {}
        given = proto.attribute[:]
        own_opset = (attribute.i for attribute in given if attribute.name == OWN_OPSET)
        node = Node(
            qualified(domain, proto.op_type),
            next(own_opset, self._opsets.get(domain_of(domain), 0)),
            name,
            _trimmed(proto.input[:]),
            outputs,
            attributes,
        )
        for attribute in filter(_has_meaning, given):
            with self._noting(f"{node}, attribute {attribute.name}"):
                if attribute.name in attributes:
                    raise GlowError("it is given twice")
                attributes[attribute.name] = self._attribute(attribute, visible)
        return node

    def _attribute(self, proto: AttributeProto, visible: Collection[str]) -> Any:
        if plain := _PLAIN_ATTRIBUTES.get(proto.type):
            return plain(proto)
        match proto.type:
            case AttributeProto.TENSOR:
                return read_tensor(proto.t, self.external)
            case AttributeProto.SPARSE_TENSOR:
                return read_sparse(proto.sparse_tensor, self.external)
            case AttributeProto.GRAPH:
                return self.graph(proto.g, visible)
            case AttributeProto.TYPE_PROTO:
                return port_type(proto.tp, proto.name)
        raise GlowError(
            f"attributes of type {AttributeProto.AttributeType.Name(proto.type)} are not supported"
        )

    def _check(self, node: Node, parts: list[Node], visible: Collection[str]) -> None:
        """`parts` are what the node was upgraded to."""
        operators = list(map(find_operator, parts))
        if None in operators:
            self._unsupported[node.op_type, node.opset].append(node.name)
        for name in node.inputs:
            if name and name not in visible:
                raise GlowError(f"it reads {name!r}, which nothing defines")
        for part, operator in zip(parts, operators, strict=True):
            if operator is not None:
                operator.check(part)

    def _note(self, error: GlowError) -> None:
        # One missing file would otherwise be reported for each of its tensors.
        key = error.problem if isinstance(error, ExternalDataError) else str(error)
        self._errors.setdefault(key, error)

    def _noting(self, where: object) -> _Noting:
        return _Noting(self._note, where)


class _Noting:
    """Notes an error, with its place, instead of raising it. A generator would be slower."""

    def __init__(self, note: Callable[[GlowError], None], where: object) -> None:
        self._note = note
        self._where = where

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, MemoryError):
            error = GlowError("there is not enough memory for this")
        if not isinstance(error, GlowError):
            return False
        error.where = error.where or str(self._where)
        self._note(error)
        return True


def _has_meaning(proto: AttributeProto) -> bool:
    """ONNX leaves the names that start with two underscores to tools, for their own notes."""
    if proto.name == "auto_pad":
        return proto.type != AttributeProto.STRING or bool(proto.s)
    return not proto.name.startswith("__")


def _trimmed(names: list[str]) -> list[str]:
    while names and not names[-1]:
        names.pop()
    return names


def _constant(node: Node) -> dict[str, Array]:
    match list(node.attributes.items()), node.outputs:
        case [(form, value)], [name] if form in _CONSTANT_FORMS:
            wanted, dtype = _CONSTANT_FORMS[form]
            check_attribute(form, value, wanted)
            return {name: np.asarray(value, dtype)}
    raise GlowError(f"it needs one output, and one attribute among {', '.join(_CONSTANT_FORMS)}")


def _in_order(nodes: list[Node]) -> list[Node]:
    """The nodes in topological order, which is the exporter's own if that is valid."""
    producers = {name: node for node in nodes for name in node.outputs}
    later = set(producers)
    for node in nodes:
        if not later.isdisjoint(node.dependencies):
            break
        later.difference_update(node.outputs)
    else:
        return nodes
    feeders = {node: [producers[n] for n in node.dependencies if n in producers] for node in nodes}
    try:
        return list(graphlib.TopologicalSorter(feeders).static_order())
    except graphlib.CycleError as error:
        raise GlowError(f"it has a cycle: {' -> '.join(map(str, error.args[1]))}") from None
