"""Cuts a graph that branches or loops into a program of stages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from glowpy.compiler.constants import resident
from glowpy.errors import GlowError
from glowpy.graph import control
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.generated import Copy, TensorView
from glowpy.ir.value import Storage, Value
from glowpy.runtime.program import Branch, Loop, Program, Scan, Slicing, Stacking, Stage, Step
from glowpy.support.arrays import Array
from glowpy.support.names import Names
from glowpy.types import dims
from glowpy.types.ports import PortType
from glowpy.types.tensors import TensorType


def stage_graph(graph: Graph) -> tuple[Program, list[Graph]]:
    """The program, and the graph of each stage by its number."""
    if states := [state for each in control.graphs_in(graph) for state in each.states()]:
        problem = f"a graph that branches or loops cannot have a state, such as {states[0]}"
        raise GlowError(problem, f"graph {graph.name}", "make it an input and an output")
    graph.verify()
    stager = _Stager(graph)
    return stager.program(), stager.stages


class _Stager:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.stages: list[Graph] = []
        self._constants: dict[str, Array] = {}
        self._sizes: list[Value] = []
        """An empty tensor that passes every symbol to stages whose own inputs may lack it."""
        self._named = {value: name for name, value in graph.inputs.items()}
        """The values that pass between steps."""
        self._names = Names()
        for name in ("", *graph.inputs, *graph.outputs):
            self._names.fresh(name)

    def program(self) -> Program:
        graph, first = self._graph, Graph(self._graph.name)
        # What is computed takes its output's name at once. A last stage copies any other.
        for name, value in graph.outputs.items():
            if value in graph.producers and name not in graph.inputs:
                self._named.setdefault(value, name)
        if symbols := dims.free_symbols(*(n for v in graph.inputs.values() for n in v.shape)):
            shape: list[dims.Dim] = [0, *map(dims.symbol, sorted(symbols))]
            self._sizes = [Builder(first).splat(TensorType("bool", shape), value=0, name="sizes")]
        steps = self._steps(graph, first)
        if copied := {n: v for n, v in graph.outputs.items() if self._named.get(v) != n}:
            steps.append(self._stage(Graph(graph.name), copied, is_inner=False))
        return Program(self._ports(graph.inputs.values()), steps, [*graph.outputs], self._constants)

    def _steps(self, graph: Graph, part: Graph) -> list[Step]:
        """The nodes between one branch or loop and the next make a stage, starting with `part`."""
        last_use = {v: at for at, node in enumerate(graph.nodes) for v in graph.arguments(node)}
        last_use |= dict.fromkeys([*graph.outputs.values(), *self._sizes], len(graph.nodes))
        part.requirements.include(graph.requirements)
        steps: list[Step] = []
        for at, node in enumerate([*graph.nodes, None]):
            if node is not None and not isinstance(node, control.Control):
                part.append(node)
                continue
            part.starts_as = {v: old for v, old in graph.starts_as.items() if v in part.producers}
            given = {self._name(v): v for v in part.producers if last_use.get(v, -1) >= at}
            if part.nodes or part.requirements or not self.stages:
                steps.append(self._stage(part, given, is_inner=graph is not self._graph))
            part = Graph(graph.name)
            if node is not None:
                steps.append(self._control(node, part))
        return steps

    def _stage(self, part: Graph, given: Mapping[str, Value], is_inner: bool) -> Stage:
        part.outputs = dict(given)
        # The first takes every input, so that each is checked against its type.
        taken = [*self._sizes, *part.undefined()] if self.stages else self._graph.inputs.values()
        types = {self._name(value): value.type for value in taken}
        part.inputs = {name: Value(name, type, Storage.INPUT) for name, type in types.items()}
        part.substitute({value: part.inputs[self._name(value)] for value in taken})
        self.stages.append(part)
        return Stage(len(self.stages) - 1, types, list(given), is_conditional=is_inner)

    def _control(self, node: control.Control, following: Graph) -> Step:
        where, inputs = node.name or node.mnemonic, list(map(self._name, node.inputs))
        if isinstance(node, control.Cond):
            if_true, if_false = (self._body(body, 0, inputs) for body in node.bodies)
            return Branch(where, inputs[0], if_true, if_false, list(map(self._name, node.results)))
        if isinstance(node, control.Scan):
            return self._scan(where, node, inputs, following)
        count = len(node.results)
        body = self._body(node.bodies[0], count, inputs)
        unused = dict.fromkeys(map(self._names.fresh, ("round", "condition")))
        body = body._replace(inputs={**unused, **body.inputs})
        results = list(map(self._name, node.results))
        return Loop(where, "", inputs[0], inputs[1 : 1 + count], body, [], results)

    def _scan(self, where: str, node: control.Scan, inputs: list[str], following: Graph) -> Scan:
        start, end = node.carried, node.carried + node.scanned
        rows = [value.type for value in node.bodies[0].outputs.values()][start:]
        results = list(node.results)
        for place, row in enumerate(rows, start):
            if not row.is_static:
                results[place] = self._reshaped_to(results[place], following)
        scanned = [Slicing(name, 0, is_reversed=False) for name in inputs[start:end]]
        body, stacked = self._body(node.bodies[0], end, inputs), list(map(Stacking, rows))
        return Scan(where, inputs[:start], scanned, body, stacked, list(map(self._name, results)))

    def _reshaped_to(self, stack: Value, part: Graph) -> Value:
        """Restore the stack's shape: after no iterations its symbolic sizes would be 0."""
        name = self._names.fresh("stack")
        own = (dims.symbol(f"{name}[{axis}]") for axis in range(stack.ndim))
        raw, view = Value(name, stack.type.with_shape(own)), Value(name, stack.type, Storage.VIEW)
        self._named[raw] = name
        part.append(TensorView(view, raw, ty=stack.type))
        part.append(Copy(stack, view))
        return raw

    def _body(self, body: Graph, count: int, inputs: Sequence[str]) -> Program:
        """The body as a program. Inputs past the first `count` are captured from the node's."""
        taken = list(body.inputs.values())
        self._named.update(zip(reversed(taken[count:]), reversed(inputs), strict=False))
        ports, steps = self._ports(taken[:count]), self._steps(body, Graph(body.name))
        return Program(ports, steps, list(map(self._name, body.outputs.values())))

    def _ports(self, values: Iterable[Value]) -> dict[str, PortType | None]:
        return {self._name(value): value.type for value in values}

    def _name(self, value: Value) -> str:
        if value not in self._named:
            self._named[value] = name = self._names.fresh(value.name)
            if value.storage is Storage.CONSTANT:
                if value.data is None:
                    raise GlowError(f"the data of {value} was elided")
                self._constants[name] = resident(value.data)
        return self._named[value]
