"""numpy, the constant folder and the emitted code agree on every operator, at its edges."""

import itertools
import math
import random
from typing import get_args

import numpy as np
import pytest

from glowpy_backends import loops
from glowpy_backends.loops import BOOL, F32, F64, I32, I64, Type, expressions, nodes
from tests.loops.running import INTEGERS, TYPES, computed, dtype_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ROUNDINGS = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rint": np.rint}
COMPARISONS = {"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal}
SHARED = {
    **COMPARISONS,
    "neg": np.negative,
    "abs": np.abs,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "rem": np.fmod,
    "min": np.minimum,
    "max": np.maximum,
}
ON_FLOATS = SHARED | ROUNDINGS | {"sqrt": np.sqrt, "div": np.divide}
ON_INTEGERS = {
    **SHARED,
    **dict.fromkeys(ROUNDINGS, np.copy),
    "not": np.invert,
    "div": lambda a, b: (a - np.fmod(a, b)) // b,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": lambda a, b: a << (b % (8 * a.itemsize)),
    "shr": lambda a, b: a >> (b % (8 * a.itemsize)),
}
UNARY = get_args(nodes.UnaryOp)


def operators(type):
    return list(ON_FLOATS if type.is_float else ON_INTEGERS)


def oracle(op, a, b):
    operands = (a,) if op in UNARY else (a, b)
    if a.dtype != bool:
        return (ON_FLOATS if a.dtype.kind == "f" else ON_INTEGERS)[op](*operands)
    # A bool is an integer of one bit.
    wide = ON_INTEGERS[op](*(x.astype(np.uint8) for x in operands))
    return a if op in ("shl", "shr") else (wide & 1).astype(bool)


def applied(op, a, b):
    if op in UNARY:
        return loops.unary(op, a)
    return (expressions.compare if op in COMPARISONS else expressions.binary)(op, a, b)


def edges(type):
    dtype = dtype_of(type)
    if type.is_float:
        info = np.finfo(dtype)
        sizes = [0, 0.5, 1, 2.5, 255.9, 2**31, 2**63, info.smallest_subnormal, info.max, math.inf]
        return np.array([*sizes, *(-float(size) for size in sizes), math.nan], dtype)
    if type == BOOL:
        return np.array([False, True])
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = {low, low + 1, -129, -7, -1, 0, 1, 2, 7, type.bits, 300, 2**62 + 2**38 + 1, high}
    return np.array(sorted(x for x in numbers if low <= x <= high), dtype)


def folded(build, types, columns):
    """Like `computed`, but from constants, by folding alone."""
    rows = zip(*(column.tolist() for column in columns), strict=True)
    results = [build(*map(loops.constant, row, types)) for row in rows]
    return [
        np.array([node.value for node in column], dtype_of(column[0].type))
        for column in zip(*results, strict=True)
    ]


EVALUATORS = {
    "folded": folded,
    "scalar": lambda *arguments: computed(*arguments, lanes=1),
    "vector": lambda *arguments: computed(*arguments, lanes=4),
}
evaluators = pytest.mark.parametrize("evaluate", EVALUATORS.values(), ids=EVALUATORS)


def assert_same(actual, expected, label, signed_zeros=True):
    np.testing.assert_array_equal(actual, expected, err_msg=str(label), strict=True)
    if expected.dtype.kind == "f" and signed_zeros:
        assert (np.signbit(actual) == np.signbit(expected))[expected == 0].all(), label


def test_every_operator_has_an_oracle():
    declared = {*UNARY, *get_args(nodes.BinaryOp), *get_args(nodes.CompareOp)}
    assert declared == {*ON_FLOATS, *ON_INTEGERS}


@evaluators
@pytest.mark.parametrize("type", TYPES, ids=str)
def test_operators(type, evaluate):
    a, b = (grid.ravel() for grid in np.meshgrid(edges(type), edges(type)))
    ops = operators(type)
    results = evaluate(lambda x, y: [applied(op, x, y) for op in ops], [type, type], [a, b])
    for op, result in zip(ops, results, strict=True):
        assert_same(result, oracle(op, a, b), op, signed_zeros=op not in ("min", "max"))


def converted(x, type, saturating):
    dtype = dtype_of(type)
    if type not in INTEGERS or not (saturating or x.dtype.kind == "f"):
        return x.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    exact = [0 if v != v else low if v < low else high if v > high else int(v) for v in x.tolist()]
    return np.array(exact, dtype)


@evaluators
@pytest.mark.parametrize("source", TYPES, ids=str)
def test_casts(source, evaluate):
    casts, x = list(itertools.product(TYPES, (False, True))), edges(source)
    results = evaluate(
        lambda value: [loops.cast(value, to, saturating=clamps) for to, clamps in casts],
        [source],
        [x],
    )
    for cast, result in zip(casts, results, strict=True):
        assert_same(result, converted(x, *cast), cast)


def random_tree(rng, type, x, depth):
    """An expression over the column `x` and constants: how to build it, and its values."""
    if depth == 0 and rng.random() < 0.5:
        return lambda value: value, x
    if depth == 0:
        number = rng.choice([0, 1, *rng.choices(edges(type).tolist(), k=2)])
        values = np.full_like(x, number)
        return lambda value: loops.constant(number, value.type), values
    (f, a), (g, b) = (random_tree(rng, type, x, rng.randrange(depth)) for _ in range(2))
    op = rng.choice(operators(type))
    if op in COMPARISONS:
        values = np.where(oracle(op, a, b), a, b)
        return lambda v: loops.select(applied(op, f(v), g(v)), f(v), g(v)), values
    if op in ("min", "max") and type.is_float:  # Adding 0.0 hides which zero won.
        return lambda v: applied(op, f(v), g(v)) + 0.0, oracle(op, a, b) + 0
    return lambda v: applied(op, f(v), g(v)), oracle(op, a, b)


@pytest.mark.parametrize("type", [Type("i", 8), Type("u", 32), I64, F32, F64, BOOL], ids=str)
def test_folding_keeps_the_value_of_random_expressions(type):
    rng, x = random.Random(0), edges(type)
    trees = [random_tree(rng, type, x, depth=4) for _ in range(100)]
    results = computed(lambda v: [build(v) for build, _ in trees], [type], [x], 1)
    for (build, expected), result in zip(trees, results, strict=True):
        tree = build(nodes.Variable(type, "x"))
        assert_same(result, expected, tree)


@pytest.mark.parametrize("lanes", [1, 4])
def test_multiply_add_bit_cast_and_intrinsic(lanes):
    def build(x, y):
        bits = loops.bit_cast(x, I32)
        copied = loops.intrinsic("copysign", y, x)
        return [loops.fma(x, y, 0.5), bits, loops.fma(bits, 3, 1), copied]

    x, y = np.array([[1.5, -2, -0.0, 8, 3], [4, 0.25, 1, -3, 2]], np.float32)
    expected = [x * y + 0.5, x.view(np.int32), x.view(np.int32) * 3 + 1, np.copysign(y, x)]
    for result, values in zip(computed(build, [F32, F32], [x, y], lanes), expected, strict=True):
        assert_same(result, values, lanes)


@pytest.mark.parametrize(
    ("a", "b", "text"),
    [
        ((7, I32), (-2, I32), "i32(-3)"),
        ((7, I32), (2, F32), "f32(3.5)"),
        ((7, F32), (2, F64), "f64(3.5)"),
        ((-8, Type("i", 8)), (2, I64), "-4"),
        ((-8, I32), (2, Type("u", 32)), f"u32({2**31 - 4})"),
        ((1, BOOL), (2, F32.with_lanes(4)), "f32x4(0.5)"),
        ((np.float32(7.9), I32), (np.int64(2), I64), "3"),
    ],
)
def test_mixed_operands_meet_as_in_c(a, b, text):
    assert str(loops.constant(*a) / loops.constant(*b)) == text


def test_python_numbers_take_the_other_operands_width():
    x, i = nodes.Variable(F32, "x"), nodes.Variable(I32, "i")
    assert [(x * 2).type, (0.5 - x).type, (i + 1).type, (i * 0.5).type] == [F32, F32, I32, F64]
