"""The twenty binary operations of the graph builder."""

import itertools
import operator
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from scipy import special

import glowpy
from glowpy import GlowError, ir
from glowpy.graph import Builder, Graph
from glowpy.graph.broadcasting import Broadcasting, BroadcastingBuilder
from glowpy.testing import integers as oracles
from glowpy.testing.harness import TOLERANCES
from glowpy.testing.integers import exactly

FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int8", "int32", "int64", "uint8", "uint64")
COMPLEX = ("complex64", "complex128")
NUMBERS = FLOATS + INTEGERS
BITS = (*INTEGERS, "bool")
DIRECTIONS = {
    "EQ": operator.eq,
    "NE": operator.ne,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
}


def maximum(a, b):
    """numpy leaves it open which of two zeros wins."""
    return np.where((a == b) & np.signbit(a), b, np.where(a == b, a, np.maximum(a, b)))


def minimum(a, b):
    return np.where((a == b) & np.signbit(a), a, np.where(a == b, b, np.minimum(a, b)))


def in_float64(function):
    return lambda a, b: function(a.astype(np.float64), b.astype(np.float64))


def arithmetic(function):
    def oracle(a, b):
        return (exactly if a.dtype.kind in "iu" else in_float64)(function)(a, b)

    return oracle


def complex_of_parts(real, imaginary):
    return np.stack([real, imaginary], -1).view(f"c{2 * real.itemsize}")[..., 0]


def nextafter(a, b):
    """Of two equal zeros numpy takes the second, as C does, in every kind but float16."""
    return np.where(a == b, b, np.nextafter(a, b))


def polygamma(order, x):
    """scipy adds 1 to the order first, and so mistakes a tiny fraction for a whole number."""
    return np.where(order == np.floor(order), special.polygamma(order, x), np.nan)


def zeta(s, q):
    """Where every term underflows, scipy multiplies 0 by infinity."""
    return np.where((s > 1e30) & (q > 1), 0, special.zeta(s, q))


OPERATIONS = {
    "add": (arithmetic(operator.add), NUMBERS),
    "subtract": (arithmetic(operator.sub), NUMBERS),
    "multiply": (arithmetic(operator.mul), NUMBERS),
    "divide": (arithmetic(oracles.quotient), NUMBERS),
    "remainder": (arithmetic(oracles.remainder), NUMBERS),
    "power": (arithmetic(oracles.power), NUMBERS),
    "max": (maximum, (*NUMBERS, "bool")),
    "min": (minimum, (*NUMBERS, "bool")),
    "and_": (operator.and_, BITS),
    "or_": (operator.or_, BITS),
    "xor": (operator.xor, BITS),
    "shift_left": (oracles.shift_left, INTEGERS),
    "shift_right_arithmetic": (oracles.shift_right_arithmetic, INTEGERS),
    "shift_right_logical": (oracles.shift_right_logical, INTEGERS),
    "atan2": (in_float64(np.arctan2), FLOATS),
    "complex": (complex_of_parts, FLOATS[:2]),
    "nextafter": (nextafter, FLOATS),
    "polygamma": (in_float64(polygamma), FLOATS),
    "zeta": (in_float64(zeta), FLOATS),
    "compare": (operator.lt, (*NUMBERS, "bool")),
}
APPROXIMATE = ("power", "atan2", "polygamma", "zeta")


def awkward(kind):
    dtype = ir.ElemKind.of(kind).dtype
    if kind == "bool":
        return np.array([False, True])
    if kind in INTEGERS:
        width = 8 * dtype.itemsize
        return np.append(oracles.extremes(kind), np.array([3, width - 1, width, width + 1], dtype))
    limits = ml_dtypes.finfo(dtype)
    positive = [0, limits.smallest_subnormal, 0.25, 1, 2, 2.75, 3, limits.max, np.inf, np.nan]
    positive = np.array(positive, dtype)
    return np.concatenate([-positive[::-1], positive])


def compiled(name, lhs_type, rhs_type, backend, **options):
    options = ({"direction": "LT"} if name == "compare" else {}) | options
    g = Builder(Graph(name))
    g.output("y", getattr(g, name)(g.input("a", lhs_type), g.input("b", rhs_type), **options))
    model = glowpy.compile(g.graph, backend)
    return lambda a, b: model.run({"a": a, "b": b})["y"]


def run(name, a, b, backend, **options):
    types = (ir.TensorType(x.dtype, x.shape) for x in (a, b))
    return compiled(name, *types, backend, **options)(a, b)


@np.errstate(all="ignore")
def assert_right(name, actual, a, b):
    expected = np.asarray(OPERATIONS[name][0](*np.broadcast_arrays(a, b)))
    dtype = expected.dtype if name in ("compare", "complex") else a.dtype
    assert (actual.dtype, actual.shape) == (dtype, expected.shape)
    assert_same(actual, expected.astype(dtype), is_exact=name not in APPROXIMATE)


@np.errstate(all="ignore")
def assert_same(actual, expected, is_exact=True):
    """Element by element, and with the same signs on zeros."""
    if actual.dtype.kind in "iub":
        return np.testing.assert_array_equal(actual, expected)
    tolerance = 0 if is_exact else TOLERANCES[actual.real.dtype.name]
    for part in (np.real, np.imag) if actual.dtype.kind == "c" else (np.asarray,):
        ours, theirs = (part(x).astype(np.float64) for x in (actual, expected))
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=0)
        np.testing.assert_array_equal(*(np.signbit(x[theirs == 0]) for x in (ours, theirs)))
    return None


def test_the_table_has_these_twenty():
    rows = {
        name for name, row in vars(BroadcastingBuilder).items() if isinstance(row, Broadcasting)
    }
    assert rows == set(OPERATIONS)
    assert len(rows) == 20


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for name, (_, kinds) in OPERATIONS.items() for kind in kinds]
)
def test_every_pair_of_awkward_values(name, kind, backend):
    b = awkward(kind)
    a = b[:, None]
    assert_right(name, run(name, a, b, backend), a, b)


@pytest.mark.parametrize("name", ["max", "min", "shift_right_arithmetic", "shift_right_logical"])
def test_vector_code_on_each_target(name, target):
    b = awkward(OPERATIONS[name][1][0])
    assert_right(name, run(name, b[:, None], b, "cpu"), b[:, None], b)


def drawn(name, *shapes):
    random = np.random.default_rng(0)
    return [random.integers(2, 7, shape).astype(OPERATIONS[name][1][0]) for shape in shapes]


@pytest.mark.parametrize("name", OPERATIONS)
def test_symbolic_sizes_may_be_equal_or_one(name, backend):
    kind = OPERATIONS[name][1][0]
    apply = compiled(
        name, ir.TensorType(kind, ("n", 1, "k")), ir.TensorType(kind, ("m", "j")), backend
    )
    for shapes in [
        ((2, 1, 5), (3, 5)),
        ((2, 1, 1), (3, 19)),
        ((1, 1, 4), (2, 1)),
        ((2, 1, 0), (3, 1)),
    ]:
        a, b = drawn(name, *shapes)
        assert_right(name, apply(a, b), a, b)
    with pytest.raises(GlowError, match="cannot broadcast"):
        apply(*drawn(name, (2, 1, 4), (3, 5)))


@pytest.mark.parametrize("name", OPERATIONS)
def test_broadcast_dimensions_place_the_axes(name, backend):
    a, b = drawn(name, (3, 4, 3), (3, 1))
    assert_right(name, run(name, a, b, backend, broadcast_dimensions=(0, 2)), a, b[:, None, :])


@pytest.mark.parametrize(
    "shapes",
    [((), ()), ((), (2, 3)), ((5, 1), ()), ((2, 1, 19), (3, 1)), ((0, 3), (1, 3)), ((1,), (4, 0))],
    ids=str,
)
def test_shapes_broadcast_as_in_numpy(shapes, backend):
    a, b = drawn("subtract", *shapes)
    assert_right("subtract", run("subtract", a, b, backend), a, b)


def test_broadcast_dimensions_take_a_symbolic_left_operand(backend):
    types = (ir.TensorType("float32", shape) for shape in (["n"], ["n", "m"]))
    apply = compiled("subtract", *types, backend, broadcast_dimensions=[0])
    for rows, columns in [(3, 3), (1, 4), (5, 1)]:
        a, b = drawn("subtract", rows, (rows, columns))
        assert_right("subtract", apply(a, b), a[:, None], b)


@pytest.mark.parametrize("kind", COMPLEX)
@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide"])
def test_complex_arithmetic(name, kind, backend):
    parts = np.array([0, 1, -2.5, 0.3, np.inf, np.nan], np.finfo(kind).dtype)
    b = complex_of_parts(*np.meshgrid(parts, parts)).ravel()
    actual = run(name, b[:, None], b, backend)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(b[:, None], b)
    finite = np.isfinite(expected)
    np.testing.assert_allclose(actual[finite], expected[finite], rtol=4 * np.finfo(kind).eps)
    assert_same(actual[~finite], expected[~finite], is_exact=False)


@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_nextafter_of_every_16_bit_float(kind, backend):
    a = np.arange(2**16, dtype=np.uint16).view(ir.ElemKind.of(kind).dtype)
    b = np.array([[-np.inf], [0], [np.inf]], a.dtype)
    assert_right("nextafter", run("nextafter", a, b, backend), a, b)


@pytest.mark.parametrize("name", ["zeta", "polygamma"])
def test_special_functions_over_a_wide_range(name):
    random = np.random.default_rng(0)
    x = np.concatenate([np.geomspace(1e-3, 1e7, 200), random.uniform(-40, 0, 100)])
    orders = [1 + 1e-9, 1.5, 2, 3, 7, 12.25, 30] if name == "zeta" else [0, 1, 2, 3, 6, 20]
    orders = np.array(orders, np.float64)[:, None]
    assert_right(name, run(name, orders, x, "interpreter"), orders, x)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    ("kind", "compare_type"),
    [("float32", "FLOAT"), ("int64", "SIGNED"), ("uint64", "UNSIGNED"), ("bool", "UNSIGNED")],
)
def test_compare(kind, compare_type, direction, backend):
    b = awkward(kind)
    actual = run("compare", b[:, None], b, backend, direction=direction, compare_type=compare_type)
    np.testing.assert_array_equal(actual, DIRECTIONS[direction](b[:, None], b), strict=True)


@pytest.mark.parametrize(
    ("kind", "direction"),
    [*itertools.product(["float32"], DIRECTIONS), *itertools.product(FLOATS[1:], ["LT"])],
)
def test_compare_in_total_order(kind, direction, backend):
    ascending = awkward(kind)
    places = np.arange(ascending.size)
    options = {"direction": direction, "compare_type": "TOTALORDER"}
    actual = run("compare", ascending[:, None], ascending, backend, **options)
    np.testing.assert_array_equal(actual, DIRECTIONS[direction](places[:, None], places))


@pytest.mark.parametrize("direction", ["EQ", "NE"])
def test_compare_complex(direction, backend):
    b = np.array([1 + 2j, 1 - 2j, 2j, 0, -0.0, complex(1, np.nan)], np.complex64)
    actual = run("compare", b[:, None], b, backend, direction=direction, compare_type="FLOAT")
    np.testing.assert_array_equal(actual, DIRECTIONS[direction](b[:, None], b))


@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.parametrize("zero", [0.0, -0.0], ids=str)
def test_a_constant_zero_keeps_its_sign(name, zero, backend):
    a, b = awkward("float32"), np.array(zero, np.float32)
    g = Builder(Graph(name))
    g.output(
        "y", getattr(g, name)(g.input("a", ir.TensorType(a.dtype, a.shape)), g.constant("b", b))
    )
    assert_right(name, glowpy.compile(g.graph, backend).run({"a": a})["y"], a, b)


comparing = partial(dict, direction="LT")


@pytest.mark.parametrize(
    ("name", "lhs", "rhs", "options", "message"),
    [
        ("add", "f32 2 3", "f32 2", {}, "cannot broadcast"),
        ("add", "f32 2", "f64 2", {}, "kinds must be the same"),
        ("add", "f32 2 3", "f32 3", {"broadcast_dimensions": [0]}, "cannot broadcast"),
        ("add", "f32 2 3", "f32 3", {"broadcast_dimensions": [2]}, "does not place"),
        ("add", "f32 2 3", "f32 3", {"broadcast_dimensions": []}, "does not place"),
        ("add", "f32 3 3 3", "f32 3 3", {"broadcast_dimensions": [1, 0]}, "does not place"),
        ("shift_left", "f32 2", "f32 2", {}, "must be integer"),
        ("zeta", "i32 2", "i32 2", {}, "must be float"),
        ("complex", "f16 2", "f16 2", {}, "must be float32 or float64"),
        ("max", "c64 2", "c64 2", {}, "kind must be"),
        ("compare", "c64 2", "c64 2", comparing(), "kind must be"),
        ("compare", "f32 2", "f32 2", comparing(direction="LTE"), "direction"),
        ("compare", "f32 2", "f32 2", comparing(compare_type="SIGNED"), "FLOAT or TOTALORDER"),
        ("compare", "f32 2", "f32 2", comparing(compare_type="total"), "FLOAT or TOTALORDER"),
        ("compare", "i32 2", "i32 2", comparing(compare_type="UNSIGNED"), "use SIGNED"),
        ("compare", "u8 2", "u8 2", comparing(compare_type="TOTALORDER"), "use UNSIGNED"),
        ("compare", "f16 2", "bf16 2", comparing(compare_type="TOTALORDER"), "cannot compare"),
    ],
)
def test_bad_operands_are_refused(name, lhs, rhs, options, message):
    types = (ir.TensorType(kind, map(int, shape)) for kind, *shape in (lhs.split(), rhs.split()))
    with pytest.raises(GlowError, match=message):
        compiled(name, *types, "interpreter", **options)
