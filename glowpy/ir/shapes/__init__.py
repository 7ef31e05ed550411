"""Shape rules, one module per family.

A rule takes an instruction and a `Checker`. It checks everything about the inputs and members that
the kernels rely on, and returns the type of each result in operand order. The same rule types a
graph's nodes and verifies a function's instructions.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, cast

from glowpy.ir.checker import Checker
from glowpy.ir.value import PENDING, Value
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType

ShapeRule = Callable[[Any, Checker], TensorType | Sequence[TensorType]]


def is_built_in(name: str) -> bool:
    """A rule of this package depends only on the members and on the operands' types."""
    return ":" not in name


@cache
def find_shape_rule(name: str) -> ShapeRule:
    """`family.rule` is in this package, and `module:function` is anywhere."""
    path = f"{__name__}.{name.replace('.', ':')}" if is_built_in(name) else name
    return cast(ShapeRule, pkgutil.resolve_name(path))


def shaped(result: Value, default: TensorType, shape: Sequence[Dim]) -> TensorType:
    """`shape` with the result's own kind if it has one, for rules that leave the kind to checks."""
    return (default if result.type is PENDING else result.type).with_shape(shape)
