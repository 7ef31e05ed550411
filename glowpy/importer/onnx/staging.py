"""Stages an ONNX model, with its sequences, optionals, maps and strings."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from glowpy.compiler.guards import ShapeEnv
from glowpy.compiler.source import Staged
from glowpy.graph.graph import Graph
from glowpy.graph.passes.folding import Evaluator
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.collecting import with_parts_collected
from glowpy.importer.onnx.dialect import ONNX
from glowpy.importer.onnx.float16 import has_float16, pass_unrounded
from glowpy.importer.onnx.reading import SourceModel
from glowpy.importer.onnx.registry import imports
from glowpy.importer.onnx.string_coding import outputs_of_objects, with_strings_coded
from glowpy.importer.staging.nodes import Node, SourceGraph
from glowpy.importer.staging.splitting import Part, Splitter
from glowpy.importer.staging.stager import Piece, Stager, step_maker
from glowpy.runtime.control import layout
from glowpy.runtime.program import Regrouping, Step
from glowpy.types.ports import MapOf, OptionalOf, SequenceOf

F = TypeVar("F", bound=Callable[..., Step])


def stage_model(
    model: SourceModel, evaluate: Evaluator, overridden: Collection[str], is_whole: bool
) -> Staged:
    model.external.check_unchanged()
    graph = model.graph
    inputs = {**graph.inputs, **{name: graph.overridable[name] for name in sorted(overridden)}}
    constants = {name: data for name, data in graph.constants.items() if name not in overridden}
    stager = OnnxStager(model, evaluate)
    first, coded = with_strings_coded(replace(graph, inputs=inputs, constants=constants))
    program = stager.program(coded, coded.inputs, is_whole)
    steps, declared = [*first, *program.steps], outputs_of_objects(graph)
    return Staged(program._replace(inputs=inputs, steps=steps, declared=declared), stager.builders)


class OnnxStager(Stager):
    dialect, is_lenient = ONNX, True

    def __init__(self, model: SourceModel, evaluate: Evaluator) -> None:
        super().__init__()
        self._model, self._evaluate = model, evaluate
        self._has_float16 = has_float16(model.graph)
        self.containers: set[str] = set()
        """The names that hold sequences, optionals or maps, and so never enter a stage."""
        self.growing: set[str] = set()
        """The names that loops carry. What a round joins to one is appended in place."""

    def _builder(self, graph: Graph, env: ShapeEnv) -> OnnxBuilder:
        self._model.external.check_unchanged()
        return OnnxBuilder(graph, env, self._constants, self._evaluate)

    def _split(self, graph: SourceGraph, splitter: Splitter) -> list[Piece]:
        self.containers.update(
            n
            for n, type in graph.inputs.items()
            if isinstance(type, SequenceOf | OptionalOf | MapOf)
        )
        nodes = list(chain.from_iterable(map(with_parts_collected, graph.nodes)))
        pieces = super()._split(replace(graph, nodes=nodes), splitter)
        if self._has_float16:
            pass_unrounded([piece for piece in pieces if isinstance(piece, Part)])
        return pieces

    def _as_step(self, node: Node, graph: SourceGraph) -> Step | None:
        if node.op_type == "Identity" and node.inputs[0] in self.containers:
            self.containers.update(node.outputs)
            return Regrouping(str(node), layout.COPY, node.inputs, node.outputs[0])
        if (
            node.op_type == "Concat"
            and node.inputs[0] in self.growing
            and node.outputs[0] in graph.outputs
        ):
            axis = node.attributes["axis"]
            return Regrouping(str(node), layout.APPEND, node.inputs, node.outputs[0], axis)
        return super()._as_step(node, graph)


def imports_step(*op_types: str, since: int = 1) -> Callable[[F], F]:
    """Decorator for an operator that becomes a step. Its inputs arrive by name, after its place."""

    return lambda function: imports(*op_types, since=since, make_step=step_maker(function))(
        function
    )
