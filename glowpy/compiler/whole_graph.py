"""A model as one graph that needs no importer, for those who edit or quantize it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

from glowpy.compiler.guards import ShapeEnv, SizesNeeded
from glowpy.compiler.source import Build, BuiltSource, Source, Staged
from glowpy.errors import GlowError
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import rearranged_constant
from glowpy.graph.graph import Graph
from glowpy.runtime.feeds import check_known, solve_sizes
from glowpy.runtime.lenient_types import split_symbols_for
from glowpy.runtime.program import Stage
from glowpy.types.dims import Sizes
from glowpy.types.tensors import TensorType

Shapes = Mapping[str, Sequence[int]]


def standalone_graph(source: Source, shapes: Shapes) -> Graph:
    """The model's graph with copies of its weights, so that its files may be overwritten."""
    if isinstance(source, BuiltSource):
        if not isinstance(source.built, Graph):
            raise GlowError("IR has buffers, and cannot become a graph again")
        return source.built
    staged = sole_stage(source, "cannot make one graph of the model")
    shapes = {name: shape for name, shape in shapes.items() if name not in source.unneeded}
    check_known(staged.program.inputs, shapes)
    graph = whole_graph(staged, [shapes], "the graph was imported for other shapes")
    if graph is None:
        raise GlowError(
            "what this model computes depends on its inputs' shapes", hint="pass shapes="
        )
    graph.remove_dead_nodes()
    for value in graph.held():
        assert value.data is not None
        value.data = value.data.copy()
        value.data.flags.writeable = False
    for node in graph.rearrangements:
        node.results[0].data = rearranged_constant(node)
    return graph


def sole_stage(source: Source, refusal: str) -> Staged:
    """The model as exactly one stage with shaped tensor inputs, or else an error at `refusal`."""
    program, _ = staged = source.staged((), is_whole=True)
    for name, type in program.inputs.items():
        if not isinstance(type, TensorType):
            problem = f"its input {name!r} is {type}, and not a tensor with a declared shape"
            raise GlowError(problem, refusal)
    match program.steps:
        case [Stage(fixed=[])]:
            return staged
    problem = "control flow, sequences or shapes that depend on data cut it into several stages"
    hint = "take the part before the cut, by naming its tensors in outputs=[...]"
    raise GlowError(problem, refusal, hint)


def whole_graph(staged: Staged, calls: Sequence[Shapes], reason: str) -> Graph | None:
    """Build the graph of what `sole_stage` returned. None if that needs more sizes.

    It has no source to specialise from again, so its guards become requirements, with this reason.
    """
    program, (build,) = staged
    (stage,) = program.steps
    assert isinstance(stage, Stage)
    types = {name: type for name, type in stage.inputs.items() if type is not None}
    types = split_symbols_for(types, *calls)
    graph = _most_general(build, types, solve_sizes(types, calls[0] if calls else {}), reason)
    if graph is not None:
        g = Builder(graph)
        passed_on = {name: g.adopt(name, data) for name, data in program.constants.items()}
        values = passed_on | graph.inputs | graph.outputs
        graph.outputs = {name: values[name] for name in program.outputs}
    return graph


def _most_general(
    build: Build, types: Mapping[str, TensorType], sizes: Sizes, reason: str
) -> Graph | None:
    """Build without hints, and use the example's sizes only if they break that graph's guards."""
    for hints in ({}, sizes):
        with suppress(SizesNeeded):
            graph = build(env := ShapeEnv(types, {}, hints))
            assert isinstance(graph, Graph)
            testable = (guard for guard in env.guards if guard.symbols <= sizes.keys())
            if all(guard.holds(sizes) for guard in testable):
                graph.requirements.update(dict.fromkeys(env.guards, reason) | graph.requirements)
                return graph
    return None
