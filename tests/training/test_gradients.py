"""`gradients` itself, and rules that users register."""

import numpy as np
import pytest

import glowpy
from glowpy import GlowError
from glowpy.graph import Builder, Graph
from glowpy.ir import INSTRUCTIONS, TensorType
from glowpy.training import differentiation, gradient, gradients

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def start(*shape):
    g = Builder(Graph())
    return g, g.input("x", TensorType("float32", shape))


def total(g, x):
    return g.batched_reduce_add(g.reshape(x, [x.type.size]), axis=0)


def run(g, values, **feeds):
    for number, value in enumerate(values):
        g.graph.outputs[str(number)] = value
    return [x.tolist() for x in glowpy.compile(g.graph).run(feeds).values()]


def test_constants_states_and_intermediate_values_have_gradients():
    g, x = start(2, 3)
    w, b = g.constant("w", X.T), g.state("b", np.ones(3, np.float32))
    inner = g.add(x, b)
    loss = total(g, g.element_mul(inner, g.transpose(w, shuffle=(1, 0))))
    grads = gradients(g.graph, loss, ["w", b, inner, g.constant("unused", np.float32([5]))])
    assert run(g, grads, x=X) == [(X.T + 1).tolist(), [3, 5, 7], X.tolist(), [0]]


def test_a_symbolic_axis_may_broadcast_or_not():
    g, x = start("n", 3)
    grads = gradients(
        g.graph, total(g, g.multiply(x, g.input("y", x.type.with_shape(["m", 3])))), [x]
    )
    assert run(g, grads, x=X, y=X) == [X.tolist()]
    assert run(g, grads, x=X[:1], y=X) == [[[3, 5, 7]]]


def test_ties_share_the_gradient():
    g, x = start(2, 3)
    (grad,) = gradients(g.graph, g.batched_reduce_max(x, axes=(0, 1)), [x])
    assert run(g, [grad], x=X.clip(0, 4)) == [[[0, 0, 0], [0, 0.5, 0.5]]]


def test_a_branch_that_overflows_unchosen_passes_nothing():
    g, x = start(2)
    y = g.element_select(g.element_cmp_lt(x, g.full_like(x, 1)), g.element_exp(x), x)
    assert run(g, gradients(g.graph, total(g, y), [x]), x=[0, 1000]) == [[1, 1]]


def test_a_node_off_the_path_needs_no_rule():
    g, x = start(2, 3)
    factors = g.cum_prod(g.input("y", x.type), dim=1)
    grads = gradients(g.graph, total(g, g.element_mul(x, factors)), [x])
    assert run(g, grads, x=X, y=X) == [X.cumprod(1).tolist()]


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr(differentiation, "_RULES", dict(differentiation._RULES))
    return gradient(INSTRUCTIONS["CumProd"])


def test_a_user_registers_a_rule(register):
    g, x = start(3)
    loss = total(g, g.cum_prod(x, name="running"))
    before = str(g.graph)
    with pytest.raises(GlowError, match="no gradient:\n  - CumProd 'running'"):
        gradients(g.graph, loss, [x])
    assert str(g.graph) == before

    @register
    def rule(g, node, grad):
        return [g.element_div(g.cum_sum(g.element_mul(grad, node.dest), reverse=True), node.input)]

    assert run(g, gradients(g.graph, loss, [x]), x=[2, 4, 8]) == [[37, 18, 8]]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda g, node, grad: grad, "must list at most 1"),
        (lambda g, node, grad: [g.reshape(grad, (3, 2))], "gave f32<3x2> as the gradient of %x"),
    ],
)
def test_a_wrong_rule_is_blamed(register, rule, message):
    register(rule)
    g, x = start(2, 3)
    with pytest.raises(GlowError, match=f"CumProd.*{message}"):
        gradients(g.graph, total(g, g.cum_prod(x)), [x])


def test_quantizing_is_not_taken_for_a_constant():
    g, x = start(3)
    y = g.dequantize(g.quantize(x, TensorType("int8q", [3], scale=0.1)), x.type)
    with pytest.raises(GlowError, match="Quantize"):
        gradients(g.graph, total(g, g.element_add(x, y)), [x])


def test_bad_arguments_are_refused():
    g, x = start(2, 3)
    loss, count = total(g, x), g.input("count", TensorType("int64", []))
    for arguments, message in [
        ((g, loss, [x]), "expected a Graph"),
        ((g.graph, x, [x]), "a loss is one float"),
        ((g.graph, loss, x), "must be a list"),
        ((g.graph, loss, ["z"]), "unknown value 'z'"),
        ((g.graph, loss, [count]), "only floats"),
        ((g.graph, loss, [start(1)[1]]), "another graph"),
    ]:
        with pytest.raises(GlowError, match=message):
            gradients(*arguments)
