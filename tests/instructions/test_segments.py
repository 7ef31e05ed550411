import numpy as np
import pytest

import glowpy
from glowpy import GlowError, ir
from glowpy.ir import TensorType
from glowpy.testing.cases.segments import plain_sum
from glowpy.testing.ragged import i32, i64, random_fused
from tests.instructions.single import build, run

DATA = np.ones((4, 2), np.float32)
BAD_SEGMENTS = pytest.mark.parametrize(
    ("indices", "lengths", "problem"),
    [
        (i64(0, 4), i32(1, 1), "index is out of range"),
        (i64(-1, 0), i32(1, 1), "index is out of range"),
        (i64(0, 2**32), i32(1, 1), "index is out of range"),
        (i64(0, 1), i32(1, -1), "length is negative"),
        (i64(0, 1), i32(1, 2), "more positions"),
        (i64(0, 1), i32(1, 2**31 - 1), "more positions"),
    ],
)


@BAD_SEGMENTS
def test_a_sum_refuses_bad_segments(indices, lengths, problem):
    with pytest.raises(GlowError, match=problem):
        run("sparse_lengths_sum", {"data": DATA, "indices": indices, "lengths": lengths})


@BAD_SEGMENTS
def test_a_gradient_refuses_bad_segments(indices, lengths, problem):
    inputs = {"data": DATA, "indices": indices, "lengths": lengths, "dest_grad": DATA[:2]}
    with pytest.raises(GlowError, match=problem):
        run("sparse_lengths_sum_grad", inputs)


@pytest.mark.parametrize(("lengths", "problem"), [(i32(1, 2), "fewer"), (i32(3, 2), "more")])
def test_lengths_sum_needs_every_row_once(lengths, problem):
    with pytest.raises(GlowError, match=f"{problem} positions"):
        run("lengths_sum", {"data": DATA, "lengths": lengths})


def test_symbolic_fused_rows(backend):
    types = {
        "data": TensorType("uint4_fused", ("rows", "bytes")),
        "indices": TensorType("int64", ("positions",)),
        "lengths": TensorType("int32", ("bags",)),
    }
    model = glowpy.compile(build("fused_rowwise_quantized_sparse_lengths_sum", types), backend)
    for columns, indices, lengths in [(2, i64(1), i32(1)), (10, i64(6, 2, 2), i32(0, 2, 1))]:
        data, real = random_fused("uint4_fused", columns=columns)
        feeds = {"data": data.data, "indices": indices, "lengths": lengths}
        np.testing.assert_allclose(model.run(feeds)["0"], plain_sum(real, indices, lengths), 1e-6)
    with pytest.raises(GlowError, match="too short"):
        model.run({**feeds, "data": np.zeros((7, 7), np.uint8)})


@pytest.mark.parametrize(
    "table", [TensorType("float16", (10**6, 8)), TensorType("int8q", (10**6, 8), 1)]
)
def test_a_narrow_table_is_not_widened(table):
    graph = build("sparse_lengths_sum", {"data": table, "indices": i64(0), "lengths": i32(1)})
    assert glowpy.compile(graph, "interpreter").memory_plan.size < 1000


def test_fp16_accumulation_needs_a_float16_result():
    data, _ = random_fused("uint8_fused")
    inputs = {"data": data, "weights": DATA[0], "indices": i64(0, 1), "lengths": i32(2)}
    with pytest.raises(GlowError, match="needs a float16 result"):
        build(
            "fused_rowwise_quantized_sparse_lengths_weighted_sum", inputs, use_fp16_accumulation=1
        )


@pytest.mark.parametrize(
    ("scratch", "problem"),
    [
        (TensorType("float64", (1,)), "its shape must be"),
        (TensorType("uint8", (16,)), "must be float64"),
    ],
)
def test_an_unfit_scratch_is_refused(scratch, problem):
    function = ir.Function("sum")
    b = ir.Builder(function)
    data = b.input("data", TensorType("float32", (4, 2)))
    buffer = b.alloc_activation(scratch)
    b.lengths_sum(b.output("y", data.type), data, b.constant("lengths", i32(1, 1, 1, 1)), buffer)
    b.dealloc_activation(buffer)
    with pytest.raises(GlowError, match=problem):
        function.verify()
