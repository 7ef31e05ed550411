"""Binding in compiled code, with Python's integers as the oracle."""

import pickle
import random

import numpy as np
import pytest

import glowpy
from glowpy import GlowError, ir
from glowpy.compiler.allocator import search
from glowpy.compiler.backend import find_backend
from glowpy.compiler.planning import Lowered, make_plan
from glowpy.runtime.executable import Executable
from glowpy.types import dims
from glowpy.types.conditions import Condition
from tests.random_programs import RandomProgram

M, N = ir.symbol("m"), ir.symbol("n")
# Each is how glowpy builds it, and how Python computes it.
OPERATIONS = [
    (lambda a, b: a + b,) * 2,
    (lambda a, b: a - b,) * 2,
    (lambda a, b: a * b,) * 2,
    (dims.minimum, min),
    (dims.maximum, max),
    (lambda a, b: a // (2 * b + 1),) * 2,
    (lambda a, b: a % (2 * b + 1),) * 2,
]


def expression(generator, depth):
    """A size, and a function of m and n that gives its value."""
    if not depth:
        k = generator.randint(-9, 9)
        return generator.choice([(M, lambda m, n: m), (N, lambda m, n: n), (k, lambda m, n: k)])
    (a, first), (b, second) = (expression(generator, depth - 1) for _ in range(2))
    build, compute = generator.choice(OPERATIONS)
    return build(a, b), lambda m, n: compute(first(m, n), second(m, n))


def splatting(sizes):
    b = ir.Builder(function := ir.Function())
    b.input("x", ir.TensorType("bool", (0, "m", "n")))
    for number, size in enumerate(sizes):
        b.splat(b.output(str(number), ir.TensorType("int64", ())), value=size)
    return function


def values(model, m, n):
    return [value.item() for value in model.run({"x": np.empty((0, m, n), bool)}).values()]


def test_sizes_are_those_of_python():
    generator = random.Random(0)
    sizes, oracles = zip(*(expression(generator, 3) for _ in range(100)), strict=True)
    model = glowpy.compile(splatting(sizes), "interpreter")
    for m, n in [(0, 0), (1, 0), (3, 8), (17, 5), (100, 99)]:
        assert values(model, m, n) == [oracle(m, n) for oracle in oracles]


def test_a_term_may_pass_64_bits_if_the_size_does_not():
    sizes = [M * M * M - N * N * N, dims.minimum(M + 2**70, N * N)]
    model = glowpy.compile(splatting(sizes), "interpreter")
    assert values(model, 3_000_001, 3_000_000) == [3_000_001**3 - 3_000_000**3, 3_000_000**2]
    with pytest.raises(GlowError, match="too large to address"):
        values(model, 3_000_000, 0)
    assert values(model, 2, 3) == [-19, 9]


def test_a_guard_declines_and_a_requirement_refuses():
    function = splatting([M])
    function.requirements[Condition(N, "<=", 7)] = "n is small"
    lowered = Lowered(function, {}, guards=[Condition(M, "!=", 1)])
    executable = Executable(make_plan(lowered, find_backend("cpu")), pytest.fail, threads=1)
    assert executable.bind([0, 2, 7]) is not None
    assert [executable.bind(extents) for extents in ([0, 1, 7], [0, 1, 8], [5, 2, 7])] == [None] * 3
    with pytest.raises(GlowError, match="n is small: this needs n <= 7, but n = 8"):
        executable.bind([0, 2, 8])


def test_a_plan_is_data():
    function = RandomProgram(3, length=30, heights=(4, 12), pool=6).function
    function.requirements = function.verify()
    (backend := find_backend("cpu")).lower(function)
    pickled = pickle.dumps(make_plan(Lowered(function, {}), backend))
    for package in (b"glowpy.ir", b"glowpy.graph", b"glowpy.compiler", b"glowpy_backends"):
        assert package not in pickled


def test_a_stacked_arena_is_sound_at_other_sizes(monkeypatch):
    monkeypatch.setattr(search, "_MOST_VISITS", 10)
    generator, function = random.Random(0), ir.Function()
    b = ir.Builder(function)
    b.input("x", ir.TensorType("bool", (0, "m", "n")))
    live = []
    for _ in range(200):
        shape = [generator.choice([M, N, M * N, M + 40, 64]) * 16]
        b.splat(buffer := b.alloc_activation(ir.TensorType("float32", shape)), value=0)
        live.append(buffer)
        while len(live) > generator.randint(0, 40):
            b.splat(last := live.pop(generator.randrange(len(live))), value=1)
            b.dealloc_activation(last)
    allocator = search.Allocator(function, {"m": 0, "n": 9})
    for m, n in [(0, 9), (50, 0), (7, 7)]:
        placements = allocator.plan({"m": m, "n": n}).placements
        for number, p in enumerate(placements):
            for q in (q for q in placements[:number] if q.last >= p.first and p.size and q.size):
                assert p.offset >= q.offset + q.size or q.offset >= p.offset + p.size
