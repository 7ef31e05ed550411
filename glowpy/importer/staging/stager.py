"""Turns the source form into a program of stages, branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any, ClassVar, TypeAlias

from glowpy.compiler.constants import resident
from glowpy.compiler.guards import ShapeEnv, SizesNeeded
from glowpy.compiler.source import Build
from glowpy.errors import GlowError, located
from glowpy.graph.graph import Graph
from glowpy.importer.staging.builder import SourceBuilder
from glowpy.importer.staging.nodes import Node, SourceGraph
from glowpy.importer.staging.signatures import parameter_name
from glowpy.importer.staging.splitting import Dialect, Part, Splitter
from glowpy.runtime.lenient_types import split_symbols
from glowpy.runtime.program import Program, Stage, Step
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.ports import PortType
from glowpy.types.tensors import TensorType

Piece: TypeAlias = Part | tuple[Node, Step]


class Stager:
    """Stages the graphs of one scope. It is what an operator that becomes a step is given."""

    dialect: ClassVar[Dialect]
    is_lenient: ClassVar[bool] = False
    """Whether a call may depart a little from the declared types."""

    def __init__(self) -> None:
        self.builders: list[Build] = []
        self._constants: Mapping[str, Array] = {}
        self._fed: Mapping[str, TensorType] = {}
        """The model's own inputs. Their types hold in branches too, and say which sizes agree."""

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
        tensors = {n: t for n, t in (binding or {}).items() if isinstance(t, TensorType)}
        fed = tensors | {name: self._fed[name] for name in graph.captured if name in self._fed}
        scope = copy(self)
        scope._constants, scope._fed = constants, fed
        is_inner = binding is None
        is_static = all(isinstance(t, TensorType) and t.is_static for t in graph.inputs.values())
        shapes_vary = is_inner or not (is_static or is_whole)
        pieces = scope._split(graph, Splitter(self.dialect, constants, tensors, shapes_vary))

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
            if outputs or graph.updates or (inputs and piece is pieces[0]):
                stage = Stage(len(self.builders), inputs, outputs, list(piece.fixed))
                steps.append(
                    stage._replace(
                        is_lenient=self.is_lenient, is_conditional=is_inner, uses=piece.fixed
                    )
                )
                self.builders.append(partial(scope._build, graph.name, list(piece.nodes), outputs))
        held = {name: resident(data) for name, data in constants.items() if name in outside}
        return Program(graph.inputs, steps[::-1], graph.outputs, held)

    def _builder(self, graph: Graph, env: ShapeEnv) -> SourceBuilder:
        raise NotImplementedError

    def _split(self, graph: SourceGraph, splitter: Splitter) -> list[Piece]:
        pieces: list[Piece] = []
        for node in graph.nodes:
            if (step := self._as_step(node, graph)) is None:
                pieces += splitter.add(node)
            else:
                pieces += (splitter.finish(), (node, step))
        return [*pieces, splitter.finish()]

    def _as_step(self, node: Node, graph: SourceGraph) -> Step | None:
        operator = self.dialect.operator_of(node)
        if operator.make_step is None:
            return None
        attributes = {parameter_name(name): value for name, value in node.attributes.items()}
        with located(node):
            step: Step = operator.make_step(self, node, attributes)
        return step

    def _build(
        self, name: str, nodes: Sequence[Node], outputs: Sequence[str], env: ShapeEnv
    ) -> Graph:
        def build(env: ShapeEnv) -> Graph:
            g = self._builder(Graph(name), env)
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


def step_maker(function: Callable[..., Step]) -> Callable[[Stager, Node, dict[str, Any]], Step]:
    """The `make_step` of an importer that takes its place, and then its inputs by name."""
    return lambda stager, node, attributes: function((stager, node), *node.inputs, **attributes)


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

    if (types := split_symbols(env.types, class_of)) == env.types:
        return False
    try:
        build(apart := ShapeEnv(types, env.contents, env.hints))
    except GlowError:
        return _is_a_wrong_guess(apart, build)
    except SizesNeeded:
        pass
    return True
