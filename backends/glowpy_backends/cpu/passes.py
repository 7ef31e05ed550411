"""This back end's passes, in the order in which they run."""

from __future__ import annotations

from functools import partial

from glowpy.graph.builder import Builder
from glowpy.graph.expansion import expand
from glowpy.ir.function import Function
from glowpy.ir.generated import Attention
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes import remove_dead_stores, tighten_lifetimes
from glowpy.ir.value import Value
from glowpy.watching import passed
from glowpy_backends.cpu.fusion import fuse
from glowpy_backends.cpu.gradients import lower_gradient
from glowpy_backends.cpu.lowering import lower_product
from glowpy_backends.cpu.schedules import attention
from glowpy_backends.cpu.target import Target
from glowpy_backends.cpu.transposed import read_through_transposes
from glowpy_backends.interpreter.lowering import lower_one_step


def optimise(function: Function, target: Target) -> None:
    while expand(function, _lower_unscheduled):
        pass
    expand(function, lower_gradient)
    expand(function, partial(lower_product, target))
    passed("lower_products", function)
    read_through_transposes(function)
    fuse(function)
    remove_dead_stores(function)
    tighten_lifetimes(function)
    passed("fuse", function)


def _lower_unscheduled(g: Builder, op: Instruction) -> Value | tuple[Value, ...] | None:
    """The interpreter's rules, except where they would take apart what has a schedule whole."""
    is_whole = isinstance(op, Attention) and attention.can_schedule(op)
    return None if is_whole else lower_one_step(g, op)
