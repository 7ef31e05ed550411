"""From a graph to a function, and on to a model."""

import numpy as np
import pytest

import glowpy
from glowpy import GlowError, ir
from glowpy.graph.emission import emit
from tests.graph.texts import start

X = np.float32([[1, -2, 3], [-4, 5, -6]])


def work(graph):
    bookkeeping = ("alloc_activation", "dealloc_activation", "tensor_view")
    return [op.mnemonic for op in emit(graph) if op.mnemonic not in bookkeeping]


def assert_outputs(graph, backend, *expected):
    """Both as the graph stands and after its passes."""
    for source in (emit(graph), graph):
        outputs = list(glowpy.compile(source, backend).run({"x": X}).values())
        for place, (actual, wanted) in enumerate(zip(outputs, expected, strict=True)):
            np.testing.assert_array_equal(actual, wanted, strict=True)
            assert not any(np.shares_memory(actual, other) for other in [X, *outputs[:place]])


def test_a_result_is_written_straight_into_its_output_even_through_a_reshape(backend):
    g, x = start(2, 3)
    g.output("y", y := g.element_neg(x))
    g.output("z", g.reshape(g.relu(y), [6]))
    assert work(g.graph) == ["element_neg", "relu"]
    assert_outputs(g.graph, backend, -X, np.maximum(-X, 0).ravel())


def test_inputs_constants_and_their_views_are_copied(backend):
    g, x = start(2, 3)
    g.output("x", x)
    g.output("w", g.constant("w", 2 * X))
    g.output("flat", g.reshape(x, [6]))
    assert work(g.graph) == ["copy"] * 3
    assert_outputs(g.graph, backend, X, 2 * X, X.ravel())


def test_one_value_in_several_outputs_is_computed_once(backend):
    g, x = start(2, 3)
    y = g.element_neg(x)
    g.output("flat", g.reshape(y, [6]))
    g.output("y", y)
    g.output("again", y)
    g.output("row", g.tensor_view(y, y.type.with_shape([3]), [1, 0]))
    assert work(g.graph) == ["element_neg", "copy", "copy", "copy"]
    assert_outputs(g.graph, backend, -X.ravel(), -X, -X, -X[1])


def test_an_update_leaves_the_value_that_it_starts_from(backend):
    g, x = start(2, 3)
    nine = g.constant("nine", np.float32([[9]]))
    g.output("once", once := g.insert_tensor(x, nine, offsets=[0, 1]))
    g.output("change", g.subtract(g.insert_tensor(once, nine, offsets=[1, 0]), once))
    expected = np.float32([[1, 9, 3], [-4, 5, -6]]), np.float32([[0, 0, 0], [13, 0, 0]])
    assert_outputs(g.graph, backend, *expected)


def test_a_value_may_be_inserted_into_itself(backend):
    g, x = start(2, 3)
    y = g.element_neg(x)
    first_row = g.tensor_view(y, y.type.with_shape([1, 3]))
    g.output("y", g.insert_tensor(y, first_row, offsets=[1, 0]))
    assert_outputs(g.graph, backend, -X[[0, 0]])


@pytest.mark.parametrize("as_output", [False, True])
@pytest.mark.parametrize("stranger", [lambda g, x: x, lambda g, x: g.relu(x)])
def test_a_value_from_another_graph(stranger, as_output):
    g, x = start(2, 3)
    foreign = stranger(*start(2, 3))
    g.output("y", foreign if as_output else g.add(x, foreign))
    with pytest.raises(GlowError, match="belongs to another graph"):
        glowpy.compile(g.graph)


def test_compiling_leaves_the_graph_as_it_was(backend):
    g, x = start("N", 3)
    y = g.multiply(g.transpose(g.transpose(x, shuffle=[1, 0]), shuffle=[1, 0]), g.full_like(x, 1))
    g.output("y", g.insert_tensor(y, g.constant("c", np.float32([[0]])), offsets=[0, 0]))
    before = str(g.graph)
    model = glowpy.compile(g.graph, backend)
    assert str(g.graph) == before
    g.output("late", x)
    assert model.outputs == {"y": ir.TensorType("float32", ("N", 3))}
    assert model.run({"x": X[1:]})["y"].tolist() == [[0, 5, -6]]


def test_symbolic_sizes_broadcast_at_each_call(backend):
    g, x = start("N", 3)
    g.output("y", g.add(x, g.input("z", x.type.with_shape(["M", 3])), name="sum"))
    model = glowpy.compile(g.graph, backend)
    for a, b in [(X, X), (X[:1], X), (X, X[1:]), (X[:0], X[:1])]:
        np.testing.assert_array_equal(model.run({"x": a, "z": b})["y"], a + b, strict=True)
    with pytest.raises(GlowError, match="cannot broadcast"):
        model.run({"x": X, "z": X[[0, 0, 0]]})


def test_printing_tells_apart_values_that_share_a_name():
    g, x = start(2)
    g.output("y", g.relu(g.relu(x)))
    assert "%relu.1: f32<2> = relu %relu\n  output y = %relu.1" in str(g.graph)
