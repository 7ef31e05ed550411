"""The interpreter as a back end."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.compiler.backend import Launch
from glowpy.graph.lowering.expansion import expand
from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy_backends.interpreter.launching import launches_of
from glowpy_backends.interpreter.lowering import lower_one_step
from glowpy_backends.interpreter.registry import register_built_ins


class Interpreter:
    def lower(self, function: Function) -> None:
        while expand(function, lower_one_step):
            pass

    def launches(self, op: Instruction) -> Sequence[Launch]:
        register_built_ins(type(op))
        return launches_of(op)
