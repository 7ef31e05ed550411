"""The matmul of a mixture of experts, at the edges of its tiles and of its list of rows."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from tests.cpu.test_core import assert_close, f32, noise

EXPERTS, DEPTH, COLUMNS, BLOCK = 5, 77, 149, 32
random = np.random.default_rng(0)


def compiled(weights, *parameters):
    g = Builder(Graph())
    x, chosen = g.input("x", f32("m", DEPTH)), g.input("chosen", ir.TensorType("int32", ["m"]))
    held, *others = (g.constant("w", array) for array in (weights, *parameters))
    g.output("y", g.gather_mat_mul(x, held, chosen, *others, block_size=BLOCK))
    return glowpy.compile(g.graph, threads=2)


def assert_multiplies(model, real):
    # Some 330 of the last call's rows choose one expert, which is more than a list holds.
    for rows, among in ((0, 1), (1, 5), (2, 1), (31, 5), (660, 2)):
        x, chosen = noise(rows, DEPTH), -random.integers(0, among, rows, np.int32)
        expected = np.einsum("mk,mkn->mn", x.astype(float), real[chosen])
        assert_close(model, expected, x=x, chosen=chosen)


def test_nibbles_stay_nibbles(target):
    weights = random.integers(0, 16, (EXPERTS, DEPTH, COLUMNS), np.uint8)
    parameters = noise(2, EXPERTS, -(-DEPTH // BLOCK), COLUMNS)
    (op,) = (model := compiled(weights, *parameters)).ir
    assert op.weights.type.nbytes < 0.75 * weights.size
    scales, offsets = parameters.repeat(BLOCK, axis=2)[:, :, :DEPTH]
    assert_multiplies(model, (weights - offsets) * scales)


def test_an_expert_that_no_row_chose_is_not_read():
    weights = noise(EXPERTS + 1, DEPTH, COLUMNS)
    weights[1] = np.nan
    assert_multiplies(model := compiled(weights), weights)
    with pytest.raises(glowpy.GlowError, match="an index is out of range"):
        model.run({"x": noise(1, DEPTH), "chosen": np.int32([EXPERTS + 1])})
