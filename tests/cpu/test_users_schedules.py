"""Schedules as a user writes them: what they can do, and what their mistakes are told."""

import numpy as np
import pytest

import glowpy
from glowpy import graph, ir
from glowpy.ir.generated import BatchMatMul, ElementAdd, MatMul, Relu
from glowpy.support import extensions
from glowpy_backends import cpu, interpreter, loops
from glowpy_backends.cpu.schedules import registry
from glowpy_backends.interpreter import registry as kernels

ROWS = ir.TensorType("float32", ("m", "n"))


@pytest.fixture(autouse=True)
def forgetting_what_is_registered(monkeypatch):
    monkeypatch.setattr(extensions, "_noted", [])
    monkeypatch.setattr(registry, "_USERS", registry._USERS.copy())


def relu_schedule(row_body, items=lambda rows: rows):
    """`row_body(k, dest, src, length, lanes)` builds one row."""

    @cpu.schedule(Relu)
    def relu(op, target):
        k, (rows, length) = cpu.KernelBuilder(op), op.src.type.shape
        dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
        for row in k.items():
            row_body(k, dest + row * length, src + row * length, length, target.lanes)
        return k.scheduled(items(rows), cost=rows * length)


def in_vectors(function):
    def row_body(k, dest, src, length, lanes):
        for span in k.spans("vector", length, lanes):
            dest[span] = function(src[span])

    return row_body


def run_relu(kind="float32"):
    g = graph.Builder(graph.Graph())
    x = g.input("x", ROWS.with_kind(kind))
    g.output("y", g.element_neg(g.relu(g.element_neg(x))))
    return glowpy.compile(g.graph).run({"x": np.array([[1, -2, 3]], kind)})["y"].tolist()


@pytest.mark.parametrize("kind", ["float32", "float16"])
def test_it_comes_before_fusion_and_sees_halves_widened(kind, checked):
    relu_schedule(in_vectors(lambda x: x + 10))
    assert run_relu(kind) == [[-9, -12, -7]]


def test_the_latest_that_accepts_is_used():
    relu_schedule(in_vectors(lambda x: x + 10))
    relu_schedule(in_vectors(lambda x: x * 2))
    cpu.schedule(Relu)(lambda op, target: None)
    assert run_relu() == [[2, -4, 6]]


def test_it_enters_the_plan_cache_s_key():
    before = extensions.extensions_digest()
    cpu.schedule(Relu)(lambda op, target: None)
    assert extensions.extensions_digest() not in (None, before)


def test_a_right_one_passes_the_check(target):
    relu_schedule(in_vectors(lambda x: loops.maximum(x, 0)))
    tried = {sizes["n"] for sizes in cpu.check_schedule(Relu, {"src": ROWS})}
    assert tried >= {0, 1, target.lanes - 1, target.lanes, target.lanes + 1}


def without_a_tail(k, dest, src, length, lanes):
    for vector in k.range("vector", length // lanes):
        span = loops.Span(vector * lanes, lanes)
        dest[span] = loops.maximum(src[span], 0)


def past_the_end(k, dest, src, length, lanes):
    for vector in k.range("vector", (length + lanes - 1) // lanes):
        span = loops.Span(vector * lanes, lanes)
        dest[span] = loops.maximum(src[span], 0)


def before_the_start(k, dest, src, length, lanes):
    for i in k.range("i", length):
        dest[i] = loops.maximum(src[i], 0)
    dest[-1] = 0


def past_its_stack(k, dest, src, length, lanes):
    row = k.allocate("row", loops.F32, 64)
    for i in k.range("i", length):
        row[i] = src[i]
        dest[i] = loops.maximum(row[i], 0)


def uninitialised(k, dest, src, length, lanes):
    zero = k.allocate("zero", loops.F32)
    for i in k.range("i", length):
        dest[i] = loops.maximum(src[i], zero[0])


def wrong_when_static(k, dest, src, length, lanes):
    in_vectors(lambda x: loops.maximum(x, int(length == 1)))(k, dest, src, length, lanes)


@pytest.mark.parametrize(
    ("row_body", "problem"),
    [
        (without_a_tail, "gives Dest = nan"),
        (past_the_end, "reads outside src"),
        (before_the_start, "writes outside dest"),
        (past_its_stack, "writes outside row"),
        (uninitialised, "gives Dest = nan"),
        (wrong_when_static, "'n': 1} compiled in"),
    ],
)
def test_the_check_finds(row_body, problem):
    relu_schedule(row_body)
    with pytest.raises(glowpy.GlowError, match=problem):
        cpu.check_schedule(Relu, {"src": ROWS})


def test_the_check_finds_items_that_wait_for_each_other():
    @cpu.schedule(Relu)
    def relu(op, target):
        k = cpu.KernelBuilder(op)
        dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
        for i in k.items():
            dest[i] = 0
            dest[i] = loops.maximum(src[i], 0) + 0 * dest[loops.max_index(i - 1, 0)]
        return k.scheduled(op.src.type.size, 0)

    with pytest.raises(glowpy.GlowError, match="gives Dest = nan"):
        cpu.check_schedule(Relu, {"src": ROWS})


def test_a_check_of_nothing_fails():
    cpu.schedule(ElementAdd)(lambda op, target: None)
    four = ir.TensorType("float32", (4,))
    with pytest.raises(glowpy.GlowError, match="no schedule of yours accepts"):
        cpu.check_schedule(ElementAdd, {"lhs": four, "rhs": four})


def summed_in_python(k, dest, src, length, lanes):
    total = 0
    for i in k.range("i", length):
        total = total + src[i]
    dest[0] = total


def with_a_break(k, dest, src, length, lanes):
    for _ in k.range("i", length):
        break


def branching(condition):
    def row_body(k, dest, src, length, lanes):
        with k.when(condition(src, length)):
            dest[0] = 0

    return row_body


def storing(value):
    return lambda k, dest, src, length, lanes: dest.__setitem__(0, value(k, src, length))


@pytest.mark.parametrize(
    ("row_body", "problem"),
    [
        (summed_in_python, "i is used outside the loop"),
        (with_a_break, "left open"),
        (branching(lambda src, n: src[loops.Span(0, 4)] > 0), "one bool, not boolx4"),
        (branching(lambda src, n: n == 3), "Python has already decided"),
        (lambda k, dest, src, *_: src.__setitem__(0, 1), "stores to the input src"),
        (lambda k, *_: k.otherwise().__enter__(), "right after a `when`"),
        (storing(lambda k, src, n: src[loops.Span(0, 4)]), "cannot store f32x4 as f32"),
        (storing(lambda k, src, n: src[0, 1]), "a buffer has one axis"),
        (storing(lambda k, src, n: src[src[0]]), "as_index"),
        (storing(lambda k, src, n: src[ir.symbol("q")]), "nothing defines q"),
        (storing(lambda k, src, n: src[0] & src[1]), "and does not take f32"),
        (storing(lambda k, src, n: loops.intrinsic("sine", src[0])), "did you mean 'sin'"),
        (storing(lambda k, src, n: loops.reduce("sum", src[loops.Span(0, 4)])), "operation 'sum'"),
        (storing(lambda k, src, n: loops.reduce("add", src[loops.Span(0, 3)])), "not 3"),
        (storing(lambda k, src, n: k.allocate("t", loops.F32, n)[0]), "scratch operand"),
        (storing(lambda k, src, n: k.allocate("t", loops.F32, 10**6)[0]), "bytes of stack"),
    ],
)
def test_a_malformed_kernel_is_refused(row_body, problem):
    relu_schedule(row_body)
    with pytest.raises(glowpy.GlowError, match=f"(?s)relu .*{problem}"):
        run_relu()


@pytest.mark.parametrize(
    ("schedule", "problem"),
    [
        (lambda op, target: cpu.KernelBuilder(op), "its schedule returned"),
        (lambda op, target: cpu.KernelBuilder(op).scheduled(4, 0), "4 work items, but ignores"),
    ],
)
def test_a_malformed_result_is_refused(schedule, problem):
    cpu.schedule(Relu)(schedule)
    with pytest.raises(glowpy.GlowError, match=problem):
        run_relu()


def test_the_gemm_within_a_work_item():
    @cpu.schedule(MatMul)
    def in_bands(op, target):
        k, (rows, depth), columns = cpu.KernelBuilder(op), op.lhs.type.shape, op.rhs.type.shape[1]
        dest, lhs, rhs = (k.operand(name, getattr(op, name)) for name in ("dest", "lhs", "rhs"))
        for band in k.items():
            top = band * 24

            def write(row, span, sums, top=top):
                dest[span + (top + row) * columns] = sums

            sizes = {"rows": loops.min_index(rows - top, 24), "depth": depth, "columns": columns}
            cpu.matmul(k, target, lhs + top * depth, rhs, write, **sizes)
        return k.scheduled((rows + 23) // 24, rows * depth * columns // target.lanes)

    lhs = ir.TensorType("float32", ("m", 5))
    assert cpu.check_schedule(MatMul, {"lhs": lhs, "rhs": lhs.with_shape((5, "n"))})


def doubled(dest, lhs, rhs):
    for i, j, k in np.ndindex(dest.shape):
        dest[i, j, k] = 2 * (lhs[i, j] * rhs[i, :, k]).sum()


@pytest.mark.parametrize(
    ("axes", "problem"),
    [
        ({"dest": -1, "rhs": 2}, None),
        ({"dest": 1, "lhs": 1}, None),
        ({"rhs": 2}, "every thread would write all of dest"),
        (2, "differ in length"),
        (3, "no axis 3"),
    ],
)
def test_a_numba_kernel_s_parallel_axis(axes, problem, monkeypatch):
    kernels.register_built_ins(BatchMatMul)
    monkeypatch.setattr(kernels, "_KERNELS", kernels._KERNELS.copy())
    interpreter.kernel(BatchMatMul, view=interpreter.whole, parallel_axis=axes)(doubled)
    a, b = (np.random.default_rng(0).integers(9, size=s) for s in [(2, 90, 7), (2, 7, 101)])
    g = graph.Builder(graph.Graph())
    feeds = {"a": a.astype("f"), "b": b.astype("f")}
    inputs = (g.input(name, ir.TensorType("float32", fed.shape)) for name, fed in feeds.items())
    g.output("y", g.batch_mat_mul(*inputs))
    if problem:
        with pytest.raises(glowpy.GlowError, match=problem):
            glowpy.compile(g.graph, "interpreter")
        return
    model = glowpy.compile(g.graph, "interpreter", threads=2)
    np.testing.assert_array_equal(model.run(feeds)["y"], 2 * a @ b)
    assert model._executables[0].bind([*a.shape, *b.shape]).is_parallel
