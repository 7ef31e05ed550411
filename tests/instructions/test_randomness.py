"""Bad data for the random instructions, and a generator that a graph keeps as its state."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy.testing.cases.randomness import CASES, split_mix
from tests.instructions.variations import sample_of


@pytest.mark.parametrize(
    ("operand", "bad", "problem"),
    [
        *(("logits", bad, "no finite maximum") for bad in (np.nan, np.inf, -np.inf)),
        *(("draws", bad, "above 0 and at most 1") for bad in (np.nan, 0, 1.5)),
    ],
)
def test_multinomial_refuses_what_is_no_distribution(operand, bad, problem, backend):
    sample = sample_of(CASES, "Multinomial")
    feeds = sample.feeds | {f"input.{operand}": np.full_like(sample.inputs[operand].data, bad)}
    with pytest.raises(glowpy.GlowError, match=problem):
        glowpy.compile(sample.function(), backend).run(feeds)


def test_a_state_changes_between_calls_and_not_within_one(backend):
    g = Builder(Graph("draws"))
    generator = g.state("generator", word := np.uint64(3))
    g.output("draws", g.random_uniform(generator, ir.TensorType("float64", [4]))[0])
    g.output("found", generator)
    model = glowpy.compile(g.graph, backend)
    for _ in range(3):
        outputs = model.run({})
        assert outputs["found"] == word
        expected, word = split_mix(word, [4])
        np.testing.assert_array_equal(outputs["draws"], expected)
