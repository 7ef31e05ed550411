"""The backward pass's schedules around the edges of their tiles, against the interpreter."""

import numpy as np
import pytest

import glowpy
from glowpy import GlowError, ir
from glowpy.graph import Builder, Graph
from glowpy_backends.cpu.layout.tiles import choose_tile
from tests.cpu.test_schedules import assert_agree, every, graph_of


def convolution_grads(g, x, filter, **members):
    members["kernels"] = filter.type.shape[1:3]
    y = g.convolution(
        x, filter, g.splat(x.type.with_shape(filter.type.shape[:1]), value=0), **members
    )
    grad = g.input("grad", y.type.with_shape(f"y{axis}" for axis in range(4)))
    grads = g.convolution_grad(x, filter, g.reshape(grad, y.type.shape), **members)
    return g.concat(*(g.reshape(each, [each.type.size]) for each in grads), axis=0)


def test_filter_gradients_in_several_blocks_panels_and_passes(target):
    filters = choose_tile(target, 1000).width + 3
    graph = graph_of(
        lambda g, x, filter: convolution_grads(g, x, filter, pads=(1, 1, 1, 1)),
        x=("y0", "y1", "y2", 23),
        filter=(filters, 3, 3, 23),
    )
    assert_agree(graph, every(y0=[0, 1, 3], y1=[1, 19], y2=[1, 70], y3=[filters]))


@pytest.mark.parametrize(("group", "filter"), [(2, (6, 3, 1, 9)), (18, (18, 3, 1, 1))])
def test_strides_with_symbolic_images(group, filter):
    members = {"strides": (2, 3), "dilation": (2, 1), "pads": (2, 0, 1, 0), "group": group}
    graph = graph_of(
        lambda g, x, filter: convolution_grads(g, x, filter, **members),
        x=("y0", "h", "w", 18),
        filter=filter,
    )
    sizes = every(y0=[2], h=[2, 5, 6], w=[1, 6, 7], y3=[filter[0]])
    assert_agree(graph, [s | {"y1": s["h"] // 2, "y2": (s["w"] + 2) // 3} for s in sizes])


def test_only_what_is_not_finite_is_refused(backend):
    g = Builder(Graph())
    g.check_finite(x := g.input("x", ir.TensorType("float32", ["n"])))
    g.output("y", x)
    model = glowpy.compile(g.graph, backend, threads=2)
    for length in (0, 1, 17, 300_001):
        x = np.full(length, -np.finfo(np.float32).max)
        np.testing.assert_array_equal(model.run({"x": x})["y"], x)
        for place, bad in ((0, np.inf), (length // 2, -np.inf), (length - 1, np.nan))[:length]:
            with pytest.raises(GlowError, match="not finite"):
                model.run({"x": np.where(np.arange(length) == place, np.float32(bad), x)})
