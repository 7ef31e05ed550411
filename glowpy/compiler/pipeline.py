"""The way from a graph or a function to something that runs."""

from __future__ import annotations

import numpy as np

from glowpy.compiler.backend import Rounding, find_backend
from glowpy.compiler.options import Options
from glowpy.errors import GlowError
from glowpy.graph.emission import emit
from glowpy.graph.graph import Graph
from glowpy.graph.lowering.expansion import expand
from glowpy.graph.passes import optimise
from glowpy.graph.passes.folding import round_correctly
from glowpy.graph.passes.quantized.weight_only import compress_weights
from glowpy.ir import passes
from glowpy.ir.function import Function
from glowpy.ir.lineage import Lineage
from glowpy.ir.observer import passed, verify_after, watching
from glowpy.runtime.checked import CheckedExecutable
from glowpy.runtime.executable import Executable
from glowpy.support.arrays import Array
from glowpy.support.environment import is_checked
from glowpy.types.dims import Sizes


def compile_stage(source: Graph | Function, typical: Sizes, options: Options) -> Executable:
    """Takes `source` over, and changes it."""
    if isinstance(source, Graph):
        passed("import", source)
        optimise(source, evaluate, options.weights)
        passed("optimise", source)
        source = emit(source)
    elif options.weights:
        compress_weights(source, options.weights)
    passed("emit", source)
    return _compile_function(source, typical, options)


def evaluate(graph: Graph, sizes: Sizes) -> list[Array]:
    """The outputs of a graph whose inputs only carry sizes, from the cpu back end."""
    with watching(None):
        expand(function := emit(graph), round_correctly)
        executable = _compile_function(function, sizes, Options(find_backend("cpu")))
    inputs = [
        np.zeros(value.type.shape_at(sizes), value.type.dtype) for value in graph.inputs.values()
    ]
    return executable.run(executable.bind(sizes), inputs)


def _compile_function(function: Function, typical: Sizes, options: Options) -> Executable:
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
    build = CheckedExecutable if is_checked() else Executable
    return build(function, options.backend, options.threads, typical, options.memory_limit)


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
