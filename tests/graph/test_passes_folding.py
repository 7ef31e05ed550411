import numpy as np
import pytest

from glowpy import GlowError, ir
from glowpy.compiler.pipeline import evaluate
from glowpy.graph.passes.folding import fold_constants
from glowpy.types import dims
from tests.graph.texts import assert_text, start, text

MEBIBYTE = 1 << 20


def folded(g, y):
    g.output("y", y)
    fold_constants(g.graph, evaluate)
    return g.graph


def test_a_tree_of_constants_becomes_one():
    g, x = start(3, kind="int32")
    quotient = g.divide(g.constant("a", np.int32([-7, 7, 9])), g.constant("b", np.int32(2)))
    graph = folded(g, g.add(x, g.element_neg(quotient, name="c")))
    assert_text(graph, "%0: i32<3> = element_add %x, %c\noutput y = %0")
    assert [value.data.tolist() for value in graph.constants()] == [[3, -3, -4]]


def test_an_update_of_a_constant_folds_and_leaves_the_constant_alone():
    g, x = start(3, kind="int64")
    base = g.constant("base", [1, 2, 3])
    updated = g.insert_tensor(base, g.constant("part", [9]), offsets=[1])
    graph = folded(g, g.add(g.add(x, updated), base))
    assert [value.data.tolist() for value in graph.constants()] == [[1, 9, 3], [1, 2, 3]]


def test_a_rearranged_constant_shares_its_data():
    g, _ = start()
    weights = g.constant("w", np.ones((2, 3), np.float32))
    moved = g.transpose(g.reshape(weights, [3, 2]), shuffle=[1, 0])
    assert not g.graph.nodes and np.shares_memory(moved.data, weights.data)


def vector(g, *shape):
    return g.constant("v", np.ones(shape, np.float32))


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: g.add(x, vector(g, 4)),
        lambda g, x: g.splat(ir.TensorType("float32", [4]), value=1),
        lambda g, x: g.relu(g.splat(ir.TensorType("float32", [4]), value=dims.symbol("N"))),
        lambda g, x: g.relu(g.full_like(x, 1)),
        lambda g, x: g.relu(g.splat(ir.TensorType("float32", [2**20, 2**20]), value=1)),
        lambda g, x: g.mat_mul(vector(g, 4096, 1), vector(g, 1, 4096)),
        lambda g, x: g.add(vector(g, 4096, 1), vector(g, 1, 4096)),
    ],
    ids=["broadcast", "splat", "a size", "symbolic", "huge", "outer product", "outer sum"],
)
def test_what_is_not_worth_storing_or_not_known_stays(build):
    g, x = start("N", 4)
    g.output("y", build(g, x))
    before = text(g.graph)
    fold_constants(g.graph, evaluate)
    assert text(g.graph) == before


def test_growth_in_small_steps_is_bounded_too():
    g, _ = start()
    y = vector(g, 1)
    for _ in range(40):
        y = g.concat(y, y, axis=0)
    assert [value.data.nbytes for value in folded(g, y).constants()] == [MEBIBYTE]


def test_many_results_are_bounded_together(monkeypatch):
    monkeypatch.setattr("glowpy.graph.passes.folding._ALWAYS_AFFORDABLE_TOTAL_BYTES", 3 * MEBIBYTE)
    g, y = start(MEBIBYTE // 4, kind="int32")
    for number in range(10):
        y = g.add(y, g.element_neg(g.splat(y.type, value=number)))
    assert [value.data.nbytes for value in folded(g, y).constants()] == [MEBIBYTE] * 3


def test_large_weights_fold_if_they_grow_little():
    g, _ = start()
    narrow = g.constant("w", np.ones(MEBIBYTE, np.int8))
    assert not folded(g, g.convert_to(narrow, narrow.type.with_kind("float32"))).nodes


def test_an_error_while_folding_names_the_node():
    g, _ = start()
    with pytest.raises(GlowError, match=r"lookup.*out of range"):
        folded(g, g.gather(vector(g, 3), g.constant("i", [3]), name="lookup"))
