"""Proves that a function stays inside its buffers and reads only what it has written."""

from __future__ import annotations

from typing import TYPE_CHECKING

from glowpy.errors import GlowError
from glowpy.ir.checker import Checker
from glowpy.ir.formula import Formula
from glowpy.ir.generated.memory import AllocActivation, DeallocActivation, TensorView
from glowpy.ir.initialised import TYPICAL_SIZE, Written
from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import Regions
from glowpy.ir.value import Storage, Value
from glowpy.types import dims
from glowpy.types.conditions import Condition, Requirements
from glowpy.types.dims import Dim, Expr
from glowpy.types.tensors import TensorType

if TYPE_CHECKING:
    from glowpy.ir.function import Function

_READ_ONLY = (Storage.INPUT, Storage.CONSTANT)
_WRITTEN_BEFORE_READ = (Storage.OUTPUT, Storage.ACTIVATION)


def verify(function: Function) -> Requirements:
    verifier = _Verifier(function)
    for value in function.declared:
        verifier.declare(value)
    for op in function.instructions:
        verifier.visit(op)
    verifier.finish()
    return verifier.requirements


class _Declaration:
    """A declared value as the place of an error. It is spelled out only if there is one."""

    def __init__(self, value: Value) -> None:
        self._value = value

    def __str__(self) -> str:
        return f"{self._value.storage.value} {self._value}"


class _Verifier:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.requirements = Requirements(function.requirements)
        self.regions = Regions()
        self.defined: dict[str, Value] = {}
        self.allocations: dict[Value, Instruction] = {}
        self.freed: set[Value] = set()
        self.written: dict[Value, Written] = {}
        shapes = (value.type.shape for value in function.inputs)
        names = (dims.symbol_name(size) for shape in shapes for size in shape)
        self.typical = {name: TYPICAL_SIZE for name in names if name is not None}
        """A size for each symbol that the inputs determine."""
        self.sound_types: set[TensorType] = set()

    def declare(self, value: Value) -> None:
        check = Checker(_Declaration(value), self.requirements)
        self._define(value, check)
        if value.storage in (Storage.CONSTANT, Storage.STATE):
            check.that(value.type.is_static, "its shape must not be symbolic")
        self.requirements.include(check.requirements)

    def visit(self, op: Instruction) -> None:
        check = Checker(op, self.requirements)
        for value in op.operands:
            self._check_live(value, op)
        if op.member_fields:
            for size in member_dims(op):
                self._check_bound(size, check)
        op.resolve(check)
        if isinstance(op, AllocActivation):
            check.that(op.result.storage is Storage.ACTIVATION, "it must define an activation")
            self._define(op.result, check)
            self.allocations[op.result] = op
        elif isinstance(op, TensorView):
            check.that(op.result.storage is Storage.VIEW, "it must define a view")
            self._define(op.result, check)
            self.regions.add_view(op)
        elif isinstance(op, DeallocActivation):
            if op.src not in self.allocations:
                raise GlowError(f"{op.src} is not an allocation", op)
            self.freed.add(op.src)
        else:
            self._check_accesses(op, check)
            self._check_overlaps(op, check)
        if check.requirements:
            self.requirements.include(check.requirements)

    def finish(self) -> None:
        for value, op in self.allocations.items():
            if value not in self.freed:
                hint = "add a dealloc_activation; `compile` and `tighten_lifetimes` do so for you"
                raise GlowError(f"{value} is never deallocated", op, hint)
        check = Checker(f"function {self.function.name}")
        for value in self.function.outputs:
            self._check_written(value, check, "the output {} is not written", "write all of it")
        for condition in self.function.requirements:
            self._check_bound(condition.lhs, check)
            self._check_bound(condition.rhs, check)
        self.requirements.include(check.requirements)

    def _define(self, value: Value, check: Checker) -> None:
        if value.name in self.defined:
            raise GlowError(f"{value} is defined twice", check.where)
        self.defined[value.name] = value
        if value.type not in self.sound_types:
            for size in value.type.shape:
                if isinstance(size, Expr):
                    self._check_bound(size, check)
                    check.at_most(0, size, f"{value} has a negative dimension")
            self.sound_types.add(value.type)
        if value.storage in _WRITTEN_BEFORE_READ:
            self.written[value] = Written(self.typical)

    def _check_live(self, value: Value, op: Instruction) -> None:
        if self.defined.get(value.name) is not value:
            hint = "declare or allocate it first, with this function's builder"
            raise GlowError(f"{value} is not defined here", op, hint)
        if (buffer := self.regions[value].buffer) in self.freed:
            raise GlowError(f"{buffer} has already been deallocated", op)

    def _check_bound(self, size: Dim, check: Checker) -> None:
        for name in sorted(dims.free_symbols(size).difference(self.typical)):
            hint = "a symbol takes its value from an input that has it as a whole dimension"
            raise GlowError(f"nothing determines the symbol {name!r}", check.where, hint)

    def _check_written(self, value: Value, check: Checker, problem: str, hint: str) -> None:
        """`problem` has a `{}` for the value."""
        buffer, start, end = self.regions[value]
        size = buffer.type.size
        if buffer not in self.written or size == 0 or dims.provably_at_most(end, start):
            return
        # That a view ends within its buffer is a requirement of its own.
        end = size if dims.provably_at_most(size, end) else end
        conditions = self.written[buffer].conditions_to_cover(start, end)
        if conditions is None:
            raise GlowError(problem.format(value), check.where, hint)
        for condition in conditions:
            check.require(condition, problem.format(value))

    def _check_accesses(self, op: Instruction, check: Checker) -> None:
        for value in op.reads:
            hint = "write it first, or `touch` a buffer that is filled piece by piece"
            self._check_written(value, check, "{} is read before it is written", hint)
        for value in op.writes:
            region = self.regions[value]
            storage = region.buffer.storage
            if storage in _READ_ONLY:
                raise GlowError(f"it writes to the {storage.value} {region.buffer}", op)
            if written := self.written.get(region.buffer):
                written.add(region.start, region.end)

    def _check_overlaps(self, op: Instruction, check: Checker) -> None:
        for index, (field, result) in enumerate(op.uses):
            if not field.is_result:
                continue
            region = self.regions[result]
            for other_field, other in op.uses[:index] + op.uses[index + 1 :]:
                other_region = self.regions[other]
                if not region.may_overlap(other_region):
                    continue
                if region == other_region and (field.name, other_field.name) in op.inplace_pairs:
                    continue
                first_end = dims.minimum(region.end, other_region.end)
                apart = Condition(first_end, "<=", dims.maximum(region.start, other_region.start))
                problem = f"{field.name} ({result}) overlaps {other_field.name} ({other})"
                # What only empty tensors could satisfy is a mistake, and does not wait for a call.
                is_possible = region.start != other_region.start and not apart.is_hopeless
                check.that(is_possible, problem, "write the result to a buffer of its own")
                check.require(apart, problem)


def member_dims(op: Instruction) -> list[Expr]:
    """The symbolic dimensions among the members."""
    items: list[object] = []
    for field in op.member_fields:
        member = getattr(op, field.attribute)
        if isinstance(member, tuple):
            items += member
        elif isinstance(member, TensorType):
            items += member.shape
        elif isinstance(member, Formula):
            items += member.shape
            items += (size for parameter in member.parameters for size in parameter.type.shape)
            items += (size for step in member.steps for size in member_dims(step))
        else:
            items.append(member)
    return [item for item in items if isinstance(item, Expr)]
