"""Binding, in compiled code: from the inputs' extents to every size and offset that a call needs.

One routine serves all plans by reading their tables, so no plan waits for LLVM to compile a binder
of its own. It keeps to the part of Python that `word_compiler` knows.
"""

from __future__ import annotations

from glowpy.codegen.primitives import WORD, get, product_overflows, put, sum_overflows
from glowpy.runtime.plan import (
    ADD,
    ARENA_BYTES,
    ARENA_SLOTS,
    AT_MOST,
    CHUNKS,
    COST,
    DIVIDE,
    EQUAL,
    FIRST_FUNCTION,
    FIRST_NEIGHBOUR,
    FIRST_ROW,
    IS_PARALLEL,
    IS_STACKED,
    ITEMS,
    LHS,
    MAXIMUM,
    MINIMUM,
    MODULO,
    MULTIPLY,
    NEIGHBOURS_END,
    OPCODE,
    OPERATION_WORDS,
    OVERFLOW,
    RESULT,
    RHS,
    ROW_WORDS,
    SIZE,
    SLOT,
    STEP_WORDS,
    UNEQUAL,
)
from glowpy.runtime.word_functions import call_function
from glowpy.support.arrays import ALIGNMENT

# A linked plan's header: where its tables are, and how long.
OPERATIONS, OPERATION_COUNT, ARENA, FIRST_OFFSET = range(4)
STEPS, STEP_COUNT, ARGUMENTS, LAST_PAUSE, THREADS = range(4, 9)

BURST_COST = 100_000_000
"""In cycles, the most work between two returns to Python, which must run to hear Ctrl-C."""

# In cycles, the least work that repays handing it to another thread.
CHUNK_COST = 12_000
_CHUNKS_PER_THREAD = 16
_LOWEST = -(2**63)
# No such arena can be allocated, and stopping here keeps sums of sizes from wrapping.
_HIGHEST_OFFSET = 2**61
_UNPLACED = -1


def bind(plan: int, registers: int, _: int, __: int) -> int:
    """Returns 0, or the status of the first operation that fails."""
    for index in range(get(plan, OPERATION_COUNT)):
        status = _operate(get(plan, OPERATIONS) + WORD * OPERATION_WORDS * index, registers)
        if status != 0:
            return status
    return lay_out(plan, registers, 0, 0)


def lay_out(plan: int, registers: int, _: int, __: int) -> int:
    """The second half of binding: place the arena's buffers, and count the chunks of work."""
    offsets = registers + WORD * get(plan, FIRST_OFFSET)
    put(registers, ARENA_BYTES, place(get(plan, ARENA), registers, offsets, 0))
    total, most = 0, 0
    for index in range(get(plan, STEP_COUNT)):
        step = step_at(plan, index)
        chunks = chunks_of(plan, step, registers)
        bursts = get(registers, get(step, ITEMS)) // items_per_burst(step, registers) + 1
        total, most = total + max(chunks, 1) * bursts, max(most, chunks)
    put(registers, CHUNKS, total)
    put(registers, IS_PARALLEL, most > 1)
    return 0


def place(table: int, sizes: int, offsets: int, _: int) -> int:
    """Give each slot in turn the lowest gap that its neighbours leave. Returns the arena's size.

    In a stacked table it goes above them all. `offsets` has room for three words a slot.
    """
    count, top = get(table, ARENA_SLOTS), 0
    ends, placed = offsets + WORD * count, offsets + WORD * 2 * count
    for slot in range(count):
        put(offsets, slot, _UNPLACED)
    for index in range(count):
        row = table + WORD * (FIRST_ROW + ROW_WORDS * index)
        size = (max(get(sizes, get(row, SIZE)), 0) + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
        offset = 0
        for position in range(_sort_placed(table, row, offsets, placed)):
            other = get(placed, position)
            if get(table, IS_STACKED) == 0 and get(offsets, other) - offset >= size:
                break
            offset = max(offset, get(ends, other))
        put(offsets, get(row, SLOT), offset)
        put(ends, get(row, SLOT), min(offset + size, _HIGHEST_OFFSET))
        top = max(top, get(ends, get(row, SLOT)))
    return top


def step_at(plan: int, index: int) -> int:
    return get(plan, STEPS) + WORD * STEP_WORDS * index


def chunks_of(plan: int, step: int, registers: int) -> int:
    """Into how many parts a step's work is cut for the threads."""
    if get(plan, THREADS) == 1:
        return 1
    worthwhile = get(registers, get(step, COST)) // CHUNK_COST
    if worthwhile > get(plan, THREADS):
        worthwhile -= worthwhile % get(plan, THREADS)  # Two threads gain little from three parts.
    most = get(plan, THREADS) * _CHUNKS_PER_THREAD
    return min(min(get(registers, get(step, ITEMS)), worthwhile), most)


def items_per_burst(step: int, registers: int) -> int:
    """How many of a step's work items one thread does before the call may pause."""
    items, cost = get(registers, get(step, ITEMS)), get(registers, get(step, COST))
    if cost < BURST_COST:
        return max(items, 1)
    return max(items // (cost // BURST_COST + 1), 1)


def _sort_placed(table: int, row: int, offsets: int, found: int) -> int:
    """List the row's neighbours that have been placed, lowest first. Returns how many there are."""
    count = 0
    for entry in range(get(row, FIRST_NEIGHBOUR), get(row, NEIGHBOURS_END)):
        slot = get(table, entry)
        if get(offsets, slot) != _UNPLACED:
            position = count
            while position > 0 and get(offsets, get(found, position - 1)) > get(offsets, slot):
                put(found, position, get(found, position - 1))
                position -= 1
            put(found, position, slot)
            count += 1
    return count


def _operate(operation: int, registers: int) -> int:
    opcode, result = get(operation, OPCODE), get(operation, RESULT)
    x, y = get(registers, get(operation, LHS)), get(registers, get(operation, RHS))
    if opcode == EQUAL:
        return result * (x != y)
    if opcode == UNEQUAL:
        return result * (x == y)
    if opcode == AT_MOST:
        return result * (x > y)
    value, overflows = 0, 0
    if opcode >= FIRST_FUNCTION:
        value = call_function(opcode - FIRST_FUNCTION, x, y)
    elif opcode == ADD:
        value, overflows = x + y, sum_overflows(x, y)
    elif opcode == MULTIPLY:
        value, overflows = x * y, product_overflows(x, y)
    elif opcode == MINIMUM:
        value = min(x, y)
    elif opcode == MAXIMUM:
        value = max(x, y)
    elif x == _LOWEST:  # Dividing it by -1 would trap.
        overflows = 1
    elif opcode == DIVIDE and y != 0:
        value = x // y
    elif opcode == MODULO and y != 0:
        value = x % y
    put(registers, result, value)
    return OVERFLOW * overflows
