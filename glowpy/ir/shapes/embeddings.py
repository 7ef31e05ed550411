"""Shape rules for embeddings."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.embeddings import (
    BatchedUnaryEmbeddingsBags,
    Embedding,
    EmbeddingBag,
    EmbeddingBagByteRowwiseOffsets,
    IntNBitSplitEmbeddingBags,
    IntNBitSplitEmbeddingWeightedBags,
)
from glowpy.ir.generated.enums import SplitEmbeddingPoolingMode, SplitEmbeddingSparseType
from glowpy.ir.shapes.quantization import unpacked_shape
from glowpy.ir.shapes.segments import BagSums, bag_sums, quantized_bag_sums, row_shape
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType

_OUTPUT_KINDS = {
    SplitEmbeddingSparseType.EST_FLOAT: "float32",
    SplitEmbeddingSparseType.EST_FLOAT16: "float16",
}


def embedding(op: Embedding, check: Checker) -> TensorType:
    rows, columns = check.rank(op.weights, 2)
    check.that(op.pad_idx >= -1, "PadIdx must be a row, or -1")
    check.at_most(op.pad_idx + 1, rows, f"PadIdx is not a row of {op.weights}")
    check.that(not op.scale and not op.sparse, "Scale and Sparse must be false")
    return op.weights.type.with_shape((*op.indices.type.shape, columns))


def _bags(check: Checker, indices: Value, offsets: Value, has_end_offset: bool) -> Dim:
    check.rank(indices, 1)
    bags = check.rank(offsets, 1)[0] - int(has_end_offset)
    check.at_most(0, bags, f"{offsets} lacks its end offset")
    return bags


def embedding_bag(op: EmbeddingBag, check: Checker) -> BagSums:
    bags = _bags(check, op.indices, op.offsets, op.has_end_offset)
    return bag_sums(op.data.type.with_shape((bags, *row_shape(check, op.data))))


def fused_embedding_bag(op: EmbeddingBagByteRowwiseOffsets, check: Checker) -> BagSums:
    bags = _bags(check, op.indices, op.offsets, op.has_end_offset)
    dest = op.weights.type.with_shape((bags, unpacked_shape(check, op.data)[1]))
    return quantized_bag_sums(check, dest, op.use_fp16_accumulation)


def _tables_and_examples(
    check: Checker, table_bounds: Value, indices: Value, offsets: Value
) -> tuple[Dim, Dim]:
    tables = check.rank(table_bounds, 1)[0] - 1
    check.at_most(1, tables, f"{table_bounds} must bound at least one table")
    bags = _bags(check, indices, offsets, has_end_offset=True)
    examples = bags // dims.maximum(tables, 1)
    check.equal(examples * tables, bags, f"{offsets} must give each table as many bags")
    return tables, examples


def unary_bags(op: BatchedUnaryEmbeddingsBags, check: Checker) -> TensorType:
    tasks, rows, _ = check.rank(op.weights, 3)
    check.shape(op.weights, (tasks, rows, 1))
    tables, examples = _tables_and_examples(check, op.table_offsets, op.indices, op.offsets)
    return op.weights.type.with_shape((tasks, examples, tables))


def split_bags(
    op: IntNBitSplitEmbeddingBags | IntNBitSplitEmbeddingWeightedBags, check: Checker
) -> BagSums:
    tables, examples = _tables_and_examples(check, op.dim_offsets, op.indices, op.offsets)
    for per_table in (op.weights_placements, op.weights_offsets, op.weights_tys):
        check.shape(per_table, [tables])
    for packed in (op.dev_weights, op.uvm_weights):
        check.rank(packed, 1)
    check.at_most(0, op.total_dims, "TotalDims is negative")
    pools = op.pooling_mode is not SplitEmbeddingPoolingMode.EP_NONE
    check.that(pools, "PoolingMode must be EP_SUM or EP_MEAN")
    check.that(op.output_d_type in _OUTPUT_KINDS, "OutputDType must be EST_FLOAT or EST_FLOAT16")
    return bag_sums(TensorType(_OUTPUT_KINDS[op.output_d_type], (examples, op.total_dims)))
