"""The model that is to be quantized, as one graph."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from glowpy.compiler.guards import ShapeEnv, SizesNeeded
from glowpy.compiler.pipeline import evaluate
from glowpy.compiler.source import Build, Source, Staged
from glowpy.errors import GlowError
from glowpy.formats import snapshot_of, source_of
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.quantization.batches import Feeds
from glowpy.runtime.feeds import solve_sizes
from glowpy.runtime.program import Stage
from glowpy.runtime.specialisations import parted_for
from glowpy.saving.listings import initial_contents
from glowpy.subject import AnyModel, open_subject
from glowpy.support.mapped_files import in_pieces
from glowpy.types.dims import Sizes
from glowpy.types.tensors import TensorType


def read_source(model: AnyModel) -> Source:
    subject = open_subject(model, {})
    return source_of(subject.source, subject.options.get("outputs"), evaluate)


def sole_stage(source: Source) -> Staged:
    """It has one step, a stage, whose inputs are all the program's and have shapes."""
    program, _ = staged = source.staged((), is_whole=True)
    for name, type in program.inputs.items():
        if not isinstance(type, TensorType):
            problem = f"it is {type}, but quantizing needs a tensor with a declared shape"
            raise GlowError(problem, f"input {name!r}")
    match program.steps:
        case [Stage(fixed=[])]:
            return staged
    problem = "control flow, sequences or shapes that depend on data cut it into several stages"
    hint = "quantize the part before the cut, as glowpy.compile(model, outputs=[...]) gives it"
    raise GlowError(problem, "cannot quantize the model", hint)


def graph_of(staged: Staged, batches: Sequence[Feeds]) -> Graph:
    """It has no source to specialise from again, so what would be guards are its requirements."""
    program, (build,) = staged
    (stage,) = program.steps
    assert isinstance(stage, Stage)
    types = {name: type for name, type in stage.inputs.items() if type is not None}
    calls = [{name: array.shape for name, array in feeds.items()} for feeds in batches]
    types = parted_for(types, *calls)
    sizes = solve_sizes(types, calls[0] if calls else {})
    graph = _most_general(build, types, sizes)
    g, computed = Builder(graph), graph.outputs
    passed_on = {name: g.adopt(name, data) for name, data in program.constants.items()}
    graph.outputs = {name: (passed_on | graph.inputs | computed)[name] for name in program.outputs}
    return graph


def digest(source: Source) -> str:
    """Of the model as it would be saved, so that a better importer outdates no profile."""
    snapshot = snapshot_of(source, initial_contents)
    structure = snapshot.structure
    if snapshot.kind != "onnx":  # Its comments say where users' instructions were imported from.
        structure = re.sub(rb"(?m)^#.*\n", b"", structure)
    state = hashlib.sha256(structure)
    for piece in (piece for data in snapshot.weights.values() for piece in in_pieces(data)):
        state.update(piece.data)
    return state.hexdigest()


def _most_general(build: Build, types: Mapping[str, TensorType], sizes: Sizes) -> Graph:
    """An example's sizes are used only where the importer's own guesses do not fit them."""
    for hints in ({}, sizes):
        with suppress(SizesNeeded):
            graph = build(env := ShapeEnv(types, {}, hints))
            if not isinstance(graph, Graph):
                raise GlowError("cannot quantize IR", hint="pass an ONNX model or a Graph")
            if not sizes or all(guard.holds(sizes) for guard in env.guards):
                reason = "the model was quantized for other shapes"
                graph.requirements.update(dict.fromkeys(env.guards, reason) | graph.requirements)
                return graph
    problem = "what this model computes depends on its inputs' shapes, which a profile lacks"
    raise GlowError(problem, hint="pass a batch as well")
