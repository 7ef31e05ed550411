"""A trace's steps, in terms of the IR."""

from __future__ import annotations

from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.runtime.tracing import Trace


def function_of(trace: Trace) -> Function:
    function: Function = trace.lowered().function
    return function


def instructions_of(trace: Trace) -> list[Instruction]:
    """The instruction that each step belongs to."""
    instructions = function_of(trace).instructions
    return [instructions[origin.position] for origin in trace.plan.origins]
