"""Shape rules for buffers and views."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.memory import AllocActivation, Splat, TensorView
from glowpy.ir.scalars import to_element
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType


def allocation(op: AllocActivation, check: Checker) -> TensorType:
    return op.ty


def view_start(op: TensorView) -> Dim:
    """The flat position in Src of the view's first element."""
    if not op.offsets:
        return 0
    return sum(a * b for a, b in zip(op.offsets, op.src.type.strides, strict=True))


def view(op: TensorView, check: Checker) -> TensorType:
    if op.offsets:
        check.length("Offsets", op.offsets, op.src.type.rank)
    for offset in op.offsets:
        check.at_most(0, offset, "an offset is negative")
    check.that(op.ty.kind is op.src.type.kind, f"a view of {op.src} must keep its element kind")
    check.at_most(view_start(op) + op.ty.size, op.src.type.size, f"the view is outside {op.src}")
    return op.ty


def splat(op: Splat, check: Checker) -> TensorType:
    type = op.dest.type
    if isinstance(op.value, int | float):
        fits = to_element(op.value, type) is not None
        check.that(fits, f"{type.kind} cannot hold {op.value}")
    else:
        check.kind(op.dest, "float", "integer", "bool")
    return type
