import numpy as np
import pytest

import glowpy
from glowpy.testing.cases.classical import couple_pairs, tree_ensemble
from glowpy.testing.harness import Sample

FOREST = Sample(tree_ensemble(33, 5, 1, 1), "float32")


@pytest.mark.parametrize("number", [-1, -(2**31), 2**31 - 1, 49])
@pytest.mark.parametrize(
    ("operand", "part", "cause"),
    [
        ("roots", np.s_[:], "does not end at a leaf"),
        ("nodes", np.s_[:, 1:], "does not end at a leaf"),
        ("nodes", np.s_[:, 0], "feature that its input does not have"),
        ("first_targets", np.s_[:], "target that does not exist"),
    ],
)
def test_a_table_cannot_lead_outside_the_buffers(operand, part, cause, number, backend):
    feeds = {name: data.copy() for name, data in FOREST.feeds.items()}
    feeds[f"input.{operand}"][part] = number
    with pytest.raises(glowpy.GlowError, match=cause):
        glowpy.compile(FOREST.function(), backend).run(feeds)


def test_a_cycle_ends(backend):
    feeds = FOREST.feeds | {"input.nodes": np.zeros((40, 5), np.int32)}
    with pytest.raises(glowpy.GlowError, match="does not end at a leaf"):
        glowpy.compile(FOREST.function(), backend).run(feeds)


def test_trees_are_summed_in_order_on_any_number_of_threads():
    sample = Sample(tree_ensemble(100, 257, 3, 1), "float32")
    weights = np.random.default_rng(0).standard_normal((9, 1), np.float32)
    first, *others = (
        glowpy.compile(sample.function(), backend, threads=threads)
        .run(sample.feeds | {"input.weights": weights})["output.dest"]
        .tobytes()
        for backend, threads in [("interpreter", 1), ("cpu", 1), ("cpu", 3)]
    )
    assert others == [first, first]


def test_coupling_recovers_the_probabilities():
    sample = Sample(couple_pairs(expected := [0.05, 0.6, 0.1, 0.25]), "float32")
    (found,) = glowpy.compile(sample.function()).run(sample.feeds)["output.dest"]
    np.testing.assert_allclose(found, expected, atol=0.005)
