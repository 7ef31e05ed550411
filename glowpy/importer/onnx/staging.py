"""Turns the source form into a program of stages, branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from glowpy.compiler.constants import resident
from glowpy.compiler.guards import ShapeEnv, SizesNeeded
from glowpy.compiler.source import Build, Staged
from glowpy.errors import GlowError, located
from glowpy.graph.graph import Graph
from glowpy.graph.passes.folding import Evaluator
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.collecting import with_parts_collected
from glowpy.importer.onnx.float16 import pass_unrounded
from glowpy.importer.onnx.registry import imports, operator_of, parameter_name
from glowpy.importer.onnx.source import Node, SourceGraph, SourceModel
from glowpy.importer.onnx.splitting import Part, Splitter
from glowpy.importer.onnx.string_coding import outputs_of_objects, with_strings_coded
from glowpy.runtime.control import layout
from glowpy.runtime.program import Program, Regrouping, Stage, Step
from glowpy.runtime.specialisations import with_axes_apart
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.ports import MapOf, OptionalOf, PortType, SequenceOf
from glowpy.types.tensors import TensorType

F = TypeVar("F", bound=Callable[..., Step])


def stage_model(
    model: SourceModel, evaluate: Evaluator, overridden: Collection[str], is_whole: bool
) -> Staged:
    model.external.check_unchanged()
    graph = model.graph
    inputs = {**graph.inputs, **{name: graph.overridable[name] for name in sorted(overridden)}}
    constants = {name: data for name, data in graph.constants.items() if name not in overridden}
    stager = Stager(model, evaluate, {}, {}, set(), set(), builders := list[Build]())
    first, coded = with_strings_coded(replace(graph, inputs=inputs, constants=constants))
    program = stager.program(coded, coded.inputs, is_whole)
    steps, declared = [*first, *program.steps], outputs_of_objects(graph)
    return Staged(program._replace(inputs=inputs, steps=steps, declared=declared), builders)


class Stager:
    """Stages the graphs of one scope. It is what an operator that becomes a step is given."""

    def __init__(
        self,
        model: SourceModel,
        evaluate: Evaluator,
        constants: Mapping[str, Array],
        fed: Mapping[str, TensorType],
        containers: set[str],
        growing: set[str],
        builders: list[Build],
    ) -> None:
        self._model = model
        self._evaluate = evaluate
        self._constants = constants
        self._fed = fed
        """The model's own inputs. Their types hold in branches too, and say which sizes agree."""
        self._builders = builders
        self.containers = containers
        """The names that hold sequences, optionals or maps, and so never enter a stage."""
        self.growing = growing
        """The names that loops carry. What a round joins to one is appended in place."""

    def program(
        self,
        graph: SourceGraph,
        binding: Mapping[str, PortType | None] | None = None,
        is_whole: bool = False,
    ) -> Program:
        """`binding` has the inputs whose declared types hold. A body's are often wrong."""
        graph = (graph.without_last_copies() if binding is None else graph).pruned()
        captured = {
            name: self._constants[name] for name in graph.captured if name in self._constants
        }
        constants = {**captured, **graph.constants}
        self.containers.update(
            n
            for n, type in graph.inputs.items()
            if isinstance(type, SequenceOf | OptionalOf | MapOf)
        )
        tensors = {n: t for n, t in (binding or {}).items() if isinstance(t, TensorType)}
        fed = tensors | {name: self._fed[name] for name in graph.captured if name in self._fed}
        shared = self.containers, self.growing, self._builders
        scope = Stager(self._model, self._evaluate, constants, fed, *shared)
        is_inner = binding is None
        is_static = all(isinstance(t, TensorType) and t.is_static for t in graph.inputs.values())
        shapes_vary = is_inner or not (is_static or is_whole)
        pieces = scope._split(graph, Splitter(constants, tensors, shapes_vary))
        if self._model.graph.has_float16:
            pass_unrounded([piece for piece in pieces if isinstance(piece, Part)])

        needed, outside = set(graph.outputs), set(graph.outputs)
        steps: list[Step] = []
        for piece in reversed(pieces):
            if not isinstance(piece, Part):
                node, step = piece
                needed.update(node.dependencies)
                outside.update(node.inputs)
                steps.append(step)
                continue
            defined = dict.fromkeys(name for node in piece.nodes for name in node.outputs if name)
            in_order = dict.fromkeys(graph.outputs) | defined
            outputs = [name for name in in_order if name in defined and name in needed]
            read = (name for node in piece.nodes for name in node.dependencies)
            # The first stage takes every input, so that each is checked against its type.
            names = [*(tensors if piece is pieces[0] else ()), *read]
            inputs = {n: fed.get(n) for n in names if n not in defined and n not in constants}
            needed = needed.difference(outputs).union(inputs)
            if outputs or (inputs and piece is pieces[0]):
                stage = Stage(len(self._builders), inputs, outputs, list(piece.fixed))
                steps.append(
                    stage._replace(is_lenient=True, is_conditional=is_inner, uses=piece.fixed)
                )
                self._builders.append(partial(scope._build, graph.name, list(piece.nodes), outputs))
        held = {name: resident(data) for name, data in constants.items() if name in outside}
        return Program(graph.inputs, steps[::-1], graph.outputs, held)

    def _split(self, graph: SourceGraph, splitter: Splitter) -> list[Part | tuple[Node, Step]]:
        pieces: list[Part | tuple[Node, Step]] = []
        for node in chain.from_iterable(map(with_parts_collected, graph.nodes)):
            if (step := self._as_step(node, graph)) is None:
                pieces += splitter.add(node)
            else:
                pieces += (splitter.finish(), (node, step))
        return [*pieces, splitter.finish()]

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
        operator = operator_of(node)
        if operator.make_step is None:
            return None
        attributes = {parameter_name(name): value for name, value in node.attributes.items()}
        with located(node):
            step: Step = operator.make_step(self, node, attributes)
        return step

    def _build(
        self, name: str, nodes: Sequence[Node], outputs: Sequence[str], env: ShapeEnv
    ) -> Graph:
        self._model.external.check_unchanged()

        def build(env: ShapeEnv) -> Graph:
            g = OnnxBuilder(Graph(name), env, self._constants, self._evaluate)
            g.import_nodes(nodes)
            for output in outputs:
                g.output(output, g.tensor(output))
            return g.graph

        try:
            return build(env)
        except GlowError:
            if _is_a_wrong_guess(env, build) or _needs_axes_apart(env, build):
                raise SizesNeeded from None
            raise


def imports_step(*op_types: str, since: int = 1) -> Callable[[F], F]:
    """Decorator for an operator that becomes a step. Its inputs arrive by name, after its place."""

    def register(function: F) -> F:
        def make_step(stager: Stager, node: Node, attributes: dict[str, Any]) -> Step:
            return function((stager, node), *node.inputs, **attributes)

        return imports(*op_types, since=since, make_step=make_step)(function)

    return register


def _is_a_wrong_guess(env: ShapeEnv, build: Callable[[ShapeEnv], Graph]) -> bool:
    """Whether a stage that failed may build at sizes other than those guessed at.

    A size is guessed to reach the end of a slice, and not to be 1, at which an axis would broadcast
    or be squeezed.
    """
    guessed = {name for guard in env.guards for name in guard.symbols} - env.hints.keys()
    small = {**env.hints, **dict.fromkeys(guessed, 1)}
    if any(guard.relation == "<=" and not guard.holds(small) for guard in env.guards):
        return True
    for ones in sorted({(name,) for name in guessed} | {tuple(guessed)} - {()}):
        with suppress(GlowError, SizesNeeded):
            build(ShapeEnv(env.types, env.contents, {**env.hints, **dict.fromkeys(ones, 1)}))
            return True
    return False


def _needs_axes_apart(env: ShapeEnv, build: Callable[[ShapeEnv], Graph]) -> bool:
    """Whether a stage that failed builds once the axes of unknown size share no symbols."""

    def class_of(name: str, axis: int) -> tuple[str, int] | None:
        is_known = dims.free_symbols(env.types[name].shape[axis]) <= env.hints.keys()
        return None if is_known else (name, axis)

    if (types := with_axes_apart(env.types, class_of)) == env.types:
        return False
    try:
        build(apart := ShapeEnv(types, env.contents, env.hints))
    except GlowError:
        return _is_a_wrong_guess(apart, build)
    except SizesNeeded:
        pass
    return True
