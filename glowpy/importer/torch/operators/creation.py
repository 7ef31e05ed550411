"""Operators that make a tensor of a given type."""

from __future__ import annotations

from glowpy.importer.decompositions.positions import positions
from glowpy.importer.torch.builder import AtenBuilder, Operand
from glowpy.importer.torch.operators.elementwise import scaled
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind


@imports("zeros", "zeros_like", "new_zeros", "empty.memory_format", "empty_like", "new_empty")
@imports("empty_strided", "new_empty_strided", "empty_permuted")
def zeros(g: AtenBuilder, *_: object) -> Value:
    return g.operand(0)


@imports("ones", "ones_like", "new_ones")
def ones(g: AtenBuilder, *_: object) -> Value:
    return g.operand(1)


@imports("full", "full_like", "new_full", "fill", "scalar_tensor")
def full(g: AtenBuilder, *arguments: Operand) -> Value:
    return g.operand(arguments[-1])


@imports("arange")
def count_up(g: AtenBuilder, end: Operand) -> Value:
    return positions(g, g.result.size)


@imports("arange.start", "arange.start_step")
def arange(g: AtenBuilder, start: Operand, end: Operand, step: Operand = 1) -> Value:
    kind, shape = ElemKind.FLOAT64 if g.result.kind.is_float else ElemKind.INT64, g.result.shape
    numbers = scaled(g, positions(g, g.result.size, kind=kind), step)
    return numbers if start == 0 else g.element_add(numbers, g.operand(start, kind, shape))
