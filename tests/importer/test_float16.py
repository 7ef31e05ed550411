"""A float16 model keeps float32 between its nodes, and rounds at casts and at outputs."""

import numpy as np
import pytest

import glowpy
from tests.importer.models import check, mnemonics, noise, parse

LARGE = (noise(2, 64) * 200).astype(np.float16)


def half(value):
    return np.asarray(value, np.float16)


@pytest.mark.parametrize(
    "nodes",
    [
        "total = ReduceSum(squares, last)  length = Sqrt(total)  y = Div(x, length)",
        "mean = ReduceMean<axes=[-1]>(squares)  y = Sqrt(mean)",
        "turned = Transpose(x)  product = MatMul(x, turned)  size = Abs(product)  y = Sqrt(size)",
        "powers = Pow(x, two)  y = Sqrt(powers)",
        "wide = Cast<to=1>(squares)  y = Sqrt(wide)",
    ],
)
def test_values_beyond_its_range_pass_between_nodes(nodes, backend):
    text = f"(float16[N,64] x) => (y) {{ squares = Mul(x, x)  {nodes} }}"
    model = parse(text, last=np.array([-1]), two=half(2))
    outputs = check(model, {"x": LARGE}, backend=backend).run({"x": LARGE})
    assert np.isfinite(outputs["y"]).all()


def test_they_pass_through_nodes_that_move_them():
    model = parse(
        """(float16[2,64] x) => (y) {
            squares = Mul(x, x)
            turned = Transpose(squares)
            flat = Flatten<axis=0>(turned)
            twice = Concat<axis=0>(flat, flat)
            padded = Pad(twice, pads)
            y = Sqrt(padded)
        }""",
        pads=np.array([0, 1, 0, 0]),
    )
    expected = np.pad(np.tile(abs(LARGE).T.reshape(1, -1), (2, 1)), ((0, 0), (1, 0)))
    np.testing.assert_array_equal(glowpy.compile(model).run({"x": LARGE})["y"], expected)


def test_they_pass_between_stages(backend):
    model = parse(
        """(float16[N] x, bool flip) => (y, kept) {
            squares = Mul(x, x)
            signed = If(flip) <
                then_branch = flipping () => (a) { a = Neg(x) },
                else_branch = keeping () => (b) { b = Identity(x) }>
            cubes = Mul(squares, signed)
            is_positive = Greater(signed, zero)
            kept = Compress(signed, is_positive)
            top = ReduceMax(kept)
            scaled = Div(cubes, squares)
            y = Div(scaled, top)
        }""",
        zero=half(0),
    )
    feeds = [{"x": LARGE[0], "flip": np.array(flip)} for flip in (False, True)]
    assert np.isfinite(check(model, *feeds, backend=backend).run(feeds[0])["y"]).all()


def test_a_cast_and_an_output_round():
    model = parse(
        """(float[2] x) => (back, squares, roots) {
            narrow = Cast<to=10>(x)
            back = Cast<to=1>(narrow)
            squares = Mul(narrow, narrow)
            roots = Sqrt(squares)
        }"""
    )
    back, squares, roots = glowpy.compile(model).run({"x": np.float32([2049, 1e5])}).values()
    assert back.tolist() == roots.tolist() == [2048, np.inf]
    assert squares.tolist() == [np.inf, np.inf]


def test_weights_stay_in_16_bits():
    model = parse(
        """(int64[3] ids) => (y) {
            rows = Gather(table, ids)
            active = Tanh(rows)
            y = MatMul(active, w)
        }""",
        table=half(noise(50, 64)),
        w=half(noise(64, 64) / 8),
    )
    compiled = check(model, {"ids": np.array([4, 0, 49])}, backend="interpreter")
    assert "weight_only_mat_mul" in mnemonics(compiled)
    gathers = [op for op in compiled.ir if op.mnemonic == "gather"]
    assert [op.data.type.dtype for op in gathers] == [np.float16]


def test_quantizing_divides_in_the_precision_of_the_scale():
    text = "(float16[N] x) => (y) { y = QuantizeLinear(x, scale, zero) }"
    model = parse(text, opset=23, scale=half(0.0213), zero=np.uint8(128))
    check(model, {"x": noise(5000, dtype=np.float16)})
