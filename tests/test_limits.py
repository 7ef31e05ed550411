"""Past a stated limit comes a GlowError, before anything is allocated or expanded."""

import sys
import traceback
from contextlib import contextmanager

import llvmlite.binding as llvm
import numpy as np
import onnx.parser
import pytest

import glowpy
from benchmarks.long_chains import chain
from glowpy import GlowError, ir
from glowpy.errors import located
from glowpy.graph import Builder, Graph
from glowpy.graph.emission import emit
from glowpy.ir.regions import is_bookkeeping
from glowpy.types import dims
from glowpy_backends.cpu import CpuBackend
from glowpy_backends.cpu.schedules.registry import scheduled_kernels
from glowpy_backends.cpu.target import known_targets
from glowpy_backends.loops.digest import digest
from glowpy_backends.loops.emitter import emit_llvm
from glowpy_backends.loops.simplifier import simplify
from tests.importer.models import parse

N, M = dims.symbol("n"), dims.symbol("m")


@pytest.mark.parametrize(
    ("within", "beyond", "problem"),
    [
        ([1] * 32, [1] * 33, "33 axes, over the limit of 32"),
        ([2**45], [2**45 + 1], "too large: a tensor may span 128 TiB"),
        ([0, "n", 2**45], [0, "n", 2**32, 2**32], "too large"),
    ],
)
def test_a_type(within, beyond, problem):
    assert ir.TensorType("float32", within).rank == len(within)
    with pytest.raises(GlowError, match=problem):
        ir.TensorType("float32", beyond)


@pytest.mark.parametrize("operator", ["Expand", "Tile"])
def test_a_static_size_that_would_wrap_around_names_its_node(operator):
    model = parse(f"(float[1,1] x) => (float[] y) {{ y = {operator}(x, s) }}", s=[2**32, 2**32])
    with pytest.raises(GlowError, match=f"{operator} 'y'.*too large"):
        glowpy.compile(model)


def test_a_call_is_held_to_the_same_limit_though_its_tensors_are_empty():
    text = "function f {\n%x = input f32<(n)x(m)>\n%y = output f32<(n)x(m)x(m)>\nsplat %y value=1}"
    model = glowpy.compile(ir.parse(text.replace("}", "\n}")))
    assert model.run({"x": np.empty((0, 5), np.float32)})["y"].shape == (0, 5, 5)
    with pytest.raises(GlowError, match=r"%y: the shape .* is too large"):
        model.run({"x": np.empty((0, 2**32), np.float32)})


def test_running_out_of_memory_names_the_place():
    with pytest.raises(GlowError, match="the node: there is not enough"), located("the node"):
        np.empty(2**60, np.uint8)


@pytest.mark.parametrize(
    "grow",
    [
        lambda size: size * size,
        lambda size: size * (dims.symbol(f"s{len(size.terms)}") + 1),
        lambda size: size - size // 2,
        lambda size: (size + M) % N,
    ],
    ids=["degree", "terms", "length", "nesting"],
)
def test_a_size_cannot_grow_without_bound(grow):
    size = N + M
    with pytest.raises(GlowError, match="too intricate an expression of m, n"):
        for _ in range(200):
            size = grow(size)


def with_functions(levels, calls):
    """Each function calls the next `calls` times."""
    opsets = 'opset_import: ["" : 17, "own" : 1]'
    text = f"<ir_version: 10, {opsets}> model (float[2] x) => (float[2] y) {{ y = own.f1(x) }}"
    for level in range(1, levels + 1):
        callee = f"own.f{level + 1}" if level < levels else "Neg"
        body = " ".join(f"t{n + 1} = {callee}(t{n})" for n in range(calls))
        text += f'\n<domain: "own", {opsets}> f{level} (t0) => (t{calls}) {{ {body} }}'
    return onnx.parser.parse_model(text)


def with_branches(levels):
    body = "y0 = Neg(x)"
    for n in range(levels):
        then = f"then_branch = a () => (float[2] y{n}) {{ {body} }}"
        otherwise = f"else_branch = b () => (float[2] z{n}) {{ z{n} = Identity(x) }}"
        body = f"y{n + 1} = If<{then}, {otherwise}>(c)"
    return parse(f"(float[2] x, bool c) => (float[2] y{levels}) {{ {body} }}")


@pytest.mark.parametrize("nested", [lambda levels: with_functions(levels, 1), with_branches])
def test_nesting(nested):
    model, feeds = glowpy.compile(nested(16)), {"x": np.float32([1, 2]), "c": np.array(True)}
    (answer,) = model.run({name: feeds[name] for name in model.inputs}).values()
    assert answer.tolist() == [-1, -2]
    with pytest.raises(GlowError, match="nest more than 16 deep"):
        glowpy.compile(nested(17))


def test_functions_count_as_their_bodies():
    with pytest.raises(GlowError, match=r"11,111,111,111 nodes .* over the limit of 1,000,000"):
        glowpy.compile(with_functions(levels=10, calls=10))


@contextmanager
def shallow_stack():
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(sum(1 for _ in traceback.walk_stack(None)) + 100)
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def test_no_stage_recurses_along_a_chain():
    x = np.ones((3, 8), np.float32)
    loaded = glowpy.compile(chain(16, x)[0])  # Imports need a deep stack.
    model, expected = chain(400, x)
    with shallow_stack():
        compiled = glowpy.compile(model, threads=loaded.threads)
    np.testing.assert_array_equal(compiled.run({"t0": x})["t400"], expected)


@pytest.mark.parametrize("name", known_targets())
def test_no_target_recurses_along_a_chain(name):
    g, target = Builder(Graph()), known_targets()[name]
    value = g.input("x", ir.TensorType("float32", ["n", 8]))
    weights = g.constant("w", np.eye(8, dtype=np.float32))
    for step in range(400):
        value = g.tanh(value) if step % 100 else g.mat_mul(value, weights)
    g.output("y", value)
    backend, function = CpuBackend(target), emit(g.graph)
    with shallow_stack():
        backend.lower(function)
        scheduled = (scheduled_kernels(op, target) for op in function if not is_bookkeeping(op))
        kernels = {digest(part.kernel): part.kernel for parts in scheduled for part in parts}
        sources = [emit_llvm(simplify(kernel)) for kernel in kernels.values()]
    assert sources
    for source in sources:
        llvm.parse_assembly(source).verify()
