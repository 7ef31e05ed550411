"""Calls a stage from compiled code: finds a plan that fits, binds it, and gives it memory.

It is in `word_compiler`'s Python.
"""

from __future__ import annotations

from glowpy.codegen.primitives import WORD, get, put
from glowpy.runtime.binding import bind
from glowpy.runtime.control.heap import stop
from glowpy.runtime.control.layout import (
    ABSENT,
    ARENA,
    ARENA_LIMIT,
    BOARD,
    CHECK_WORDS,
    CHECKS,
    DATA,
    ELEMENT_WORDS,
    ELEMENTS,
    ESCAPES,
    EXPECTED,
    EXTENTS,
    FIELD,
    FIRST_OUTPUT_BASE,
    FRAME,
    HIGHEST,
    INDEX,
    INPUTS,
    IS_BOUND,
    KIND_STEP,
    LINK,
    LINKS,
    LOWEST,
    NEEDS_OUTPUTS,
    NEEDS_PLAN,
    NEXT_LINK,
    OUTPUT_KIND,
    OUTPUT_RANK,
    OUTPUT_WORDS,
    OUTPUTS,
    PAUSED,
    RANK,
    REGISTER,
    SHAPE_REGISTERS,
    SLOT,
    SLOTS,
    SPENT,
    STAGE_STOPPED,
)
from glowpy.runtime.control.values import element, new_value, replace
from glowpy.runtime.dispatch import (
    BASES,
    FIRST_PASSED,
    LAST_STATUS,
    NEXT_ITEM,
    NEXT_STEP,
    PLAN,
    REGISTERS,
    STOPPED,
    is_before_long_item,
    walk_steps,
)
from glowpy.runtime.dispatch import BOARD as FRAME_BOARD
from glowpy.runtime.outputs import SMALLEST_RECYCLED_BYTES
from glowpy.runtime.plan import ARENA_BASE, ARENA_BYTES, FIRST_EXTENT, IS_PARALLEL
from glowpy.runtime.specialisations import SYMBOL_BITS


def call_stage(machine: int, stage: int) -> None:
    """Run a stage. This is resumable: after a stop it continues from the progress it has kept."""
    if get(machine, LINK) == 0:
        put(machine, LINK, find_link(machine, get(machine, LINKS) + WORD * stage))
    link = get(machine, LINK)
    is_new = get(machine, ARENA) == 0
    if link == 0 or (is_new and not _begin(machine, link)):
        return
    spent = walk_steps(get(link, FRAME), get(machine, SPENT) + is_new)
    if spent != STOPPED:
        put(machine, SPENT, spent)
        put(machine, LINK, 0)
        replace(machine, machine + WORD * ARENA, 0)
    elif get(get(link, FRAME), LAST_STATUS) or is_before_long_item(get(link, FRAME), 0, 0, 0):
        stop(machine, STAGE_STOPPED, 0, 0)
    else:
        stop(machine, PAUSED, 0, 0)


def find_link(machine: int, head: int) -> int:
    before, link = head, get(head, NEXT_LINK)
    while link != 0 and not (_has_forms(get(machine, SLOTS), link) and _binds(machine, link)):
        before, link = link, get(link, NEXT_LINK)
    if link == 0:
        return stop(machine, NEEDS_PLAN, 0, 0)
    if before != head:
        put(before, NEXT_LINK, get(link, NEXT_LINK))
        put(link, NEXT_LINK, get(head, NEXT_LINK))
        put(head, NEXT_LINK, link)
    return link


def _has_forms(slots: int, link: int) -> int:
    check = get(link, CHECKS)
    while get(check, SLOT) != ABSENT:
        value = get(slots, get(check, SLOT))
        if value == 0 or get(value, get(check, FIELD)) != get(check, EXPECTED):
            return 0
        check += WORD * CHECK_WORDS
    return 1


def _binds(machine: int, link: int) -> int:
    """Whether the link's plan binds to the inputs. The last binding is kept if no size changed."""
    slots, frame = get(machine, SLOTS), get(link, FRAME)
    registers, register, input = get(frame, REGISTERS), FIRST_EXTENT, get(link, INPUTS)
    while get(input, SLOT) != ABSENT:
        tensor = get(slots, get(input, SLOT))
        for axis in range(get(tensor, RANK)):
            _set_size(link, registers, register + axis, get(tensor, EXTENTS + axis))
        register, input = register + get(tensor, RANK), input + WORD
    row = get(link, ELEMENTS)
    while get(row, SLOT) != ABSENT:
        word = element(get(slots, get(row, SLOT)), get(row, INDEX))
        if word < get(row, LOWEST) or word > get(row, HIGHEST):
            return 0
        if get(row, REGISTER) != 0:
            _set_size(link, registers, get(row, REGISTER), word & SYMBOL_BITS)
        row += WORD * ELEMENT_WORDS
    if not get(link, IS_BOUND):
        is_bound = bind(get(frame, PLAN), registers, 0, 0) == 0
        put(link, IS_BOUND, is_bound and get(registers, ARENA_BYTES) <= get(link, ARENA_LIMIT))
    return get(link, IS_BOUND)


def _set_size(link: int, registers: int, register: int, size: int) -> None:
    if get(registers, register) != size:
        put(registers, register, size)
        put(link, IS_BOUND, 0)


def _begin(machine: int, link: int) -> int:
    """Give the link's frame its inputs, its outputs and, last of all, its arena."""
    slots, frame = get(machine, SLOTS), get(link, FRAME)
    registers, base, input = get(frame, REGISTERS), get(frame, FIRST_PASSED), get(link, INPUTS)
    while get(input, SLOT) != ABSENT:
        put(frame, base, get(get(slots, get(input, SLOT)), DATA))
        base, input = base + 1, input + WORD
    base, output = get(link, FIRST_OUTPUT_BASE), get(link, OUTPUTS)
    while get(output, SLOT) != ABSENT:
        tensor = get(slots, get(output, SLOT)) or _new_output(machine, output, registers)
        if tensor == 0:
            return 0
        put(slots, get(output, SLOT), tensor)
        put(frame, base, get(tensor, DATA))
        base, output = base + 1, output + WORD * OUTPUT_WORDS
    arena = new_value(machine, 0, 0, get(registers, ARENA_BYTES))
    if arena != 0:
        put(machine, ARENA, arena)
        put(frame, BASES + ARENA_BASE, get(arena, DATA))
        put(frame, FRAME_BOARD, get(registers, IS_PARALLEL) and get(machine, BOARD))
        put(frame, NEXT_STEP, 0)
        put(frame, NEXT_ITEM, 0)
    return arena


def _new_output(machine: int, output: int, registers: int) -> int:
    rank, shape = get(output, OUTPUT_RANK), get(output, SHAPE_REGISTERS)
    tensor = output_memory(machine, output, output_bytes(output, registers))
    for axis in range(rank * (tensor != 0)):
        put(tensor, EXTENTS + axis, get(registers, get(shape, axis)))
    return tensor


def output_bytes(output: int, registers: int) -> int:
    size = get(output, OUTPUT_KIND) % KIND_STEP
    for axis in range(get(output, OUTPUT_RANK)):
        size *= get(registers, get(get(output, SHAPE_REGISTERS), axis))
    return size


def output_memory(machine: int, output: int, size: int) -> int:
    if get(output, ESCAPES) and size >= SMALLEST_RECYCLED_BYTES:
        return stop(machine, NEEDS_OUTPUTS, 0, 0)
    return new_value(machine, get(output, OUTPUT_KIND), get(output, OUTPUT_RANK), size)
