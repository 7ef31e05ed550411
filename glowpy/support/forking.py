"""Locks that a fork waits for.

A child has only the thread that forked. It would wait for ever on a lock that another thread held,
and would find that thread's work half done.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from weakref import WeakSet

from glowpy.support.system import at_fork

_PATIENCE_SECONDS = 0.5

_locks: WeakSet[threading.RLock] = WeakSet()
_listing = threading.RLock()
_forker = threading.local()


def fork_safe(lock: threading.RLock) -> threading.RLock:
    """Register the lock, so that every fork waits until no other thread holds it."""
    with _listing:
        _locks.add(lock)
    return lock


@contextmanager
def postponing_forks() -> Iterator[None]:
    """Make forks wait for the block, which may take foreign locks, as imports do."""
    with fork_safe(threading.RLock()):
        yield


def _take_all() -> None:
    """Acquire every lock before a fork. They nest in any order, so back off if one stays busy."""
    while True:
        with ExitStack() as taken:
            taken.enter_context(_listing)
            for lock in list(_locks):
                if not lock.acquire(timeout=_PATIENCE_SECONDS):
                    break
                taken.callback(lock.release)
            else:
                _forker.taken = taken.pop_all()
                return
        with lock:
            pass


def _release_all() -> None:
    # Nothing was taken if Ctrl-C ended the wait.
    vars(_forker).pop("taken", ExitStack()).close()


at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
