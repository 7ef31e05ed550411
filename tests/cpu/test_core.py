"""The matrix-multiply core at the edges of its tiles, blocks and passes, on every target."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy_backends.cpu.layout.tiles import choose_tile

random = np.random.default_rng(0)


def noise(*shape):
    return random.standard_normal(shape).astype(np.float32)


def whole_numbers(*shape):
    """Their sums are exact, whereas a lone sum of noise may cancel and leave only its rounding."""
    return random.integers(-9, 10, shape).astype(np.float32)


def around(size):
    return sorted({1, size - 1, size, size + 1, 2 * size + 1})


def f32(*shape):
    return ir.TensorType("float32", shape)


def compiled(build, **shapes):
    g = Builder(Graph())
    g.output("y", build(g, *(g.input(name, f32(*shape)) for name, shape in shapes.items())))
    return glowpy.compile(g.graph, threads=2)


def assert_close(model, expected, **feeds):
    actual = model.run(feeds)["y"]
    assert actual.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=4e-6 * scale)


def test_tiles_fit_the_register_file(target):
    for columns in (1, target.lanes + 1, 3 * target.lanes, 1000):
        tile = choose_tile(target, columns)
        assert tile.rows * tile.vectors + tile.vectors + 1 <= target.registers


def test_one_kernel_takes_products_of_any_size(target):
    model = compiled(lambda g, a, b: g.batch_mat_mul(a, b), a=("b", "m", "k"), b=("b", "k", "n"))
    tile = choose_tile(target, 1000)
    for m in [0, *range(1, 2 * tile.rows + 2), 45 * tile.rows + 1]:
        for n in [0, *around(tile.lanes), *around(tile.width)]:
            for k in (0, 1, 7, 2100):
                a, b = whole_numbers(2, m, k), whole_numbers(2, k, n)
                assert_close(model, a.astype(float) @ b, a=a, b=b)


def test_a_transposed_right_operand_is_read_where_it_lies(target):
    model = compiled(
        lambda g, a, b: g.batch_mat_mul(a, g.transpose(b, shuffle=(0, 2, 1))),
        a=(2, 7, "k"),
        b=(2, "n", "k"),
    )
    assert [op.mnemonic for op in model.ir] == ["tensor_view", "cpu_mat_mul"]
    for n in around(choose_tile(target, 1000).width):
        for k in (0, 1, 7, 8, 9, 2100):
            a, b = noise(2, 7, k), noise(2, n, k)
            assert_close(model, a.astype(float) @ b.swapaxes(1, 2), a=a, b=b)


@pytest.mark.parametrize("depth", [0, 5, 9001])
def test_packed_weights_with_an_epilogue(target, depth):
    tile = choose_tile(target, 1000)
    for columns in (1, tile.width - 1, 6 * tile.lanes, 4 * tile.width + 1):
        weights, bias = whole_numbers(depth, columns), whole_numbers(columns)

        def layer(g, x, residual, weights=weights, bias=bias):
            return g.relu(
                g.add(
                    g.fully_connected(x, g.constant("w", weights), g.constant("b", bias)), residual
                )
            )

        model = compiled(layer, x=("m", depth), residual=("m", columns))
        assert [op.mnemonic for op in model.ir] == ["cpu_mat_mul"]
        for rows in [*around(tile.rows), 70 * tile.rows - 1]:
            x, residual = whole_numbers(rows, depth), whole_numbers(rows, columns)
            expected = (x.astype(float) @ weights + bias + residual).clip(0)
            assert_close(model, expected, x=x, residual=residual)


def test_a_long_sum_keeps_its_digits(target):
    weights = noise(9001, 70)
    model = compiled(lambda g, x: g.mat_mul(x, g.constant("w", weights)), x=("m", 9001))
    for x in (noise(1, 9001), noise(7, 9001)):
        assert_close(model, x.astype(float) @ weights, x=x)


def test_static_row_counts(target):
    tile = choose_tile(target, 1000)
    weights = noise(3, tile.width)
    for rows in [*around(tile.rows), 45 * tile.rows + 1]:
        model, x = (
            compiled(lambda g, x: g.mat_mul(x, g.constant("w", weights)), x=(rows, 3)),
            noise(rows, 3),
        )
        assert_close(model, x.astype(float) @ weights, x=x)


def test_a_depthwise_filter_may_have_a_symbolic_window():
    def layer(g, x, w):
        return g.convolution(x, w, g.constant("b", np.zeros(3, "f")), kernels=(2, 2), group=3)

    model, x, w = (
        compiled(layer, x=(1, 4, 4, 3), w=(3, 2, "k", 1)),
        noise(1, 4, 4, 3),
        noise(3, 2, 2, 1),
    )
    assert_close(model, convolved(x, w, group=3), x=x, w=w)


def convolved(x, w, strides=(1, 1), pads=(0, 0, 0, 0), dilation=(1, 1), group=1):
    padded = np.pad(x.astype(float), ((0, 0), pads[::2], pads[1::2], (0, 0)))
    spans = [(k - 1) * d + 1 for k, d in zip(w.shape[1:3], dilation, strict=True)]
    windows = sliding_window_view(padded, spans, (1, 2))[:, :: strides[0], :: strides[1]]
    parts = zip(
        np.split(windows[..., :: dilation[0], :: dilation[1]], group, 3),
        np.split(w, group),
        strict=True,
    )
    return np.concatenate([np.einsum("nyxcij,mijc->nyxm", *part) for part in parts], axis=3)


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize(
    ("filter", "members"),
    [
        ((20, 1, 1, 17), {"strides": (2, 3)}),
        ((33, 3, 3, 17), {"pads": (1, 2, 0, 1)}),
        ((9, 5, 4, 3), {"pads": (2, 1, 2, 3), "strides": (2, 2)}),
        ((12, 2, 3, 5), {"pads": (1, 1, 3, 3), "dilation": (2, 3), "group": 3}),
        ((6, 3, 3, 1), {"pads": (1, 1, 1, 1), "group": 6}),
        ((37, 5, 2, 1), {"pads": (2, 0, 1, 3), "strides": (2, 1), "dilation": (1, 3), "group": 37}),
        ((32, 3, 3, 1), {"group": 32}),
        ((19, 1, 31, 1), {"pads": (0, 15, 0, 15), "group": 19}),
        ((16400, 2, 2, 1), {"pads": (1, 1, 0, 0), "group": 16400}),
        ((12, 3, 3, 1), {"pads": (1, 1, 1, 1), "group": 6}),
        ((44, 3, 3, 4), {"pads": (1, 1, 1, 1), "strides": (1, 2), "group": 11}),
        ((32, 2, 3, 8), {"group": 4}),
        ((70, 3, 3, 700), {"pads": (1, 1, 1, 1)}),
        ((70, 2, 2, 2500), {}),
    ],
    ids=str,
)
def test_convolution(target, filter, members, is_constant):
    w, bias, channels = noise(*filter), noise(filter[0]), filter[3] * members.get("group", 1)

    def layer(g, x, given):
        weights = g.constant("w", w) if is_constant else given
        return g.convolution(x, weights, g.constant("b", bias), kernels=filter[1:3], **members)

    model = compiled(layer, x=("n", "h", "w", channels), given=filter)
    for shape in ((1, 5, 7), (3, 9, 11), (0, 5, 7)):
        x = noise(*shape, channels)
        assert_close(model, convolved(x, w, **members) + bias, x=x, given=w)


@pytest.mark.parametrize("kind", [ir.ElemKind.BFLOAT16, ir.ElemKind.FLOAT16], ids=str)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_weights_that_are_exact_in_16_bits_are_stored_so_and_give_the_same_bits(
    target, kind, is_sparse
):
    if kind is ir.ElemKind.FLOAT16 and not target.converts_float16:
        pytest.skip("this target cannot convert float16")
    exact = noise(1100, 130).astype(kind.dtype).astype(np.float32)
    exact[0, 0] = 2.0**-24  # A subnormal float16.
    inexact = exact.copy()
    inexact[-1, -1] = 0.1
    narrow, wide = (
        compiled(lambda g, x, w=w: (g.relu(x) if is_sparse else x) @ w, x=("m", 1100))
        for w in (exact, inexact)
    )
    kinds = [op.rhs.type.kind for m in (narrow, wide) for op in m.ir if hasattr(op, "rhs")]
    assert kinds == [kind, ir.ElemKind.FLOAT32]
    reloaded = glowpy.compile(ir.parse(narrow.ir.dump(constants=True)))
    for rows in (1, 2, 7, 263):
        x = noise(rows, 1100).clip(0)
        x[0, 1:] = 0
        assert_close(narrow, x.astype(float) @ exact, x=x)
        ours, theirs, again = (m.run({"x": x})["y"][:, :-1] for m in (narrow, wide, reloaded))
        assert ours.tobytes() == theirs.tobytes() == again.tobytes()


def test_a_tied_table_that_is_exact_in_16_bits_is_held_once(target):
    table = whole_numbers(700, 100)
    g = Builder(Graph())
    held = g.constant("table", table)
    rows = g.gather(held, g.input("ids", ir.TensorType("int64", ("n",))))
    g.output("y", rows @ g.transpose(held, shuffle=(1, 0)))
    model, ids = glowpy.compile(g.graph), np.array([699, 0, 64])
    constants = {id(v.data): v for op in model.ir for v in op.reads if v.data is not None}
    assert [v.type.kind for v in constants.values()] == [ir.ElemKind.BFLOAT16]
    assert_close(model, table[ids] @ table.T, ids=ids)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_slices_of_panels_give_the_same_bits_on_any_number_of_threads(is_sparse):
    g, weights = Builder(Graph()), noise(1100, 150)
    x = g.input("x", f32("m", 1100))
    g.output("y", (g.relu(x) if is_sparse else x) @ weights)
    alone, *shared = (glowpy.compile(g.graph, threads=count) for count in (1, 3, 16))
    for rows in (25, 131, 700):
        x = noise(rows, 1100).clip(0)
        assert_close(alone, x.astype(float) @ weights, x=x)
        for model in shared:
            np.testing.assert_array_equal(model.run({"x": x})["y"], alone.run({"x": x})["y"])
