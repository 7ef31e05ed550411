"""From a TFLite model to a source of programs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from glowpy.compiler.guards import ShapeEnv
from glowpy.compiler.source import Build, Source, Staged
from glowpy.errors import GlowError, combined, located
from glowpy.graph.graph import Graph
from glowpy.graph.passes.folding import Evaluator
from glowpy.importer.staging.nodes import Node, SourceGraph
from glowpy.importer.staging.stager import Stager
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.model import TfliteModel
from glowpy.importer.tflite.operators import OPERATORS
from glowpy.importer.tflite.reading import Reader, Scope
from glowpy.importer.tflite.registry import TFLITE
from glowpy.importer.tflite.schema import text
from glowpy.ir.value import Storage, Value
from glowpy.runtime.program import Stage
from glowpy.support.arrays import Array, bytes_of
from glowpy.support.formatting import some_of
from glowpy.support.mapped_files import check_unchanged
from glowpy.types.tensors import TensorType


class TfliteSource(Source):
    may_declare_precision = False

    def __init__(self, model: TfliteModel, evaluate: Evaluator) -> None:
        self.model, self._evaluate = model, evaluate
        self._reader = Reader(model.file)
        self._renamed: dict[str, str] = {}
        """The outputs whose own names were taken, by those that they have in the source form."""
        with located(model.where):
            graph = self._read().pruned()
            setup = self._setup(graph)
            self._constants = self._checked(graph, setup)
            self._variables: dict[str, Array] = {}
            self._variables = self._first_values(graph, setup)
            self._graph = replace(graph, inputs=self._inputs(graph), constants=self._constants)
        self.unneeded = graph.inputs.keys() - self._graph.inputs.keys()
        self.input_names = list(self._graph.inputs)
        self.output_names = [self._renamed.get(name, name) for name in graph.outputs]
        self.operators = {node.name: node.op_type for node in nodes_in(graph)}

    @property
    def states(self) -> list[Value]:
        return [
            Value(name, TensorType(data.dtype, data.shape), Storage.STATE, data)
            for name, data in self._variables.items()
        ]

    def staged(self, overridden: Collection[str], is_whole: bool = False) -> Staged:
        stager = _Stager(self)
        program = stager.program(self._graph, self._graph.inputs, is_whole)
        earlier, last = program.steps[:-1], next(reversed(program.steps), None)
        if self._variables and (earlier or not isinstance(last, Stage) or last.fixed):
            problem = (
                "variables are not supported beside branches, loops or shapes that depend on data"
            )
            raise GlowError(problem, self.model.where)
        if self._renamed:
            assert isinstance(last, Stage)
            last = last._replace(outputs=[self._renamed.get(name, name) for name in last.outputs])
            stager.builders[last.number] = partial(self._renaming, stager.builders[last.number])
            program = program._replace(steps=[*earlier, last], outputs=self.output_names)
        return Staged(program, stager.builders)

    def builder(self, graph: Graph, env: ShapeEnv) -> TfliteBuilder:
        check_unchanged([self.model.file.data])
        tensors = self._reader.tensors
        return TfliteBuilder(graph, env, self._constants, self._evaluate, tensors, self._variables)

    def _renaming(self, build: Build, env: ShapeEnv) -> Graph:
        graph = build(env)
        assert isinstance(graph, Graph)
        graph.outputs = {self._renamed.get(name, name): x for name, x in graph.outputs.items()}
        return graph

    def _read(self) -> SourceGraph:
        reader, signature = self._reader, self.model.signature
        scope = Scope(reader, signature.subgraph)
        fed = {
            index: reader.declare(scope.tensor(index), n) for n, index in signature.inputs.items()
        }
        if len(fed) != len(signature.inputs) or len(fed) != len(scope.inputs):
            raise GlowError("its signature does not fit its inputs, or lists one twice")
        if not (ports := signature.outputs):
            raise GlowError("it has no outputs")
        for name, index in ports.items():
            if name not in reader.names and index not in fed and index not in scope.reserved:
                scope.reserved[index] = reader.declare(scope.tensor(index), name)
        scope.call([fed[index] for index in scope.inputs])
        outputs = []
        for name, index in ports.items():
            if (own := scope.name_of(index)) != name:
                source, own = own, reader.declare(scope.tensor(index), name)
                reader.add("glowpy.Identity", [source], [own])
            if own != name:
                self._renamed[own] = name
            outputs.append(own)
        updates, inputs = reader.update_states(), dict.fromkeys(fed.values())
        title = text(scope.table.name) or "main"
        return SourceGraph(title, inputs, {}, {}, reader.nodes, outputs, [], updates)

    def _setup(self, graph: SourceGraph) -> SourceGraph:
        """What computes the first values of the graph's variables."""
        starts = (self._reader.starts[variable] for variable in _variables_of(graph))
        computed = [start for start in starts if isinstance(start, str)]
        return SourceGraph("setup", {}, {}, {}, self._reader.setup, computed, []).pruned()

    def _checked(self, *graphs: SourceGraph) -> dict[str, Array]:
        """The constants. Whatever is wrong with the nodes or their tensors is listed at once."""
        nodes = [node for graph in graphs for node in nodes_in(graph)]
        errors, constants = _unsupported(nodes), dict[str, Array]()
        for node in (node for node in nodes if node.op_type in OPERATORS):
            try:
                with located(node):
                    OPERATORS[node.op_type].check(node)
            except GlowError as error:
                errors.append(error)
        undefined = dict.fromkeys(name for graph in graphs for name in graph.captured)
        used = (name for node in nodes for name in (*node.inputs, *node.outputs))
        problems: dict[str, GlowError] = {}
        for name in dict.fromkeys([*undefined, *used]):
            if (tensor := self._reader.tensors.get(name)) is None:
                continue
            try:
                with located(f"tensor {tensor.name!r}"):
                    tensor.check()
                    if name in undefined:
                        constants[name] = tensor.constant()
            except GlowError as error:  # One cause is usually that of many tensors.
                problems.setdefault(error.problem, error)
        if errors or problems:
            raise combined([*errors, *problems.values()], self.model.where)
        return constants

    def _first_values(self, graph: SourceGraph, setup: SourceGraph) -> dict[str, Array]:
        if any(OPERATORS[node.op_type].make_step for node in setup.nodes):
            raise GlowError("a variable's initializer cannot branch or loop")
        g, values = self.builder(Graph(), ShapeEnv({}, {}, {})), {}
        g.import_nodes(setup.nodes)
        for variable in _variables_of(graph):
            start = self._reader.starts[variable]
            data = (g.contents(g.tensor(start)) if isinstance(start, str) else start).copy()
            if (saved := self.model.variables.get(variable)) is not None:
                if saved.nbytes != data.nbytes:
                    raise GlowError(f"the saved variable {variable!r} does not fit the model")
                bytes_of(data)[:] = bytes_of(saved)
            data.flags.writeable = False
            values[variable] = data
        return values

    def _inputs(self, graph: SourceGraph) -> dict[str, TensorType | None]:
        """A variable has one shape, so then the inputs keep the sizes that go with it."""
        read = {*graph.outputs, *(name for node in graph.nodes for name in node.dependencies)}
        types = {}
        for name in (n for n in graph.inputs if n in read or self.model.chosen is None):
            with located(f"input {name!r}"):
                tensor = self._reader.tensors[name]
                tensor.check()
                types[name] = tensor.static_type if self._variables else tensor.open_type(name)
        return types


class _Stager(Stager):
    dialect = TFLITE

    def __init__(self, source: TfliteSource) -> None:
        super().__init__()
        self._source = source

    def _builder(self, graph: Graph, env: ShapeEnv) -> TfliteBuilder:
        return self._source.builder(graph, env)


def nodes_in(graph: SourceGraph) -> Iterator[Node]:
    for node in graph.nodes:
        yield node
        for inner in node.subgraphs:
            yield from nodes_in(inner)


def _variables_of(graph: SourceGraph) -> list[str]:
    return [node.attributes["variable"] for node in graph.nodes if node.op_type == "glowpy.State"]


def _unsupported(nodes: Sequence[Node]) -> list[GlowError]:
    places: dict[str, list[str]] = {}
    for node in nodes:
        if node.op_type not in OPERATORS:
            places.setdefault(node.op_type, []).append(node.name)
    errors = []
    for op_type, names in places.items():
        name = op_type.removeprefix("custom.")
        what = f"operator {name}" if name == op_type else f"custom operator {name!r}"
        is_flex = op_type.startswith("custom.Flex")
        hint = "convert the model without SELECT_TF_OPS" if is_flex else None
        errors.append(GlowError(f"unsupported {what}, at {some_of(names)}", hint=hint))
    return errors
