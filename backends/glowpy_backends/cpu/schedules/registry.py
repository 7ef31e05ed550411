"""Attaches schedules to instructions, and finds an instruction's kernels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from glowpy.errors import GlowError, located
from glowpy.ir.instruction import Instruction
from glowpy.support.digests import is_own
from glowpy.support.environment import is_checked
from glowpy.support.extensions import note_extension
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.kernel_builder import Scheduled
from glowpy_backends.cpu.schedules.symbols import CanonicalForm
from glowpy_backends.cpu.target import Target

Schedule = Callable[[Any, Target], Scheduled | Sequence[Scheduled] | None]
S = TypeVar("S", bound=Schedule)

_BUILT_IN: dict[type[Instruction], Schedule] = {}
_USERS: defaultdict[type[Instruction], list[Schedule]] = defaultdict(list)


def schedule(*ops: type[Instruction]) -> Callable[[S], S]:
    """Decorator: the function builds these instructions' kernels in loop IR.

    It takes the instruction and the `Target`. It returns what `KernelBuilder.scheduled` gives, a
    list of those to run in order, or None to decline. The latest schedule that accepts is used,
    and a user's before any built-in schedule, body, expansion or kernel.
    """

    def register(function: S) -> S:
        for op in ops:
            if is_own(function):
                _BUILT_IN[op] = function
            else:
                _USERS[op].insert(0, function)
        note_extension(function, lambda: ops)
        return function

    if not ops or not all(isinstance(op, type) and issubclass(op, Instruction) for op in ops):
        raise GlowError("@schedule takes instruction classes", hint="write @schedule(my_ops.MyOp)")
    return register


def scheduled_kernels(op: Instruction, target: Target) -> Sequence[Scheduled] | None:
    """The kernels to call in order. None leaves the instruction to the interpreter."""
    if (parts := users_kernels(op, target)) is not None:
        return parts
    return _apply(_BUILT_IN[type(op)], op, target) if type(op) in _BUILT_IN else None


def users_kernels(op: Instruction, target: Target) -> Sequence[Scheduled] | None:
    """As for a numba kernel, 16-bit floats and quantized kinds have to be widened first."""
    if type(op) not in _USERS:
        return None
    if not all(v.type.kind is ElemKind.BOOL or number_type(v.type.kind) for v in op.operands):
        return None
    with located(op):
        found = (_apply(build, op, target) for build in _USERS[type(op)])
        return next((parts for parts in found if parts is not None), None)


def _apply(build: Schedule, op: Instruction, target: Target) -> list[Scheduled] | None:
    canonical = CanonicalForm(op)
    if (built := build(canonical.op, target)) is None:
        return None
    parts: list[Any] = list(built) if isinstance(built, list | tuple) else [built]
    if not all(isinstance(part, Scheduled) for part in parts):
        hint = "return k.scheduled(items, cost), a list of those, or None"
        raise GlowError(f"its schedule returned {built!r}", hint=hint)
    is_users = not is_own(build)
    if is_users or is_checked():
        for part in parts:
            part.verify(canonical.op)
    if is_users and is_checked():
        parts = [part.sanitized() for part in parts]
    return [canonical.restored(part) for part in parts]
