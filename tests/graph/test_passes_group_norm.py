import numpy as np
import pytest

from glowpy.graph.passes import group_norm, layout, movement
from glowpy.graph.rewriting import rewrite_graph
from glowpy.ir import generated as ops
from tests.graph.texts import assert_declines, results, start


def normalized(g, image, groups, scale=1):
    rows = g.reshape(image, (image.shape[0], groups, -1))
    row = rows.type.with_shape(rows.shape[2:])
    y = g.layer_normalization(rows, g.splat(row, value=scale), g.splat(row, value=0))
    return g.reshape(y * np.arange(1, groups + 1).reshape(-1, 1) + 0.5, image.shape)


@pytest.mark.parametrize(
    ("shape", "groups"), [(("n", "h", "w", 6), 2), ((2, "t", 4), 4), ((1, 2, 3, 4, 6), 1)]
)
def test_no_transpose_is_left(shape, groups):
    g, x = start(*shape)
    last = len(shape) - 1
    image = g.transpose(x + 100, shuffle=(0, last, *range(1, last)))
    y = g.relu(normalized(g, image, groups))
    g.output("y", g.transpose(y, shuffle=(0, *range(2, last + 1), 1)))
    expected = results(g.graph)
    rewrite_graph(g.graph, [*movement.RULES, *layout.RULES, *group_norm.RULES])
    assert not any(
        isinstance(node, ops.Transpose | ops.LayerNormalization) for node in g.graph.nodes
    )
    np.testing.assert_allclose(results(g.graph), expected, rtol=0, atol=5e-5)


@pytest.mark.parametrize(
    ("shuffle", "groups", "scale"),
    [((0, 3, 1, 2), 4, 1), ((0, 3, 2, 1), 2, 1), ((0, 3, 1, 2), 2, 3)],
    ids=["groups that cut a channel", "another transpose", "a scale along the row"],
)
def test_it_declines(shuffle, groups, scale):
    g, x = start(1, 2, 4, 6)
    y = normalized(g, g.transpose(x, shuffle=shuffle), groups, scale)
    assert_declines(group_norm.RULES, g, y)
