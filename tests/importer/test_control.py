"""Loops, scans, sequences and optionals, and the stages inside and around them."""

import numpy as np
import pytest

import glowpy
from glowpy import GlowError
from tests.importer.models import assert_same, check, noise, parse, reference

GROWING = parse(
    """(int64 n, bool go, float[1,3] x, float limit) => (rows, totals) {
        [repeat] rows, totals = Loop(n, go, x) <
            body = step (int64 i, bool on, float[?,3] so_far)
                    => (bool again, float[?,3] longer, float total) {
                number = Cast<to=1>(i)
                row = Add(x, number)
                longer = Concat<axis=0>(so_far, row)
                total = ReduceSum<keepdims=0>(longer)
                again = Less(total, limit)
            }
        >
    }"""
)


def looping(n, go=True, limit=1e9):
    return {"n": np.array(n), "go": np.array(go), "x": noise(1, 3), "limit": np.float32(limit)[...]}


def test_a_loop_ends_by_its_count_or_its_condition(backend):
    calls = [looping(4), looping(50, limit=20), looping(0), looping(-2), looping(3, go=False)]
    check(GROWING, *calls, backend=backend)


def test_a_carried_tensor_that_grows_is_compiled_twice_and_no_more(compilations):
    compiled = check(GROWING, looping(3))
    count = len(compilations)
    assert_same(compiled.run(looping(40)), reference(GROWING, looping(40)))
    assert len(compilations) == count <= 3


@pytest.mark.parametrize("declared", ["", "float[]", "float[?,?]", "float[2,3]"])
def test_a_loop_of_no_iterations_stacks_the_shape_that_its_body_would_give(declared):
    model = parse(
        f"""(int64 n, float[2,500] x) => (rows) {{
            rows = Loop(n, "") <body = step (int64 i, bool on) => (bool again, {declared} row) {{
                again = Identity(on)
                row = MatMul(x, w)
            }}>
        }}""",
        w=noise(500, 3) / 20,
    )
    compiled = check(model, *({"n": np.array(n), "x": noise(2, 500)} for n in (0, 2)))
    assert compiled.run({"n": np.array(0), "x": noise(2, 500)})["rows"].shape == (0, 2, 3)


def test_a_scan_of_nothing_stacks_the_shape_that_its_body_would_give():
    model = parse(
        """(float[N,3] x) => (columns) {
            columns = Scan(x) <num_scan_inputs = 1, scan_output_axes = [1],
                body = step (float[3] row) => (float[] column) { column = Neg(row) }>
        }"""
    )
    assert glowpy.compile(model).run({"x": noise(0, 3)})["columns"].shape == (3, 0)


def test_a_slice_by_the_iteration_number_only_binds(compilations):
    model = parse(
        """(int64 n, float[30] x) => (sums) <int64[1] zero = {0}> {
            sums = Loop(n, "") <body = step (int64 i, bool on) => (bool again, float total) {
                again = Identity(on)
                end = Unsqueeze(i, zero)
                head = Slice(x, zero, end)
                total = ReduceSum<keepdims=0>(head)
            }>
        }"""
    )
    check(model, {"n": np.array(25), "x": noise(30)})
    assert len(compilations) <= 4


def test_a_length_from_data_is_a_symbol_in_the_stages_after_it(compilations):
    model = parse(
        """(float[N,4] x, float[M] weights) => (y) <int64[1] four = {4}, int64[1] zero = {0}> {
            total = ReduceSum(weights)
            length = Cast<to=7>(total)
            head = Slice(x, zero, length, zero)
            shape = Concat<axis=0>(four, length)
            turned = Reshape(head, shape)
            y = Tanh(turned)
        }"""
    )
    calls = ({"x": noise(20 + n, 4), "weights": np.ones(n, np.float32)} for n in range(2, 12))
    assert len(check(model, *calls).functions) == len(compilations) == 2


@pytest.mark.parametrize(
    "attributes",
    [
        "",
        "scan_input_directions = [1, 0], scan_output_directions = [1],",
        "scan_input_axes = [-1, 1], scan_output_axes = [-1],",
    ],
)
def test_scan(attributes, backend):
    model = parse(
        f"""(float[4] start, float[4,4] a, float[4,4] b, float[4] gain) => (last, all) {{
            last, all = Scan(start, a, b) <num_scan_inputs = 2, {attributes}
                body = step (float[4] state, float[4] u, float[4] v)
                        => (float[4] next, float[4] out) {{
                    product = Mul(u, v)
                    scaled = Mul(state, gain)
                    next = Add(scaled, product)
                    out = Neg(next)
                }}
            >
        }}"""
    )
    feeds = {
        "start": noise(4),
        "a": noise(4, 4),
        "b": noise(4, 4, seed=1),
        "gain": noise(4, seed=2),
    }
    check(model, feeds, backend=backend)


def test_stacked_outputs_of_different_shapes_are_refused():
    model = parse(
        """(int64 n, float[1] x) => (all) {
            [repeat] last, all = Loop(n, "", x) <body = step (i, on, v) => (on, longer, v) {
                longer = Concat<axis=0>(v, x)
            }>
        }"""
    )
    with pytest.raises(GlowError, match=r"Loop 'repeat'.* one shape in every iteration"):
        glowpy.compile(model).run({"n": np.array(2), "x": noise(1)})


SEQUENCES = parse(
    """(seq(float[?,2]) given, float[5,2] x, int64 at)
            => (joined, picked, count, parts, given) <int64 two = {2}> {
        parts = SplitToSequence(x, two)
        doubled = Add(x, x)
        longer = SequenceInsert(given, doubled, at)
        same = Identity(longer)
        shorter = SequenceErase(same)
        joined = ConcatFromSequence<axis=0>(shorter)
        [pick] first = SequenceAt(shorter, at)
        picked = Neg(first)
        count = SequenceLength(longer)
    }"""
)


def test_sequences():
    feeds = {"given": [noise(1, 2), noise(3, 2)], "x": noise(5, 2), "at": np.array(-1)}
    actual, expected = glowpy.compile(SEQUENCES).run(feeds), reference(SEQUENCES, feeds)
    assert not np.shares_memory(actual["given"][0], feeds["given"][0])
    for name in ("parts", "given"):
        assert_same(dict(enumerate(actual.pop(name))), dict(enumerate(expected.pop(name))))
    assert_same(actual, expected)


@pytest.mark.parametrize(
    ("given", "at", "problem"),
    [
        ([noise(1, 2)], 1, "SequenceAt 'pick'.* position 1 is out of range"),
        ([noise(1, 3)] * 2, 0, "cannot join"),
        (noise(1, 2), 0, "input 'given': expected a sequence"),
        ([noise(1, 2, dtype=np.float64)], 0, "input 'given': expected float32"),
    ],
)
def test_bad_sequences(given, at, problem):
    with pytest.raises(GlowError, match=problem):
        glowpy.compile(SEQUENCES).run({"given": given, "x": noise(5, 2), "at": np.array(at)})


def test_an_optional_input_may_be_left_out():
    model = parse(
        """(optional(float[2]) bias, float[2] x) => (y) {
            has = OptionalHasElement(bias)
            y = If(has) <
                then_branch = yes () => (sum) { b = OptionalGetElement(bias) \n sum = Add(x, b) },
                else_branch = no () => (same) { same = Identity(x) }
            >
        }""",
        opset=18,
    )
    compiled, x = glowpy.compile(model), noise(2)
    assert_same(compiled.run({"x": x, "bias": x}), {"y": 2 * x})
    assert_same(compiled.run({"x": x, "bias": None}), {"y": x})
    assert_same(compiled.run({"x": x}), {"y": x})


@pytest.mark.parametrize("source", ["w", "x"])
def test_a_branch_need_not_be_valid_until_it_is_taken(source):
    model = parse(
        f"""(float[3] x, bool is_sound) => (y) <int64[1] five = {{5}}> {{
            y = If(is_sound) <
                then_branch = sound () => (float[?] a) {{ a = Add(x, w) }},
                else_branch = unsound () => (float[?] b) {{ b = Reshape({source}, five) }}>
        }}""",
        w=noise(3, seed=1),
    )
    compiled = check(model, {"x": noise(3), "is_sound": np.array(True)})
    with pytest.raises(GlowError, match="Reshape 'b'"):
        compiled.run({"x": noise(3), "is_sound": np.array(False)})


def test_the_body_of_a_loop_that_makes_no_round_need_not_be_valid():
    model = parse(
        """(float[3] x, int64 rounds) => (y) <int64[1] five = {5}> {
            y = Loop(rounds, "", x) <body = body (int64 i, bool c, float[?] v) => (c, float[?] b) {
                b = Reshape(w, five)
            }>
        }""",
        w=noise(3, seed=1),
    )
    check(model, {"x": noise(3), "rounds": np.array(0)})


def test_what_an_idle_loop_stacked_joins_any_tensor():
    model = parse(
        """(float[N,W] extra, float[2,W] boxes, int64 count) => (float[?,W] y) <bool go = {1}> {
            rows = Loop(count, go) <body = body (int64 i, bool c) => (bool more, float[W] row) {
                more = Identity(c)
                row = Gather(extra, i)
            }>
            y = Concat<axis = 0>(rows, boxes)
        }"""
    )
    feeds = {"extra": noise(3, 4), "boxes": noise(2, 4)}
    check(model, *(feeds | {"count": np.array(count)} for count in (0, 3, 0, 1)))
