import numpy as np
import pytest

import glowpy
from glowpy import GlowError
from glowpy.ir import TensorType
from glowpy.testing.cases.embeddings import split_tables, unary_bags
from glowpy.testing.ragged import i32
from tests.instructions.single import build, run

TABLE = np.ones((4, 2), np.float32)
UNARY = {
    "weights": np.arange(5, dtype=np.float32).reshape(1, 5, 1),
    "table_offsets": i32(0, 2, 5),
    "offsets": i32(0, 1, 2),
    "indices": i32(1, 2),
}
SPLIT = split_tables()[1]
TOTAL_DIMS = SPLIT["dim_offsets"][-1]


@pytest.mark.parametrize(("index", "pad_idx"), [(4, -1), (-2, -1), (-1, 0)])
def test_embedding_refuses_a_bad_index(index, pad_idx):
    with pytest.raises(GlowError, match="index is out of range"):
        run("embedding", {"weights": TABLE, "indices": i32(index)}, pad_idx=pad_idx)


@pytest.mark.parametrize("members", [{"pad_idx": 4}, {"pad_idx": -2}, {"scale": 1}, {"sparse": 1}])
def test_embedding_refuses_bad_members(members):
    with pytest.raises(GlowError, match=r"PadIdx|must be false"):
        build("embedding", {"weights": TABLE, "indices": i32(0)}, **members)


@pytest.mark.parametrize(
    ("offsets", "problem"),
    [(i32(0, 3), "offset is out of"), (i32(-1, 2), "offset is out of"), (i32(), "lacks its end")],
)
def test_embedding_bag_refuses_bad_offsets(offsets, problem):
    inputs = {"data": TABLE, "weights": TABLE[0], "indices": i32(0, 1), "offsets": offsets}
    with pytest.raises(GlowError, match=problem):
        run("embedding_bag", inputs, has_end_offset=True)


@pytest.mark.parametrize(
    ("changed", "problem"),
    [
        ({"indices": i32(2, 2)}, "index is out of range"),
        ({"indices": i32(1, -1)}, "index is out of range"),
        ({"offsets": i32(0, 1, 3)}, "offset is out of range"),
        ({"offsets": i32(1, 0, 2)}, "smaller than the one before"),
        ({"offsets": i32(0, 1, 2, 2)}, "as many bags"),
        ({"table_offsets": i32(0, 6, 5)}, "offset is out of range"),
        ({"table_offsets": i32(0, 2, 6)}, "not the number of rows"),
        ({"table_offsets": i32(5)}, "at least one table"),
    ],
)
def test_unary_bags_refuse_bad_data(changed, problem):
    with pytest.raises(GlowError, match=problem):
        run("batched_unary_embeddings_bags", UNARY | changed)


def test_symbolic_tables_and_examples(backend):
    types = {name: TensorType("int32", (name,)) for name in ("table_offsets", "offsets", "indices")}
    model = glowpy.compile(build("batched_unary_embeddings_bags", UNARY | types), backend)
    for feeds in (UNARY, UNARY | {"table_offsets": i32(0, 5)}):
        np.testing.assert_array_equal(model.run(feeds)["0"], unary_bags(**feeds))
    with pytest.raises(GlowError, match="as many bags"):
        model.run(UNARY | {"offsets": i32(0, 2)})
    with pytest.raises(GlowError, match="at least one table"):
        model.run(UNARY | {"table_offsets": i32(5)})


@pytest.mark.parametrize(
    ("operand", "position", "value", "problem"),
    [
        ("weights_placements", 0, 0, "placement"),
        ("weights_placements", 0, 4, "placement"),
        ("weights_tys", 0, 5, "no SplitEmbeddingSparseType"),
        ("weights_offsets", 0, -1, "table's offset"),
        ("weights_offsets", 0, 2**62, "table's offset"),
        ("weights_offsets", 0, SPLIT["dev_weights"].size - 1, "index is out of range"),
        ("dim_offsets", 0, 1, "from 0 to TotalDims"),
        ("dim_offsets", -1, 99, "from 0 to TotalDims"),
        ("dim_offsets", 1, 99, "offset is out of range"),
        ("dim_offsets", 2, 1, "smaller than the one before"),
        ("indices", 1, -1, "index is out of range"),
        ("indices", 1, 2**31 - 1, "index is out of range"),
        ("offsets", -1, 99, "offset is out of range"),
    ],
)
def test_split_bags_refuse_bad_data(operand, position, value, problem):
    changed = SPLIT[operand].copy()
    changed[position] = value
    with pytest.raises(GlowError, match=problem):
        run("int_n_bit_split_embedding_bags", SPLIT | {operand: changed}, total_dims=TOTAL_DIMS)


@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({"pooling_mode": "EP_NONE"}, "EP_SUM or EP_MEAN"),
        ({"output_d_type": "EST_INT8"}, "EST_FLOAT or EST_FLOAT16"),
        ({"total_dims": -1}, "negative"),
    ],
)
def test_split_bags_refuse_bad_members(members, problem):
    with pytest.raises(GlowError, match=problem):
        build("int_n_bit_split_embedding_bags", SPLIT, **{"total_dims": TOTAL_DIMS} | members)
