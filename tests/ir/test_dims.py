"""The safety promise rests on these proofs, so each is held to plain integer arithmetic."""

import itertools
import operator
import pickle

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from glowpy.ir.text import literals
from glowpy.ir.text.scanner import Scanner
from glowpy.types import dims
from glowpy.types.conditions import Condition

n, m, k = map(dims.symbol, "nmk")
POINTS = [{"n": a, "m": b} for a, b in itertools.product((0, 1, 2, 3, 7, 60), repeat=2)]
OPERATORS = {
    # On integers, and on dimensions.
    "+": (operator.add, operator.add),
    "-": (operator.sub, operator.sub),
    "*": (operator.mul, operator.mul),
    "//": (operator.floordiv, dims.floor_div),
    "%": (lambda a, b: b and a % b, dims.modulo),
    "min": (min, dims.minimum),
    "max": (max, dims.maximum),
}
RELATIONS = {"==": operator.eq, "!=": operator.ne, "<=": operator.le}


@st.composite
def trees(draw, depth=3):
    if depth == 0 or draw(st.integers(0, 5)) == 5:
        return draw(st.sampled_from(["n", "m", "n", "m", 0, 1, 2, 3, 4, 6, -1, -2]))
    return draw(st.sampled_from(list(OPERATORS))), draw(trees(depth - 1)), draw(trees(depth - 1))


def plain(tree, sizes):
    if not isinstance(tree, tuple):
        return sizes.get(tree, tree)
    return OPERATORS[tree[0]][0](plain(tree[1], sizes), plain(tree[2], sizes))


def built(tree):
    if not isinstance(tree, tuple):
        return dims.symbol(tree) if isinstance(tree, str) else tree
    return OPERATORS[tree[0]][1](built(tree[1]), built(tree[2]))


def values(dim):
    return [dims.evaluate(dim, sizes) for sizes in POINTS]


any_dim = trees().map(built)
small_dim = trees(2).map(built)
thorough = settings(max_examples=300)


@thorough
@given(trees())
def test_simplifying_keeps_the_value(tree):
    dim = built(tree)
    for sizes in POINTS:
        try:
            expected = plain(tree, sizes)
        except ZeroDivisionError:
            continue  # A divisor of 0 may have cancelled.
        assert dims.evaluate(dim, sizes) == expected


@thorough
@given(any_dim)
def test_bounds_hold_every_value(dim):
    low, high = dims.bounds(dim)
    assert all(low <= value <= high for value in values(dim))


@thorough
@given(small_dim, small_dim)
def test_what_is_proven_is_true(a, b):
    # The closest offset that is false somewhere is the hardest to refuse.
    excess = max(map(operator.sub, values(a), values(b)))
    assert not dims.provably_at_most(a, b + excess - 1)


@thorough
@given(small_dim, st.sampled_from(list(RELATIONS)), small_dim)
def test_conditions_agree_with_evaluation(a, relation, b):
    condition = Condition(a, relation, b)
    truths = list(map(RELATIONS[relation], values(a), values(b)))
    assert [condition.holds(sizes) for sizes in POINTS] == truths
    assert [not condition.negated().holds(sizes) for sizes in POINTS] == truths
    assert condition.decide() is None or set(truths) == {condition.decide()}
    if condition.is_hopeless:
        assert not any(t for t, sizes in zip(truths, POINTS, strict=True) if all(sizes.values()))


@given(small_dim, small_dim, small_dim)
def test_equal_polynomials_are_one_dimension(a, b, c):
    for one, other in [(a + b, b + a), (a * b * c, c * (b * a)), (a * (b + c), c * a + b * a)]:
        assert (one, hash(one), str(one)) == (other, hash(other), str(other))
    assert type(a - a) is int
    assert dims.minimum(a, b) == dims.minimum(b, a) or values(a) == values(b)


@thorough
@given(any_dim)
def test_the_canonical_form_is_a_fixed_point(dim):
    assert dims.substitute(dim, {}) == dim
    assert literals.dimension(Scanner(str(dim), "text")) == dim
    assert pickle.loads(pickle.dumps(dim)) == dim


@given(small_dim, small_dim)
def test_a_product_divides_exactly(a, b):
    assume(b != 0)
    assert dims.exact_quotient(a * b, b) == a
    quotient = dims.exact_quotient(a, b)
    assert quotient is None or quotient * b == a


@pytest.mark.parametrize(
    ("dim", "text"),
    [
        ((n + 1) * (n - 1), "n*n - 1"),
        ((4 * n + 6) // 2, "2*n + 3"),
        ((2 * n + 2) // 4, "((n + 1) // 2)"),
        (n // 2 // 3, "(n // 6)"),
        (2 * n // 3 // 2, "(n // 3)"),
        ((n * m + k) // m, "(k // m) + n"),
        ((8 * n + 3) % 4, "3"),
        (n % 4 // 4, "0"),
        (n // 0, "0"),
        (n % 0, "0"),
        (dims.ceil_div(n, 4), "((n + 3) // 4)"),
        (dims.minimum(n, n + m), "n"),
        (dims.maximum(n, 0), "n"),
        (dims.symbol("past + 1") - dims.symbol("min"), '-"min" + "past + 1"'),
    ],
    ids=str,
)
def test_simplest_form(dim, text):
    assert str(dim) == text


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (n, n + m * k),
        (n % 8, 7),
        (0, n // m),
        (dims.minimum(n, 512), 512),
        (dims.minimum(n, m), dims.maximum(m, k)),
        (dims.maximum(n, m), n + m),
    ],
    ids=str,
)
def test_everyday_facts_are_proven(a, b):
    assert dims.provably_at_most(a, b)


def test_symbols_are_found_and_replaced_at_any_depth():
    dim = dims.minimum(n // m, 3) + k
    assert dims.free_symbols(dim) == {"n", "m", "k"}
    assert dims.substitute(dim, {"n": 2 * m, "k": n}) == n + 2
    assert [dims.symbol_name(d) for d in (n, 2 * n, n // 2, 3)] == ["n", None, None, None]


def test_a_symbol_has_no_order():
    with pytest.raises(TypeError, match="at_most"):
        sorted([n, 3])


def test_a_proof_with_too_many_cases_is_given_up():
    """It is true, but only in each of 2^40 cases apart."""
    pairs = [(dims.symbol(f"a{i}"), dims.symbol(f"b{i}")) for i in range(40)]
    largest, total = sum(dims.maximum(a, b) for a, b in pairs), sum(a + b for a, b in pairs)
    assert Condition(largest, "<=", total).decide() is None


@pytest.mark.parametrize("step", [2, 7, 32])
def test_what_rounding_to_a_multiple_can_change(step):
    up, down = dims.ceil_div(n, step) * step, n // step * step
    for low, high in (n, up), (up, n + step - 1), (down, n), (n - step + 1, down):
        assert dims.provably_at_most(low, high)
        assert not dims.provably_at_most(low + 1, high)
