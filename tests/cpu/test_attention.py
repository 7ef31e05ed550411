"""Both attention schedules at the edges of their panels and blocks, on every target."""

import itertools

import numpy as np
import pytest
from scipy.special import softmax

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from tests.cpu.test_core import assert_close, noise, random

ALTERNATE = (0, 2, 1, 3)


def attention_graph(depth, value_depth, **members):
    """Two pairs of heads share their keys. One mask is per batch, and one per query."""
    g = Builder(Graph())
    shapes = {
        "query": ("b", "m", 4, depth),
        "key": ("b", "n", 2, depth),
        "values": ("b", 2, "n", value_depth),
        "bias": ("b", 1, 1, "n"),
    }
    *operands, bias = (g.input(name, ir.TensorType("float32", s)) for name, s in shapes.items())
    visible = g.input("visible", ir.TensorType("bool", (1, 1, "m", "n")))
    result = g.attention(
        *operands,
        bias,
        visible,
        dest_type=ir.TensorType("float32", ("b", "m", 4, value_depth)),
        scale=0.3,
        query_shuffle=ALTERNATE,
        key_shuffle=ALTERNATE,
        dest_shuffle=ALTERNATE,
        **members,
    )
    g.output("y", result)
    return g.graph


def feeds_for(queries, keys, depth, value_depth):
    return {
        "query": noise(2, queries, 4, depth),
        "key": noise(2, keys, 2, depth),
        "values": noise(2, 2, keys, value_depth),
        "bias": noise(2, 1, 1, keys),
        "visible": (random.random((1, 1, queries, keys)) < 0.7) | (np.arange(keys) == keys - 1),
    }


def expected(query, key, values, bias, visible):
    scores = 0.3 * np.einsum("bmhd,bnhd->bhmn", query.astype(float), key.repeat(2, 2)) + bias
    with np.errstate(invalid="ignore"):
        weights = softmax(np.where(visible, scores, -np.inf), axis=-1)
    return np.einsum("bhmn,bhnd->bmhd", weights, values.repeat(2, 1))


@pytest.mark.parametrize("depths", [(1, 3), (37, 70)])
def test_every_remainder(target, depths):
    model = glowpy.compile(attention_graph(*depths), threads=2)
    assert [op.mnemonic for op in model.ir] == ["attention"]
    for sizes in itertools.product((0, 1, 2, 3, 6, 8, 9, 16, 17, 40), (1, 5, 7, 95, 96, 97, 200)):
        feeds = feeds_for(*sizes, *depths)
        assert_close(model, expected(**feeds), **feeds)


@pytest.mark.parametrize("zero_undefined", [False, True])
def test_hidden_blocks_blind_queries_and_scores_that_are_not_finite(target, zero_undefined):
    model = glowpy.compile(attention_graph(1, 3, zero_undefined=zero_undefined))
    for queries in (1, 20):
        feeds = feeds_for(queries, 300, 1, 3)
        feeds["visible"][..., :200] = False
        feeds["key"][:, 7] = np.nan
        assert_close(model, expected(**feeds), **feeds)

        feeds["query"][0, 0, :2] = [[np.nan], [np.inf]]
        feeds["bias"][1] = -np.inf
        right = expected(**feeds)
        assert np.isnan(right[0, 0, :2]).all() and np.isnan(right[1]).all()
        assert_close(model, np.nan_to_num(right) if zero_undefined else right, **feeds)


def test_the_lowest_float_as_a_bias_on_every_key_gives_their_mean(target):
    model = glowpy.compile(attention_graph(1, 3))
    for queries in (1, 20):
        feeds = feeds_for(queries, 100, 1, 3)
        feeds["visible"][:], feeds["bias"][:] = True, np.finfo(np.float32).min
        mean = feeds["values"].mean(axis=2).repeat(2, 1)[:, None].repeat(queries, 1)
        assert_close(model, mean, **feeds)


@pytest.mark.parametrize("queries", [2, 20])
def test_a_mask_whose_rows_match_only_by_a_requirement_does_not_repeat(queries):
    g = Builder(Graph())
    shapes = {"query": ("m", 3), "key": (5, 3), "mask": ("rows", 5)}
    query, key, mask = (g.input(name, ir.TensorType("float32", s)) for name, s in shapes.items())
    g.output("y", g.attention(query, key, key, mask))
    query, key, mask = noise(queries, 3), noise(5, 3), noise(queries, 5)
    right = softmax(query @ key.T + mask, axis=-1) @ key
    assert_close(glowpy.compile(g.graph), right, query=query, key=key, mask=mask)
