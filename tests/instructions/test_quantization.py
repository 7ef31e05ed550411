import numpy as np
import pytest

import glowpy
from glowpy import GlowError, ir
from glowpy.ir import TensorType
from glowpy.testing.ragged import i32
from tests.instructions.single import build, run

X = np.array([0, 1], np.float32)
LOOKUP = {"src": X, "table": np.ones((2, 2), np.float32), "table_idx": i32(0, 1)}


@pytest.mark.parametrize(
    ("changed", "bounds", "problem"),
    [
        ({"table_idx": i32(0, 2)}, [0, 1], "index is out of range"),
        ({"table_idx": i32(-1, 0)}, [0, 1], "index is out of range"),
        ({"table_idx": i32()}, [0, 1], "no cells"),
        ({}, [0], "needs 2 entries"),
        *(({}, bad, "finite range") for bad in ([1, 1], [1, 0], [0, np.inf], [np.nan, 1])),
    ],
)
def test_a_bad_lookup_table_is_refused(changed, bounds, problem):
    with pytest.raises(GlowError, match=problem):
        run(
            "lookup_table",
            LOOKUP | changed,
            dest_type=TensorType("f32", (2,)),
            operator_args=bounds,
        )


def test_a_mapping_needs_an_entry_for_every_code():
    inputs = {"src": TensorType("int16q", (3,), 1), "mapping": TensorType("int8q", (256,), 1)}
    with pytest.raises(GlowError, match="65536"):
        build("int_lookup_table", inputs)


@pytest.mark.parametrize(
    ("histogram", "bounds", "problem"),
    [
        (X[:0], [0, 1], "no bins"),
        *((X, bad, "not finite and in order") for bad in ([1, 0], [np.nan, 1], [0, np.inf])),
    ],
)
def test_a_bad_histogram_is_refused(histogram, bounds, problem):
    inputs = {"input_tensor": X, "histogram": histogram, "computation_info": np.float32(bounds)}
    with pytest.raises(GlowError, match=problem):
        run("quantization_profile", inputs)


def test_a_profile_in_state_keeps_every_count_across_calls(backend):
    function = ir.Function("profile")
    b = ir.Builder(function)
    counts, bounds = b.state("counts", np.zeros(13, "f4")), b.state("bounds", np.zeros(2, "f4"))
    b.quantization_profile(b.input("x", TensorType("float32", ("n",))), counts, bounds)
    b.copy(b.output("histogram", counts.type), counts)
    b.copy(b.output("range", bounds.type), bounds)
    model, random, seen = glowpy.compile(function, backend), np.random.default_rng(0), []
    for spread in range(1, 20):
        batch = random.normal(0, spread, 10 * spread).astype(np.float32)
        seen += batch.tolist()
        outputs = model.run({"x": batch})
        assert outputs["histogram"].sum() == len(seen)
        assert outputs["histogram"].min() >= 0
        assert outputs["range"].tolist() == [min(seen), max(seen)]
