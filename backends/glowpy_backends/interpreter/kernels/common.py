"""Small pieces that kernels of several families share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from glowpy.ir.instruction import Instruction
from glowpy.ir.scalars import to_element
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import HALVES
from glowpy_backends.interpreter.registry import kernel

F = TypeVar("F", bound=Callable[..., Any])
Scalar = Any
"""An element of whatever type the kernel is compiled for."""
ScalarFunctions = dict[type[Instruction], Callable[..., Scalar]]


def larger(a: Scalar, b: Scalar) -> Scalar:
    """A NaN wins."""
    return a if a > b or a != a else b


def smaller(a: Scalar, b: Scalar) -> Scalar:
    return a if a < b or a != a else b


def saturated(x: float, lowest: Scalar, highest: Scalar) -> Scalar:
    """A float64 that is not NaN, truncated to the integer type that has these limits."""
    if x <= lowest:
        return lowest
    return highest if x >= highest else type(highest)(x)


def wrap_index(index: int, size: int) -> int:
    """An index that was read from a tensor, counted from the end if it is negative."""
    if not -size <= index < size:
        raise IndexError("an index is out of range")
    return index + size if index < 0 else index


def on_integers(op: Instruction) -> bool:
    return op.reads[0].type.kind.is_integer


def lowest_of(value: Value) -> Scalar:
    dtype = value.type.dtype
    return dtype.type(-np.inf if dtype.kind == "f" else np.iinfo(dtype).min)


def highest_of(value: Value) -> Scalar:
    dtype = value.type.dtype
    return dtype.type(np.inf if dtype.kind == "f" else np.iinfo(dtype).max)


def as_stored(number: float, value: Value) -> Scalar:
    """A real number as a kernel that keeps the value's kind stores it."""
    element = to_element(number, value.type)
    assert element is not None
    # An argument's slot is too narrow for a complex number.
    return (element.view("uint16") if value.type.kind in HALVES else element.real)[()]


def wide_zero(op: Instruction) -> Scalar:
    """The start of a sum. A long one in float32 would lose digits."""
    kind = op.reads[0].type.kind
    return np.float64(0) if kind.is_float else kind.dtype.type(0)


def elementwise(
    op: type[Instruction], when: Callable[[Any], bool] | None = None
) -> Callable[[F], F]:
    """Decorator: the kernel applies this function of one or two scalars at every position."""

    def register(formula: F) -> F:
        def unary(dest: Array, src: Array) -> None:
            for i in range(dest.size):
                dest[i] = formula(src[i])

        def binary(dest: Array, lhs: Array, rhs: Array) -> None:
            for i in range(dest.size):
                dest[i] = formula(lhs[i], rhs[i])

        loop: Callable[..., None] = unary if "Src" in op.operand_names else binary
        kernel(op, when=when)(loop)
        return formula

    return register
