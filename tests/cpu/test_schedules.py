"""The other schedules around the vector width, against the interpreter, on every target."""

import itertools

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy.graph.emission import emit
from glowpy.ir.regions import is_bookkeeping
from glowpy_backends.cpu import CpuBackend
from glowpy_backends.cpu.schedules.registry import scheduled_kernels
from glowpy_backends.cpu.target import known_targets
from tests.cpu.test_attention import attention_graph
from tests.cpu.test_core import noise
from tests.cpu.test_recurrent import layer
from tests.cpu.test_winograd import layer as winograd_layer

LENGTHS = (0, 1, 3, 4, 7, 8, 9, 15, 16, 17, 33, 600, 4097)
random = np.random.default_rng(0)


def graph_of(build, kind="float32", **shapes):
    g = Builder(Graph())
    g.output(
        "y",
        build(g, *(g.input(name, ir.TensorType(kind, shape)) for name, shape in shapes.items())),
    )
    return g.graph


def assert_agree(graph, all_sizes):
    tuned, reference = glowpy.compile(graph, threads=2), glowpy.compile(graph, "interpreter")
    for sizes in all_sizes:
        feeds = {
            name: random.uniform(0, 9, type.shape_at(sizes)).astype(type.dtype)
            for name, type in tuned.inputs.items()
        }
        np.testing.assert_allclose(
            tuned.run(feeds)["y"], reference.run(feeds)["y"], 2e-5, 2e-5, err_msg=str(sizes)
        )


def every(**choices):
    return [
        dict(zip(choices, sizes, strict=True)) for sizes in itertools.product(*choices.values())
    ]


def pooled(method, **members):
    return lambda g, x: getattr(g, method)(
        x, kernels=(3, 2), strides=(2, 1), pads=(3, 1, 1, 2), **members
    )


ROWS = {
    "soft_max": graph_of(lambda g, x: g.soft_max(x), x=(3, "n")),
    "log_soft_max": graph_of(lambda g, x: g.log_soft_max(x), x=(3, "n")),
    "layer_norm": graph_of(
        lambda g, *operands: g.layer_normalization(*operands), x=(3, "n"), s=["n"], b=["n"]
    ),
    "max_pool": graph_of(pooled("max_pool"), x=(2, 5, 4, "n")),
    "avg_pool": graph_of(pooled("avg_pool", count_include_pads=False), x=(2, 5, 4, "n")),
    "broadcasts": graph_of(
        lambda g, a, b, c: g.gelu(g.multiply(g.subtract(a, b), c)),
        a=(2, 3, "n"),
        b=(2, 1, "n"),
        c=(3, 1),
    ),
    "row_sum": graph_of(lambda g, x: g.batched_reduce_add(g.tanh(x), axis=1), x=(3, "n")),
    "column_max": graph_of(lambda g, x: g.batched_reduce_max(x, axes=[0]), x=(3, "n")),
    "concat": graph_of(lambda g, a, b: g.concat(a, b, axis=1), a=(19, "n"), b=(19, 5)),
    "soft_plus": graph_of(lambda g, x: g.soft_plus(g.element_neg(x)), x=(3, "n")),
    "reversed": graph_of(
        lambda g, x: g.slice(x, x.type, starts=(0, ir.symbol("n") - 1), steps=(1, -1)), x=(2, "n")
    ),
}


@pytest.mark.parametrize("name", ROWS)
def test_every_remainder(target, name):
    assert_agree(ROWS[name], every(n=LENGTHS))


@pytest.mark.parametrize("kind", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("shuffle", [(0, 2, 1), (1, 0, 2), (2, 1, 0)])
def test_transposes(target, kind, shuffle):
    graph = graph_of(lambda g, x: g.transpose(x, shuffle=shuffle), kind, x=("a", "b", "c"))
    assert_agree(graph, every(a=(1, 17), b=(1, 8, 19, 520), c=(0, 3, 16, 37)))


def test_softmax_of_masked_and_broken_rows(target):
    x = np.array(
        [[0, -np.inf, 0], [-np.inf] * 3, [1, np.nan, 1], [np.inf, 0, 0], [-3e38] * 3], np.float32
    )
    expected = [[0.5, 0, 0.5], *[[np.nan] * 3] * 3, [1 / 3] * 3]
    graph = graph_of(lambda g, x: g.soft_max(x), x=x.shape)
    np.testing.assert_allclose(glowpy.compile(graph).run({"x": x})["y"], expected, 1e-6)


@pytest.mark.parametrize("name", known_targets())
def test_every_target_compiles_whether_or_not_the_host_can_run_it(name):
    def network(g, x, w):
        filter, bias = (
            g.constant("f", np.ones((70, 3, 3, 20), np.float32)),
            g.constant("b", np.ones(70, np.float32)),
        )
        image = g.tanh(g.convolution(x, filter, bias, kernels=(3, 3), pads=(1, 1, 1, 1)))
        per_channel = g.constant("d", np.ones((70, 1, 1, 1), np.float32))
        image = g.convolution(image, per_channel, bias, kernels=(1, 1), group=70)
        return g.transpose(
            g.mat_mul(g.reshape(image, (x.type.shape[0] * 25, 70)), w), shuffle=(1, 0)
        )

    backend = CpuBackend(known_targets()[name])
    machine_codes = {"avx512": 0x3E, "avx2": 0x3E, "neon": 0xB7}
    products = graph_of(network, x=("n", 5, 5, 20), w=(70, "m"))
    for graph in (
        products,
        attention_graph(5, 7),
        winograd_layer(noise(64, 3, 3, 64)),
        layer("lstm", 43, {}),
        *ROWS.values(),
    ):
        backend.lower(function := emit(graph))
        for op in itertools.filterfalse(is_bookkeeping, function):
            for part in scheduled_kernels(op, backend.target):
                image = backend.compile(part.kernel).image
                assert b"kernel" in image
                if name in machine_codes and image.startswith(b"\x7fELF"):
                    assert image[18] == machine_codes[name]


def test_a_target_that_is_unknown_or_cannot_run_is_refused(monkeypatch):
    foreign = next(name for name, target in known_targets().items() if not target.runs_on_host)
    for name, problem in (("avx3", "unknown target 'avx3'"), (foreign, f"cannot run {foreign}")):
        monkeypatch.setenv("GLOWPY_TARGET", name)
        with pytest.raises(glowpy.GlowError, match=f"GLOWPY_TARGET: .*{problem}"):
            glowpy.compile(ROWS["soft_max"])
