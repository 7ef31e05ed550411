"""What a call leaves in a graph's states, and what it must not."""

import numpy as np
import pytest

import glowpy
from glowpy import GlowError
from glowpy.graph.rewriting import sweep
from tests.graph.texts import start

ONE, TWO = np.float32([1]), np.float32([2])


def with_state():
    """The graph's first output is the state as the call found it."""
    g, x = start(1)
    g.output("found", state := g.state("state", np.zeros(3, np.float32)))
    return g, x, state


def left_by_one_call(g):
    model = glowpy.compile(g.graph)
    assert not model.run({"x": ONE})["found"].any()
    return model.run({"x": TWO})["found"].tolist()


def test_an_update_lasts_though_no_output_needs_it():
    g, x, state = with_state()
    g.insert_tensor(state, x, offsets=[0])
    assert left_by_one_call(g) == [1, 0, 0]


def test_the_last_of_a_chain_of_updates_lasts():
    g, x, state = with_state()
    g.insert_tensor(g.insert_tensor(state, x, offsets=[0]), g.element_neg(x), offsets=[2])
    assert left_by_one_call(g) == [1, 0, -1]


def test_two_updates_of_one_version_are_refused():
    g, x, state = with_state()
    g.insert_tensor(state, x, offsets=[0])
    g.insert_tensor(state, x, offsets=[1], name="second")
    with pytest.raises(GlowError, match=r"second.*%state is already updated"):
        glowpy.compile(g.graph)


@pytest.mark.parametrize(
    "same", [lambda g, value: g.copy(value), lambda g, v: g.element_mul(v, g.full_like(v, 1))]
)
@pytest.mark.parametrize("is_updated", [False, True])
def test_simplifying_does_not_make_an_update_last(same, is_updated):
    g, x, state = with_state()
    version = g.insert_tensor(state, x, offsets=[0]) if is_updated else state
    g.output("y", g.insert_tensor(same(g, version), x, offsets=[1]))
    assert left_by_one_call(g) == [is_updated, 0, 0]


def test_a_constant_that_becomes_a_weight_is_not_changed_by_its_updates():
    """Training swaps them so."""
    g, x, state = with_state()
    constant = g.constant("weight", np.zeros(3, np.float32))
    g.output("y", g.insert_tensor(constant, x, offsets=[0]))
    sweep(g.graph, [], {constant: state})
    assert left_by_one_call(g) == [0, 0, 0]
