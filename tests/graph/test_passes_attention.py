"""Attention in the ways that exporters spell it, and near misses. numpy is the oracle."""

import numpy as np
import pytest
from scipy.special import softmax

import glowpy
from glowpy import ir
from glowpy.compiler.pipeline import evaluate
from glowpy.graph import Builder, Graph
from glowpy.graph.passes import optimise

B, H, M, N, D = 2, 4, 5, 5, 5
"""Equal sizes let a confusion of axes pass every check of shapes."""
random = np.random.default_rng(0)


class OnArrays:
    """The few operations that the spellings use. `OnGraph` has the same."""

    transpose, reshape = staticmethod(np.transpose), staticmethod(np.reshape)
    repeat, product = staticmethod(np.broadcast_to), staticmethod(np.matmul)
    add, times, where = staticmethod(np.add), staticmethod(np.multiply), staticmethod(np.where)
    is_nan = staticmethod(np.isnan)

    def soft_max(self, x):
        return softmax(x, axis=-1)


class OnGraph:
    def __init__(self, g):
        self.g, self.reshape, self.repeat = g, g.reshape, g.broadcast_to
        self.add, self.soft_max, self.is_nan = g.add, g.soft_max, g.element_is_nan

    def transpose(self, x, shuffle):
        return self.g.transpose(x, shuffle=shuffle)

    def times(self, x, number):
        return self.g.element_mul(x, self.g.full_like(x, number))

    def where(self, condition, a, b):
        like = b if isinstance(a, float) else a
        a, b = (self.g.full_like(like, x) if isinstance(x, float) else x for x in (a, b))
        return self.g.element_select(self.repeat(condition, like.type.shape), a, b)

    def product(self, a, b):
        flat = (self.reshape(x, (B * H, *x.type.shape[2:])) for x in (a, b))
        return self.reshape(self.g.batch_mat_mul(*flat), (B, H, M, b.type.shape[3]))


def heads(o, x):
    return o.transpose(x, (0, 2, 1, 3))


def flipped(o, x):
    return o.transpose(x, (0, 1, 3, 2))


def traced(o, q, k, v, bias, **_):
    scores = o.times(o.product(heads(o, q), o.transpose(k, (0, 2, 3, 1))), 0.4)
    return [heads(o, o.product(o.soft_max(o.add(bias, scores)), heads(o, v)))]


def guarded(o, q, k, v, visible, **_):
    key = o.transpose(o.reshape(heads(o, k), (B * H, N, D)), (0, 2, 1))
    key = o.times(o.reshape(key, (B, H, D, N)), 0.6)
    scores = o.where(visible, o.product(o.times(heads(o, q), 0.6), key), -np.inf)
    weights = o.soft_max(scores)
    return [heads(o, o.product(o.where(o.is_nan(weights), 0.0, weights), heads(o, v)))]


def filled_then_biased(o, q, k, v, bias, visible, **_):
    scores = o.where(visible, -3.0, o.product(heads(o, q), flipped(o, heads(o, k))))
    return [o.product(o.soft_max(o.add(scores, bias)), o.times(heads(o, v), 2.0))]


def repeated(o, x, shape):
    return o.reshape(o.repeat(o.reshape(x, shape), (B, 2, 2, N, D)), (B, H, N, D))


def grouped(key_shape, value_shape):
    def spelling(o, q, shared, bias, **_):
        scores = o.product(heads(o, q), flipped(o, repeated(o, shared, key_shape)))
        return [o.product(o.soft_max(o.add(scores, bias)), repeated(o, shared, value_shape))]

    return spelling


def keys_by_columns(o, q, k, v, **_):
    return [o.product(o.soft_max(o.product(heads(o, q), heads(o, k))), flipped(o, heads(o, v)))]


def scaled_after_the_mask(o, q, k, v, bias, **_):
    scores = o.add(o.product(heads(o, q), flipped(o, heads(o, k))), bias)
    return [o.product(o.soft_max(o.times(scores, 0.5)), heads(o, v))]


def weights_are_an_output(o, q, k, v, **_):
    weights = o.soft_max(o.product(heads(o, q), flipped(o, heads(o, k))))
    return [o.product(weights, heads(o, v)), weights]


def soft_max_over_queries(o, q, k, v, **_):
    scores = o.product(heads(o, q), flipped(o, heads(o, k)))
    return [o.product(flipped(o, o.soft_max(flipped(o, scores))), heads(o, v))]


def two_fills(o, q, k, v, visible, **_):
    scores = o.where(visible, o.product(heads(o, q), flipped(o, heads(o, k))), -1.0)
    scores = o.where(flipped(o, visible), scores, -2.0)
    return [o.product(o.soft_max(scores), heads(o, v))]


BY_GROUP, IN_TURN = (B, 2, 1, N, D), (B, 1, 2, N, D)
# Each with whether it becomes Attention, and how many transposes and broadcasts are then left.
SPELLINGS = {
    "traced": (traced, True, 0),
    "guarded": (guarded, True, 0),
    "filled then biased": (filled_then_biased, True, 1),
    "grouped": (grouped(BY_GROUP, BY_GROUP), True, 0),
    "heads in turn": (grouped(IN_TURN, IN_TURN), True, 1),
    "grouped differently": (grouped(BY_GROUP, IN_TURN), True, 2),
    "keys by columns": (keys_by_columns, True, 4),
    "scaled after the mask": (scaled_after_the_mask, False, None),
    "weights are an output": (weights_are_an_output, False, None),
    "softmax over queries": (soft_max_over_queries, False, None),
    "two fills": (two_fills, False, None),
}


@pytest.mark.parametrize(("spelling", "is_found", "moves"), SPELLINGS.values(), ids=SPELLINGS)
def test_spelling(spelling, is_found, moves):
    shapes = dict.fromkeys("qkv", (B, M, H, D)) | {"shared": (B, 2, N, D), "bias": (B, 1, 1, N)}
    feeds = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    feeds["visible"] = np.tri(M, N, -1, bool)[None, None]
    g = Builder(Graph())
    inputs = {name: g.input(name, ir.TensorType(x.dtype, x.shape)) for name, x in feeds.items()}
    for number, result in enumerate(spelling(OnGraph(g), **inputs)):
        g.output(f"y{number}", result)
    with np.errstate(invalid="ignore"):
        expected = spelling(OnArrays(), **feeds)
    for actual, right in zip(glowpy.compile(g.graph).run(feeds).values(), expected, strict=True):
        np.testing.assert_allclose(actual, right, atol=1e-5)

    optimise(g.graph, evaluate)
    names = [node.mnemonic for node in g.graph.nodes]
    assert ("attention" in names) == is_found
    assert not is_found or names.count("transpose") + names.count("broadcast") <= moves
