"""Scans, scatters, orderings and generators, which must give the interpreter's very bits."""

import itertools
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy.ir.generated import ScatterReduction
from glowpy.ir.regions import is_bookkeeping
from glowpy_backends.cpu.schedules.registry import scheduled_kernels
from glowpy_backends.cpu.target import chosen_target

random = np.random.default_rng(0)
LENGTHS = (0, 1, 2, 7, 8, 9, 33, 300)


def numbers(dtype, *shape):
    """With many ties, and in a float with NaNs, infinities and zeros of both signs."""
    if np.dtype(dtype).kind == "f":
        special = random.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0], shape)
        is_special = random.random(shape) < 0.1
        return np.where(is_special, special, random.standard_normal(shape).round(1)).astype(dtype)
    return random.integers(-100, 100, shape).astype(dtype)


class Pair:
    """One graph on both back ends. On cpu, every instruction must have a schedule."""

    def __init__(self, build, **inputs):
        g = Builder(Graph())
        results = build(g, *(g.input(name, ir.TensorType(*type)) for name, type in inputs.items()))
        for number, result in enumerate(results if isinstance(results, tuple) else [results]):
            g.output(str(number), result)
        self.cpu = glowpy.compile(g.graph, threads=2)
        self.interpreter = glowpy.compile(g.graph, "interpreter")
        for op in itertools.filterfalse(is_bookkeeping, self.cpu.ir):
            assert scheduled_kernels(op, chosen_target()) is not None, op

    def assert_equal(self, **feeds):
        np.testing.assert_equal(self.cpu.run(feeds), self.interpreter.run(feeds))

    def assert_out_of_range(self, **feeds):
        for model in (self.cpu, self.interpreter):
            with pytest.raises(glowpy.GlowError, match="an index is out of range"):
                model.run(feeds)


@pytest.mark.parametrize("dtype", ["float64", "int8", "uint64"])
def test_reductions(dtype):
    def reduce(g, x):
        return (
            g.batched_reduce_add(x, axis=1),
            g.batched_reduce_add(x, axis=2),
            g.batched_reduce_prod(x, axis=2),
            g.batched_reduce_max(x, axes=[2]),
            g.batched_reduce_min(x, axes=[1]),
        )

    pair = Pair(reduce, x=(dtype, (3, "m", "n")))
    for shape in itertools.product(LENGTHS, repeat=2):
        # Whole numbers, whose sum is the same in any order.
        pair.assert_equal(x=numbers(dtype, 3, *shape).round())


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_scans(dtype):
    def scan(g, x):
        ways = itertools.product((False, True), repeat=2)
        sums = (g.cum_sum(x, dim=1, exclusive=e, reverse=r) for e, r in ways)
        return *sums, g.cum_prod(g.element_neg(x), dim=-1)

    pair = Pair(scan, x=(dtype, (3, "m", "n")))
    for shape in itertools.product(LENGTHS, repeat=2):
        pair.assert_equal(x=numbers(dtype, 3, *shape))


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_orderings(dtype):
    def order(g, x, k):
        return g.arg_max(x, axis=1), g.arg_min(x, axis=0), *g.top_k(x, k=k.type.size)

    pair = Pair(order, x=(dtype, ("m", "n")), k=("bool", ["k"]))
    for m, n in itertools.product((1, 2, 200), LENGTHS[1:]):
        for k in {0, 1, min(2, n), min(4, n), n // 2, n - 1, n}:
            pair.assert_equal(x=numbers(dtype, m, n), k=np.zeros(k, bool))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint64"])
def test_selections_from_long_rows(target, dtype):
    def select(g, x, k):
        return *g.top_k(x, k=k.type.size), g.rank_rows(g.reshape(x, (3 * 1500, 2)))

    pair = Pair(select, x=(dtype, (3, 3000)), k=("bool", ["k"]))
    tied, distinct = numbers(dtype, 3, 3000), (50 * random.standard_normal((3, 3000))).astype(dtype)
    rare = np.where(random.random((3, 3000)) < 0.01, distinct, 0)
    for x, k in itertools.product((tied, distinct, np.sort(distinct), rare), (1, 16, 200, 3000)):
        pair.assert_equal(x=x, k=np.zeros(k, bool))


@pytest.mark.parametrize(("dtype", "width"), [("float32", 5), ("uint8", 8), ("float64", 70)])
def test_a_few_of_a_short_row(target, dtype, width):
    pair = Pair(lambda g, x: g.top_k(x, k=5), x=(dtype, ("m", width)))
    for m in LENGTHS:
        pair.assert_equal(x=np.where(random.random((m, width)) < 0.5, numbers(dtype, m, width), 0))


@pytest.mark.parametrize("is_centred", [0, 1])
def test_non_max_suppression(target, is_centred):
    def suppress(g, boxes, scores, most):
        limits = {"max_output_boxes_per_class": most.type.size, "iou_threshold": 0.25}
        return g.non_max_suppression(boxes, scores, center_point_box=is_centred, **limits)

    shapes = {"boxes": (2, "n", 4), "scores": (2, 3, "n")}
    pair = Pair(
        suppress, **{name: ("float32", s) for name, s in shapes.items()}, most=("bool", ["m"])
    )
    for n, most in itertools.product((0, 1, 17, 700), (1, 5, 700)):
        boxes, scores = numbers("float32", 2, n, 4), numbers("float32", 2, 3, n)
        pair.assert_equal(boxes=boxes, scores=scores, most=np.zeros(most, bool))


@pytest.mark.parametrize(("dtype", "batch_dims"), [("bool", 0), ("float32", 1)])
def test_gather_nd(target, dtype, batch_dims):
    pair = Pair(
        lambda g, x, i: g.gather_nd(x, i, batch_dims=batch_dims),
        x=(dtype, (3, 3, 3, "n")),
        i=("int32", (3, "m", 2)),
    )
    for m, n in itertools.product((0, 1, 2000), LENGTHS):
        x, i = numbers(dtype, 3, 3, 3, n), random.integers(-3, 3, (3, m, 2), np.int32)
        pair.assert_equal(x=x, i=i)
    for wrong in (3, -4):
        i[-1, -1, 1] = wrong
        pair.assert_out_of_range(x=x, i=i)


@pytest.mark.parametrize(("dtype", "cumulative"), [("int16", False), ("float32", True)])
def test_scatter_data(target, dtype, cumulative):
    pair = Pair(
        lambda g, x, i, s: g.scatter_data(x, i, s, cumulative=cumulative),
        x=(dtype, (2, 3, "n")),
        i=("int64", ("m", 2)),
        s=(dtype, ("m", "n")),
    )
    for m, n in itertools.product((0, 1, 20), LENGTHS):
        x, i, s = numbers(dtype, 2, 3, n), random.integers(-2, 2, (m, 2)), numbers(dtype, m, n)
        pair.assert_equal(x=x, i=i, s=s)
    for wrong in (2, -3, 2**62):
        i[-1, 0] = wrong
        pair.assert_out_of_range(x=x, i=i, s=s)


@pytest.mark.parametrize("reduction", ScatterReduction)
def test_scatter_elements(reduction):
    pair = Pair(
        lambda g, x, i, u: g.scatter_elements(x, i, u, dim=1, reduction=reduction),
        x=("float32", (3, 4, 9)),
        i=("int64", (2, "m", "n")),
        u=("float32", (2, "m", "n")),
    )
    for shape in itertools.product([2], (0, 1, 9), (0, 1, 9)):
        x, u = numbers("float32", 3, 4, 9), numbers("float32", *shape)
        pair.assert_equal(x=x, i=(i := random.integers(-4, 4, shape)), u=u)
    i[-1, -1, -1] = 4
    pair.assert_out_of_range(x=x, i=i, u=u)


def test_non_zero_and_iota():
    def positions(g, x):
        ranges = (g.iota(x.type.with_kind(kind)) for kind in ("int8", "float32"))
        return g.non_zero(x), g.count_non_zero(x), *ranges

    pair = Pair(positions, x=("bool", ["n"]))
    for n, share in itertools.product(LENGTHS, (0, 0.5, 1)):
        pair.assert_equal(x=random.random(n) < share)


def test_random_draws_and_the_state_they_leave():
    def draw(g, x, seed):
        return g.random_uniform(seed, x.type.with_kind("float64"))

    pair = Pair(draw, x=("bool", ["n"]), seed=("uint64", []))
    for n, seed in itertools.product(LENGTHS, (0, 2**64 - 1)):
        pair.assert_equal(x=np.zeros(n, bool), seed=np.uint64(seed))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
def test_integer_powers(dtype):
    pair = Pair(lambda g, a, b: g.element_pow(a, b), a=(dtype, ["n"]), b=(dtype, ["n"]))
    a, b = np.mgrid[-128:128, -128:128].reshape(2, -1).astype(dtype)
    pair.assert_equal(a=a, b=b)


@pytest.mark.parametrize("name", ["int4", "uint4", "int2"])
def test_sub_byte_integers_widen_whatever_their_spare_bits_hold(target, name):
    def widen(g, x):
        return tuple(g.convert_to(x, x.type.with_kind(kind)) for kind in ("int8", "float32"))

    pair = Pair(widen, x=(name, ["n"]))
    for n in (*LENGTHS, 4097):
        pair.assert_equal(x=np.arange(n).astype(np.uint8).view(getattr(ml_dtypes, name)))


def test_folding_and_scans_do_not_import_numba():
    script = """if True:
        import sys, numpy as np, glowpy
        from glowpy import graph, ir
        g = graph.Builder(graph.Graph())
        x = g.input("x", ir.TensorType("int64", [4]))
        g.output("y", g.cum_sum(g.add(x, g.cum_sum(g.iota(x.type)))))
        print(glowpy.compile(g.graph).run({"x": np.ones(4, int)})["y"], "numba" in sys.modules)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == "[ 1  3  7 14] False"


def test_folded_logarithms_and_powers_are_correctly_rounded():
    g, x = Builder(Graph()), np.arange(1, 5000, dtype=np.float32) / 64
    g.output("log", g.element_log(g.constant("x", x)))
    g.output("exp", g.element_exp(g.constant("x", x)))
    exact = {"log": np.log(x.astype(float)), "exp": np.exp(x.astype(float))}
    expected = {name: array.astype(np.float32) for name, array in exact.items()}
    np.testing.assert_equal(glowpy.compile(g.graph).run({}), expected)
