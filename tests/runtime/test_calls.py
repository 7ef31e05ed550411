"""The short way into a call that has been seen before, and the memory of its outputs."""

import weakref

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph


@pytest.fixture(scope="module")
def negate():
    g = Builder(Graph())
    g.output("y", g.element_neg(g.input("x", ir.TensorType("float32", ("m", "n")))))
    return glowpy.compile(g.graph)


def test_inputs_that_only_look_like_earlier_ones(negate):
    x = np.arange(16, dtype=np.float32).reshape(4, 4)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(4, 4)
    strided = x.T, np.tile(x, 2)[:, ::2], x[::-1]
    for fed in (x, *strided, x.astype(">f4"), unaligned, x.tolist(), weakref.proxy(x)):
        for _ in range(2):
            np.testing.assert_array_equal(negate.run({"x": fed})["y"], -np.array(fed))
    for feeds, problem in (
        ({"x": x.view(np.int32)}, "expected float32"),
        ({"x": np.ma.masked_less(x, 1)}, "masked"),
        ({"x": x, "z": x}, "unknown input 'z'"),
    ):
        with pytest.raises(glowpy.GlowError, match=problem):
            negate.run(feeds)


def test_a_function_without_outputs_runs_once_a_call(capsys):
    model = glowpy.compile(ir.parse("function f {\n%x = input f32<1>\ndebug_print %x @seen\n}"))
    assert [model.run({"x": np.ones(1, np.float32)}) for _ in range(3)] == [{}] * 3
    assert capsys.readouterr().out.count("seen") == 3


def test_a_large_output_is_left_alone_while_any_view_of_it_lives(negate):
    def run(value):
        return negate.run({"x": np.full((200, 200), value, np.float32)})["y"]

    holders = [lambda y: y, lambda y: y[3:].T, memoryview, lambda y: y.view(np.uint32).view("f4")]
    held = [hold(run(number)) for number, hold in enumerate(holders)]
    addresses = {run(9).ctypes.data for _ in range(5)}
    assert len(addresses) == 1
    for number, kept in enumerate(held):
        assert (np.asarray(kept) == -number).all()
    assert held[0].flags.writeable


@pytest.mark.parametrize("threads", [1, 2])
def test_only_products_flush_subnormals_and_the_callers_mode_is_restored(threads):
    tiny, g = np.float32(1e-40), Builder(Graph())
    x = g.input("x", ir.TensorType("float32", (512, 512)))
    g.output("before", g.element_add(x, x))
    g.output("product", g.mat_mul(x, g.constant("w", np.ones((512, 16), np.float32))))
    g.output("after", g.element_mul(x, g.full_like(x, 3.0)))
    found = glowpy.compile(g.graph, threads=threads).run({"x": np.full((512, 512), tiny)})
    assert not found["product"].any()
    assert (found["before"] == tiny * 2).all() and (found["after"] == tiny * 3).all()
    assert (tiny * 2).view(np.uint32) == 2 * tiny.view(np.uint32)
