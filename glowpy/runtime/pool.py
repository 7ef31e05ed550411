"""The worker threads. numba's own parallel layers are unsafe under `fork` and concurrent calls."""

from __future__ import annotations

import ctypes
import mmap
import threading
from contextlib import suppress
from functools import partial

from glowpy.codegen.linker import NativeCode
from glowpy.codegen.primitives import WORD
from glowpy.runtime import dispatch
from glowpy.support.forking import fork_safe
from glowpy.support.system import Semaphore, at_fork, start_thread, yield_function

MOST_QUEUES = 32


class Pool:
    """`threads - 1` workers that live as long as the process. The caller is the last thread."""

    def __init__(self, threads: int, runtime: NativeCode) -> None:
        self._runtime, serve = runtime, runtime.function("serve")
        memory = mmap.mmap(-1, mmap.PAGESIZE, access=mmap.ACCESS_COPY)
        self._board = (ctypes.c_int64 * (mmap.PAGESIZE // WORD)).from_buffer(memory)
        self._board[dispatch.QUEUES] = min(threads, MOST_QUEUES)
        self.board = ctypes.addressof(self._board)
        self.semaphore = semaphore = Semaphore()
        self._board[dispatch.SLEEP : dispatch.FIRST_QUEUE] = [*semaphore.wait, *semaphore.post]
        self._board[dispatch.CLOSED] = semaphore.closed
        self._board[dispatch.YIELD] = yield_function()
        # Workers may still be spinning while Python shuts down, so none of this may ever be freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        with suppress(RuntimeError):  # If the system refuses more threads, fewer do the work.
            for worker in range(1, threads):
                work = partial(serve, self.board, worker, 0, 0)
                start_thread(work, f"glowpy-{worker}", daemon=True)


_pools: dict[int, Pool] = {}
_creating = fork_safe(threading.RLock())


def board_for(threads: int, runtime: NativeCode) -> int:
    """The board of the pool that all models with this thread count share."""
    if threads not in _pools:
        with _creating:
            if threads not in _pools:
                _pools[threads] = Pool(threads, runtime)
    return _pools[threads].board


def _forget_pools() -> None:
    """Drop the pools in a forked child, which has none of its parent's threads."""
    while _pools:
        _pools.popitem()[1].semaphore.disown()


at_fork(after_in_child=_forget_pools)
