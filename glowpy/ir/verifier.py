"""Proves that a function stays inside its buffers and reads only what it has written."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from glowpy.errors import GlowError
from glowpy.ir.checker import Checker
from glowpy.ir.formula import Formula
from glowpy.ir.generated.memory import AllocActivation, DeallocActivation, TensorView
from glowpy.ir.initialised import Written
from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import Regions
from glowpy.ir.value import Storage, Value
from glowpy.types import dims
from glowpy.types.conditions import Condition, Requirements
from glowpy.types.dims import Dim, Expr
from glowpy.types.tensors import TensorType

if TYPE_CHECKING:
    from glowpy.ir.function import Function


def verify(function: Function) -> Requirements:
    verifier = _Verifier(function)
    for value in function.declared:
        verifier.define(value, Checker(f"{value.storage.value} {value}"))
    for op in function.instructions:
        verifier.visit(op)
    verifier.finish()
    return verifier.requirements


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
        self.symbols = {
            name for shape in shapes for name in map(dims.symbol_name, shape) if name is not None
        }

    def define(self, value: Value, check: Checker) -> None:
        if value.name in self.defined:
            raise GlowError(f"{value} is defined twice", check.where)
        self.defined[value.name] = value
        for size in value.type.shape:
            if isinstance(size, Expr):
                self._check_bound(size, check)
                check.at_most(0, size, f"{value} has a negative dimension")
        if value.storage in (Storage.CONSTANT, Storage.STATE):
            check.that(value.type.is_static, "its shape must not be symbolic")
        if value.storage in (Storage.OUTPUT, Storage.ACTIVATION):
            self.written[value] = Written(self.symbols)
        self.requirements.include(check.requirements)

    def visit(self, op: Instruction) -> None:
        check = Checker(op)
        for value in op.operands:
            self._check_live(value, op)
        for size in member_dims(op):
            self._check_bound(size, check)
        op.resolve(check)
        match op:
            case AllocActivation():
                check.that(op.result.storage is Storage.ACTIVATION, "it must define an activation")
                self.define(op.result, check)
                self.allocations[op.result] = op
            case TensorView():
                check.that(op.result.storage is Storage.VIEW, "it must define a view")
                self.define(op.result, check)
                self.regions.add_view(op)
            case DeallocActivation():
                check.that(op.src in self.allocations, f"{op.src} is not an allocation")
                self.freed.add(op.src)
            case _:
                self._check_accesses(op, check)
                self._check_overlaps(op, check)
        self.requirements.include(check.requirements)

    def finish(self) -> None:
        for value, op in self.allocations.items():
            if value not in self.freed:
                raise GlowError(f"{value} is never deallocated", op, "add a dealloc_activation")
        check = Checker(f"function {self.function.name}")
        for value in self.function.outputs:
            problem, hint = f"the output {value} is not written", "write all of it"
            self._check_written(value, check, problem, hint)
        for condition in self.function.requirements:
            self._check_bound(condition.lhs, check)
            self._check_bound(condition.rhs, check)
        self.requirements.include(check.requirements)

    def _check_live(self, value: Value, op: Instruction) -> None:
        if self.defined.get(value.name) is not value:
            hint = "declare or allocate it first, with this function's builder"
            raise GlowError(f"{value} is not defined here", op, hint)
        if (buffer := self.regions[value].buffer) in self.freed:
            raise GlowError(f"{buffer} has already been deallocated", op)

    def _check_bound(self, size: Dim, check: Checker) -> None:
        for name in sorted(dims.free_symbols(size) - self.symbols):
            hint = "a symbol takes its value from an input that has it as a whole dimension"
            raise GlowError(f"nothing determines the symbol {name!r}", check.where, hint)

    def _check_written(self, value: Value, check: Checker, problem: str, hint: str) -> None:
        region = self.regions[value]
        if region.buffer not in self.written:
            return
        if region.buffer.type.size == 0 or dims.provably_at_most(region.end, region.start):
            return
        # That a view ends within its buffer is a requirement of its own.
        size = region.buffer.type.size
        end = size if dims.provably_at_most(size, region.end) else region.end
        conditions = self.written[region.buffer].conditions_to_cover(region.start, end)
        check.that(conditions is not None, problem, hint)
        for condition in conditions or ():
            check.require(condition, problem)

    def _check_accesses(self, op: Instruction, check: Checker) -> None:
        for value in op.reads:
            hint = "write it first, or `touch` a buffer that is filled piece by piece"
            self._check_written(value, check, f"{value} is read before it is written", hint)
        for value in op.writes:
            region = self.regions[value]
            storage = region.buffer.storage
            if storage in (Storage.INPUT, Storage.CONSTANT):
                raise GlowError(f"it writes to the {storage.value} {region.buffer}", op)
            if written := self.written.get(region.buffer):
                written.add(region.start, region.end)

    def _check_overlaps(self, op: Instruction, check: Checker) -> None:
        for index, (field, result) in enumerate(op.uses):
            if not field.is_result:
                continue
            region = self.regions[result]
            for other_field, other in op.uses[:index] + op.uses[index + 1 :]:
                rival = self.regions[other]
                if not region.may_overlap(rival):
                    continue
                if region == rival and (field.name, other_field.name) in op.inplace_pairs:
                    continue
                first_end = dims.minimum(region.end, rival.end)
                apart = Condition(first_end, "<=", dims.maximum(region.start, rival.start))
                problem = f"{field.name} ({result}) overlaps {other_field.name} ({other})"
                # What only empty tensors could satisfy is a mistake, and does not wait for a call.
                is_possible = region.start != rival.start and not apart.is_hopeless
                check.that(is_possible, problem, "write the result to a buffer of its own")
                check.require(apart, problem)


def member_dims(op: Instruction) -> Iterator[Expr]:
    """The symbolic dimensions among the members."""
    for member in op.members.values():
        if isinstance(member, Formula):
            shapes = [member.shape, *(parameter.type.shape for parameter in member.parameters)]
            member = tuple(size for shape in shapes for size in shape) + tuple(
                size for step in member.steps for size in member_dims(step)
            )
        elif isinstance(member, TensorType):
            member = member.shape
        items = member if isinstance(member, tuple) else (member,)
        yield from (item for item in items if isinstance(item, Expr))
