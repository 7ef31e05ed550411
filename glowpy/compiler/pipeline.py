"""The way from a graph or a function to instructions that the back end has kernels for."""

from __future__ import annotations

from functools import partial

import numpy as np

from glowpy.compiler.backend import Backend, Rounding, find_backend
from glowpy.compiler.options import CompileOptions
from glowpy.compiler.planning import Lowered, make_plan
from glowpy.errors import GlowError
from glowpy.graph.emission import emit
from glowpy.graph.graph import Graph
from glowpy.graph.lowering.expansion import expand
from glowpy.graph.passes import optimise
from glowpy.graph.passes.folding import Evaluator, round_correctly
from glowpy.graph.passes.quantized.weight_only import compress_weights
from glowpy.ir import passes
from glowpy.ir.function import Function
from glowpy.ir.lineage import Lineage
from glowpy.ir.observer import passed, verify_after, watching
from glowpy.runtime.planner import executable_class
from glowpy.runtime.weight_writer import writing_weights
from glowpy.support.arrays import Array
from glowpy.support.digests import is_own
from glowpy.types.dims import Sizes


def lower_stage(source: Graph | Function, options: CompileOptions) -> Function:
    """Takes `source` over, and changes it."""
    if isinstance(source, Graph):
        passed("import", source)
        optimise(source, evaluator_for(options), options.weights)
        passed("optimise", source)
        source = emit(source)
    elif options.weights:
        compress_weights(source, options.weights)
    passed("emit", source)
    return _lower_function(source, options)


def evaluator_for(options: CompileOptions) -> Evaluator:
    """Constants are folded by the model's back end, or for a third party's by the reference."""
    backend = options.folding_backend or options.backend
    return partial(
        evaluate, backend=backend if is_own(type(backend)) else find_backend("interpreter")
    )


def evaluate(graph: Graph, sizes: Sizes, backend: Backend | None = None) -> list[Array]:
    """The outputs of a graph whose inputs only carry sizes."""
    backend = backend or find_backend("cpu")
    with watching(None), writing_weights(is_wanted=False):
        expand(function := emit(graph), round_correctly)
        lowered = Lowered(_lower_function(function, CompileOptions(backend)), sizes)
        executable = executable_class()(make_plan(lowered, backend), lambda: lowered, threads=1)
    inputs = [np.zeros(type.shape_at(sizes), type.dtype) for type in executable.plan.inputs]
    binding = executable.bind([extent for array in inputs for extent in array.shape])
    assert binding is not None
    return executable.run(binding, inputs)


def _lower_function(function: Function, options: CompileOptions) -> Function:
    # Recorded before any pass, so that a broken requirement quotes what the user wrote.
    function.requirements = function.verify()
    for ir_pass in options.passes:
        if ir_pass in passes.DEFAULT:
            ir_pass(function)
        else:
            _run_foreign_pass(ir_pass, function)
        passed(_name_of(ir_pass), function)
    function.lineage = Lineage(function.instructions)
    if options.precision == "bfloat16" and isinstance(options.backend, Rounding):
        options.backend.lower_in_bfloat16(function)
    else:
        options.backend.lower(function)
    passed("lower", function)
    return function


def _name_of(ir_pass: passes.Pass) -> str:
    return getattr(ir_pass, "__name__", str(ir_pass))


def _run_foreign_pass(ir_pass: passes.Pass, function: Function) -> None:
    """Verified at once, so that the blame falls on the pass and not on a later one."""
    interface = function.inputs, function.outputs
    ir_pass(function)
    if (function.inputs, function.outputs) != interface:
        where = f"after the pass {_name_of(ir_pass)}"
        raise GlowError("the function's inputs or outputs have changed", where)
    verify_after(_name_of(ir_pass), function)
