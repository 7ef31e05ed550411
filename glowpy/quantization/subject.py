"""The model that is to be quantized, as one graph."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from typing import Any
from glowpy.model import Model
from glowpy.compiler import _program_of
from glowpy.ir.function import Function
from glowpy.pipeline import evaluate
from glowpy.errors import GlowError
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.dims import Sizes
from glowpy.ir.types import TensorType
from glowpy.program.facts import Facts, SizesNeeded
from glowpy.program.feeds import solve_sizes
from glowpy.program.steps import Program, Stage
from glowpy.quantization.batches import Feeds


def program_of(model: Any) -> Program:
    if isinstance(model, Model):
        return model._source.program(())
    if isinstance(model, Graph | Function):
        return _program_of(model.clone(), None)
    from glowpy.importer.importing import import_model
    from glowpy.importer.loading import load_model

    return import_model(load_model(model), None, evaluate).program(())


def only_stage(program: Program) -> Stage:
    match program.steps:
        case [Stage(fixed=[]) as stage] if stage.inputs.keys() == program.inputs.keys():
            if shapeless := [name for name, type in stage.inputs.items() if type is None]:
                problem = "it declares no shape, so the model cannot be quantized"
                raise GlowError(problem, f"input {shapeless[0]!r}", "give it one in the ONNX file")
            return stage
    problem = "only a model of one stage can be quantized, and this one has control flow, sequences"
    hint = "quantize its parts one by one, or narrow its weights with glowpy.compile(weights=...)"
    raise GlowError(f"{problem} or shapes that depend on data", hint=hint)


def graph_of(program: Program, example: Feeds | None) -> Graph:
    """It has no source to specialise from again, so what would be guards are its requirements."""
    stage = only_stage(program)
    types = {name: type for name, type in stage.inputs.items() if type is not None}
    sizes = solve_sizes(types, {name: array.shape for name, array in (example or {}).items()})
    graph = _most_general(stage, types, sizes)
    g, computed = Builder(graph), graph.outputs
    passed_on = {name: g.adopt(name, data) for name, data in program.constants.items()}
    graph.outputs = {name: (passed_on | graph.inputs | computed)[name] for name in program.outputs}
    return graph


def digest(graph: Graph) -> str:
    """Of the nodes and the weights: a model that was trained further needs another profile."""
    state = hashlib.sha256(str(graph).encode())
    for value in graph.constants() + graph.states():
        state.update(np.ascontiguousarray(value.data).reshape(-1).view(np.uint8).data)
    return state.hexdigest()


def _most_general(stage: Stage, types: Mapping[str, TensorType], sizes: Sizes) -> Graph:
    """An example's sizes are used only where the importer's own guesses do not fit them."""
    for hints in ({}, sizes):
        with suppress(SizesNeeded):
            graph = stage.source(facts := Facts(types, {}, hints))
            if not isinstance(graph, Graph):
                raise GlowError("cannot quantize IR", hint="pass an ONNX model or a Graph")
            if not sizes or all(guard.holds(sizes) for guard in facts.guards):
                reason = "the model was quantized for other shapes"
                graph.requirements.update(dict.fromkeys(facts.guards, reason) | graph.requirements)
                return graph
    problem = "what this model computes depends on its inputs' shapes, which a profile lacks"
    raise GlowError(problem, hint="pass a batch as well")
