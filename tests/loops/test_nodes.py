import gc
import itertools
import math
import sys
import weakref

import numpy as np
import pytest

from glowpy.types import dims
from glowpy_backends import loops
from glowpy_backends.loops import BOOL, F32, F64, I32, I64, LoopBuilder, Type, expressions, nodes
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.digest import digest
from glowpy_backends.loops.nodes import Block, Constant, Variable, post_order
from glowpy_backends.loops.simplifier import simplify
from glowpy_backends.loops.types import POINTER
from tests.loops.running import compiled

x, y, i, j = Variable(F32, "x"), Variable(F32, "y"), Variable(I64, "i"), Variable(I64, "j")
p, q, flag = Variable(POINTER, "p"), Variable(POINTER, "q"), Variable(BOOL, "flag")
ODD_NAMES = ("1", "$0", "{i}", "(i + j)", "i: i64, j")


def digest_of(node):
    """Within a kernel that gives each name of these tests a place of its own."""
    if isinstance(node, nodes.Kernel):
        return digest(node)
    body = node if isinstance(node, nodes.Stmt) else nodes.Store(p, node, None)
    named = tuple(Variable(I64, name) for name in ("x", "y", "p", "q", "flag", "i + 1", *ODD_NAMES))
    return digest(nodes.Kernel("test", named, i, j, Variable(I64, "worker"), body))


def test_equal_nodes_have_one_digest():
    assert digest_of((x + 1) * y) == digest_of((x + 1.0) * y)
    assert digest_of(Constant(F32, math.nan)) == digest_of(Constant(F32, float("nan")))
    assert digest_of(Constant(F32, 0.0)) != digest_of(Constant(F32, -0.0))
    shared = x + y
    assert digest_of(shared * shared) == digest_of((x + y) * (x + y))


def test_a_digest_ignores_names_but_not_which_parameter_is_used():
    def filling(name, sizes, length, value):
        b = LoopBuilder(name, sizes)
        data = b.buffer_parameter(name, I64)
        for position in b.range(name, dims.symbol(length) // 3):
            data[position] = expressions.index(dims.symbol(value))
        return digest(b.finish())

    assert filling("f", "ab", "a", "b") == filling("g", "yx", "y", "x")
    assert len({filling("f", "ab", *used) for used in itertools.product("ab", repeat=2)}) == 4


def test_nodes_never_change_and_are_not_kept_alive():
    with pytest.raises(AttributeError):
        x.name = "y"
    node = weakref.ref(x + 12345)
    gc.collect()
    assert node() is None


def test_post_order_has_each_node_once_and_after_its_children():
    total = x + y
    call = loops.intrinsic("pow", total, x)
    assert post_order(call, total) == [x, y, total, call]


def test_no_pass_recurses_along_an_expression():
    length, b = 2 * sys.getrecursionlimit(), LoopBuilder("chain")
    data = b.buffer_parameter("data", I64)
    value = data[0]
    for _ in range(length):
        value += 1
    data[0] = value
    kernel = b.finish()
    assert digest(kernel) == digest(simplify(kernel))
    assert str(kernel).count("+ 1") == length
    compiled(kernel)(result := np.array([5]))
    assert result[0] == 5 + length


def test_an_expression_has_no_truth_value():
    with pytest.raises(TypeError, match="select"):
        bool(x < y)


def every_kind_of_node():
    """Each class, with each field varied, and with names that read like other things."""
    odd = [Variable(I64, name) for name in ODD_NAMES]
    numbers = [loops.constant(v, t) for v in (0, 1) for t in (I64, I32, F32, F32.with_lanes(4))]
    whole = [i, j, *odd, numbers[4], i + j, expressions.index(dims.symbol("i"))]
    store, other, empty = nodes.Store(p, x, None), nodes.Store(q, x, None), Block(())
    bodies = [empty, Block((store,)), Block((store, other)), Block((Block((store,)), other))]
    addresses = [p, q, nodes.Address(POINTER, p, 8)]
    sizes = [0, 1, dims.symbol("i"), dims.symbol("1")]
    fields = {
        Constant: ([F32, F64], [-0.0, 0.1, math.nextafter(0.1, 1), math.nan]),
        nodes.Index: ([I64], [dims.symbol("i") + 1, dims.symbol("i + 1")]),
        nodes.Unary: ([F32], ["neg", "abs"], [x, y]),
        nodes.Binary: ([I64], ["add", "sub", "shl", "shr"], whole, whole),
        nodes.MultiplyAdd: ([F32], [x, y], [x, y], [x, y]),
        nodes.Compare: ([BOOL], ["<", "<="], [x, y], [x, y]),
        nodes.Select: ([F32], [flag, x < y], [x, y], [x, y]),
        nodes.Cast: ([I32, Type("u", 32)], [x, i], [False, True]),
        nodes.BitCast: ([I32, Type("u", 32)], [x]),
        nodes.Ramp: ([I64.with_lanes(2), I64.with_lanes(4)], [i, j], [i, j]),
        nodes.Broadcast: ([F32.with_lanes(2), F32.with_lanes(4)], [x, y]),
        nodes.Shuffle: ([F32.with_lanes(2)], [x, y], [x, y], [(0, 1), (1, 0)]),
        nodes.Reduce: ([F32], ["add", "max"], numbers[3::4]),
        nodes.Address: ([POINTER], addresses, sizes[2:]),
        nodes.Load: ([F32, I32], addresses, [None, flag]),
        nodes.Intrinsic: ([F32], ["sin", "cos"], [(x,), (x, y)]),
        nodes.Patched: ([F32], [x, y], [flag, ~flag], ["sin", "rem"], [(x,), (x, y)]),
        nodes.Native: ([F32], ["sin", "cos"], [(x,), (x, y)]),
        nodes.Let: ([x, y, Variable(I64, "x")], [x, y]),
        nodes.Allocate: ([p, q], [F32, F32.with_lanes(4)], [1, 2]),
        nodes.For: ([i, j], sizes, sizes, [0, 1, 2], bodies),
        nodes.If: ([flag], [*bodies, Block((nodes.If(flag, bodies[1], empty),))], bodies),
        nodes.Store: (addresses, [x, y], [None, flag]),
        nodes.Require: ([flag, ~flag], [1, 2]),
        nodes.Call: (["f", "f32"], [(), (x,), (i, j), (Variable(I64, "0.0"),)]),
        nodes.Kernel: (["f"], [(p, q, x), (p, x, q)], [i], [j], odd[:1], bodies),
    }
    assert {*fields, Variable, Block} == {*nodes.Expr.__subclasses__(), nodes.Kernel} | {
        *nodes.Stmt.__subclasses__()
    }
    built = (kind(*row) for kind, choices in fields.items() for row in itertools.product(*choices))
    return [*built, *odd, *numbers]


@pytest.mark.parametrize("describe", [digest_of, str])
def test_distinct_nodes_are_told_apart(describe):
    distinct = every_kind_of_node()
    assert len(set(map(describe, distinct))) == len(distinct)


def test_what_is_shared_is_printed_once():
    tree = x
    for _ in range(60):
        tree = tree * tree
    assert len(str(tree).splitlines()) == 60


def test_a_kernel_reads_like_a_program():
    b = LoopBuilder("square", ["n"])
    data = b.buffer_parameter("data", F32)
    for item in b.items():
        element = data[item]
        data[item] = element * element
    assert str(b.finish()).splitlines() == [
        "kernel square(n: i64, data: ptr) for begin..end on worker:",
        "  for item in {begin}..{end}:",
        "    $0 = load.f32(data @ {4*item})",
        "    [data @ {4*item}] = ($0 * $0)",
    ]


@pytest.mark.parametrize(
    ("built", "text"),
    [
        (1 * x / 1, "x"),
        ((0 + i - 0) << 0, "i"),
        (loops.select(loops.constant(2, I32) < 1, x, y), "y"),
        (loops.maximum(x, 0), "binary.f32(max, f32(0.0), x)"),
        # These would change -0.0, NaN or infinity.
        (x + 0, "(x + f32(0.0))"),
        (x * 0, "(x * f32(0.0))"),
    ],
    ids=str,
)
def test_identities(built, text):
    assert str(built) == text


def test_empty_loops_decided_branches_and_full_masks_disappear():
    b = LoopBuilder("flat", ["n"])
    data = b.buffer_parameter("data", F32)
    for _ in b.range("idle", dims.symbol("n")):
        pass
    for step in range(3):
        with b.when(expressions.index(step) < 2):
            data[Span(8 * step, 8, 8 - 2 * step)] = 0
    assert str(simplify(b.finish()).body).splitlines() == [
        "[data] = f32x8(0.0)",
        "[data @ 32] = f32x8(0.0) where (ramp.i32x8(i32(0), i32(1)) < i32x8(6))",
    ]
