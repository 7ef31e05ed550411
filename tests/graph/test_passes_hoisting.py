import numpy as np
import pytest

import glowpy
from glowpy.graph.passes import movement
from glowpy.graph.passes.hoisting import RULES
from glowpy.graph.rewriting import rewrite_graph
from glowpy.ir import generated as ops
from tests.graph.texts import assert_declines, assert_rewrites, results, start
from tests.importer.models import parse

WEIGHTS = np.random.default_rng(0).standard_normal((4, 4)).astype(np.float32)


def layer(g, x):
    normed = x * g.rsqrt((x * x).mean(-1, keepdims=True) + 1e-3)
    scale, bias = (g.constant("p", row) for row in WEIGHTS[:2])
    return g.layer_normalization(x + g.gelu(normed @ WEIGHTS + WEIGHTS[2]), scale, bias)


def test_a_row_is_picked_before_the_matmul():
    g, x = start("n", 4)
    after = """%0: f32<1x(n)x4> = tensor_view %x ty=f32<1x(n)x4>
               %1: f32<1x4> = gather %0, %i batch_dims=1
               %2: f32<1x4> = mat_mul %1, %w
               %3: f32<4> = tensor_view %2 ty=f32<4>
               output y = %3"""
    product = g.mat_mul(x, g.constant("w", WEIGHTS))
    assert_rewrites(RULES, g, g.gather(product, g.constant("i", np.int64(-1))), after)


@pytest.mark.parametrize(
    ("shape", "key", "rows"),
    [
        (("b", "n", 4), np.s_[:, 0], "b"),
        ((2, 6, 4), np.s_[:, 1:6:2], "6"),
        ((1, 6, 4), np.s_[:, 4:], "2"),
        ((2, 6, 5, 4), np.s_[:, -1], "10"),
    ],
)
def test_it_passes_through_whole_layers(shape, key, rows):
    g, x = start(*shape)
    g.output("y", layer(g, layer(g, x))[key])
    expected = results(g.graph)
    rewrite_graph(g.graph, [*movement.RULES, *RULES])
    products = [node for node in g.graph.nodes if isinstance(node, ops.MatMul)]
    assert [str(node.dest.type.shape[0]) for node in products] == [rows] * 2
    np.testing.assert_allclose(results(g.graph), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "near_miss",
    [
        lambda g, y: y[:, :1],
        lambda g, y: y[1:],
        lambda g, y: y[:1] + y.mean(0, keepdims=True),
        lambda g, y: g.softmax(y, axis=0)[:1],
    ],
    ids=["a column", "most rows", "a second use", "across the rows"],
)
def test_it_declines(near_miss):
    g, x = start(6, 4)
    assert_declines(RULES, g, near_miss(g, x @ WEIGHTS))


def test_a_bad_index_is_still_blamed_on_the_selection():
    model = parse(
        "(float[n, 4] x, int64 i) => (y) { [layer] p = MatMul(x, w) \n [pick] y = Gather(p, i) }",
        w=WEIGHTS,
    )
    with pytest.raises(glowpy.GlowError, match="pick"):
        glowpy.compile(model).run({"x": WEIGHTS, "i": np.array(4)})
