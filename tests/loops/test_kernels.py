"""Whole kernels are run, both as built and simplified."""

import ctypes
import itertools
import mmap

import numpy as np
import pytest

from glowpy.types import dims
from glowpy_backends.loops import BOOL, F32, I32, I64, LoopBuilder, Type, expressions, nodes
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import constant, index
from tests.loops.running import both_forms, dtype_of

n, m = dims.symbol("n"), dims.symbol("m")


def test_indices_floor():
    def indices(n, m, div, mod, least, most):
        a, b = n - 5, m - 2
        quotients = [f(x, y) for f in (div, mod) for x in (a, n) for y in (b, m, 3, -3, 4)]
        return [*quotients, least(a, b), most(a, b), 2 * a * b - n * n, 0]

    symbolic = indices(n, m, dims.floor_div, dims.modulo, dims.minimum, dims.maximum)
    b = LoopBuilder("indices", "nm")
    out = b.buffer_parameter("out", I64)
    for position, dim in enumerate(symbolic):
        out[position] = index(dim)
    result = np.empty(len(symbolic), np.int64)
    for run, sizes in itertools.product(both_forms(b), itertools.product(range(12), range(6))):
        run(*sizes, result)
        plain = indices(*sizes, lambda x, y: y and x // y, lambda x, y: y and x % y, min, max)
        assert result.tolist() == plain


def before_a_wall(values):
    """A copy of `values`, past whose end nothing can be read or written."""
    memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
    wall = ctypes.c_void_p(memory.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(wall, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    array = memory[mmap.PAGESIZE - values.nbytes : mmap.PAGESIZE].view(values.dtype)
    array[:] = values
    return array


@pytest.mark.parametrize("type", [F32, I64, Type("u", 8), BOOL], ids=str)
@pytest.mark.parametrize("lanes", [1, 8])
def test_a_mask_keeps_loads_and_stores_to_its_lanes(type, lanes):
    b = LoopBuilder("masked", "n")
    source, copied, loaded = (b.buffer_parameter("p", type) for _ in range(3))
    copied[Span(0, lanes, n)] = source[Span(0, lanes, n)]
    loaded[Span(0, lanes)] = source[Span(0, lanes, n)]
    for run, count in itertools.product(both_forms(b), [*range(lanes + 2), 2**32]):
        taken = min(count, lanes)
        values = np.arange(1, taken + 1).astype(dtype_of(type))
        copy, vector = before_a_wall(np.zeros_like(values)), np.ones(lanes, values.dtype)
        run(count, before_a_wall(values), copy, vector)
        assert copy.tolist() == values.tolist()
        assert vector.tolist() == values.tolist() + [0] * (lanes - taken)


@pytest.mark.parametrize("type", [F32, Type("u", 8), BOOL], ids=str)
@pytest.mark.parametrize("count", [1, 4, 6, 8])
def test_so_does_a_fixed_mask_which_may_amount_to_a_narrower_vector(type, count):
    b = LoopBuilder("fixed", "n")
    source, copied, loaded = (b.buffer_parameter("p", type) for _ in range(3))
    copied[Span(0, 16, count)] = loaded[Span(0, 16)] = source[Span(0, 16, count)]
    values = np.arange(1, count + 1).astype(dtype_of(type))
    for run in both_forms(b):
        copy, vector = before_a_wall(np.zeros_like(values)), np.ones(16, values.dtype)
        run(0, before_a_wall(values), copy, vector)
        assert copy.tolist() == values.tolist()
        assert vector.tolist() == values.tolist() + [0] * (16 - count)


@pytest.mark.parametrize("extent", [0, 3, 8, 21, n], ids=str)
def test_spans_cover_each_position_once(extent):
    b = LoopBuilder("increment", "n")
    data = b.buffer_parameter("data", I32)
    for where in b.spans("i", extent, 4, unroll=2):
        data[where + 1] = data[where + 1] + 1
    for run, size in itertools.product(both_forms(b), range(23)):
        run(size, counts := np.zeros(32, np.int32))
        covered = dims.evaluate(extent, {"n": size})
        assert counts.tolist() == [0] + [1] * covered + [0] * (31 - covered)


REDUCTIONS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


@pytest.mark.parametrize("type", [F32, I32, Type("u", 8)], ids=str)
def test_reductions(type):
    ufuncs = REDUCTIONS if type.is_float else REDUCTIONS | BITWISE
    cases = list(itertools.product(ufuncs, (1, 2, 16)))
    b = LoopBuilder("reduce")
    source, out = b.buffer_parameter("source", type), b.buffer_parameter("out", type)
    for position, (op, lanes) in enumerate(cases):
        out[position] = expressions.reduce(op, source[Span(0, lanes)])
    samples = list(np.random.default_rng(0).choice([-2, -1, 1, 3], (8, 16)).astype(dtype_of(type)))
    if type.is_float:
        samples += list(np.where(np.eye(16, dtype=bool), np.nan, samples[0]))
    for run, x in itertools.product(both_forms(b), samples):
        run(x, result := np.empty(len(cases), x.dtype))
        expected = [ufuncs[op].reduce(x[:lanes], dtype=x.dtype) for op, lanes in cases]
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("type", [F32, I32], ids=str)
def test_shuffles_ramps_and_broadcasts(type):
    b = LoopBuilder("lanes")
    source, out = b.buffer_parameter("source", type), b.buffer_parameter("out", type)
    low, high = source[Span(0, 4)], source[Span(4, 4)]
    vectors = [
        (expressions.shuffle(low, high, (7, 0, 0, 5, 2)), [17, 10, 10, 15, 12]),
        (expressions.shuffle(low, high, (6,)), [16]),
        (expressions.shuffle(source[1], source[2], (1, 0)), [12, 11]),
        (nodes.Ramp(type.with_lanes(4), source[3], constant(-2, type)), [13, 11, 9, 7]),
        (expressions.broadcast(source[1], 3), [11, 11, 11]),
        (expressions.select(low > 11, high, source[0]), [10, 10, 16, 17]),
    ]
    expected = []
    for vector, values in vectors:
        out[Span(len(expected), len(values))] = vector
        expected += values
    x = np.arange(10, 18, dtype=dtype_of(type))
    for run in both_forms(b):
        run(x, result := np.empty(len(expected), x.dtype))
        assert result.tolist() == expected


@pytest.mark.parametrize("unroll", [2, 3, 4])
@pytest.mark.parametrize(
    ("begin", "end"),
    [(n, m), (0, n - 3), (n, n + 7), (n, n + 1), (n + 2, n), (1, 10), (0, 4)],
    ids=str,
)
def test_an_unrolled_loop_runs_each_iteration_once_and_in_order(begin, end, unroll):
    b = LoopBuilder("digits", "nm")
    out = b.buffer_parameter("out", I64)
    for i in b.range("i", begin, end, unroll=unroll):
        out[0] = out[0] * 3 + index(i * m + i // 3 + 1)
    for run, x, y in itertools.product(both_forms(b), range(13), range(13)):
        run(x, y, result := np.zeros(1, np.int64))
        expected = 0
        for i in range(*(dims.evaluate(bound, {"n": x, "m": y}) for bound in (begin, end))):
            expected = expected * 3 + i * y + i // 3 + 1
        assert result[0] == expected


def test_a_value_is_reused_only_where_it_was_computed():
    b = LoopBuilder("scopes", "nm")
    out = b.buffer_parameter("out", I64)
    with b.when(index(n) > 2):
        out[m] = index(n * m)
    with b.otherwise():
        out[m] = index(n * m) + 1
    for i in b.range("i", n):
        with b.when(index(m) > 0):
            out[m] += index(n // m + i * m)
        out[m] += index(i * m)
    out[m] += index(n * m + n // m)
    for run, x, y in itertools.product(both_forms(b), range(5), range(3)):
        run(x, y, result := np.zeros(3, np.int64))
        looped = sum((y and x // y) + 2 * i * y for i in range(x))
        assert result[y] == 2 * x * y + (x <= 2) + looped + (y and x // y)


@pytest.mark.parametrize("unroll", [1, 2, 4])
def test_loops_branches_lets_and_stack_memory(unroll):
    b = LoopBuilder("nest", ["begin"])
    out = b.buffer_parameter("out", I64)
    for item in b.items():
        total = b.allocate("total", I64)
        total[0] = index(b.worker)
        for i in b.range("i", 4, unroll=unroll):
            for j in b.range("j", i, b.let_index("stop", 2 * i), unroll=unroll):
                before = b.let("before", total[0])
                with b.when(index(j % 2) > 0):
                    total[0] = total[0] * 2
                with b.otherwise():
                    total[0] = total[0] + index(item * dims.symbol("begin"))
                total[0] = total[0] + before
        b.prefetch(out.address(1 << 40))
        (out + 1)[item] = total[0]

    def plain(item):
        total = 7
        for j in (j for i in range(4) for j in range(i, 2 * i)):
            total += total * 2 if j % 2 else total + item * 10
        return total

    for run in both_forms(b):
        run(10, result := np.zeros(6, np.int64), items=(2, 4), worker=7)
        run(10, result, items=(1, 1))
        assert result.tolist() == [0, 0, 0, plain(2), plain(3), 0]
