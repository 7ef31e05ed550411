"""What the instructions on narrow operands mean, in terms of the shared ones."""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.ir import dims
from glowpy.ir.kinds import ElemKind
from glowpy.ir.value import Value
from glowpy_backends.cpu.instructions import CPUConvert, CPUDotConvolution, CPUWeightOnlyMatMul
from glowpy_backends.cpu.meanings import apply_formula, unpacked
from glowpy_backends.interpreter.lowering import convert
from glowpy_backends.interpreter.registry import expands


@expands(CPUConvert)
def conversion(g: Builder, op: CPUConvert) -> Value:
    return convert(g, op.src, op.dest.type)


@expands(CPUDotConvolution)
def dot_convolution(g: Builder, op: CPUDotConvolution) -> Value:
    """Sums of integers are exact in float64, and wrap on their way from int64 to int32."""

    def converted(value: Value, kind: ElemKind) -> Value:
        return convert(g, value, value.type.with_kind(kind))

    is_integer = op.src.type.kind.is_integer
    wide, filters = ElemKind.FLOAT64 if is_integer else ElemKind.FLOAT32, op.epilogue.shape[-1]
    groups, panels, steps, width, terms = op.filter.type.shape
    by_term = g.transpose(op.filter, shuffle=(0, 1, 2, 4, 3))
    by_term = g.reshape(by_term, (groups, panels, steps * terms, width))
    by_filter = g.transpose(unpacked(g, by_term, filters // groups), shuffle=(0, 2, 1))
    filter = g.reshape(by_filter, (filters, *op.kernels, op.src.type.shape[-1] // groups))
    sums = g.convolution(
        converted(op.src, wide),
        converted(filter, wide),
        g.splat(filter.type.with_kind(wide).with_shape([filters]), value=0),
        group=dims.evaluate(groups, {}),
        **{
            name: member
            for name, member in op.members.items()
            if name not in ("epilogue", "guarded")
        },
    )
    if is_integer:
        sums = converted(converted(sums, ElemKind.INT64), ElemKind.INT32)
    return apply_formula(g, op.epilogue, (sums, *op.inputs), op.dest)


@expands(CPUWeightOnlyMatMul)
def weight_only_mat_mul(g: Builder, op: CPUWeightOnlyMatMul) -> Value:
    panels = op.weights
    if op.nibbles:
        four = g.full_like(panels, 4)
        at_top = g.concat(g.element_shift_left(panels, four), panels, axis=2)
        panels = g.element_shift_right_arithmetic(at_top, g.full_like(at_top, 4))
    columns = op.epilogue.shape[-1]
    scales, offsets = (v and unpacked(g, v, columns) for v in (op.scales, op.offsets))
    product = g.weight_only_mat_mul(
        op.lhs, unpacked(g, panels, columns), scales, offsets, block_size=op.block_size
    )
    return apply_formula(g, op.epilogue, (product, *op.inputs), op.dest)
