"""The worker threads. numba's own parallel layers are unsafe under `fork` and concurrent calls."""

from __future__ import annotations

import ctypes
import mmap
import os
import threading
from contextlib import suppress

from glowpy.codegen.linker import NativeCode
from glowpy.codegen.primitives import WORD
from glowpy.runtime import dispatch
from glowpy.support.forking import fork_safe

MOST_QUEUES = 32


class Pool:
    """`threads - 1` workers that last as long as the process. The caller is the other thread."""

    def __init__(self, threads: int, runtime: NativeCode) -> None:
        self._runtime, serve = runtime, runtime.function("serve")
        memory = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
        self._board = (ctypes.c_int64 * (mmap.PAGESIZE // WORD)).from_buffer(memory)
        self._board[dispatch.QUEUES] = min(threads, MOST_QUEUES)
        self.board = ctypes.addressof(self._board)
        self.pipe = os.pipe()
        self._board[dispatch.WAKE_READ_END], self._board[dispatch.WAKE_WRITE_END] = self.pipe
        libc = ctypes.CDLL(None)
        calls = {
            dispatch.READ: libc.read,
            dispatch.WRITE: libc.write,
            dispatch.YIELD: libc.sched_yield,
        }
        for field, function in calls.items():
            self._board[field] = ctypes.cast(function, ctypes.c_void_p).value or 0
        # Workers may still be spinning while Python shuts down, so none of this may ever be freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        with suppress(RuntimeError):  # If the system refuses more threads, fewer do the work.
            for worker in range(1, threads):
                arguments = (self.board, worker, 0, 0)
                threading.Thread(None, serve, f"glowpy-{worker}", arguments, daemon=True).start()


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
    """A forked child has none of its parent's threads."""
    while _pools:
        for end in _pools.popitem()[1].pipe:
            os.close(end)


os.register_at_fork(after_in_child=_forget_pools)
