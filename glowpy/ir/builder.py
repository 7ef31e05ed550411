"""Builds a function one instruction at a time."""

from __future__ import annotations

from typing import Any

import numpy.typing as npt

from glowpy.errors import GlowError
from glowpy.ir.checker import Checker
from glowpy.ir.fields import Role
from glowpy.ir.function import Function
from glowpy.ir.generated import InstructionMethods, Instrument, InstrumentKind, TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.namespaces import calling_scope, is_built_in
from glowpy.ir.registry import import_installed_by_users
from glowpy.ir.value import PENDING, Storage, Value, holding
from glowpy.types.tensors import TensorType


class Builder(InstructionMethods):
    """Adds to a function, at its end or `before` one of its instructions.

    Each instruction has a method: operands first, members by keyword. Nothing is checked beyond
    the members' types until `Function.verify`, which compiling calls.
    """

    def __init__(self, function: Function, *, before: Instruction | None = None) -> None:
        if not isinstance(function, Function):
            hint = "a Graph is built with glowpy.graph.Builder"
            raise GlowError(f"expected an ir.Function, not {type(function).__name__}", hint=hint)
        if not is_built_in(calling_scope()):
            import_installed_by_users()
        self.function = function
        self._before = before

    def input(self, name: str, type: TensorType) -> Value:
        return self.function.declare(Value(name, _tensor_type(type), Storage.INPUT))

    def output(self, name: str, type: TensorType) -> Value:
        return self.function.declare(Value(name, _tensor_type(type), Storage.OUTPUT))

    def constant(self, name: str, data: npt.ArrayLike, type: TensorType | None = None) -> Value:
        """A read-only copy of `data`. Give `type` for a kind that numpy lacks, such as int8q."""
        return self.function.declare(holding(name, data, type, Storage.CONSTANT))

    def state(self, name: str, data: npt.ArrayLike, type: TensorType | None = None) -> Value:
        """A buffer that starts as `data` and keeps what each call writes to it."""
        return self.function.declare(holding(name, data, type, Storage.STATE))

    def instrument(
        self,
        operands_info: Value | None = None,
        *watched: Value,
        instr_ref: Instruction | str,
        id: int,
        instrument_kind: InstrumentKind | str | int,
        name: str = "",
    ) -> Instrument:
        """Watch an instruction: what it reads before it, and all of its operands after it."""
        if isinstance(instr_ref, Instruction):
            is_after = Instrument.instrument_kind.coerce(instrument_kind) is InstrumentKind.After
            watched = watched or tuple(
                value
                for field, value in instr_ref.uses
                if field.is_read or (is_after and not field.scratch)
            )
        return super().instrument(
            operands_info,
            *watched,
            instr_ref=str(instr_ref),
            id=id,
            instrument_kind=instrument_kind,
            name=name,
        )

    def _build(self, op: type[Instruction], /, name: str, **fields: Any) -> Any:
        if not isinstance(name, str):
            raise GlowError(f"its name must be a string, not {name!r}", op.__name__)
        defined, scratch = None, []
        for field in op.operand_fields:
            if field.role is Role.DEF:
                storage = Storage.VIEW if op is TensorView else Storage.ACTIVATION
                value_name, name = self.function.names.fresh(name or "t"), ""
                fields[field.attribute] = defined = Value(value_name, fields["ty"], storage)
            elif field.scratch and fields[field.attribute] is None:
                fields[field.attribute] = Value("scratch", PENDING)
                scratch.append(field.attribute)
        instruction = op(name=name, **fields)
        if scratch:
            instruction.resolve(Checker(instruction))
            buffers = {f: self.alloc_activation(fields[f].type, name="scratch") for f in scratch}
            instruction = instruction.clone(**buffers)
        if self._before is None:
            self.function.instructions.append(instruction)
        else:
            self.function.insert_before(self._before, instruction)
        for attribute in scratch:
            self.dealloc_activation(getattr(instruction, attribute))
        return defined or instruction


def _tensor_type(type: object) -> TensorType:
    if not isinstance(type, TensorType):
        raise GlowError(
            f"expected a type, not {type!r}", hint='write TensorType("float32", (2, 3))'
        )
    return type
