"""Shapes and branches that depend on data."""

import numpy as np
import pytest

import glowpy
from glowpy import GlowError
from tests.importer.models import assert_same, check, noise, parse

X, YES, NO = noise(2, 6), np.array(True), np.array(False)
RESHAPE = parse("(float[2,6] x, int64[R] shape) => (y) { t = Reshape(x, shape) \n y = Neg(t) }")


def shaped(*shape):
    return {"x": X, "shape": np.array(shape)}


def branching(yes, no, *, condition="flag", before="", outputs="y", **initializers):
    graph = f"""(float[N,6] x, bool flag) => ({outputs}) {{
        {before}
        [choice] {outputs} = If({condition}) <then_branch = yes {yes}, else_branch = no {no}>
    }}"""
    return parse(graph, **initializers)


def both_ways(x=X):
    return [{"x": x, "flag": YES}, {"x": x, "flag": NO}]


def test_a_shape_that_arrives_as_an_input(compilations, backend):
    check(RESHAPE, shaped(3, 4), shaped(-1), shaped(4, 3), shaped(3, 4), backend=backend)
    assert len(compilations) == 2  # One for each rank.


def test_such_a_model_has_no_ir_until_it_has_run():
    compiled = glowpy.compile(RESHAPE)
    assert compiled.outputs == {"y": None}
    with pytest.raises(GlowError, match="run it first"):
        str(compiled.ir)
    compiled.run(shaped(3, 4))
    assert compiled.outputs["y"].rank == 2


def test_a_shape_may_be_overwritten_between_calls():
    compiled, feeds = glowpy.compile(RESHAPE), shaped(3, 4)
    compiled.run(feeds)
    feeds["shape"][:] = 6, 2
    assert compiled.run(feeds)["y"].shape == (6, 2)


def test_a_bad_shape_leaves_the_model_usable():
    compiled = glowpy.compile(RESHAPE)
    with pytest.raises(GlowError, match=r"Reshape 't' .* cannot reshape"):
        compiled.run(shaped(5, 5))
    assert_same(compiled.run(shaped(12)), {"y": -X.ravel()})


def test_more_specialisations_than_are_kept():
    model = parse("(int64[R] shape) => (y) { y = ConstantOfShape(shape) }")
    calls = ({"shape": np.full(rank, 2)} for rank in [*range(1, 11), 1, 10])
    with pytest.warns(UserWarning, match="keeps compiling"):
        check(model, *calls, backend="interpreter")


def test_a_shape_computed_from_data_cuts_a_stage(backend):
    graph = """(float[2,6] x, int64[3] lengths) => (early, y, longest) {
        early = Neg(x)
        longest = ReduceMax(lengths)
        cut = Slice(early, zero, longest, one)
        y = Concat<axis=1>(cut, x)
    }"""
    calls = ({"x": X, "lengths": np.array(n)} for n in ([1, 4, 2], [0, 0, 0], [9, 1, 1]))
    compiled = check(parse(graph, zero=[0], one=[1]), *calls, backend=backend)
    assert len(compiled.functions) == 2


def test_branches_capture_values_and_may_differ_in_shape(backend):
    model = branching(
        "() => (a) { a = Add(t, w) }",
        "() => (b) { b = Concat<axis=0>(t, x) }",
        before="t = Relu(x)",
        w=noise(6),
    )
    check(model, *both_ways(), *both_ways(noise(3, 6)), backend=backend)


def test_nested_branches_capture_from_every_level(backend):
    inner = """() => (a) {
        u = Mul(t, w)
        total = ReduceSum<keepdims=0>(x)
        positive = Greater(total, zero)
        chosen = If(positive) <
            then_branch = up () => (c) { c = Add(u, x) },
            else_branch = down () => (d) { d = Sub(w, t) }
        >
        a = Neg(chosen)
    }"""
    constants = {"w": noise(6), "zero": np.float32(0)}
    model = branching(inner, "() => (b) { b = Abs(t) }", before="t = Relu(x)", **constants)
    check(model, *both_ways(), *both_ways(-X), backend=backend)


@pytest.mark.parametrize("condition", [YES, NO, np.array([True])])
def test_a_constant_condition(condition):
    arms = "() => (a) { a = Neg(x) }", "() => (b) { b = Abs(x) }"
    check(branching(*arms, condition="fixed", fixed=condition), *both_ways())


def test_only_the_branch_that_is_taken_must_be_valid():
    model = branching(
        "() => (a) { a = Squeeze(x, zero) }",
        "() => (b) { b = Identity(x) }",
        before="count = Shape<end=1>(x) \n single = Equal(count, one)",
        condition="single",
        zero=[0],
        one=[1],
    )
    check(model, *both_ways(), *both_ways(X[:1]))


def test_a_branch_may_return_constants_and_shapes_for_later_nodes():
    graph = """(float[2,6] x, bool flag) => (y) {
        shape = If(flag) <
            then_branch = yes () => (a) { a = Constant<value_ints = [3, 4]>() },
            else_branch = no () => (b) { b = Shape(x) }
        >
        y = Reshape(x, shape)
    }"""
    check(parse(graph), *both_ways())


def test_what_a_branch_passes_on_is_a_copy():
    model = branching("() => (x, w) {}", "() => (a, a) { a = Neg(x) }", outputs="y, z", w=noise(6))
    compiled = glowpy.compile(model)
    for feeds, (y, z) in zip(both_ways(), [(X, noise(6)), (-X, -X)], strict=True):
        results = compiled.run(feeds)
        assert_same(results, {"y": y, "z": z})
        assert not np.shares_memory(results["y"], X)
        assert not np.shares_memory(results["y"], results["z"])
        assert results["z"].flags.writeable


def test_a_name_in_a_branch_hides_a_constant_outside():
    yes = """() => (a) {
        w = Neg(x)
        a = If(flag) <
            then_branch = up () => (c) { c = Identity(w) },
            else_branch = down () => (d) { d = Identity(x) }
        >
    }"""
    compiled = glowpy.compile(branching(yes, "() => (b) { b = Identity(w) }", w=noise(6)))
    for feeds, y in zip(both_ways(), [-X, noise(6)], strict=True):
        assert_same(compiled.run(feeds), {"y": y})


def test_a_condition_must_be_one_bool():
    model = branching("() => (a) { a = Neg(x) }", "() => (b) { b = Abs(x) }", condition="x")
    with pytest.raises(GlowError, match=r"If 'choice' .* must be one bool, not float32"):
        glowpy.compile(model).run(both_ways()[0])


def test_branches_must_agree_with_the_node():
    with pytest.raises(GlowError, match=r"If 'choice' .* no inputs and 1 outputs"):
        glowpy.compile(branching("() => (a, x) { a = Neg(x) }", "() => (b) { b = Abs(x) }"))
