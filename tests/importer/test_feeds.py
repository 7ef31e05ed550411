"""What a caller may pass, and that a mistake leaves the model usable."""

import numpy as np
import pytest

import glowpy
from glowpy import GlowError
from glowpy.types.ports import AnyRank
from tests.importer.models import assert_same, check, noise, parse

TABLE, X, IDS = noise(5, 3), noise(2, 3), np.array([4, -5])
LOOKUP = parse(
    """(float[N,3] x, int64[N] ids) => (y) {
        [lookup] rows = Gather(table, ids)
        y = Add(rows, x)
    }""",
    table=TABLE,
)
GOOD = {"x": X, "ids": IDS}
RIGHT = {"y": TABLE[IDS] + X}


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"x": X}, "missing input 'ids'"),
        (GOOD | {"idz": IDS}, "unknown input 'idz'\n  hint: did you mean 'ids'"),
        ([X, IDS], "expected a dict of input name to array, not list"),
        (GOOD | {"x": X[0]}, "input 'x': .* its rank is 1, not 2"),
        (GOOD | {"x": noise(2, 4)}, "input 'x': .* axis 1 has size 4, not 3"),
        (GOOD | {"ids": IDS.repeat(2)}, "Add 'y'.* an axis of size 4 with one of size 2"),
        (GOOD | {"x": X.astype(np.float64)}, "input 'x': expected float32, but got float64"),
        (GOOD | {"ids": [0.5, 1.0]}, "input 'ids': expected int64, but got float64"),
        (GOOD | {"ids": [2**63, 0]}, "input 'ids': expected int64"),
        (GOOD | {"ids": ["a", "b"]}, "input 'ids': expected int64"),
        (GOOD | {"x": None}, "input 'x': expected float32, but got object"),
        (GOOD | {"x": [[1.0], [1.0, 2.0]]}, "input 'x': this is not an array"),
        (GOOD | {"x": np.ma.masked_less(X, 0)}, "input 'x': this array has masked elements"),
        (GOOD | {"ids": np.array([0, 5])}, "lookup.*out of range"),
        (GOOD | {"ids": np.array([-6, 0])}, "lookup.*out of range"),
        (GOOD | {"ids": np.array([0, 2**32])}, "lookup.*out of range"),
    ],
)
def test_a_bad_call_is_named_and_the_model_stays_usable(feeds, message, backend):
    compiled = glowpy.compile(LOOKUP, backend)
    for _ in range(2):
        with pytest.raises(GlowError, match=message):
            compiled.run(feeds)
        assert_same(compiled.run(GOOD), RIGHT)


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        X.astype(">f4"),
        np.frombuffer(b"?" + X.tobytes(), np.float32, offset=1).reshape(X.shape),
        X.tolist(),
    ],
    ids=["column-major", "strided", "big-endian", "read-only and unaligned", "list"],
)
def test_any_layout_of_an_input(x):
    assert_same(glowpy.compile(LOOKUP).run({"ids": IDS.tolist(), "x": x}), RIGHT)


@pytest.mark.parametrize("x", [2, 2.0, np.float32(2)])
def test_a_number_is_a_scalar(x):
    compiled = glowpy.compile(parse("(float x) => (y) { y = Neg(x) }"))
    assert_same(compiled.run({"x": x}), {"y": np.array(-2, np.float32)})


def test_one_element_for_a_scalar_keeps_its_rank(backend, compilations):
    model = parse("(float[N] x, float gain) => (y, z) { y = Mul(x, gain) \n z = Neg(gain) }")
    shapes = [(), (1,), (1, 1), (), (1,)]
    calls = [{"x": noise(n), "gain": noise(*shape)} for n, shape in enumerate(shapes, start=2)]
    compiled = check(model, *calls, backend=backend)
    assert len(compilations) == 3
    for shape in ((2,), (0,), (1, 2)):
        with pytest.raises(GlowError, match=r"input 'gain': .* its rank is \d, not 0"):
            compiled.run({"x": noise(2), "gain": noise(*shape)})


def test_one_element_for_a_scalar_that_decides_a_shape():
    model = parse(
        "(int64 n) => (y) { y = Range(start, n, step) }", start=np.int64(0), step=np.int64(1)
    )
    check(model, {"n": np.array([3])}, {"n": np.array(4)}, {"n": np.array([5])})


def test_an_input_of_open_rank_takes_any_shape_but_keeps_its_kind():
    model = parse("(float[] a, float[] b) => (y) { y = Div(a, b) }")
    compiled = check(model, {"a": X, "b": noise(3)}, {"a": noise(), "b": noise(1, 2, 2)})
    assert compiled.inputs == dict.fromkeys("ab", AnyRank(glowpy.ir.ElemKind.FLOAT32))
    with pytest.raises(GlowError, match="input 'a': expected float32, but got int64"):
        compiled.run({"a": IDS, "b": IDS})


def test_an_unused_input_is_still_checked():
    compiled = glowpy.compile(parse("(float[2,3] x, float[1] spare) => (y) { y = Neg(x) }"))
    with pytest.raises(GlowError, match="input 'spare'"):
        compiled.run({"x": X, "spare": X})


def test_unnamed_axes_are_independent():
    model = parse("(float[?,?] x) => (y) { y = Transpose(x) }")
    check(model, {"x": X}, {"x": noise(4, 1)})


def test_outputs_belong_to_the_caller(backend):
    model = parse(
        "(float[2,3] x) => (x, w, y, z) { y = Neg(x) \n z = Identity(y) }", w=noise(2, 3, seed=1)
    )
    compiled, x = glowpy.compile(model, backend), X.copy()
    for number, output in enumerate((first := compiled.run({"x": x})).values()):
        output[...] = number
    second = compiled.run({"x": x})
    assert [output[0, 0] for output in first.values()] == [0, 1, 2, 3]
    assert_same(second, {"x": X, "w": noise(2, 3, seed=1), "y": -X, "z": -X})


def test_a_bfloat16_tensor_of_pytorch():
    torch = pytest.importorskip("torch")
    model = glowpy.compile(parse("(bfloat16[2, 2] x) => (y) { y = Cast<to = 1>(x) }"))
    fed = torch.tensor([[1, 2.5], [-3, 4]], dtype=torch.bfloat16).T
    assert model.run({"x": fed})["y"].tolist() == [[1, -3], [2.5, 4]]
