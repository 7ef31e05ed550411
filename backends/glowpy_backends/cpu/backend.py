"""The cpu back end: the way from an instruction to machine code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from glowpy.codegen.compilation import Compilation
from glowpy.codegen.kernel_cache import KernelCode, KernelSource, kernel_code
from glowpy.codegen.linker import ObjectFile
from glowpy.codegen.machines import Machine
from glowpy.compiler.backend import Argument, Launch, Limits
from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.digests import source_digest
from glowpy_backends import loops
from glowpy_backends.cpu.bodies import has_body
from glowpy_backends.cpu.passes import optimise
from glowpy_backends.cpu.passes.planes import prefers_planes
from glowpy_backends.cpu.schedules.registry import scheduled_kernels, users_kernels
from glowpy_backends.cpu.target import Target, chosen_target, target_for
from glowpy_backends.interpreter import Interpreter
from glowpy_backends.loops.digest import digest
from glowpy_backends.loops.nodes import Kernel


class CpuBackend:
    """An instruction without a schedule runs its interpreter kernel, in the same plan."""

    def __init__(self, target: Target | None = None) -> None:
        self.target = target or chosen_target()
        self.allows_winograd = True
        self._interpreter = Interpreter()
        self._earlier: dict[object, tuple[Sequence[Value], list[Launch] | None]] = {}

    def retarget(self, machine: Machine) -> None:
        self.target, self._earlier = target_for(machine), {}

    def supports(self, op: Instruction) -> bool:
        is_generated = has_body(op) or users_kernels(op, self.target) is not None
        return is_generated or self._interpreter.supports(op)

    def prefers_channels_first(self, op: Instruction, *, follows: bool, precedes: bool) -> bool:
        is_better = prefers_planes(self.target, op, follows=follows, precedes=precedes)
        return is_better and users_kernels(op, self.target) is None

    def lower(self, function: Function) -> None:
        self._lower(function, may_round=False)

    def lower_in_bfloat16(self, function: Function) -> None:
        self._lower(function, may_round=True)

    def _lower(self, function: Function, may_round: bool) -> None:
        self._earlier = {}  # It would keep the last function's constants alive.
        allows_winograd = self.allows_winograd and not self.target.spares_memory
        optimise(function, self.target, may_round, allows_winograd)

    def launches(self, op: Instruction) -> Sequence[Launch]:
        """A network repeats its layers, and scheduling one costs more than loading its code."""
        operands = op.operands
        uses = tuple((field.name, value.type, operands.index(value)) for field, value in op.uses)
        key = (type(op), repr(op.members), uses)
        if (earlier := self._earlier.get(key)) is None:
            self._earlier[key] = earlier = operands, self._scheduled(op)
        their_operands, launches = earlier
        if launches is None:
            return self._interpreter.launches(op)
        own: dict[Argument, Argument] = dict(zip(their_operands, operands, strict=True))
        return [
            replace(each, arguments=[own.get(a, a) for a in each.arguments]) for each in launches
        ]

    def listing(self, op: Instruction, form: Literal["loops", "assembly"]) -> str | None:
        if (parts := scheduled_kernels(op, self.target)) is None:
            return None
        if form == "loops":
            return "\n".join(str(part.kernel) for part in parts)
        return "\n".join(self._compilation(part.kernel).assembly() for part in parts)

    def limits(self, threads: int) -> Limits:
        from glowpy_backends.cpu.limits import measure_limits  # Only a profile needs it.

        return measure_limits(self.target, threads, self.compile)

    def compile(self, kernel: Kernel) -> ObjectFile:
        return self._compilation(kernel).result()

    def _compilation(self, kernel: Kernel) -> Compilation:
        return Compilation(_llvm_source(kernel), self.target.machine, is_optimised=True)

    def _scheduled(self, op: Instruction) -> list[Launch] | None:
        parts = scheduled_kernels(op, self.target)
        return None if parts is None else [part.launch(self._load(part.kernel)) for part in parts]

    def _load(self, kernel: Kernel) -> KernelCode | KernelSource:
        description = f"{source_digest(loops.__name__)} {digest(kernel)}"
        source = partial(_llvm_source, kernel)
        return kernel_code(description, source, self.target.machine, is_optimised=True)


def _llvm_source(kernel: Kernel) -> str:
    # A full cache needs neither.
    from glowpy_backends.loops.emitter import emit_llvm
    from glowpy_backends.loops.simplifier import simplify

    return emit_llvm(simplify(kernel))
