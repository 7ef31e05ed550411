"""What graphs are lowered to. Nothing runs, so every target is checked on any host."""

import itertools

import numpy as np
import pytest

from glowpy import ir
from glowpy.compiler.pipeline import evaluate
from glowpy.graph import Builder, Graph
from glowpy.graph.emission import emit
from glowpy.graph.passes import optimise
from glowpy.ir.regions import is_bookkeeping
from glowpy_backends.cpu import CpuBackend
from tests.cpu import test_dots, test_fusion, test_winograd
from tests.cpu.test_attention import attention_graph
from tests.cpu.test_core import noise
from tests.cpu.test_schedules import graph_of


def lowered(target, source, weights=None):
    """The instructions that do work."""
    if isinstance(source, Graph):
        optimise(source, evaluate, weights)
        source = emit(source)
    for ir_pass in ir.passes.DEFAULT:
        ir_pass(source)
    CpuBackend(target).lower(source)
    return list(itertools.filterfalse(is_bookkeeping, source))


def mnemonics(target, source):
    return [op.mnemonic for op in lowered(target, source)]


@pytest.mark.parametrize(("body", "expected"), test_fusion.CASES)
def test_fused_runs(any_target, body, expected):
    instructions = lowered(any_target, test_fusion.function_of(body))
    assert list(map(test_fusion.described, instructions)) == expected


def test_attention_stays_whole(any_target):
    assert mnemonics(any_target, attention_graph(37, 70)) == ["attention"]


def test_a_matmul_reads_through_a_transpose(any_target):
    def build(g, a, b):
        return g.batch_mat_mul(a, g.transpose(b, shuffle=(0, 2, 1)))

    assert mnemonics(any_target, graph_of(build, a=(2, 7, "k"), b=(2, "n", "k"))) == ["cpu_mat_mul"]


def test_winograd_takes_deep_images_only(any_target):
    deep, shallow = (test_winograd.layer(noise(64, 3, 3, channels)) for channels in (64, 3))
    assert "cpu_winograd_convolution" in mnemonics(any_target, deep)
    assert "cpu_convolution" in mnemonics(any_target, shallow)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_integer_matmuls_use_dot_products(any_target, dtype):
    graph = test_dots.product(dtype, np.ones((70, 33), np.int8), np.zeros(33, np.int8), rows="m")
    assert "cpu_dot_convolution" in mnemonics(any_target, graph)


def test_a_tied_table_is_held_once(any_target):
    def build(g, i):
        table = g.constant("table", noise(70, 5))
        return g.mat_mul(g.gather(table, i), g.transpose(table, shuffle=(1, 0)))

    lookup, matmul = lowered(any_target, graph_of(build, "int64", i=["n"]))
    assert lookup.data.data is matmul.rhs.data


def stored_bits(target, weights):
    """For each weight, counting the columns that fill up the last panel as weights too."""
    g, (depth, columns) = Builder(Graph()), weights.shape
    x = g.input("x", ir.TensorType("float32", ("m", depth)))
    parameters = g.constant("w", weights), g.constant("s", noise(1, columns))
    g.output("y", g.weight_only_mat_mul(x, *parameters, block_size=depth))
    (op,) = lowered(target, g.graph)
    return 8 * op.weights.type.nbytes / (depth * op.scales.type.size)


def test_8_bit_weights_take_8_bits(any_target):
    assert stored_bits(any_target, np.full((32, 40), -100, np.int8)) == 8


@pytest.mark.parametrize(("dtype", "value"), [(np.int8, -8), (np.uint8, 15)])
def test_4_bit_weights_take_4_bits_at_any_width(any_target, dtype, value):
    for vectors in range(1, 14):
        weights = np.full((32, vectors * any_target.lanes - 1), value, dtype)
        assert stored_bits(any_target, weights) == 4


def test_int4_leaves_the_last_layer_in_8_bits(any_target):
    def build(g, x):
        hidden = g.mat_mul(x, g.constant("w", noise(96, 40)))
        return g.mat_mul(hidden, g.constant("head", noise(40, 96)))

    layers = lowered(any_target, graph_of(build, x=(6, 96)), weights="int4")
    assert [op.nibbles for op in layers] == [True, False]
