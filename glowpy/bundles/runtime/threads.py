"""Runs the machine: alone, with a pool, or on the caller's parallel-for.

Workers take chunks from a board, as in `dispatch`. Only targets with 64-bit pointers have
threads, so a word serves as any argument.
"""

from __future__ import annotations

from glowpy.bundles.runtime.layout import (
    BAD_ARGUMENT,
    BOARD_WORDS,
    CALLS,
    FIRST_WORKER,
    IS_OVER,
    MOST_THREADS,
    NO_THREADS,
    NOT_OPEN,
    OK,
    OWN_BOARD,
    PARALLEL_FOR,
    POOL_BOARD,
    POOL_SELF,
    POOL_THREADS,
    THREAD_COUNT,
    TICKETS,
    USER_DATA,
    WORKER_BOARD,
    WORKER_NUMBER,
    WORKER_THREAD,
    WORKER_WORDS,
)
from glowpy.bundles.runtime.linkage import address_of, c_function
from glowpy.bundles.runtime.opening import is_open
from glowpy.codegen.primitives import (
    IEEE_MODE,
    WORD,
    call,
    fetch_add,
    get,
    get_int32,
    load,
    put,
    store,
    swap_float_mode,
)
from glowpy.runtime.binding import THREADS
from glowpy.runtime.control.layout import (
    BOARD,
    FRAME,
    IS_BOUND,
    LINKS,
    NEXT_LINK,
    PAUSED,
)
from glowpy.runtime.control.machine import run_rows
from glowpy.runtime.dispatch import (
    DISCARD,
    JOB_NUMBER,
    LINE_WORDS,
    PLAN,
    QUEUES,
    SLEEP,
    WAKE,
    YIELD,
    call_listed,
    relax,
    run_chunks,
    serve,
)
from glowpy.runtime.pool import MOST_QUEUES

_pipe = c_function("pipe", "int address")
_close = c_function("close", "int int")
_create_thread = c_function("pthread_create", "int address address address address")
_join_thread = c_function("pthread_join", "int address address")
_read = address_of("read", "address int address address")
_write = address_of("write", "address int address address")
_yield = address_of("sched_yield", "int")


def start_pool(pool: int, threads: int) -> int:
    if pool == 0 or threads < 1 or threads > MOST_THREADS:
        return BAD_ARGUMENT
    put(pool, POOL_SELF, 0)
    board = _new_board(pool + WORD * POOL_BOARD, threads)
    if _pipe(board + WORD * DISCARD) != 0:
        return NO_THREADS
    _list_call(board, SLEEP, _read(), get_int32(board + WORD * DISCARD, 0))
    _list_call(board, WAKE, _write(), get_int32(board + WORD * DISCARD, 1))
    put(pool, POOL_SELF, pool)
    put(pool, POOL_THREADS, 1)
    for number in range(1, threads):
        worker = _worker_at(pool, number)
        put(worker, WORKER_BOARD, board)
        put(worker, WORKER_NUMBER, number)
        if _create_thread(worker + WORD * WORKER_THREAD, 0, _work, worker) != 0:
            stop_pool(pool)
            return NO_THREADS
        put(pool, POOL_THREADS, number + 1)
    return OK


def stop_pool(pool: int) -> None:
    """Wake and join the workers. Closing the pipe would not do: a child process may hold it."""
    if pool == 0 or get(pool, POOL_SELF) != pool:
        return
    board = _board_in(pool + WORD * POOL_BOARD)
    store(board + WORD * SLEEP, _nothing_more)
    for _ in range(1, get(pool, POOL_THREADS)):
        call_listed(board, WAKE)
    for number in range(1, get(pool, POOL_THREADS)):
        _join_thread(get(_worker_at(pool, number), WORKER_THREAD), 0)
    _close(get(board, SLEEP + 1))
    _close(get(board, WAKE + 1))
    # A context that still has the pool does all its work itself, and wakes nobody.
    store(board + WORD * WAKE, _nothing_more)
    put(pool, POOL_SELF, 0)


def use_pool(context: int, pool: int) -> int:
    if not is_open(context):
        return NOT_OPEN
    if pool == 0:
        return _use(context, 1, 0, 0)
    if get(pool, POOL_SELF) != pool:
        return BAD_ARGUMENT
    return _use(context, get(pool, POOL_THREADS), _board_in(pool + WORD * POOL_BOARD), 0)


def use_threads(context: int, threads: int, parallel_for: int, user_data: int) -> int:
    if not is_open(context):
        return NOT_OPEN
    if threads < 1 or threads > MOST_THREADS or parallel_for == 0:
        return BAD_ARGUMENT
    put(context, USER_DATA, user_data)
    return _use(context, threads, _new_board(get(context, OWN_BOARD), threads), parallel_for)


def run_on_threads(context: int) -> None:
    """The caller's threads are asked for once, and share all the steps of the call."""
    if get(context, PARALLEL_FOR) == 0:
        run_to_end(context)
    else:
        put(context, TICKETS, 0)
        put(context, IS_OVER, 0)
        threads = get(context, THREAD_COUNT)
        call(get(context, PARALLEL_FOR), get(context, USER_DATA), threads, _take_part, context)


def run_to_end(context: int) -> None:
    """The machine pauses so that Python can hear Ctrl-C, which is no concern here."""
    while run_rows(context, 0, 0, 0) == PAUSED:
        pass


def _take_part(context: int, _: int) -> None:
    """A parallel-for task. The first to arrive leads, so they may run in any order or serially."""
    worker, board = fetch_add(context + WORD * TICKETS, 1), get(context, BOARD)
    if worker == 0:
        run_to_end(context)
        store(context + WORD * IS_OVER, 1)
        return
    callers_mode, seen, spins = swap_float_mode(IEEE_MODE), 0, 0
    while not load(context + WORD * IS_OVER):
        if load(board + WORD * JOB_NUMBER) == seen:
            spins = relax(board, spins)
        else:
            seen = load(board + WORD * JOB_NUMBER)
            run_chunks(board, worker)
    swap_float_mode(callers_mode)


def _use(context: int, threads: int, board: int, parallel_for: int) -> int:
    """Binding cuts the steps for a number of threads, so every plan is bound again."""
    put(context, THREAD_COUNT, threads)
    put(context, BOARD, board)
    put(context, PARALLEL_FOR, parallel_for)
    number = 0
    while get(get(context, CALLS), number) != 0:
        link = get(get(context, LINKS), number)
        while link != 0:
            put(get(get(link, FRAME), PLAN), THREADS, threads)
            put(link, IS_BOUND, 0)
            link = get(link, NEXT_LINK)
        number += 1
    return OK


def _new_board(room: int, threads: int) -> int:
    for index in range(BOARD_WORDS):
        put(room, index, 0)
    board = _board_in(room)
    put(board, QUEUES, min(threads, MOST_QUEUES))
    put(board, YIELD, _yield())
    return board


def _list_call(board: int, field: int, function: int, descriptor: int) -> None:
    """Store in the board a call of `read` or `write` for one byte."""
    put(board, field, function)
    put(board, field + 1, descriptor)
    put(board, field + 2, board + WORD * DISCARD)
    put(board, field + 3, 1)


def _board_in(room: int) -> int:
    return room + -room % (WORD * LINE_WORDS)


def _worker_at(pool: int, number: int) -> int:
    return pool + WORD * (FIRST_WORKER + WORKER_WORDS * number)


def _work(worker: int) -> int:
    return serve(get(worker, WORKER_BOARD), get(worker, WORKER_NUMBER), 0, 0)


def _nothing_more(_: int, __: int, ___: int) -> int:
    """Stands in for `read` at the end of a file, which makes a worker exit."""
    return 0
