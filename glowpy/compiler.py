"""`glowpy.compile`: what it takes, and how each kind of source becomes a program."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from glowpy.errors import GlowError
from glowpy.graph.graph import Graph
from glowpy.ir.function import Function
from glowpy.ir.passes import DEFAULT, Pass
from glowpy.model import Model
from glowpy.options import Options
from glowpy.pipeline import evaluate
from glowpy.program.feeds import check_known
from glowpy.program.steps import Program, Source, Stage
from glowpy.runtime.backend import find_backend
from glowpy.runtime.pool import usable_cores

if TYPE_CHECKING:
    from glowpy.importer.loading import OnnxSource


def compile(
    model: OnnxSource | Graph | Function,
    backend: str = "cpu",
    threads: int | None = None,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] | None = None,
    passes: Sequence[Pass] = DEFAULT,
    memory_limit: int | None = None,
    weights: str | None = None,
    precision: str = "float32",
) -> Model:
    """Compile an ONNX model (a path, bytes or a ModelProto), a Graph or an IR function.

    - `threads` defaults to the cores that the process may use.
    - `shapes` gives typical shapes for inputs with symbolic dimensions. Calls may use others.
    - `outputs` names the tensors to return, which may be intermediate ones.
    - `passes` are the IR passes to run before the back end's own.
    - `memory_limit` is the most bytes that the arena of one call may take.
    - `weights` rounds the constant matrices of products to "bfloat16", "float16", "int8" or "int4".
    - `precision="bfloat16"` lets products round both operands, where the processor gains by it.

    `model` itself is not changed.
    """
    threads = usable_cores() if threads is None else threads
    options = Options(
        find_backend(backend), threads, shapes, passes, memory_limit, weights, precision
    )
    is_listed = isinstance(outputs, list | tuple) and all(isinstance(name, str) for name in outputs)
    if outputs is not None and not (is_listed and outputs):
        raise GlowError(f"outputs must be a list of one or more names, not {outputs!r}")
    if isinstance(model, Graph | Function):
        program = _program_of(model.clone(), outputs)
        return Model(Source(lambda overridden: program), options)

    # Hand-built IR needs none of ONNX.
    from glowpy.importer.importing import import_model
    from glowpy.importer.loading import load_model

    return Model(import_model(load_model(model), outputs, evaluate), options)


def _program_of(source: Graph | Function, wanted: Sequence[str] | None) -> Program:
    if isinstance(source, Function):
        source.verify()
        inputs, outputs = source.inputs, [value.name for value in source.outputs]
    else:
        if wanted is not None:
            named = {v.name: v for node in source.nodes for v in node.results} | source.outputs
            check_known(named, wanted, "tensor")
            source.outputs = {name: named[name] for name in wanted}
        inputs, outputs = list(source.inputs.values()), list(source.outputs)
    check_known(outputs, wanted or (), "output")
    types = {value.name: value.type for value in inputs}
    return Program(types, [Stage(types, outputs, lambda facts: source.clone())], wanted or outputs)
