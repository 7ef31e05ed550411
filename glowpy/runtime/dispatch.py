"""The compiled loop that walks a plan, and the one in which workers wait for a share of it.

Both run without the GIL, on records of int64 words that are given by their addresses. They keep to
the part of Python that `word_compiler` knows.
"""

from __future__ import annotations

from glowpy.codegen.primitives import (
    IEEE_MODE,
    WORD,
    call,
    exchange,
    fetch_add,
    get,
    load,
    pause,
    put,
    store,
    swap_float_mode,
)
from glowpy.runtime.binding import (
    ARGUMENTS,
    BURST_COST,
    LAST_PAUSE,
    STEP_COUNT,
    THREADS,
    chunks_of,
    items_per_burst,
    step_at,
)
from glowpy.runtime.plan import (
    ARGUMENT_WORDS,
    ARGUMENTS_BASE,
    ARGUMENTS_END,
    BASE,
    COST,
    FIRST_ARGUMENT,
    FLOAT_MODE,
    ITEMS,
    KERNEL,
    OFFSET,
    START,
)
from glowpy.support.arrays import ARRAY_DATA

LINE_WORDS = 8

# A frame: one call in progress. Its last bases are those of the arrays that were passed, whose
# objects follow them. The call goes on from its next step and work item.
PLAN, REGISTERS, FIRST_PASSED, PASSED, LAST_STATUS = range(5)
BOARD, TRACE, NEXT_STEP, NEXT_ITEM, BASES = range(5, 10)
STOPPED = -1

# A board, where a caller offers work to a pool. Each row is one cache line. A line for each queue
# follows, which holds how many of its chunks are unclaimed.
JOB_NUMBER, JOB_FRAME, JOB_INDEX, JOB_BEGIN, JOB_ITEMS, JOB_CHUNKS, STATUS, QUEUES = range(8)
UNFINISHED = 8
IN_USE, SLEEPERS, YIELD, CLOSED, DISCARD = range(16, 21)
# Each is a C function and its three arguments. If `SLEEP` returns `CLOSED`'s word, the worker ends.
SLEEP, WAKE = 24, 28
FIRST_QUEUE = 32

# A trace. An event is a step, a worker, and the times, of two words each, of a chunk's two ends.
CLOCK, CLOCK_ID, EVENT_COUNT, FIRST_EVENT = range(4)
EVENT_WORDS = 6

_LONG_ITEM_COST = 4 * BURST_COST
_SPINS_PER_YIELD = 64
_SPINS_BEFORE_SLEEP = 400 * _SPINS_PER_YIELD


def run_steps(frame: int, spent: int, _: int, __: int) -> int:
    """Python's entry: read the arrays' addresses, set the float mode, and `walk_steps`."""
    first_passed, passed = get(frame, FIRST_PASSED), get(frame, PASSED)
    for word in range(first_passed, first_passed + passed):
        put(frame, word, load(get(frame, word + passed) + ARRAY_DATA))
    callers_mode = swap_float_mode(IEEE_MODE)
    outcome = walk_steps(frame, spent)
    swap_float_mode(callers_mode)
    return outcome


def walk_steps(frame: int, spent: int) -> int:
    """Start or resume a call. `spent`, the work since Python last ran, is returned at the end.

    A new call counts 1, so that it pauses before a long step even if that is its first.

    Before the end it returns `STOPPED`. If the step before the next failed or is Python's to do,
    the frame then has its status. The floating-point mode is IEEE's before and after.
    """
    plan, registers, board = get(frame, PLAN), get(frame, REGISTERS), get(frame, BOARD)
    mode = IEEE_MODE
    has_pool = board != 0 and exchange(board + WORD * IN_USE, 1) == 0
    index, begin, status = get(frame, NEXT_STEP), get(frame, NEXT_ITEM), 0
    while index < get(plan, STEP_COUNT) and status == 0:
        step = step_at(plan, index)
        cost = min(get(registers, get(step, COST)), BURST_COST)
        if spent > 0 and spent + cost >= BURST_COST and index <= get(plan, LAST_PAUSE):
            break
        spent = min(spent + cost + 1, BURST_COST)
        _fill_arguments(frame, step)
        if get(step, FLOAT_MODE) != mode:
            mode = get(step, FLOAT_MODE)
            swap_float_mode(mode)
        items, chunks, threads = get(registers, get(step, ITEMS)), 1, 1
        if has_pool:
            chunks, threads = chunks_of(plan, step, registers), get(plan, THREADS)
        count = items - begin
        if index < get(plan, LAST_PAUSE):
            count = min(count, items_per_burst(step, registers) * threads)
        if min(chunks, count) > 1:
            status = share(board, frame, index, begin, count, min(chunks, count))
        elif count > 0:
            status = run_items(frame, index, begin, begin + count, 0)
        begin += count
        if begin >= items or status != 0:
            index, begin = index + 1, 0
    put(frame, NEXT_STEP, index)
    put(frame, NEXT_ITEM, begin)
    put(frame, LAST_STATUS, status)
    if has_pool:
        _set(board, IN_USE, 0)
    if mode != IEEE_MODE:
        swap_float_mode(IEEE_MODE)
    if status != 0 or index < get(plan, STEP_COUNT):
        return STOPPED
    return spent


def is_before_long_item(frame: int, _: int, __: int, ___: int) -> int:
    """Whether a call that has stopped goes on with a work item that is far too long to wait for."""
    plan, registers, index = get(frame, PLAN), get(frame, REGISTERS), get(frame, NEXT_STEP)
    if index >= get(plan, LAST_PAUSE):
        return 0
    items, cost = get(step_at(plan, index), ITEMS), get(step_at(plan, index), COST)
    return get(registers, cost) // max(get(registers, items), 1) >= _LONG_ITEM_COST


def serve(board: int, worker: int, _: int, __: int) -> int:
    """A worker's main loop: take chunks while there are any, spin briefly, then sleep."""
    seen = 0
    while True:
        spins = 0
        while spins < _SPINS_BEFORE_SLEEP:
            if _get(board, JOB_NUMBER) == seen:
                spins = relax(board, spins)
            else:
                seen, spins = _get(board, JOB_NUMBER), 0
                run_chunks(board, worker)
        # A job posted at this very moment is missed, which is harmless: its caller does it all.
        fetch_add(board + WORD * SLEEPERS, 1)
        if call_listed(board, SLEEP) == _get(board, CLOSED):
            return 0


def _fill_arguments(frame: int, step: int) -> None:
    table, registers = get(get(frame, PLAN), ARGUMENTS), get(frame, REGISTERS)
    block, first = get(frame, BASES + ARGUMENTS_BASE), get(step, FIRST_ARGUMENT)
    for index in range(first, get(step, ARGUMENTS_END)):
        argument = table + WORD * ARGUMENT_WORDS * index
        start = get(registers, get(argument, START)) + get(registers, get(argument, OFFSET))
        put(block, index - first, get(frame, BASES + get(argument, BASE)) + start)


def share(board: int, frame: int, index: int, begin: int, items: int, chunks: int) -> int:
    queues = _get(board, QUEUES)
    _set(board, JOB_FRAME, frame)
    _set(board, JOB_INDEX, index)
    _set(board, JOB_BEGIN, begin)
    _set(board, JOB_ITEMS, items)
    _set(board, JOB_CHUNKS, chunks)
    _set(board, STATUS, 0)
    _set(board, UNFINISHED, chunks)
    for number in range(queues):
        store(_queue(board, number), chunks * (number + 1) // queues - chunks * number // queues)
    _set(board, JOB_NUMBER, _get(board, JOB_NUMBER) + 1)
    if _get(board, SLEEPERS) > 0:
        for _ in range(exchange(board + WORD * SLEEPERS, 0)):
            call_listed(board, WAKE)
    run_chunks(board, 0)
    spins = 0
    while _get(board, UNFINISHED) > 0:
        spins = relax(board, spins)
    return _get(board, STATUS)


def run_chunks(board: int, worker: int) -> None:
    """Claim and run chunks until none is left.

    A worker starts with its own queue, which is the same share of every step. So it mostly reads
    what it wrote in the step before, from its own cache. It takes half of what is left at a time: a
    kernel does a long range most efficiently, and the short ones at the end balance the load.
    """
    queues, done = _get(board, QUEUES), 0
    for turn in range(queues):
        number = (worker + turn) % queues
        while load(_queue(board, number)) > 0:
            wanted = max(load(_queue(board, number)) // 2, 1)
            ticket = fetch_add(_queue(board, number), -wanted)
            if ticket <= 0:
                break
            # The job is read only after a claim, which keeps its caller from posting another.
            frame, index = _get(board, JOB_FRAME), _get(board, JOB_INDEX)
            if done == 0 and worker != 0:
                swap_float_mode(get(step_at(get(frame, PLAN), index), FLOAT_MODE))
            items, chunks = _get(board, JOB_ITEMS), _get(board, JOB_CHUNKS)
            chunk = chunks * (number + 1) // queues - ticket
            claimed = min(wanted, ticket)
            begin, end = items * chunk // chunks, items * (chunk + claimed) // chunks
            first = _get(board, JOB_BEGIN)
            status = run_items(frame, index, first + begin, first + end, worker)
            if status != 0:
                _set(board, STATUS, status)
            done += claimed
    if done > 0:
        fetch_add(board + WORD * UNFINISHED, -done)


def run_items(frame: int, index: int, begin: int, end: int, worker: int) -> int:
    trace, event = get(frame, TRACE), 0
    if trace != 0:
        number = fetch_add(trace + WORD * EVENT_COUNT, 1)
        event = trace + WORD * (FIRST_EVENT + EVENT_WORDS * number)
        put(event, 0, index)
        put(event, 1, worker)
        _read_clock(trace, event + 2 * WORD)
    kernel, status = get(step_at(get(frame, PLAN), index), KERNEL), 1
    if kernel != 0:
        status = call(kernel, get(frame, BASES + ARGUMENTS_BASE), begin, end, worker)
    if trace != 0:
        _read_clock(trace, event + 4 * WORD)
    return status


def _read_clock(trace: int, time: int) -> None:
    if get(trace, CLOCK_ID) < 0:
        call(get(trace, CLOCK), time)
    else:
        call(get(trace, CLOCK), get(trace, CLOCK_ID), time)


def call_listed(board: int, field: int) -> int:
    function, first = _get(board, field), _get(board, field + 1)
    return call(function, first, _get(board, field + 2), _get(board, field + 3))


def relax(board: int, spins: int) -> int:
    """One turn of a spin loop. Now and then it offers the core to a thread that has real work."""
    pause()
    if spins % _SPINS_PER_YIELD == _SPINS_PER_YIELD - 1:
        call(_get(board, YIELD))
    return spins + 1


def _get(board: int, field: int) -> int:
    """An atomic load, since other threads write the board's words."""
    return load(board + WORD * field)


def _set(board: int, field: int, value: int) -> None:
    store(board + WORD * field, value)


def _queue(board: int, number: int) -> int:
    return board + WORD * (FIRST_QUEUE + LINE_WORDS * number)
