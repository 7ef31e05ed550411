"""Gives each instruction to the first back end that supports it, or all that it decomposes into."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, cast

from glowpy.compiler.backend import find_backend
from glowpy.compiler.callbacks import blaming
from glowpy.compiler.device import Device, takes_everything, takes_functions
from glowpy.errors import GlowError, combined
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.graph.lowering.decompositions import decompose
from glowpy.graph.lowering.expansion import Expansion, expand
from glowpy.ir.function import Function
from glowpy.ir.generated import Broadcast, Copy, Splat, Touch
from glowpy.ir.instruction import Instruction
from glowpy.ir.opaque import Opaque, hide
from glowpy.ir.regions import Regions, is_bookkeeping
from glowpy.ir.value import Value
from glowpy.ir.verifier import member_dims

Supports = Callable[[Instruction], bool]

_MOST_NESTED_DECOMPOSITIONS = 8


class Unsupported(GlowError):
    """No back end takes an instruction."""


class _Reference(Protocol):
    def expansions(self, op: Instruction) -> Sequence[Expansion]: ...


def assign(function: Function, backends: Sequence[Any], names: Sequence[str]) -> None:
    """Leaves each instruction hidden, with its back end's position as the owner.

    Copies and touches that no back end wants stay visible, since the host can do those.
    """
    tests = [_test_of(each, is_last=each is backends[-1]) for each in backends]
    for number, supports in enumerate(tests):
        hide(function, number, supports)
        while expand(function, partial(_decomposed, supports)):
            hide(function, number, supports)
    lacking = {
        (type(op), *(value.type.kind for value in op.operands)): op
        for op in function
        if not isinstance(op, Opaque | Copy | Touch) and not is_bookkeeping(op)
    }
    if lacking:
        raise combined([_unsupported(op, names) for op in lacking.values()])
    _move_fills_to_their_readers(function, tests)


def _test_of(backend: Any, is_last: bool) -> Supports:
    """A built-in back end that comes last takes the rest, and says itself what it lacks."""
    if takes_everything(backend) and (is_last or not hasattr(backend, "supports")):
        return lambda op: not isinstance(op, Touch)

    def supports(op: Instruction) -> bool:
        with blaming(op):
            is_offered = not isinstance(op, Touch) and _can_be_offered(op, backend)
            return is_offered and bool(backend.supports(op))

    return supports


def _can_be_offered(op: Instruction, backend: Any) -> bool:
    if not isinstance(backend, Device):
        return True
    if not takes_functions(backend):
        return not member_dims(op)  # A kernel gets tensors, and nothing else that varies.
    # A function cannot write to its input, so it updates a copy.
    updated = (value for field, value in op.uses if field.is_read and field.is_written)
    return all(backend.supports(Copy(Value("copy", each.type), each)) for each in updated)


def _decomposed(supports: Supports, g: Builder, op: Instruction) -> Any:
    rule = None if isinstance(op, Opaque) else _find_rule(supports, op, depth=0)
    return rule and rule(g, op)


def _find_rule(supports: Supports, op: Instruction, depth: int) -> Expansion | None:
    """One that leads, perhaps through others, to nothing but supported instructions."""
    if depth == _MOST_NESTED_DECOMPOSITIONS:
        return None
    for rule in (*cast(_Reference, find_backend("interpreter")).expansions(op), decompose):
        trial = Builder(Graph())
        if rule(trial, op) is not None and all(
            is_bookkeeping(node) or supports(node) or _find_rule(supports, node, depth + 1)
            for node in trial.graph.nodes
        ):
            return rule
    return None


def _move_fills_to_their_readers(function: Function, tests: Sequence[Supports]) -> None:
    """A splat or a broadcast is cheaper to make where it is used than to copy there."""
    regions, instructions = Regions(function.instructions), function.instructions
    readers: defaultdict[Value, set[object]] = defaultdict(set)
    for position, hidden in reversed(list(enumerate(instructions))):
        if not isinstance(hidden, Opaque):
            continue
        op, owner = hidden.revealed(), hidden.hidden_by()
        if (
            isinstance(op, Splat | Broadcast)
            and len(wanted := readers[regions[op.dest].buffer]) == 1
        ):
            (reader,) = wanted
            if tests[cast(int, reader)](op):
                instructions[position] = Opaque.of(op, owner := reader)
        for value in op.reads:
            readers[regions[value].buffer].add(owner)


def _unsupported(op: Instruction, names: Sequence[str]) -> GlowError:
    types = ", ".join(str(value.type) for value in op.reads or op.writes)
    problem = f"{type(op).__name__} of {types} is not supported by {' or '.join(names)}"
    return Unsupported(problem, op, 'let another take the rest, as in backend=[..., "cpu"]')
