"""Rules that walk back from a node must not run out of stack."""

import sys

import numpy as np

from glowpy.graph.passes import attention
from glowpy.graph.passes.quantized import requantize
from glowpy.graph.rewriting import rewrite_graph
from tests.graph.texts import start

LENGTH = sys.getrecursionlimit()


def test_scores_that_are_scaled_again_and_again():
    g, x = start(2, 2)
    scores, minus_one = g.mat_mul(x, x), g.full_like(x, -1)
    for _ in range(2 * (LENGTH // 2) + 1):
        scores = g.element_mul(scores, minus_one)
    g.output("y", g.mat_mul(g.soft_max(scores), x))
    rewrite_graph(g.graph, attention.RULES)
    assert [node.mnemonic for node in g.graph.nodes] == ["transpose", "attention"]
    assert g.graph.nodes[-1].scale == -1


def test_codes_of_a_long_sum():
    g, x = start(2)
    addend = g.constant("addend", np.float32([1, 2]))
    for _ in range(LENGTH):
        x = g.element_add(x, addend)
    steps = g.element_round(g.element_div(x, g.full_like(x, 0.5)))
    g.output("y", g.convert_to(steps, x.type.with_kind("int8")))
    before = list(g.graph.nodes)
    rewrite_graph(g.graph, requantize.RULES)
    assert g.graph.nodes == before
