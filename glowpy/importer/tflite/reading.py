"""From a subgraph of the file to the source form, in which each name is written once.

Composite operators and the conditions of loops are inlined. A variable becomes a chain of values,
from a node that reads the state to one that updates it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from glowpy.errors import GlowError, located
from glowpy.importer.decompositions.checks import sole
from glowpy.importer.staging.nodes import Node, SourceGraph
from glowpy.importer.tflite.operators import OPERATORS
from glowpy.importer.tflite.options import builtin_options, custom_options, op_type_of
from glowpy.importer.tflite.schema import numbers, text
from glowpy.importer.tflite.tensors import File, Tensor
from glowpy.support.arrays import Array
from glowpy.support.names import Names
from glowpy.types.ports import PortType

_DEEPEST_NESTING = 32


@dataclass(frozen=True, eq=False)
class Operation(Node):
    def __str__(self) -> str:
        return f"{self.op_type} {self.name!r}"


class Reader:
    """Reads one signature. Unsupported operators become nodes too, since pruning may drop them."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.names = Names()
        self.names.fresh("")
        self.tensors: dict[str, Tensor] = {}
        self.nodes: list[Node] = []
        """Of the graph that is being read."""
        self.setup: list[Node] = []
        """What runs once, to give variables their first values."""
        self.starts: dict[str, str | Array] = {}
        """What each variable starts as: the name of a result of the setup, or an array."""
        self._states: dict[str, str] = {}
        self._latest: dict[str, str] = {}
        self._assigned: set[str] = set()
        self._node_names = Names()
        self._top, self._open = self.nodes, list[int]()

    def declare(self, tensor: Tensor, name: str = "") -> str:
        """A fresh name for a value of the tensor."""
        self.tensors[name := self.names.fresh(name or tensor.name)] = tensor
        return name

    def add(
        self, op_type: str, inputs: Sequence[str], outputs: Sequence[str], **attributes: Any
    ) -> None:
        # A fused operator's tensor lists the names of all its parts.
        name = self._node_names.fresh(outputs[0].partition(";")[0] if outputs else op_type)
        self.nodes.append(Operation(op_type, 1, name, inputs, outputs, attributes))

    def read_variable(self, variable: str) -> str:
        self._check_outermost()
        if variable not in self._latest:
            if variable not in self.starts:
                raise GlowError(f"it reads the variable {variable!r} before anything assigns it")
            names = [self.names.fresh(variable), self.names.fresh(f"{variable} (read)")]
            self._states[variable], self._latest[variable] = names
            self.add("glowpy.State", [], names, variable=variable)
        return self._latest[variable]

    def assign_variable(self, variable: str, name: str) -> None:
        if self.nodes is self.setup:
            self.starts[variable] = name
        else:
            self._check_outermost()
            self._latest[variable] = name
            self._assigned.add(variable)

    def update_states(self) -> list[str]:
        updates = []
        for variable, state in self._states.items():
            if variable in self._assigned:
                updates.append(self.names.fresh(f"{variable} (updated)"))
                self.add("glowpy.Update", [state, self._latest[variable]], updates[-1:])
        return updates

    @contextmanager
    def filling(self, nodes: list[Node]) -> Iterator[list[Node]]:
        outer, self.nodes = self.nodes, nodes
        yield nodes
        self.nodes = outer

    @contextmanager
    def entering(self, index: int) -> Iterator[None]:
        if index in self._open or len(self._open) > _DEEPEST_NESTING:
            raise GlowError(f"subgraph {index} calls itself, or is nested too deeply")
        self._open.append(index)
        yield
        self._open.pop()

    def _check_outermost(self) -> None:
        if self.nodes is not self._top:
            raise GlowError("variables are not supported within branches, loops or initializers")


class Scope:
    """One call of a subgraph. It knows the name that each tensor's index has at the moment."""

    def __init__(self, reader: Reader, index: int) -> None:
        self._reader, self._index = reader, index
        self.table = reader.file.subgraph(index)
        self.inputs, self.outputs = numbers(self.table.inputs), numbers(self.table.outputs)
        self.names: dict[int, str] = {}
        self.reserved: dict[int, str] = {}
        """Names that tensors get once they are computed."""
        self._handles: dict[int, str] = {}

    def tensor(self, index: int) -> Tensor:
        return Tensor(self._reader.file, self.table, index)

    def name_of(self, index: int) -> str:
        """One that nothing has defined yet must turn out to be a constant."""
        if index not in self.names:
            self.define(index)
        return self.names[index]

    def define(self, index: int) -> str:
        name = self.reserved.pop(index, "") or self._reader.declare(self.tensor(index))
        self.names[index] = name
        return name

    def call(self, arguments: Sequence[str]) -> list[str]:
        """Add its operators to the graph that is being read, and return its results."""
        if len(arguments) != len(self.inputs):
            problem = f"takes {len(self.inputs)} inputs, but is given {len(arguments)}"
            raise GlowError(f"subgraph {self._index} {problem}")
        self.names |= zip(self.inputs, arguments, strict=True)
        with self._reader.entering(self._index):
            for place, operator in enumerate(self.table.operators or ()):
                op_type = op_type_of(self._reader.file, operator)
                with located(f"{op_type}, operator {place} of subgraph {self._index}"):
                    self._add(op_type, operator)
        return list(map(self.name_of, self.outputs))

    def _add(self, op_type: str, operator: Any) -> None:
        inputs, outputs = numbers(operator.inputs), numbers(operator.outputs)
        if op_type not in _STRUCTURAL:
            return self._add_plain(op_type, operator, inputs, outputs)
        read, arity, fields = _STRUCTURAL[op_type]
        options = operator.builtinOptions or operator.builtinOptions2
        if arity not in (None, (len(inputs), len(outputs))):
            raise GlowError("it needs {} inputs and {} outputs".format(*arity or ()))
        if not all(hasattr(options, field) for field in fields):
            raise GlowError("its options are missing")
        return read(self, inputs, outputs, *(getattr(options, field) for field in fields))

    def _add_plain(
        self, op_type: str, operator: Any, inputs: Sequence[int], outputs: Sequence[int]
    ) -> None:
        reader, known = self._reader, OPERATORS.get(op_type)
        operands = ["" if index == -1 else self._operand(index) for index in inputs]
        results, attributes = list(map(self.define, outputs)), {}
        if known is not None and results:
            if op_type.startswith("custom."):
                attributes = custom_options(reader.file, operator, op_type)
            else:
                attributes = builtin_options(operator, known.parameters)
            if "kind" in known.parameters:
                attributes["kind"] = reader.tensors[results[0]].type_name.lower()
            if "intermediates" in known.parameters:
                scratch = map(self.tensor, numbers(operator.intermediates))
                attributes["intermediates"] = list(scratch)
            for index in (inputs[place] for place in known.states if place < len(inputs)):
                results.append(self.define(index))
                reader.assign_variable(self._variable(index), results[-1])
        reader.add(op_type, operands, results, **attributes)

    def _operand(self, index: int) -> str:
        if index not in self.names and (tensor := self.tensor(index)).is_variable:
            self._reader.starts.setdefault(self._variable(index), tensor.zeros())
            self._copy(self._reader.read_variable(self._variable(index)), index)
        return self.name_of(index)

    def _variable(self, index: int) -> str:
        return f"{self.tensor(index).name} ({self._index}:{index})"

    def _copy(self, name: str, index: int) -> None:
        self._reader.add("glowpy.Identity", [name], [self.define(index)])

    def _handle(self, index: int) -> str:
        if index not in self._handles:
            raise GlowError("its variable must come from a VAR_HANDLE in the same subgraph")
        return self._handles[index]

    def _var_handle(self, _: Ints, outputs: Ints, container: bytes, name: bytes) -> None:
        self._handles[outputs[0]] = "/".join(filter(None, map(text, (container, name))))

    def _read_variable(self, inputs: Ints, outputs: Ints) -> None:
        self._copy(self._reader.read_variable(self._handle(inputs[0])), outputs[0])

    def _assign_variable(self, inputs: Ints, _: Ints) -> None:
        self._reader.assign_variable(self._handle(inputs[0]), self._operand(inputs[1]))

    def _call_once(self, inputs: Ints, outputs: Ints, index: int) -> None:
        with self._reader.filling(self._reader.setup):
            Scope(self._reader, index).call([])

    def _composite(self, inputs: Ints, outputs: Ints, index: int) -> None:
        results = Scope(self._reader, index).call(list(map(self._operand, inputs)))
        for name, output in _paired(results, outputs):
            self._copy(name, output)

    def _if(self, inputs: Ints, outputs: Ints, *indices: int) -> None:
        condition, *arguments = map(self._operand, inputs or (-1,))
        arms = []
        for index in indices:
            with self._reader.filling([]) as nodes:
                results = Scope(self._reader, index).call(arguments)
            arms.append(self._graph({}, nodes, [name for name, _ in _paired(results, outputs)]))
        results = list(map(self.define, outputs))
        self._reader.add("IF", [condition], results, if_true=arms[0], if_false=arms[1])

    def _while(self, inputs: Ints, outputs: Ints, test: int, index: int) -> None:
        """The test comes before the loop, and at the end of its body.

        What the body only hands on is not carried, so that weights stay constants in it.
        """
        reader, body = self._reader, Scope(self._reader, index)
        starts = list(map(self._operand, inputs))
        is_carried = [a != b for a, b in _paired(body.inputs, body.outputs)]
        carried = [place for place, (each, _) in enumerate(_paired(is_carried, starts)) if each]
        arguments = list(starts)
        ports: dict[str, PortType | None] = dict.fromkeys(map(reader.names.fresh, ("round", "go")))
        for place in carried:
            name = arguments[place] = body.define(body.inputs[place])
            ports[name] = reader.tensors[name].open_type(name)

        def goes_on(values: Sequence[str]) -> str:
            return sole("the result of its test", Scope(reader, test).call(values))

        enters = goes_on(starts)
        with reader.filling([]) as nodes:
            after = body.call(arguments)
            graph = self._graph(ports, nodes, [goes_on(after), *(after[at] for at in carried)])
        for place, (start, output) in enumerate(_paired(starts, outputs)):
            if place not in carried:
                self._copy(start, output)
        results = [self.define(outputs[place]) for place in carried]
        reader.add("WHILE", [enters, *(starts[at] for at in carried)], results, body=graph)

    def _graph(
        self, inputs: Mapping[str, PortType | None], nodes: list[Node], outputs: list[str]
    ) -> SourceGraph:
        types = [self._reader.tensors[name].open_type(name) for name in outputs]
        return SourceGraph(text(self.table.name) or "main", inputs, {}, {}, nodes, outputs, types)


Ints = Sequence[int]

_STRUCTURAL: dict[str, tuple[Callable[..., None], tuple[int, int] | None, Sequence[str]]] = {
    "VAR_HANDLE": (Scope._var_handle, (0, 1), ["container", "sharedName"]),
    "READ_VARIABLE": (Scope._read_variable, (1, 1), []),
    "ASSIGN_VARIABLE": (Scope._assign_variable, (2, 0), []),
    "CALL_ONCE": (Scope._call_once, (0, 0), ["initSubgraphIndex"]),
    "STABLEHLO_COMPOSITE": (Scope._composite, None, ["decompositionSubgraphIndex"]),
    "IF": (Scope._if, None, ["thenSubgraphIndex", "elseSubgraphIndex"]),
    "WHILE": (Scope._while, None, ["condSubgraphIndex", "bodySubgraphIndex"]),
}
"""The operators that reading resolves: how, their numbers of inputs and outputs, their options."""


def _paired(given: Sequence[Any], wanted: Sequence[Any]) -> list[tuple[Any, Any]]:
    if len(given) != len(wanted):
        raise GlowError(f"a subgraph has {len(given)} values where {len(wanted)} are needed")
    return list(zip(given, wanted, strict=True))
