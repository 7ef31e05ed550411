import numpy as np
import pytest

import glowpy
from glowpy import GlowError
from glowpy.ir import TensorType
from glowpy.testing.cases.sparse import label_split
from glowpy.testing.harness import Tensor
from glowpy.testing.ragged import i32, i64
from tests.instructions.single import build, run

VALUES = np.arange(4, dtype=np.float32)
FEATURES = {"lengths": i32(1, 3), "indices": i64(0, 1, 1, 0), "values": VALUES}
# For each instruction, inputs and members that it accepts.
SOUND = {
    "lengths_to_ranges": ({"lengths": i32(1, 3)}, {}),
    "lengths_range_fill": ({"lengths": i32(1, 3)}, {"dest_type": TensorType("int32", (4,))}),
    "batch_sparse_to_dense": (FEATURES, {"dense_last_dim": 2}),
    "sparse_to_dense_mask": (FEATURES | {"default_value": np.zeros((), "f4")}, {"mask": [1]}),
    "fill_examples_with_indicator": ({"data": VALUES[:2], "indicator": i32(1, 0, 1)}, {}),
    "batch_one_hot": ({"data": VALUES.reshape(2, 2), "lengths": i32(1, 3), "values": VALUES}, {}),
    "sparse_label_split": (FEATURES, {"num_labels": 2}),
}
COVERING = [op for op, (inputs, _) in SOUND.items() if "values" in inputs]


@pytest.mark.parametrize(
    ("op", "changed", "problem"),
    [
        *((op, {"lengths": i32(1, 2)}, "fewer positions") for op in COVERING),
        *(
            (op, {"lengths": i32(2, 3)}, "more positions")
            for op in [*COVERING, "lengths_range_fill"]
        ),
        *((op, {"lengths": i32(-1, 5)}, "negative") for op in SOUND if "lengths" in SOUND[op][0]),
        ("lengths_to_ranges", {"lengths": i32(2**31 - 1, 1, 1)}, "more positions"),
        ("batch_sparse_to_dense", {"indices": i64(0, 1, 2, 0)}, "index is out of range"),
        ("batch_sparse_to_dense", {"indices": i64(0, 1, -1, 0)}, "index is out of range"),
        ("fill_examples_with_indicator", {"indicator": i32(1, 1, 1)}, "more places"),
        ("fill_examples_with_indicator", {"indicator": i32(0, 0, 1)}, "fewer places"),
        ("sparse_label_split", {"indices": i64(0, 1, 2, 0)}, "index is out of range"),
        ("sparse_label_split", {"indices": i64(0, 1, 0, 0)}, "equally often"),
    ],
)
def test_bad_data_is_refused(op, changed, problem):
    inputs, members = SOUND[op]
    with pytest.raises(GlowError, match=problem):
        run(op, inputs | changed, **members)


@pytest.mark.parametrize(
    ("op", "members", "problem"),
    [
        ("batch_sparse_to_dense", {"dense_last_dim": -1}, "negative"),
        ("sparse_to_dense_mask", {"mask": [1, 2, 1]}, "twice"),
        ("sparse_label_split", {"num_labels": 0}, "at least 1"),
        ("sparse_label_split", {"num_labels": 3}, "does not divide"),
    ],
)
def test_bad_members_are_refused(op, members, problem):
    with pytest.raises(GlowError, match=problem):
        build(op, SOUND[op][0], **members)


def test_one_hot_compares_real_values():
    data = Tensor(TensorType("int8q", (2, 1), 0.5, 1), np.array([[3], [5]], np.int8))
    values = Tensor(TensorType("int8q", (2,), 0.25, -1), np.array([7, 3], np.int8))
    (codes,) = run("batch_one_hot", {"data": data, "lengths": i32(2), "values": values})
    np.testing.assert_array_equal(0.5 * (codes - 1), [[0, 1], [1, 0]])


def test_a_symbolic_number_of_values(backend):
    types = {name: TensorType(FEATURES[name].dtype, ("n",)) for name in ("indices", "values")}
    model = glowpy.compile(build("sparse_label_split", FEATURES | types, num_labels=3), backend)
    feeds = {"lengths": i32(2, 1), "indices": i64(2, 0, 1), "values": VALUES[:3]}
    np.testing.assert_equal(tuple(model.run(feeds).values()), label_split(*feeds.values()))
    with pytest.raises(GlowError, match="does not divide"):
        model.run(FEATURES)
