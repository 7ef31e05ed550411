"""Symbolic shapes: what only binds, and what compiles another specialisation."""

import pytest

import glowpy
from glowpy import GlowError
from tests.importer.models import assert_same, check, noise, parse

ADD = parse("(float[N,3] a, float[M,3] b) => (y) { y = Add(a, b) }")


def pair(n, m):
    return {"a": noise(n, 3), "b": noise(m, 3, seed=1)}


def rows(*counts):
    return [{"x": noise(count, 4)} for count in counts]


def test_equal_sizes_only_bind(compilations, backend):
    check(ADD, pair(2, 2), pair(7, 7), pair(1, 1), pair(0, 0), backend=backend)
    assert len(compilations) == 1


def test_each_way_of_broadcasting_is_compiled_once(compilations, backend):
    calls = [pair(2, 2), pair(1, 4), pair(1, 5), pair(3, 1), pair(1, 0), pair(6, 6), pair(9, 1)]
    check(ADD, *calls, backend=backend)
    assert len(compilations) == 3


def test_hints_choose_the_first_specialisation(compilations):
    check(ADD, pair(1, 4), shapes={"a": (1, 3), "b": (8, 3)})
    assert len(compilations) == 1


@pytest.mark.parametrize(
    ("shapes", "message"),
    [({"c": (1, 3)}, "unknown input 'c'"), ({"a": (1, 4)}, "input 'a': .* size 4, not 3")],
)
def test_hints_that_do_not_fit(shapes, message):
    with pytest.raises(GlowError, match=message):
        glowpy.compile(ADD, shapes=shapes)


def test_sizes_that_do_not_broadcast_leave_the_model_usable():
    compiled = glowpy.compile(ADD)
    with pytest.raises(GlowError, match=r"Add 'y' .* size 2 with one of size 3"):
        compiled.run(pair(2, 3))
    assert_same(compiled.run(feeds := pair(2, 2)), {"y": feeds["a"] + feeds["b"]})


def test_a_broken_requirement_names_its_node():
    model = parse("(float[N,4] x) => (y) { [fold] y = Reshape(x, shape) }", shape=[-1, 8])
    compiled = check(model, *rows(2, 6))
    with pytest.raises(GlowError, match=r"Reshape 'fold' .* cannot reshape .* N = 3"):
        compiled.run(*rows(3))


def test_a_size_that_turns_out_negative():
    graph = "(float[N,4] x) => (y) { s = Shape(x) \n t = Sub(s, k) \n y = ConstantOfShape(t) }"
    compiled = check(parse(graph, k=[3, 0]), *rows(5, 3))
    with pytest.raises(GlowError, match="negative"):
        compiled.run(*rows(2))


def test_a_slice_on_both_sides_of_its_bounds(backend):
    model = parse("(float[N,4] x) => (y) { y = Slice(x, start, end) }", start=[-5], end=[4])
    check(model, *rows(6, 0, 2, 4, 5, 9, 12), backend=backend)


def test_a_slice_that_is_empty_at_every_size(backend):
    graph = """(float[N,4] x) => (y) {
        count = Shape<end=1>(x)
        none = Slice(x, count, zero)
        y = Neg(none)
    }"""
    check(parse(graph, zero=[0]), *rows(3, 0), backend=backend)


def test_a_rank_that_depends_on_a_size():
    check(parse("(float[N,4] x) => (y) { y = Squeeze(x) }"), *rows(3, 1, 2))


@pytest.mark.parametrize("shape", ["N,4", "N,M"])
def test_a_model_that_is_valid_only_at_size_one(shape):
    graph = f"(float[{shape}] x) => (y) {{ row = Squeeze(x) \n y = Concat<axis=0>(row, tail) }}"
    check(parse(graph, tail=noise(2)), *rows(1))


def test_a_model_that_is_valid_only_where_a_slice_falls_short():
    graph = "(float[N,4] x) => (y) { rest = Slice(x, start, end) \n y = Add(rest, other) }"
    check(parse(graph, start=[1], end=[999], other=noise(3, 4)), *rows(4, 2))


def test_sizes_that_are_equal_only_when_empty(compilations):
    graph = "(float[N,4] x) => (y) { a = Neg(x) \n b = Concat<axis=0>(a, a) \n y = Max(b, a) }"
    check(parse(graph), *rows(1, 0))
    assert len(compilations) == 2


def test_a_model_that_is_valid_only_when_empty():
    graph = """(float[N,4] x) => (y) {
        twice = Concat<axis=0>(x, x)
        thrice = Concat<axis=0>(twice, x)
        y = Add(twice, thrice)
    }"""
    check(parse(graph), *rows(0))


def test_sizes_that_must_be_zero_beside_ones_that_must_not():
    graph = """(float[A,N] a, float[B,N] b) => (z) {
        both = Add(a, none)
        y = Add(both, b)
        z = Add(y, row)
    }"""
    check(parse(graph, none=noise(0, 1), row=noise(4)), {"a": noise(0, 4), "b": noise(0, 4)})


def test_a_model_that_is_valid_at_no_size_fails_at_once():
    graph = "(float[N,4] x) => (y) { row = Squeeze(x) \n y = Concat<axis=2>(row, row) }"
    with pytest.raises(GlowError, match=r"Concat 'y' .* the axis 2 is out of range"):
        glowpy.compile(parse(graph))


@pytest.mark.parametrize("op_type", ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
@pytest.mark.parametrize("operand", [2, -3])
def test_arithmetic_on_sizes_is_that_of_the_kernels(op_type, operand):
    graph = f"""(float[N,4] x) => (y, computed) {{
        count = Shape<end=1>(x)
        shifted = Sub(count, three)
        computed = {op_type}(shifted, operand)
        y = Slice(table, computed, end)
    }}"""
    model = parse(graph, three=[3], operand=[operand], end=[40], table=noise(40))
    check(model, *rows(0, 2, 3, 4, 8), backend="interpreter")


def test_a_shape_chosen_by_comparison(compilations):
    graph = """(float[N,4] x) => (y) {
        count = Shape<end=1>(x)
        wanted = Concat<axis=0>(count, minus_one)
        is_open = Equal(wanted, minus_one)
        shape = Where(is_open, one, wanted)
        y = Expand(row, shape)
    }"""
    check(parse(graph, minus_one=[-1], one=[1], row=noise(1, 5)), *rows(3, 1, 6))
    assert len(compilations) == 1
