"""Lowers an integer matmul whose right operand or its zero points are only known at run time.

    sum((a - za) * (b - zb)) = sum(a * b) - za * sum(b) - zb * (sum(a) - K * za)

So the bytes are multiplied as they are. Their totals are products with ones, on the same kernel.
"""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.generated import IntegerMatMul
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.layout.dots import dots_of, terms_per_word
from glowpy_backends.cpu.layout.tiles import choose_tile
from glowpy_backends.cpu.passes.conversions import converted, recoded, recoding_shift
from glowpy_backends.cpu.passes.matmul import extended, plain_epilogue
from glowpy_backends.cpu.passes.packing import with_zeros_up_to
from glowpy_backends.cpu.target import Target


def lower_fed_integer_product(target: Target, g: Builder, op: Instruction) -> Value | None:
    if not isinstance(op, IntegerMatMul) or op.dest.type.size == 0:
        return None
    a, b, za, zb = op.reads

    def centred(kind: ElemKind) -> list[Value]:
        return [
            g.subtract(converted(g, x, kind), converted(g, z, kind)) for x, z in ((a, za), (b, zb))
        ]

    if not b.type.is_static or b.type.size == 0:
        return g.mat_mul(*centred(ElemKind.INT32))
    dot = next(dot for dot in dots_of(target) if dot.left.is_integer and not dot.fallback)
    if dot.left is ElemKind.INT16:
        a, b = centred(dot.left)
        return _multiplied(g, a, _packed(target, g, b), b)
    a, za = (recoded(g, x, dot.left) for x in (a, za))
    b, zb = (recoded(g, x, dot.right) for x in (b, zb))
    depth, panels = b.type.shape[0], _packed(target, g, b)
    sums, wide_za = _multiplied(g, a, panels, b), converted(g, za, ElemKind.INT32)
    if not _is_zero(op.reads[2], dot.left):
        ones = g.splat(a.type.with_shape((1, depth)), value=1)
        sums = g.subtract(sums, g.multiply(wide_za, _multiplied(g, ones, panels, b)))
    if not _is_zero(op.reads[3], dot.right):
        ones = g.splat(b.type.with_shape((depth, 1)), value=1)
        totals = _multiplied(g, a, _packed(target, g, ones), ones)
        totals = g.subtract(totals, g.multiply(wide_za, g.full_like(wide_za, depth)))
        sums = g.subtract(sums, g.multiply(totals, converted(g, zb, ElemKind.INT32)))
    return sums


def _is_zero(zero_points: Value, kind: ElemKind) -> bool:
    """Once they are recoded."""
    data = constant_data(zero_points)
    return data is not None and bool((data == -recoding_shift(zero_points, kind)).all())


def _packed(target: Target, g: Builder, matrix: Value) -> Value:
    terms, width = terms_per_word(matrix.type.kind), choose_tile(target, matrix.type.shape[1]).width
    whole = with_zeros_up_to(g, matrix, (terms, width))
    depth, columns = whole.type.shape
    split = g.reshape(whole, (1, depth // terms, terms, columns // width, width))
    return g.transpose(split, shuffle=(0, 3, 1, 4, 2))


def _multiplied(g: Builder, lhs: Value, panels: Value, matrix: Value) -> Value:
    """`panels` is the packed `matrix`."""
    lhs = with_zeros_up_to(g, lhs, (1, panels.type.shape[-1]))
    rows, depth = lhs.type.shape
    result = TensorType(ElemKind.INT32, (rows, matrix.type.shape[1]))
    return extended(g).cpu_dot_convolution(
        g.reshape(lhs, (rows, 1, 1, depth)),
        panels,
        dest_type=result,
        kernels=(1, 1),
        epilogue=plain_epilogue(result),
    )
