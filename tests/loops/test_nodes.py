import gc
import itertools
import math
import weakref

import pytest

from glowpy.types import dims
from glowpy_backends import loops
from glowpy_backends.loops import BOOL, F32, F64, I32, I64, LoopBuilder, Type, expressions, nodes
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.nodes import Block, Constant, Variable
from glowpy_backends.loops.simplifier import simplify
from glowpy_backends.loops.types import POINTER

x, y, i, j = Variable(F32, "x"), Variable(F32, "y"), Variable(I64, "i"), Variable(I64, "j")
p, q, flag = Variable(POINTER, "p"), Variable(POINTER, "q"), Variable(BOOL, "flag")


def test_equal_nodes_are_one_object():
    assert (x + 1) * y is (x + 1.0) * y
    assert x + y is not y + x
    assert Constant(F32, math.nan) is Constant(F32, float("nan"))
    assert Constant(F32, 0.0) is not Constant(F32, -0.0)
    assert expressions.index(dims.symbol("i") + 1) is expressions.index(1 + dims.symbol("i"))


def test_nodes_never_change_and_are_not_kept_alive():
    with pytest.raises(AttributeError):
        x.name = "y"
    node = weakref.ref(x + 12345)
    gc.collect()
    assert node() is None


def test_map_rebuilds_only_what_changes():
    call = loops.intrinsic("pow", x, y)
    assert list(call.children()) == [x, y]
    assert call.map(lambda child: child) is call
    assert call.map(lambda child: y) is loops.intrinsic("pow", y, y)


def test_an_expression_has_no_truth_value():
    with pytest.raises(TypeError, match="select"):
        bool(x < y)


def every_kind_of_node():
    """Each class, with each field varied, and with names that read like other things."""
    odd = [Variable(I64, name) for name in ("1", "$0", "{i}", "(i + j)", "i: i64, j")]
    numbers = [loops.constant(v, t) for v in (0, 1) for t in (I64, I32, F32, F32.with_lanes(4))]
    whole = [i, j, *odd, numbers[4], i + j, expressions.index(dims.symbol("i"))]
    store, other, empty = nodes.Store(p, x, None), nodes.Store(q, x, None), Block(())
    bodies = [empty, Block((store,)), Block((store, other)), Block((Block((store,)), other))]
    addresses = [p, q, nodes.Address(POINTER, p, i)]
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
        nodes.Address: ([POINTER], addresses, whole),
        nodes.Load: ([F32, I32], addresses, [None, flag]),
        nodes.Intrinsic: ([F32], ["sin", "cos"], [(x,), (x, y)]),
        nodes.Native: ([F32], ["sin", "cos"], [(x,), (x, y)]),
        nodes.Let: ([x, y, Variable(I64, "x")], [x, y]),
        nodes.Allocate: ([p, q], [F32, F32.with_lanes(4)], [1, 2]),
        nodes.For: ([i, j], [i, j], [i, j], [0, 1, 2], bodies),
        nodes.If: ([flag], [*bodies, Block((nodes.If(flag, bodies[1], empty),))], bodies),
        nodes.Store: (addresses, [x, y], [None, flag]),
        nodes.AtomicAdd: (addresses, [x, y]),
        nodes.Require: ([flag, ~flag], [1, 2]),
        nodes.Call: (["f", "f32"], [(), (x,), (i, j), (Variable(I64, "0.0"),)]),
        nodes.Kernel: (["f", "g"], [(i, j), (j, i), (odd[-1],)], [i, j], [i, j], [i, j], bodies),
    }
    assert {*fields, Variable, Block} == {*nodes.Expr.__subclasses__(), nodes.Kernel} | {
        *nodes.Stmt.__subclasses__()
    }
    built = (kind(*row) for kind, choices in fields.items() for row in itertools.product(*choices))
    return {*built, *whole, *numbers}


def test_distinct_nodes_print_differently():
    """The text is the key under which object code is cached."""
    seen = {}
    for node in every_kind_of_node():
        assert seen.setdefault(str(node), node) is node


def test_what_is_shared_is_printed_and_simplified_once():
    tree = x
    for _ in range(60):
        tree = tree * tree
    assert len(str(simplify(tree)).splitlines()) == 60


def test_a_kernel_reads_like_a_program():
    b = LoopBuilder("square", ["n"])
    data = b.buffer_parameter("data", F32)
    for item in b.items():
        data[item] = data[item] * data[item]
    assert str(b.finish()).splitlines() == [
        "kernel square(n: i64, data: ptr) for begin..end on worker:",
        "  for item in {begin}..{end}:",
        "    $0 = data @ {4*item}",
        "    $1 = load.f32($0)",
        "    [$0] = ($1 * $1)",
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (1 * x / 1, x),
        ((0 + i - 0) << 0, i),
        (loops.select(loops.constant(2, I32) < 1, x, y), y),
        (loops.select(flag, x * 1, x), x),
        (loops.maximum(x, 0), loops.maximum(0, x)),
        # These would change -0.0, NaN or infinity.
        (x + 0, x + 0),
        (x * 0, x * 0),
    ],
    ids=str,
)
def test_identities(before, after):
    assert simplify(before) is after


def test_short_loops_decided_branches_and_full_masks_disappear():
    b = LoopBuilder("flat", ["n"])
    data = b.buffer_parameter("data", F32)
    for _ in b.range("idle", dims.symbol("n")):
        pass
    for step in b.unrolled("step", 3):
        left = b.let_index("left", 8 - 2 * step)
        with b.when(expressions.index(step) < 2):
            data[Span(8 * step, 8, left)] = 0
    assert str(simplify(b.finish().body)).splitlines() == [
        "[data] = f32x8(0.0)",
        "[data @ 32] = f32x8(0.0) where (ramp.i32x8(i32(0), i32(1)) < i32x8(6))",
    ]
