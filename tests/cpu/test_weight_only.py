"""Weights that are unpacked in registers, and conversions that fuse."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy.graph.passes.quantized.weight_formats import WEIGHT_FORMATS
from glowpy_backends.cpu import CpuBackend
from tests.importer.models import parse

random = np.random.default_rng(0)
DEPTH, COLUMNS, BLOCK = 77, 149, 32


def noise(*shape):
    return random.standard_normal(shape, np.float32)


def codes(low, high, dtype):
    return random.integers(low, high + 1, (DEPTH, COLUMNS)).astype(dtype)


def assert_stays_narrow(weights, parameters, bits, rows, sizes):
    given = [noise(-(-DEPTH // BLOCK), COLUMNS) for _ in range(parameters)]
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", (rows, DEPTH)))
    constants = (g.constant("w", array) for array in (weights, *given))
    g.output("y", g.relu(g.weight_only_mat_mul(x, *constants, block_size=BLOCK)))
    model = glowpy.compile(g.graph, threads=2)
    (op,) = model.ir
    assert bits <= 8 * op.reads[1].type.nbytes / weights.size < 1.5 * bits

    scales, offsets = [*(p.repeat(BLOCK, axis=0)[:DEPTH] for p in given), *[1, 0][parameters:]]
    real = (weights.astype(float) - offsets) * scales
    for size in sizes:
        x = noise(size, DEPTH)
        expected = (x @ real).clip(0)
        bound = 4e-6 * expected.max(initial=1)
        np.testing.assert_allclose(model.run({"x": x})["y"], expected, rtol=0, atol=bound)


def test_nibbles_with_offsets_at_any_height(target):
    assert_stays_narrow(codes(0, 15, np.uint8), 2, 4, "m", sizes=(0, 1, 2, 13))


@pytest.mark.parametrize("vectors", [1, 3, 6])
def test_nibbles_where_other_weights_take_an_odd_number_of_vectors(target, monkeypatch, vectors):
    """With 32 registers, any host has the tiles of AVX-512 and Neon."""
    monkeypatch.setattr(
        CpuBackend.__module__ + ".chosen_target", lambda: replace(target, registers=32)
    )
    weights = codes(-8, 7, np.int8)[:, : vectors * target.lanes]
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", ("m", DEPTH)))
    g.output("y", g.weight_only_mat_mul(x, g.constant("w", weights)))
    model = glowpy.compile(g.graph)
    assert [op.nibbles for op in model.ir] == [True]
    for rows in (1, 13):
        x = noise(rows, DEPTH).round()
        np.testing.assert_array_equal(model.run({"x": x})["y"], x @ weights)


def test_float16_where_the_target_converts_it(target):
    bits = 16 if target.converts_float16 else 32
    assert_stays_narrow(noise(DEPTH, COLUMNS).astype(np.float16), 0, bits, 1, sizes=[1])


@pytest.mark.parametrize(
    ("weights", "parameters", "bits"),
    [
        (noise(DEPTH, COLUMNS).astype(ml_dtypes.bfloat16), 0, 16),
        (codes(-128, 127, np.int8), 1, 8),
        (codes(-8, 7, np.int8), 1, 4),
        (codes(0, 255, np.uint8), 1, 8),
    ],
    ids=["bfloat16", "int8", "int4", "uint8"],
)
def test_other_formats(weights, parameters, bits):
    assert_stays_narrow(weights, parameters, bits, 6, sizes=[6])


def test_fused_conversions_equal_the_interpreter(target):
    special = [
        np.nan,
        np.inf,
        0,
        0.5,
        1.5,
        127.9,
        128,
        255.5,
        256,
        65519,
        65520,
        2.0**31,
        1e-7,
        1e-40,
    ]
    ties = [1 + 2.0**-8, 1 + 3 * 2.0**-8, 1 + 2.0**-11, 1 + 3 * 2.0**-11, 3.4e38]
    x = np.concatenate([sign * np.float32([*special, *ties]) for sign in (1, -1)])
    g = Builder(Graph())
    given = g.input("x", ir.TensorType("float32", x.shape))
    for kind in ("int8", "uint8", "uint16", "int32", "int64", "bool", "float16", "bfloat16"):
        there = g.convert_to(given, given.type.with_kind(kind))
        g.output(kind, g.convert_to(there, given.type))
    coded = g.quantize(given, ir.TensorType("int16q", x.shape, 0.3, -7))
    g.output("int16q", g.dequantize(coded, given.type))
    model, reference = (glowpy.compile(g.graph, backend) for backend in ("cpu", "interpreter"))
    left = [op for op in model.ir if op.mnemonic in ("convert_to", "quantize", "dequantize")]
    assert len(left) == (0 if target.converts_float16 else 2)
    np.testing.assert_equal(model.run({"x": x}), reference.run({"x": x}))


def test_four_bits_round_better_than_the_grid_that_spans_a_block():
    weights = noise(64, 500) * np.float32(10.0) ** random.integers(-20, 20, 500, np.int8)
    weights[:, 0], weights[:, 1] = 0, abs(weights[:, 1])
    integers, scales, offsets, size = WEIGHT_FORMATS["int4"](weights)
    assert (integers.min(), integers.max()) == (-8, 7)
    found = (integers - offsets.repeat(size, 0)) * scales.repeat(size, 0).astype(float)
    assert not found[:, 0].any()

    blocks, found = (
        each.reshape(-1, size, 500)[..., 1:].astype(float) for each in (weights, found)
    )
    low = blocks.min(axis=1, keepdims=True)
    step = (blocks.max(axis=1, keepdims=True) - low) / 15
    zero = np.rint(-low / step)
    plain = ((np.rint(blocks / step) + zero).clip(0, 15) - zero) * step
    own, usual = (np.square((each - blocks) / step).mean() for each in (found, plain))
    assert own < 0.92 * usual


def test_a_float16_file_is_rounded_too():
    weights, x = noise(64, 48).astype(np.float16), noise(3, 64).astype(np.float16)
    source = parse("(float16[3, 64] x) => (float16[3, 48] y) { y = MatMul(x, w) }", w=weights)
    model, expected = glowpy.compile(source, weights="int8"), x.astype(float) @ weights
    assert [op.weights.type.kind.bits for op in model.ir if hasattr(op, "nibbles")] == [8]
    np.testing.assert_allclose(model.run({"x": x})["y"], expected, atol=0.01 * expected.max())
