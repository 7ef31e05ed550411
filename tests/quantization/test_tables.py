"""Embedding tables in fused rows, and lookup tables for functions."""

import numpy as np
import pytest

from glowpy.graph import Builder, Graph
from glowpy.ir import TensorType
from glowpy.quantization import quantize
from tests.importer.models import noise, parse, reference
from tests.quantization.models import BATCHES, nodes, run

TABLE = noise(20, 9) * np.geomspace(1e-3, 1e3, 20, dtype=np.float32)[:, None]


def rounded_rows(bits):
    low, step = TABLE.min(1, keepdims=True), np.ptp(TABLE, 1, keepdims=True) / (2**bits - 1)
    return np.rint((TABLE - low) / step) * step + low


@pytest.mark.parametrize(("bits", "row_bytes"), [(8, 9 + 8), (4, 5 + 8)])
def test_each_row_has_its_own_steps(bits, row_bytes):
    model = parse("(int64[N,L] ids) => (y) { y = Gather(table, ids) }", table=TABLE)
    quantized = quantize(model, [{"ids": [[0, 1]]}], embedding_bits=bits)
    assert [value.data.nbytes for value in quantized.constants()] == [20 * row_bytes]
    ids = np.arange(-4, 20).reshape(3, 8)
    np.testing.assert_allclose(run(quantized, {"ids": ids})["y"], rounded_rows(bits)[ids], 1e-3)


def test_bags_are_summed_from_fused_rows():
    g = Builder(Graph())
    table, weights = g.constant("table", TABLE), g.constant("weights", np.float32([2, 3, 4]))
    ids = g.input("ids", TensorType("int32", [3]))
    lengths, starts = (g.constant("bags", np.int32(each)) for each in ([2, 1], [0, 2]))
    g.output("sum", g.sparse_lengths_sum(table, ids, lengths))
    g.output("weighted", g.sparse_lengths_weighted_sum(table, weights, ids, lengths))
    g.output("bag", g.embedding_bag(table, weights, ids, starts))
    quantized = quantize(g.graph, [{"ids": [0, 1, 2]}], embedding_bits=4)
    assert [v.type.kind.name for v in quantized.constants() if v.type.rank == 2] == ["UINT4_FUSED"]
    a, b, c = rounded_rows(4)[[5, 6, 19]]
    expected = [[a + b, c], [2 * a + 3 * b, 4 * c], [2 * a + 3 * b, 4 * c]]
    np.testing.assert_allclose(list(run(quantized, {"ids": [5, 6, 19]}).values()), expected, 1e-3)


@pytest.mark.parametrize(
    ("table", "axis"), [(TABLE[:, :2], 0), (TABLE, 1), (np.where(TABLE > 1, -np.inf, TABLE), 0)]
)
def test_what_is_no_embedding_table_stays_in_float(table, axis):
    model = parse(f"(int64[N] ids) => (y) {{ y = Gather<axis={axis}>(table, ids) }}", table=table)
    assert quantize(model, [{"ids": [0, 1]}]).report.layers == []


@pytest.mark.parametrize(
    ("body", "schema", "slope"),
    [
        ("y = Tanh(x)", "symmetric", 1),
        ("s = Sigmoid(x)  t = Mul(s, x)  y = Mul(t, half)", "asymmetric", 0.55),
    ],
)
def test_a_function_of_one_tensor_becomes_one_table(body, schema, slope):
    model = parse(f"(float[N,8] x) => (y) {{ {body} }}", half=np.float32(0.5))
    quantized = quantize(model, BATCHES, schema=schema, ranges="minmax", lookup_tables=True)
    encoding, lookup, _ = quantized.nodes
    assert lookup.mnemonic == "int_lookup_table"
    half_steps = (slope * encoding.dest.type.scale + lookup.dest.type.scale) / 2
    expected = reference(model, BATCHES[0])["y"]
    np.testing.assert_allclose(run(quantized, BATCHES[0])["y"], expected, 0, half_steps)


@pytest.mark.parametrize("options", [{}, {"lookup_tables": True, "exclude": ["Sigmoid"]}])
def test_no_table_unless_it_is_wanted(options):
    model = parse("(float[N,8] x) => (y) { s = Sigmoid(x)  y = Mul(s, x) }")
    assert not nodes(quantize(model, BATCHES, **options), "int_lookup_table")
