"""Shape rules for this back end's own instructions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from glowpy.ir.checker import Checker
from glowpy.ir.formula import Formula
from glowpy.ir.generated import SlidingMax
from glowpy.ir.shapes import ordering, resampling
from glowpy.ir.shapes.convolution import check_groups
from glowpy.ir.shapes.windows import window_positions
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.instructions import (
    CPUBlockMatMul,
    CPUConvDKKC8,
    CPUConvert,
    CPUConvolution,
    CPUDepthwiseConvolution,
    CPUDotConvolution,
    CPUElementwise,
    CPUFilterGrad,
    CPUGatherColumns,
    CPUGatherMatMul,
    CPUMatMul,
    CPUPlanarConvolution,
    CPUQuantizeBlocks,
    CPURecurrent,
    CPURowReduction,
    CPUSeparableConvolution,
    CPUSlidingMax,
    CPUTopK,
    CPUWeightOnlyMatMul,
    CPUWinogradConvolution,
    RecurrentCell,
)
from glowpy_backends.cpu.layout.dots import sum_kind, terms_per_word
from glowpy_backends.cpu.layout.integer_winograd import TILING
from glowpy_backends.cpu.layout.separable import stages_of
from glowpy_backends.cpu.layout.winograd import SIDES, Tiling, rows_for

_MOST_ROWS_SORTED_AT_ONCE = 16

WithEpilogue = (
    CPUMatMul
    | CPUConvolution
    | CPUDepthwiseConvolution
    | CPUPlanarConvolution
    | CPUWinogradConvolution
    | CPUDotConvolution
    | CPUWeightOnlyMatMul
    | CPUBlockMatMul
)

BLOCK_SIZES = (32, 16)
"""How many activations may share a scale, best first. An outlier coarsens only its own block."""

_PARTS = {RecurrentCell.RNN: 1, RecurrentCell.GRU: 3, RecurrentCell.LSTM: 4}
_PARTIAL_SUMS, _MOST_PARTS = 1 << 17, 16


def elementwise(op: CPUElementwise, check: Checker) -> TensorType:
    _check_formula(check, op.body, op.dest, op.inputs, skipped=0)
    return op.dest.type


def row_reduction(op: CPURowReduction, check: Checker) -> TensorType:
    _check_formula(check, op.body, op.dest, op.inputs, skipped=0, reduced=1)
    return op.dest.type


def mat_mul(op: CPUMatMul, check: Checker) -> TensorType:
    *batch, rows, depth = check.rank_at_least(op.lhs, 2)
    kind = op.lhs.type.kind
    columns = check_epilogue(check, op, dims.product(batch) * rows, kind)
    may_be_narrow = kind is ElemKind.FLOAT32 and op.rhs.type.rank > op.lhs.type.rank
    check.kind(op.rhs, str(kind), *("float16", "bfloat16") * may_be_narrow)
    if op.transposed_rhs:
        check.shape(op.rhs, (*batch, columns, depth))
    else:
        _check_matrices(check, op.rhs, batch, depth, columns)
    return op.dest.type


def convolution(op: CPUConvolution, check: Checker) -> TensorType:
    batch, *image, channels = check.rank(op.src, 4)
    positions = window_positions(check, image, op.kernels, op.strides, op.pads, op.dilation)
    filters = check_epilogue(check, op, batch * dims.product(positions), op.src.type.kind)
    groups = check.rank_at_least(op.filter, 3)[0]
    check.that(isinstance(groups, int), "the number of groups must not be symbolic")
    check_groups(check, dims.evaluate(groups, {}), channels, filters)
    depth = dims.product(op.kernels) * (channels // groups)
    _check_matrices(check, op.filter, [groups], depth, filters // groups)
    return op.dest.type


def depthwise_convolution(op: CPUDepthwiseConvolution, check: Checker) -> TensorType:
    batch, *image, _ = check.rank(op.src, 4)
    *_, depth, channels = check.rank(op.filter, 4)
    is_fixed = all(isinstance(count, int) and count > 0 for count in (depth, channels))
    check.that(is_fixed and channels % depth == 0, "Filter needs a fixed number of whole groups")
    check.shape(op.src, (batch, *image, channels))
    positions = window_positions(check, image, op.kernels, op.strides, op.pads, op.dilation)
    columns = check_epilogue(check, op, batch * dims.product(positions))
    check.equal(columns, channels, f"the epilogue must have {channels} columns")
    check.shape(op.filter, (*op.kernels, depth, channels))
    return op.dest.type


def separable_convolution(op: CPUSeparableConvolution, check: Checker) -> TensorType:
    _, *image, _ = check.rank(op.src, 4)
    window_positions(check, image, op.kernels, op.strides, op.pads, op.dilation)
    for weights in filter(None, (op.filter, op.expansion, op.projection)):
        check.rank(weights, 4)
    expansion, depthwise, projection = stages = stages_of(op)
    check.length("Inputs", op.inputs, sum(len(stage.inputs) for stage in stages.present))
    depthwise_convolution(depthwise, check)
    for stage in filter(None, (expansion, projection)):
        convolution(stage, check)
    return op.dest.type


def planar_convolution(op: CPUPlanarConvolution, check: Checker) -> TensorType:
    batch, channels, *image = check.rank(op.src, 4)
    check.rank(op.filter, 4)
    check.that(op.filter.type.is_static and op.filter.type.size != 0, "Filter needs fixed sizes")
    filters, _, *kernels = op.filter.type.shape_at({})
    check_groups(check, op.group, channels, filters)
    check.shape(op.filter, (filters, channels // op.group, *kernels))
    height, width = window_positions(check, image, kernels, op.strides, op.pads, op.dilation)
    columns = check_epilogue(check, op, batch * filters * height, op.src.type.kind)
    check.equal(columns, width, f"the epilogue must have {width} columns")
    return op.dest.type


def sliding_max(op: CPUSlidingMax, check: Checker) -> TensorType:
    return resampling.sliding_max(cast(SlidingMax, op), check)[0]


def recurrent(op: CPURecurrent, check: Checker) -> list[TensorType]:
    steps, batch, _ = check.rank(op.inputs, 3)
    parts, size = _PARTS[op.kind], check.rank(op.weights, 4)[2]
    check.that(op.weights.type.is_static, "Weights needs fixed sizes")
    _check_matrices(check, op.weights, [parts], size, size)
    check.shape(op.inputs, (steps, batch, parts * size))
    check.shape(op.bias, [parts * size])
    check.shape(op.lengths, [batch])
    check.shape(op.hidden, (batch, size))
    is_lstm = op.kind == RecurrentCell.LSTM
    for operand, shape in ((op.cell, (batch, size)), (op.peepholes, (3 * size,))):
        check.that(
            bool(operand) == is_lstm, "an LSTM needs Cell and Peepholes, and no other takes them"
        )
        if operand:
            check.shape(operand, shape)
    check.length("Alphas", op.alphas, 3)
    check.length("Betas", op.betas, 3)
    check.that(op.clip >= 0, "Clip must be at least 0")
    return [op.inputs.type.with_shape((steps, batch, size)), *[op.hidden.type] * (1 + is_lstm)]


def filter_grad(op: CPUFilterGrad, check: Checker) -> tuple[TensorType, TensorType]:
    batch, *image, channels = check.rank(op.src, 4)
    filters = check.rank(op.dest_grad, 4)[-1]
    positions = window_positions(check, image, op.kernels, op.strides, (0, 0, 0, 0), op.dilation)
    check.shape(op.dest_grad, (batch, *positions, filters))
    is_fixed = all(isinstance(count, int) and count > 0 for count in (channels, filters))
    check.that(is_fixed, "Src and DestGrad need fixed channel counts")
    check_groups(check, op.group, channels, filters)
    dest = op.src.type.with_shape((*op.kernels, channels // op.group, filters))
    # Small filters alone would be too few work items for the threads to share.
    parts = dims.minimum(dims.ceil_div(_PARTIAL_SUMS, dest.size), _MOST_PARTS)
    return dest, dest.with_shape((parts, dest.size))


def winograd_convolution(op: CPUWinogradConvolution, check: Checker) -> list[TensorType]:
    check.that(op.tile in SIDES, f"Tile must be one of {list(SIDES)}")
    check.rank(op.filter, 4)
    check.that(op.filter.type.is_static, "Filter needs fixed sizes")
    window = op.filter.type.shape_at({})[:2]
    batch, *image, channels = check.rank(op.src, 4)
    result = (batch, *window_positions(check, image, window, (1, 1), op.pads, op.dilation))
    tiling = Tiling.of(window, op.dilation, op.tile)
    check.that(tiling.is_supported, "there is no transform for this Filter and Tile")
    is_integer = op.src.type.kind.is_integer
    kinds = (ElemKind.INT16, ElemKind.INT32) if is_integer else (ElemKind.FLOAT32,) * 2
    filters = check_epilogue(check, op, dims.product(result), kinds[1])
    check.shape(op.filter, (*window, channels, filters))
    check.kind(op.filter, *(["int8", "int16"] if is_integer else ["float32"]))
    check.kind(op.transformed, str(kinds[0]))
    tiles, positions = tiling.patches(result), tiling.positions
    if is_integer:
        check.that(tiling == TILING, "integers need a dense 3x3 Filter, and a Tile of 4")
        check.equal(channels % 2, 0, "integers need an even number of channels")
        width = check.rank(op.transformed, 5)[3]
        check.that(isinstance(width, int) and width > 0, "a panel's width must be positive")
        panels = dims.ceil_div(filters, width)
        check.shape(op.transformed, (positions, panels, channels // 2, width, 2))
    else:
        _check_matrices(check, op.transformed, [positions], tiling.parts * channels, filters)
    rows = 0 if op.blockwise else rows_for(tiles)
    widths = zip(kinds, (channels, filters), strict=True)
    scratch = (TensorType(kind, (positions, rows, width)) for kind, width in widths)
    return [op.dest.type, *scratch]


def gather_columns(op: CPUGatherColumns, check: Checker) -> TensorType:
    _, steps, width, *terms = check.rank_at_least(op.data, 3)
    check.that(isinstance(width, int) and width > 0, "a panel's width must be a positive number")
    check.shape(op.data, (dims.ceil_div(op.columns, width), steps, width, *terms[:1]))
    return op.data.type.with_shape((*op.indices.type.shape, steps * dims.product(terms)))


def top_k(op: CPUTopK, check: Checker) -> tuple[TensorType, TensorType, TensorType]:
    values, indices = ordering.largest(check, op.input, op.k, op.indices)
    *rows, size = op.input.type.shape
    positions = "int32" if dims.provably_at_most(size, 2**31 - 1) else "int64"
    at_once = dims.minimum(dims.product(rows), _MOST_ROWS_SORTED_AT_ONCE)
    return values, indices, TensorType(positions, (at_once, 2, size))


def convolution_dkkc8(op: CPUConvDKKC8, check: Checker) -> TensorType:
    batch, *image, channels = check.rank(op.src, 4)
    positions = window_positions(check, image, op.kernels, op.strides, op.pads)
    blocks = check.rank(op.filter, 5)[0]
    check_groups(check, op.group, channels, 8 * blocks)
    check.shape(op.filter, (blocks, *op.kernels, channels // op.group, 8))
    check.shape(op.bias, [8 * blocks])
    return op.src.type.with_shape((batch, *positions, 8 * blocks))


def _check_formula(
    check: Checker,
    formula: Formula,
    dest: Value,
    inputs: Sequence[Value],
    skipped: int,
    reduced: int = 0,
) -> None:
    formula.verify(check)
    check.that(bool(formula.shape), "the formula needs at least one axis")
    check.length("the formula's parameter list", formula.parameters, skipped + len(inputs))
    seen_as = [formula.result.type.with_shape(formula.shape[: len(formula.shape) - reduced])]
    seen_as += (parameter.type for parameter in formula.parameters[skipped:])
    for value, type in zip((dest, *inputs), seen_as, strict=True):
        check.kind(value, str(type.kind))
        check.equal(value.type.size, type.size, f"{value} does not have the size of {type}")


def check_epilogue(
    check: Checker, op: WithEpilogue, rows: Dim, sums: ElemKind = ElemKind.FLOAT32
) -> Dim:
    """Returns the number of columns."""
    epilogue = op.epilogue
    _check_formula(check, epilogue, op.dest, op.inputs, skipped=1)
    check.kind(epilogue.parameters[0], str(sums))
    check.shape(epilogue.parameters[0], epilogue.shape)
    check.equal(dims.product(epilogue.shape[:-1]), rows, f"the epilogue must have {rows} rows")
    return epilogue.shape[-1]


def _check_matrices(
    check: Checker, rhs: Value, batch: Sequence[Dim], depth: Dim, columns: Dim
) -> None:
    if rhs.type.rank == len(batch) + 3:
        width = rhs.type.shape[-1]
        check.that(
            isinstance(width, int) and width > 0, "a panel's width must be a positive number"
        )
        check.shape(rhs, (*batch, dims.ceil_div(columns, width), depth, width))
    else:
        check.shape(rhs, (*batch, depth, columns))


def convert(op: CPUConvert, check: Checker) -> TensorType:
    for value, other in ((op.src, op.dest), (op.dest, op.src)):
        check.kind(value, "float", "integer", "bool", "quantized")
        if value.type.kind.is_quantized:
            check.kind(other, "float")
    return op.dest.type.with_shape(op.src.type.shape)


def dot_convolution(op: CPUDotConvolution, check: Checker) -> TensorType:
    batch, *image, channels = check.rank(op.src, 4)
    positions = window_positions(check, image, op.kernels, op.strides, op.pads, op.dilation)
    kind = op.src.type.kind
    filters = check_epilogue(check, op, batch * dims.product(positions), sum_kind(kind))
    groups, _, _, width, _ = check.rank(op.filter, 5)
    check.that(op.filter.type.is_static and width != 0, "Filter needs fixed sizes, and a width")
    check.kind(op.filter, *(["int8", "int16"] if kind.is_integer else ["bfloat16"]))
    check_groups(check, dims.evaluate(groups, {}), channels, filters)
    terms, depth = terms_per_word(kind), channels // groups
    has_whole_rows = groups == 1 and op.dilation[1] == 1 and set(op.pads) == {0}
    run = depth * op.kernels[1] if has_whole_rows else depth
    check.equal(run % terms, 0, f"{terms} does not divide the {run} elements of a run")
    steps, panels = (
        dims.product(op.kernels) * depth // terms,
        dims.ceil_div(filters // groups, width),
    )
    check.shape(op.filter, (groups, panels, steps, width, terms))
    return op.dest.type


def weight_only_mat_mul(op: CPUWeightOnlyMatMul, check: Checker) -> TensorType:
    rows, depth = check.rank(op.lhs, 2)
    _check_packed_weights(check, op, (), depth, check_epilogue(check, op, rows))
    return op.dest.type


def quantize_blocks(op: CPUQuantizeBlocks, check: Checker) -> tuple[TensorType, TensorType]:
    rows, depth = check.rank(op.src, 2)
    check.that(op.block_size in BLOCK_SIZES, f"BlockSize must be one of {list(BLOCK_SIZES)}")
    check.equal(depth % op.block_size, 0, f"BlockSize does not divide {depth}")
    blocks = op.src.type.with_shape((rows, depth // op.block_size, 2))
    return op.src.type.with_kind(ElemKind.INT8), blocks


def block_mat_mul(op: CPUBlockMatMul, check: Checker) -> TensorType:
    (rows, depth), (_, blocks, _) = check.rank(op.codes, 2), check.rank(op.blocks, 3)
    check.shape(op.blocks, (rows, blocks, 2))
    fits = any(depth == blocks * size and op.block_size % size == 0 for size in BLOCK_SIZES)
    check.that(fits and op.block_size > 0, "Blocks does not fit Codes and BlockSize")
    columns, stored = check_epilogue(check, op, rows), check.rank(op.weights, 4)[2]
    check.that(isinstance(stored, int) and stored > 0, "a panel's width must be a positive number")
    check.that(not op.nibbles or op.weights.type.kind is ElemKind.UINT8, "Nibbles are unsigned")
    width = stored * (1 + op.nibbles)
    panels = dims.ceil_div(columns, width)
    check.shape(op.weights, (panels, depth // 4, stored, 4))
    for parameter in filter(None, (op.scales, op.offsets)):
        check.shape(parameter, (panels, dims.ceil_div(depth, op.block_size), width))
    return op.dest.type


def gather_mat_mul(op: CPUGatherMatMul, check: Checker) -> TensorType:
    (rows, depth), (_, columns) = check.rank(op.lhs, 2), check.rank(op.dest, 2)
    check.shape(op.indices, [rows])
    _check_packed_weights(check, op, check.rank(op.weights, 4)[:1], depth, columns)
    is_scaled = op.weights.type.kind is ElemKind.FLOAT32 and bool(op.scales or op.offsets)
    check.that(not is_scaled, "float32 Weights take neither Scales nor Offsets")
    return op.lhs.type.with_shape((rows, columns))


def _check_packed_weights(
    check: Checker,
    op: CPUWeightOnlyMatMul | CPUGatherMatMul,
    matrices: Sequence[Dim],
    depth: Dim,
    columns: Dim,
) -> None:
    stored = check.rank(op.weights, len(matrices) + 3)[-1]
    check.that(isinstance(stored, int) and stored > 0, "a panel's width must be a positive number")
    check.that(op.block_size >= 1, "BlockSize must be at least 1")
    check.that(
        not op.nibbles or op.weights.type.kind is ElemKind.INT8, "Nibbles needs int8 Weights"
    )
    width = stored * (1 + op.nibbles)
    panels = (*matrices, dims.ceil_div(columns, width))
    check.shape(op.weights, (*panels, depth, stored))
    for parameter in filter(None, (op.scales, op.offsets)):
        check.shape(parameter, (*panels, dims.ceil_div(depth, op.block_size), width))
