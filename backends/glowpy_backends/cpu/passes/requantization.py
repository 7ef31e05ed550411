"""Selects cheaper steps for the quantizations in fused formulas. Every result keeps its bits.

The epilogue of a small integer layer takes longer than its sums. Most of that is the rounding and
the saturating conversion, which here become a clamp and one addition.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from glowpy.graph.constant_views import constant_data
from glowpy.ir import generated as ops
from glowpy.ir.formula import Formula
from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.ir.scalars import to_element
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.instructions import CPUConvert, CPUElementwise
from glowpy_backends.cpu.shapes import WithEpilogue

_SMALL_INTEGERS = (ElemKind.INT8, ElemKind.UINT8, ElemKind.INT16, ElemKind.UINT16)
_ROUNDER = 1.5 * 2**23
"""Adding it rounds a small float32 to a whole number, which the sum's low bits then hold."""
_SURELY_FINITE = 1e38


def simplify_requantization(function: Function) -> None:
    for position, op in enumerate(function.instructions):
        if not isinstance(op, CPUElementwise | WithEpilogue):
            continue
        for name, member in op.members.items():
            if isinstance(member, Formula) and any(map(_makes_integers, member.steps)):
                simpler = _Simplifier(member, op.inputs).formula()
                function.instructions[position] = op.clone(**{name: simpler})


def _makes_integers(step: Instruction) -> bool:
    return (
        isinstance(step, CPUConvert)
        and step.src.type.kind.is_float
        and step.dest.type.kind.is_integer
    )


class _Simplifier:
    def __init__(self, formula: Formula, inputs: Sequence[Value]) -> None:
        """`inputs` are the operands that the formula's last parameters stand for."""
        self._formula = formula
        self._steps: dict[Value, Instruction] = {}
        self._operands = dict(zip(reversed(formula.parameters), reversed(inputs), strict=False))
        self._whole: dict[Value, tuple[Value, float]] = {}
        """Quantized values, of any type, as a sum with `_ROUNDER` and what to take off it."""
        self._magnitudes: dict[Value, float] = {}

    def formula(self) -> Formula:
        replaced: dict[Value, Value] = {}
        for old in self._formula.steps:
            step = old.clone(replaced)
            replaced[old.writes[0]] = self._rewritten(step) or self._copied(step)
        result = replaced[self._formula.result]
        if result not in self._steps:
            result = self._add(ops.Copy, result.type.kind, result)
        needed, steps = {result}, list[Instruction]()
        for value, step in reversed(self._steps.items()):
            if value in needed:
                needed.update(step.reads)
                steps.insert(0, step)
        for number, step in enumerate(steps, len(self._formula.parameters)):
            step.writes[0].name = str(number)
        return Formula(self._formula.shape, self._formula.parameters, tuple(steps))

    def _rewritten(self, step: Instruction) -> Value | None:
        kind = step.writes[0].type.kind
        match step:
            case CPUConvert(src=src) if kind is ElemKind.FLOAT32:
                inner = self._steps.get(src)
                if isinstance(inner, CPUConvert) and inner.exact and inner.src.type.kind is kind:
                    self._magnitudes[inner.src] = self._magnitude(src)
                    return inner.src
                return self._as_float(*self._whole[src]) if src in self._whole else None
            case CPUConvert(src=src) if kind in _SMALL_INTEGERS:
                return self._quantized(src, kind) if src.type.kind is ElemKind.FLOAT32 else None
            case ops.ElementSub(lhs=lhs, rhs=rhs) if (
                kind is ElemKind.FLOAT32 and lhs in self._whole
            ):
                if (zero_point := self._zero_point(rhs)) is not None:
                    shifted, excess = self._whole[lhs]
                    return self._as_float(shifted, excess + zero_point)
        return None

    def _quantized(self, value: Value, kind: ElemKind) -> Value | None:
        """`round(x) + zero_point`, converted to `kind`."""
        step, zero_point = self._steps.get(value), 0
        if isinstance(step, ops.ElementAdd) and (found := self._zero_point(step.rhs)) is not None:
            step, zero_point = self._steps.get(step.lhs), found
        lowest, highest = kind.limits
        if not isinstance(step, ops.ElementRound) or not lowest <= zero_point <= highest:
            return None
        is_finite = self._magnitude(x := step.src) < _SURELY_FINITE
        if lowest != 0 and not is_finite:
            return None  # NaN must give 0, and the clamp would make it the lowest value.
        low, high = lowest - zero_point, highest - zero_point
        if is_finite and isinstance(clip := self._steps.get(x), ops.Relu | ops.Clip):
            ends = (clip.min, clip.max) if isinstance(clip, ops.Clip) else (0, math.inf)
            if ends[0] <= ends[1]:
                x, (low, high) = clip.src, np.clip(ends, low, high).tolist()
        real = ElemKind.FLOAT32
        shifted = self._add(
            ops.ElementAdd, real, self._clamped(x, low, high), self._splat(_ROUNDER)
        )
        result = self._add(CPUConvert, kind, self._add(ops.BitCast, ElemKind.INT32, shifted))
        if zero_point:
            result = self._add(ops.ElementAdd, kind, result, self._splat(zero_point, kind))
        self._whole[result] = shifted, _ROUNDER - zero_point
        return result

    def _clamped(self, x: Value, low: float, high: float) -> Value:
        """Unlike Clip's, these bounds are passed to the kernel, so that layers can share it."""
        floor, ceiling = self._splat(low), self._splat(high)
        is_above = self._add(ops.ElementCmpLT, ElemKind.BOOL, floor, x)
        x = self._add(ops.ElementSelect, ElemKind.FLOAT32, is_above, x, floor)
        is_below = self._add(ops.ElementCmpLT, ElemKind.BOOL, x, ceiling)
        return self._add(ops.ElementSelect, ElemKind.FLOAT32, is_below, x, ceiling)

    def _as_float(self, shifted: Value, excess: float) -> Value:
        result = self._add(ops.ElementSub, ElemKind.FLOAT32, shifted, self._splat(excess))
        self._whole[result], self._magnitudes[result] = (shifted, excess), 2.0**24
        return result

    def _number(self, value: Value) -> float | None:
        step = self._steps.get(value)
        if not isinstance(step, ops.Splat) or not isinstance(step.value, int | float):
            return None
        element = to_element(step.value, step.dest.type)
        return None if element is None else float(element)

    def _zero_point(self, value: Value) -> int | None:
        number = self._number(value)
        return (
            int(number) if number is not None and abs(number) < 2**16 and number % 1 == 0 else None
        )

    def _magnitude(self, value: Value) -> float:
        """A bound on its size. It is infinite where the value may not be finite."""
        if value not in self._magnitudes:
            self._magnitudes[value] = self._bound(value)
        return self._magnitudes[value]

    def _bound(self, value: Value) -> float:
        if value.type.kind.is_integer:
            return 2.0**value.type.kind.bits
        if value.type.kind is not ElemKind.FLOAT32:
            return math.inf
        match self._steps.get(value):
            case None if value in self._operands:
                data = constant_data(self._operands[value])
                bound = math.inf if data is None else float(np.abs(data).max(initial=0))
            case ops.Splat() if (number := self._number(value)) is not None:
                bound = abs(number)
            case CPUConvert(src=src) | ops.Relu(src=src):
                bound = self._magnitude(src)
            case ops.Clip() as clip if clip.min <= clip.max:
                bound = self._magnitude(clip.src) + max(clip.min, -clip.max, 0)
            case ops.ElementAdd(lhs=lhs, rhs=rhs) | ops.ElementSub(lhs=lhs, rhs=rhs):
                bound = self._magnitude(lhs) + self._magnitude(rhs)
            case ops.ElementMul(lhs=lhs, rhs=rhs):
                bound = self._magnitude(lhs) * self._magnitude(rhs)
            case ops.ElementDiv(lhs=lhs, rhs=rhs) if divisor := self._number(rhs):
                bound = self._magnitude(lhs) / abs(divisor)
            case _:
                bound = math.inf
        return bound if bound < _SURELY_FINITE else math.inf

    def _splat(self, number: float, kind: ElemKind = ElemKind.FLOAT32) -> Value:
        return self._add(ops.Splat, kind, value=number)

    def _add(self, op: Any, kind: ElemKind, *inputs: Value, **members: object) -> Value:
        result = Value("", TensorType(kind, ()))
        self._steps[result] = op(result, *inputs, **members)
        return result

    def _copied(self, step: Instruction) -> Value:
        result = Value("", step.writes[0].type)
        self._steps[result] = step.clone({step.writes[0]: result})
        return result
