"""Shape rules for the instructions on narrow operands."""

from __future__ import annotations

from glowpy.ir import dims
from glowpy.ir.checker import Checker
from glowpy.ir.kinds import ElemKind
from glowpy.ir.shapes.convolution import check_groups
from glowpy.ir.shapes.windows import window_positions
from glowpy.ir.types import TensorType
from glowpy_backends.cpu.instructions import CPUConvert, CPUDotConvolution, CPUWeightOnlyMatMul
from glowpy_backends.cpu.narrow.dots import sum_kind, terms_per_word
from glowpy_backends.cpu.shapes import check_epilogue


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
    check.equal(depth % terms, 0, f"{terms} does not divide the {depth} channels of a group")
    steps, panels = (
        dims.product(op.kernels) * (depth // terms),
        dims.ceil_div(filters // groups, width),
    )
    check.shape(op.filter, (groups, panels, steps, width, terms))
    return op.dest.type


def weight_only_mat_mul(op: CPUWeightOnlyMatMul, check: Checker) -> TensorType:
    rows, depth = check.rank(op.lhs, 2)
    columns, stored = check_epilogue(check, op, rows), check.rank(op.weights, 3)[-1]
    check.that(isinstance(stored, int) and stored > 0, "a panel's width must be a positive number")
    check.that(op.block_size >= 1, "BlockSize must be at least 1")
    check.that(
        not op.nibbles or op.weights.type.kind is ElemKind.INT8, "Nibbles needs int8 Weights"
    )
    width = stored * (1 + op.nibbles)
    panels = dims.ceil_div(columns, width)
    check.shape(op.weights, (panels, depth, stored))
    for parameter in filter(None, (op.scales, op.offsets)):
        check.shape(parameter, (panels, dims.ceil_div(depth, op.block_size), width))
    return op.dest.type
