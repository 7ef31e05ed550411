"""Measures a call, and makes one."""

from __future__ import annotations

from glowpy.bundles.runtime.carrying import check_carried, keep_carried, take_lengths
from glowpy.bundles.runtime.layout import (
    BAD_ARGUMENT,
    BAD_SHAPE,
    BAD_VALUE,
    CALLS,
    CONTEXT_BYTES,
    EXPLANATION,
    FIRST_SLOTS,
    GIVEN_OUTPUTS,
    INPUT_COUNT,
    IS_MEASURABLE,
    LIKELY_WORKSPACE,
    MISALIGNED,
    NOT_COMPILED,
    NOT_OPEN,
    OK,
    OUTPUT_COUNT,
    OVERLAP,
    PORT_SLOT,
    PORT_SOURCE,
    PROBLEM_STATUS,
    PROBLEM_STEP,
    PROBLEM_TEXT,
    PROBLEM_WORDS,
    PROBLEMS,
    ROW_TEXTS,
    SHORT_OUTPUT,
    SHORT_WORKSPACE,
    SLOT_BYTES,
    STATE_BACKUP,
    STATE_BYTES,
    STATE_OFFSET,
    STATE_USE,
    STATE_WORDS,
    STATES,
)
from glowpy.bundles.runtime.linkage import call_kernel, put_address
from glowpy.bundles.runtime.opening import check_state, is_open
from glowpy.bundles.runtime.tensors import (
    check_buffers,
    describe_as_unknown,
    describe_outputs,
    give_outputs,
    is_computed_in_place,
    meets_ports,
    most_bytes,
    output_record,
    overlap,
    take_inputs,
)
from glowpy.bundles.runtime.threads import run_on_threads
from glowpy.codegen.primitives import WORD, get, move_bytes, put
from glowpy.runtime.binding import step_at
from glowpy.runtime.control.calling import find_link, output_bytes
from glowpy.runtime.control.heap import add_region, clear_heap
from glowpy.runtime.control.layout import (
    ABSENT,
    ARENA,
    BYTE_LIMIT,
    BYTES_IN_USE,
    DETAIL,
    ESCAPES,
    EXTENTS,
    FINISHED,
    FRAME,
    LINK,
    LINKS,
    NEEDS_MEMORY,
    NEEDS_PLAN,
    NEXT_ROW,
    NUMBER,
    OUTPUT_RANK,
    OUTPUT_WORDS,
    OUTPUTS,
    OVER_LIMIT,
    ROW_WORDS,
    ROWS,
    SHAPE_REGISTERS,
    SLOT,
    SLOTS,
    STAGE_STOPPED,
    STATUS,
)
from glowpy.runtime.control.values import footprint
from glowpy.runtime.dispatch import BASES, LAST_STATUS, NEXT_STEP, PLAN, REGISTERS
from glowpy.runtime.plan import ARENA_BYTES, ARGUMENTS_BASE, KERNEL
from glowpy.support.arrays import ALIGNMENT

NO_TEXT = WORD - 1
"""The offset of an empty text: the last byte of the file's magic word."""


def measure(context: int, inputs: int, outputs: int, workspace_bytes: int) -> int:
    status = _begin(context, inputs, outputs, 0) or _measure(context)
    if status != OK and status != SHORT_OUTPUT:
        return status
    if workspace_bytes != 0:
        put_address(workspace_bytes, 0, get(context, LIKELY_WORKSPACE))
    return OK


def run(context: int, inputs: int, outputs: int, workspace: int, size: int, state: int) -> int:
    status = _begin(context, inputs, outputs, 1) or _take_memory(context, workspace, size, state)
    status = status or take_lengths(context, state)
    if status == OK and get(context, IS_MEASURABLE):  # A call that is refused changes nothing.
        status = _measure(context) or SHORT_WORKSPACE * (size < get(context, LIKELY_WORKSPACE))
        _reset_slots(context)  # Measuring has put records into them.
    if status != OK:
        return status
    _copy_generators(context, state, 0)
    run_on_threads(context)
    status = _outcome(context) or check_carried(context) or describe_outputs(context, PORT_SLOT)
    if status == OK:
        give_outputs(context)
        keep_carried(context, state)
    else:  # So a second try draws the same numbers.
        _copy_generators(context, state, 1)
    return status


def run_items(frame: int, index: int, begin: int, end: int, worker: int) -> int:
    """Replaces `dispatch.run_items`: steps lie in the weights file, so kernels go by number."""
    kernel = get(step_at(get(frame, PLAN), index), KERNEL)
    return call_kernel(kernel, get(frame, BASES + ARGUMENTS_BASE), begin, end, worker)


def workspace_for(arena: int) -> int:
    """The workspace for this arena and the heap's sentinel, without the outputs."""
    return footprint(0, arena) + ALIGNMENT


def _begin(context: int, inputs: int, outputs: int, reads_all: int) -> int:
    if not is_open(context):
        return NOT_OPEN
    put(context, EXPLANATION, NO_TEXT)
    if (inputs == 0 and get(context, INPUT_COUNT)) or (outputs == 0 and get(context, OUTPUT_COUNT)):
        return BAD_ARGUMENT
    put(context, GIVEN_OUTPUTS, outputs)
    put(context, NEXT_ROW, 0)
    put(context, LINK, 0)
    put(context, ARENA, 0)
    _reset_slots(context)
    return take_inputs(context, inputs, reads_all)


def _reset_slots(context: int) -> None:
    move_bytes(get(context, SLOTS), get(context, FIRST_SLOTS), get(context, SLOT_BYTES))


def _take_memory(context: int, workspace: int, size: int, state: int) -> int:
    if not 0 <= size <= most_bytes() or (workspace == 0 and size > 0):
        return BAD_ARGUMENT
    if workspace % ALIGNMENT != 0:
        return MISALIGNED
    status = check_state(context, state) or check_buffers(context, workspace, size)
    if status != OK:
        return status
    held, outputs = get(context, STATE_BYTES), get(context, OUTPUT_COUNT)
    if overlap(state, held, workspace, size) or meets_ports(context, state, held, outputs):
        return OVERLAP
    own = get(context, CONTEXT_BYTES)
    if overlap(context, own, workspace, size) or overlap(context, own, state, held):
        return OVERLAP
    row = get(context, STATES)
    while get(row, STATE_USE) != 0:
        put(context + get(row, STATE_USE), 0, state + get(row, STATE_OFFSET))
        row += WORD * STATE_WORDS
    clear_heap(context, 0, 0, 0)
    put(context, BYTE_LIMIT, size - size % ALIGNMENT)
    if size >= 2 * ALIGNMENT:
        add_region(context, workspace, get(context, BYTE_LIMIT), 0)
    return OK


def _copy_generators(context: int, state: int, restores: int) -> None:
    row = get(context, STATES)
    while get(row, STATE_USE) != 0:
        generator, backup = state + get(row, STATE_OFFSET), context + get(row, STATE_BACKUP)
        if backup != context and restores:
            put(generator, 0, get(backup, 0))
        elif backup != context:
            put(backup, 0, get(generator, 0))
        row += WORD * STATE_WORDS


def _measure(context: int) -> int:
    """A measurable program has one stage at the most, which is bound here and not run."""
    if not get(context, IS_MEASURABLE):
        describe_as_unknown(context)
        return OK
    needed = 0
    if get(get(context, CALLS), 0) != 0:
        link = find_link(context, get(context, LINKS))
        if link == 0:
            return _misfit(context, 0)
        needed = _measure_stage(context, link)
    if needed > most_bytes():
        return BAD_SHAPE
    put(context, LIKELY_WORKSPACE, needed)
    return describe_outputs(context, PORT_SOURCE)


def _measure_stage(context: int, link: int) -> int:
    """Returns the workspace that it needs. The results' slots get records without data."""
    registers, output = get(get(link, FRAME), REGISTERS), get(link, OUTPUTS)
    needed = workspace_for(get(registers, ARENA_BYTES))
    while get(output, SLOT) != ABSENT:
        size = output_bytes(output, registers)
        if not is_computed_in_place(context, output, size):
            needed += footprint(get(output, OUTPUT_RANK), size)
        if get(output, ESCAPES):
            record = output_record(context, output, size)
            for axis in range(get(output, OUTPUT_RANK)):
                put(record, EXTENTS + axis, get(registers, get(get(output, SHAPE_REGISTERS), axis)))
            put(get(context, SLOTS), get(output, SLOT), record)
        output += WORD * OUTPUT_WORDS
    return needed


def _outcome(context: int) -> int:
    """Translate the reason why the machine stopped into the caller's status code."""
    reason, row = get(context, STATUS), get(context, NEXT_ROW)
    if reason == FINISHED:
        put(context, LIKELY_WORKSPACE, get(context, BYTE_LIMIT))
        return OK
    if reason == NEEDS_PLAN:
        return _misfit(context, get(get(context, ROWS), ROW_WORDS * row + NUMBER))
    put(context, EXPLANATION, get(get(context, ROW_TEXTS), row))
    if reason in (NEEDS_MEMORY, OVER_LIMIT):
        known = get(context, BYTES_IN_USE) + get(context, DETAIL)
        guess = max(known + known // 4, 2 * get(context, BYTE_LIMIT)) + 2 * ALIGNMENT
        put(context, LIKELY_WORKSPACE, min(guess, most_bytes()) // ALIGNMENT * ALIGNMENT)
        if max(known, get(context, BYTE_LIMIT) + ALIGNMENT) > most_bytes():
            return BAD_SHAPE
        return SHORT_WORKSPACE
    if reason == STAGE_STOPPED:
        _explain_step(context, get(context, LINK))
    return BAD_VALUE


def _misfit(context: int, call: int) -> int:
    put(context, EXPLANATION, get(get(context, CALLS), call))
    if get(get(context, LINKS), call) == 0:
        return NOT_COMPILED
    return BAD_SHAPE


def _explain_step(context: int, link: int) -> None:
    frame, row = get(link, FRAME), get(link, PROBLEMS)
    while get(row, PROBLEM_STATUS) != 0:
        is_its_step = get(row, PROBLEM_STEP) == get(frame, NEXT_STEP) - 1
        if is_its_step and get(row, PROBLEM_STATUS) == get(frame, LAST_STATUS):
            put(context, EXPLANATION, get(row, PROBLEM_TEXT))
        row += WORD * PROBLEM_WORDS
