"""The builder's binary operations that broadcast."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

from glowpy.errors import GlowError, unknown
from glowpy.graph.arrays.operands import Operand, as_values
from glowpy.graph.core_builder import CoreBuilder
from glowpy.ir.value import Value
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

Adaptor = Callable[..., Value]
"""Builds the plain instruction, given the builder and two values of one shape."""


class Binary(Protocol):
    def __call__(
        self,
        lhs: Operand,
        rhs: Operand,
        broadcast_dimensions: Sequence[int] | None = None,
        **options: Any,
    ) -> Value:
        """Broadcast as numpy does, or map the lower-ranked operand's axes as listed."""


class Broadcasting:
    """One row of the table below: a method that broadcasts its operands for an adaptor."""

    def __init__(self, adaptor: Adaptor) -> None:
        self._adaptor = adaptor

    def __get__(self, g: CoreBuilder, owner: type) -> Binary:
        return partial(self._build, g)

    def _build(
        self,
        g: CoreBuilder,
        lhs: Operand,
        rhs: Operand,
        broadcast_dimensions: Sequence[int] | None = None,
        **options: Any,
    ) -> Value:
        if not (isinstance(lhs, Value) and isinstance(rhs, Value)):
            lhs, rhs = as_values(g, lhs, rhs)
        if broadcast_dimensions is not None:
            if lhs.type.rank < rhs.type.rank:
                lhs = _spread(g, lhs, broadcast_dimensions, rhs.type.rank)
            else:
                rhs = _spread(g, rhs, broadcast_dimensions, lhs.type.rank)
        return self._adaptor(g, *g.broadcast_together(lhs, rhs), **options)


def _spread(g: CoreBuilder, value: Value, axes: Sequence[int], rank: int) -> Value:
    """`value` at a higher rank, with its own axes at the places listed."""
    axes = list(axes)
    if len(axes) != value.type.rank or axes != sorted(set(axes) & set(range(rank))):
        problem = (
            f"broadcast_dimensions={axes} does not place the axes of {value.type} in rank {rank}"
        )
        raise GlowError(problem, hint="list one axis for each of its own, in increasing order")
    sizes: dict[int, Dim] = dict(zip(axes, value.type.shape, strict=True))
    return g.reshape(value, (sizes.get(axis, 1) for axis in range(rank)))


def _compare_types(kind: ElemKind) -> tuple[str, ...]:
    """The compare types that suit a kind, with the default first."""
    if kind.is_float:
        return "FLOAT", "TOTALORDER"
    if kind.is_quantized or kind.group == "complex":
        return ("FLOAT",)
    return ("SIGNED",) if kind.dtype.kind == "i" else ("UNSIGNED",)


def _compare(
    g: CoreBuilder,
    lhs: Value,
    rhs: Value,
    *,
    direction: str,
    compare_type: str | None = None,
    name: str = "",
) -> Value:
    for kind in (lhs.type.kind, rhs.type.kind):
        if compare_type not in (None, *(suitable := _compare_types(kind))):
            problem = f"compare_type={compare_type!r} does not apply to {kind}"
            raise GlowError(problem, hint=f"use {' or '.join(suitable)}, or leave it out")
    if compare_type == "TOTALORDER":
        if lhs.type.kind is not rhs.type.kind:  # The 16-bit floats share the kind of their keys.
            raise GlowError(f"cannot compare {lhs.type} with {rhs.type}", hint="convert one")
        lhs, rhs = g.element_order_key(lhs, name=name), g.element_order_key(rhs, name=name)
    tests: dict[str, Callable[..., Value]] = {
        "EQ": partial(g.element_cmp_eq, lhs, rhs),
        "NE": partial(g.element_cmp_neq, lhs, rhs),
        "LT": partial(g.element_cmp_lt, lhs, rhs),
        "LE": partial(g.element_cmp_lte, lhs, rhs),
        "GT": partial(g.element_cmp_lt, rhs, lhs),
        "GE": partial(g.element_cmp_lte, rhs, lhs),
    }
    if direction not in tests:
        raise unknown("direction", direction, tests)
    return tests[direction](name=name)


class BroadcastingBuilder(CoreBuilder):
    """These broadcast, take numbers and arrays, and otherwise mean what their instructions do.

    `compare` takes a `direction` (EQ, NE, LT, LE, GT or GE) and a `compare_type`: FLOAT (the
    default) or TOTALORDER for floats, FLOAT for complex and quantized kinds, SIGNED for signed
    integers, and UNSIGNED for the other integers and bool.
    """

    add = Broadcasting(CoreBuilder.element_add)
    subtract = Broadcasting(CoreBuilder.element_sub)
    multiply = Broadcasting(CoreBuilder.element_mul)
    divide = Broadcasting(CoreBuilder.element_div)
    remainder = Broadcasting(CoreBuilder.element_fmod)
    power = Broadcasting(CoreBuilder.element_pow)
    max = Broadcasting(CoreBuilder.element_max)
    min = Broadcasting(CoreBuilder.element_min)
    and_ = Broadcasting(CoreBuilder.element_bitwise_and)
    or_ = Broadcasting(CoreBuilder.element_bitwise_or)
    xor = Broadcasting(CoreBuilder.element_bitwise_xor)
    shift_left = Broadcasting(CoreBuilder.element_shift_left)
    shift_right_arithmetic = Broadcasting(CoreBuilder.element_shift_right_arithmetic)
    shift_right_logical = Broadcasting(CoreBuilder.element_shift_right_logical)
    atan2 = Broadcasting(CoreBuilder.element_atan2)
    complex = Broadcasting(CoreBuilder.element_complex)
    nextafter = Broadcasting(CoreBuilder.element_next_after)
    polygamma = Broadcasting(CoreBuilder.element_polygamma)
    zeta = Broadcasting(CoreBuilder.element_zeta)
    compare = Broadcasting(_compare)
