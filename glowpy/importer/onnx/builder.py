"""The graph builder that operators are imported with."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from glowpy.compiler.guards import Facts
from glowpy.errors import GlowError, combined, located
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.graph.graph import Graph
from glowpy.graph.passes.folding import Evaluator, subgraph
from glowpy.importer.onnx.registry import Deciding, Dims, Ints, operator_of, parameter_name
from glowpy.importer.onnx.source import Node
from glowpy.importer.shape_values import SymbolicContents
from glowpy.ir.generated import ConvertTo
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Storage, Value
from glowpy.ir.verifier import member_dims
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.conditions import Condition, Relation
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


class OnnxBuilder(Builder):
    """Where meaning depends on a symbol's value, it asks the facts, which leaves a guard."""

    def __init__(
        self, graph: Graph, facts: Facts, constants: Mapping[str, Array], evaluate: Evaluator
    ) -> None:
        super().__init__(graph)
        self.facts = facts
        self._constants = constants
        self._evaluate = evaluate
        self._symbolic = SymbolicContents(graph, facts)
        self._node: Node | None = None
        self._tensors = {name: self.input(name, type) for name, type in facts.types.items()}
        self._tensors |= {name: self._known(name, data) for name, data in facts.contents.items()}

    @property
    def node(self) -> Node:
        """The one that is being imported."""
        assert self._node is not None
        return self._node

    def tensor(self, name: str) -> Value:
        if name not in self._tensors:
            self._tensors[name] = self.adopt(name, self._constants[name])
        return self._tensors[name]

    def import_nodes(self, nodes: Iterable[Node]) -> None:
        """Goes on after a bad node with those that do not depend on it, to report all at once."""
        errors: list[GlowError] = []
        lost: set[str] = set()
        for node in nodes:
            try:
                if lost.isdisjoint(node.dependencies):
                    self._import_node(node)
                    continue
            except GlowError as error:
                errors.append(error)
            lost.update(node.outputs)
        if errors:
            raise combined(errors)

    def _import_node(self, node: Node) -> None:
        self._node, self.origin = node, node.name
        self.graph.source_kinds[node.name] = node.op_type
        known = len(self.graph.nodes)
        with located(node):
            built = self._call_operator(node)
            results = [built] if isinstance(built, Value) else built
            if results is None:
                raise GlowError("its importer returned nothing", hint="return the output's value")
            if any(node.outputs[len(results) :]):
                raise GlowError(
                    f"only its first {len(results)} of {len(node.outputs)} outputs are supported"
                )
        fresh = {value for made in self.graph.nodes[known:] for value in made.results}
        for name, value in zip(node.outputs, results, strict=False):
            self._tensors[name] = value
            if name and value in fresh:
                value.name = name

    def holds(self, lhs: Dim, relation: Relation, rhs: Dim, likely: bool = True) -> bool:
        return self.facts.holds(Condition(lhs, relation, rhs), likely)

    def axis(self, axis: int, rank: int) -> int:
        """An axis that may count from the end."""
        if not -rank <= axis < rank:
            raise GlowError(f"the axis {axis} is out of range for rank {rank}")
        return axis % rank

    def axes(self, axes: Sequence[int], rank: int) -> list[int]:
        found = [self.axis(axis, rank) for axis in axes]
        if len(set(found)) < len(found):
            raise GlowError(f"the axes {list(axes)} name one axis twice")
        return found

    def cast(self, value: Value, kind: ElemKind) -> Value:
        return (
            value if value.type.kind is kind else self.convert_to(value, value.type.with_kind(kind))
        )

    def dims_tensor(self, sizes: Sequence[Dim]) -> Value:
        """A vector of int64 that holds these dimensions."""
        if not dims.free_symbols(*sizes):
            return self.constant(self.origin, np.array(sizes, np.int64))
        return self.concat(
            *(self.splat(TensorType("int64", [1]), value=size) for size in sizes), axis=0
        )

    def contents(self, value: Value) -> Array:
        """What a value holds that depends only on constants and shapes. It fixes those shapes."""
        if (data := constant_data(value)) is not None:
            return data
        part = subgraph(self.graph, self.graph.nodes, [value])
        sizes = [
            size
            for node in part.nodes
            for size in (*member_dims(node), *node.results[0].type.shape)
        ]
        fixed = {
            name: self.facts.fix(dims.symbol(name)) for name in sorted(dims.free_symbols(*sizes))
        }
        # An empty input is enough to give the symbols their values.
        part.inputs["sizes"] = Value("sizes", TensorType("bool", (0, *fixed)), Storage.INPUT)
        return self._evaluate(part, fixed)[0]

    def number_in(self, value: Deciding) -> Dim | float:
        """A whole number is a dimension, and stays symbolic even if it was converted to a float."""
        if value.type.kind in (ElemKind.FLOAT32, ElemKind.FLOAT64):
            conversion = self.graph.producer(value, ConvertTo)
            if conversion and conversion.input.type.kind.is_integer:
                value = conversion.input
        found = self._symbolic.of(value)
        contents = self.contents(value) if found is None else found
        if contents.size != 1:
            raise GlowError(f"expected one number, but {value} is {value.type}")
        number: Dim | float = contents.item()
        if isinstance(number, float) and not math.isfinite(number):
            raise GlowError(f"expected a finite number, but {value} is {number}")
        return int(number) if isinstance(number, float) and number.is_integer() else number

    def _known(self, name: str, contents: Array) -> Value:
        if contents.dtype != object:
            return self.adopt(name, contents)
        sizes = self.reshape(self.dims_tensor(list(contents.flat)), contents.shape)
        return self.cast(sizes, self.facts.types[name].kind)

    def _dims_in(self, value: Value) -> Dims:
        if not value.type.kind.is_integer or value.type.rank > 1:
            raise GlowError(f"expected a vector of integers, but {value} is {value.type}")
        found = self._symbolic.of(value)
        return tuple((self.contents(value) if found is None else found).reshape(-1).tolist())

    def _ints_in(self, value: Value) -> Ints:
        return tuple(self.facts.fix(size) for size in self._dims_in(value))

    def _call_operator(self, node: Node) -> Value | Sequence[Value] | None:
        operator = operator_of(node)
        readers: dict[str, Any] = {
            "Dims": self._dims_in,
            "Ints": self._ints_in,
            "Array": self.contents,
        }
        listed: list[Value] = []
        named = {parameter_name(attribute): value for attribute, value in node.attributes.items()}
        for name, parameter, form in operator.inputs(node):
            given = readers[form](self.tensor(name)) if form in readers else self.tensor(name)
            if operator.is_variadic:
                listed.append(given)
            else:
                named[parameter.name] = given
        if "outputs" in operator.parameters:
            named["outputs"] = len(node.outputs)
        built: Value | Sequence[Value] = operator.function(self, *listed, **named)
        return built

    def _common_size(self, a: Dim, b: Dim) -> Dim:
        if a == b or self._stretches(b, a):
            return a
        if self._stretches(a, b):
            return b
        if not self.holds(a, "==", b):
            sizes = (dims.substitute(size, self.facts.hints) for size in (a, b))
            raise GlowError(
                "cannot broadcast an axis of size {} with one of size {}".format(*sizes)
            )
        return b if isinstance(b, int) else a

    def _seen_against(self, size: Dim, full: Dim) -> Dim:
        if size == full or self._stretches(size, full):
            return size if size == full else 1
        return full if self.holds(size, "==", full) else size

    def _stretches(self, size: Dim, full: Dim) -> bool:
        """Whether `size` is 1 and `full` is not, going by the hints. Equal sizes are likelier."""
        hinted, hinted_full = (dims.substitute(dim, self.facts.hints) for dim in (size, full))
        return size == 1 or (hinted == 1 != hinted_full and self.holds(size, "==", 1))

    def _place(self, node: Instruction | None) -> object:
        return self._node
