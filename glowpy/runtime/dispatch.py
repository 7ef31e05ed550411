"""The compiled loop that walks a plan, and the one in which workers wait for a share of it.

Both run without the GIL, on records of int64 words that are given by their addresses. They keep to
the part of Python that `word_compiler` knows.
"""

from __future__ import annotations

import time

from glowpy.codegen.primitives import (
    IEEE_MODE,
    call,
    exchange,
    fetch_add,
    load,
    pause,
    store,
    swap_float_mode,
)

WORD, LINE_WORDS = 8, 8

# A step: one row of a plan.
KERNEL, FIRST_SLOT, SLOT_COUNT, FLOAT_MODE, ITEMS, CHUNKS = range(6)
STEP_WORDS = 6

# A frame: one call in progress. A slot's value is its entry in SLOTS plus one of the bases. The
# last bases are those of the arrays that were passed, whose objects follow them.
STEPS, SLOTS, BASE_OF_SLOT, FIRST_PASSED, PASSED, LAST_STEP, BOARD, TRACE, BASES = range(9)
NO_BASE, ARGUMENTS_BASE, ARENA_BASE, FIRST_BUFFER_BASE = range(4)

# A board, where a caller offers work to a pool. Each row is one cache line. A line for each queue
# follows, which holds how many of its chunks are unclaimed.
JOB_NUMBER, JOB_FRAME, JOB_INDEX, STATUS, QUEUES = range(5)
UNFINISHED = 8
IN_USE, SLEEPERS, WAKE_READ_END, WAKE_WRITE_END, READ, WRITE, YIELD, DISCARD = range(16, 24)
FIRST_QUEUE = 24

# A trace. An event is a step, a worker, and the two `timespec`s at which a chunk began and ended.
CLOCK, EVENT_COUNT, FIRST_EVENT = range(3)
EVENT_WORDS = 6

_MONOTONIC = time.CLOCK_MONOTONIC
# numpy's C interface puts an array's address right behind the header of its object.
_ARRAY_DATA = object.__basicsize__
_SPINS_PER_YIELD = 64
_SPINS_BEFORE_SLEEP = 400 * _SPINS_PER_YIELD


def _get(record: int, field: int) -> int:
    return load(record + WORD * field)


def _set(record: int, field: int, value: int) -> None:
    store(record + WORD * field, value)


def _step(frame: int, index: int) -> int:
    return _get(frame, STEPS) + WORD * STEP_WORDS * index


def _queue(board: int, number: int) -> int:
    return board + WORD * (FIRST_QUEUE + LINE_WORDS * number)


def run_steps(frame: int, begin: int, end: int, _: int) -> int:
    """Run the steps from `begin` up to `end`. Returns the status of the first that fails, or 0."""
    first_passed, passed = _get(frame, FIRST_PASSED), _get(frame, PASSED)
    for word in range(first_passed, first_passed + passed):
        _set(frame, word, load(_get(frame, word + passed) + _ARRAY_DATA))
    mode, callers_mode = IEEE_MODE, swap_float_mode(IEEE_MODE)
    board = _get(frame, BOARD)
    has_pool = board != 0 and exchange(board + WORD * IN_USE, 1) == 0
    arguments, status = _get(frame, BASES + ARGUMENTS_BASE), 0
    slots, base_of_slot = _get(frame, SLOTS), _get(frame, BASE_OF_SLOT)
    for index in range(begin, end):
        step = _step(frame, index)
        first = _get(step, FIRST_SLOT)
        for slot in range(_get(step, SLOT_COUNT)):
            base = _get(frame, BASES + _get(base_of_slot, first + slot))
            _set(arguments, slot, base + _get(slots, first + slot))
        if _get(step, FLOAT_MODE) != mode:
            mode = _get(step, FLOAT_MODE)
            swap_float_mode(mode)
        if has_pool and _get(step, CHUNKS) > 1:
            status = _share(board, frame, index)
        elif _get(step, ITEMS) > 0:
            status = _run_items(frame, index, 0, _get(step, ITEMS), 0)
        if status != 0:
            _set(frame, LAST_STEP, index)
            break
    if has_pool:
        _set(board, IN_USE, 0)
    swap_float_mode(callers_mode)
    return status


def serve(board: int, worker: int, _: int, __: int) -> int:
    """A worker's life: take chunks while there are any, spin briefly, then sleep until woken."""
    seen = 0
    while True:
        spins = 0
        while spins < _SPINS_BEFORE_SLEEP:
            if _get(board, JOB_NUMBER) == seen:
                spins = _relax(board, spins)
            else:
                seen, spins = _get(board, JOB_NUMBER), 0
                _run_chunks(board, worker)
        # A job posted at this very moment is missed, which is harmless: its caller does it all.
        fetch_add(board + WORD * SLEEPERS, 1)
        if call(_get(board, READ), _get(board, WAKE_READ_END), board + WORD * DISCARD, 1) == 0:
            return 0


def _share(board: int, frame: int, index: int) -> int:
    chunks, queues = _get(_step(frame, index), CHUNKS), _get(board, QUEUES)
    _set(board, JOB_FRAME, frame)
    _set(board, JOB_INDEX, index)
    _set(board, STATUS, 0)
    _set(board, UNFINISHED, chunks)
    for number in range(queues):
        store(_queue(board, number), chunks * (number + 1) // queues - chunks * number // queues)
    _set(board, JOB_NUMBER, _get(board, JOB_NUMBER) + 1)
    if _get(board, SLEEPERS) > 0:
        for _ in range(exchange(board + WORD * SLEEPERS, 0)):
            call(_get(board, WRITE), _get(board, WAKE_WRITE_END), board + WORD * DISCARD, 1)
    _run_chunks(board, 0)
    spins = 0
    while _get(board, UNFINISHED) > 0:
        spins = _relax(board, spins)
    return _get(board, STATUS)


def _run_chunks(board: int, worker: int) -> None:
    """Claim and run chunks until none is left.

    A worker starts with its own queue, which is the same share of every step. So it mostly reads
    what it wrote in the step before, from its own cache.
    """
    queues, done = _get(board, QUEUES), 0
    for turn in range(queues):
        number = (worker + turn) % queues
        while load(_queue(board, number)) > 0:
            ticket = fetch_add(_queue(board, number), -1)
            if ticket <= 0:
                break
            # The job is read only after a claim, which keeps its caller from posting another.
            frame, index = _get(board, JOB_FRAME), _get(board, JOB_INDEX)
            step = _step(frame, index)
            if done == 0 and worker != 0:
                swap_float_mode(_get(step, FLOAT_MODE))
            items, chunks = _get(step, ITEMS), _get(step, CHUNKS)
            chunk = chunks * (number + 1) // queues - ticket
            begin, end = items * chunk // chunks, items * (chunk + 1) // chunks
            status = _run_items(frame, index, begin, end, worker)
            if status != 0:
                _set(board, STATUS, status)
            done += 1
    if done > 0:
        fetch_add(board + WORD * UNFINISHED, -done)


def _run_items(frame: int, index: int, begin: int, end: int, worker: int) -> int:
    kernel, arguments = _get(_step(frame, index), KERNEL), _get(frame, BASES + ARGUMENTS_BASE)
    trace = _get(frame, TRACE)
    if trace == 0:
        return call(kernel, arguments, begin, end, worker)
    event = trace + WORD * (FIRST_EVENT + EVENT_WORDS * fetch_add(trace + WORD * EVENT_COUNT, 1))
    _set(event, 0, index)
    _set(event, 1, worker)
    call(_get(trace, CLOCK), _MONOTONIC, event + 2 * WORD)
    status = call(kernel, arguments, begin, end, worker)
    call(_get(trace, CLOCK), _MONOTONIC, event + 4 * WORD)
    return status


def _relax(board: int, spins: int) -> int:
    """One turn of a spin loop. Now and then it offers the core to a thread that has real work."""
    pause()
    if spins % _SPINS_PER_YIELD == _SPINS_PER_YIELD - 1:
        call(_get(board, YIELD))
    return spins + 1
