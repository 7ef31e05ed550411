"""Lets Ctrl-C or another thread stop a call."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial

from glowpy.support.system import start_thread

_SECONDS_PER_CHECK = 0.05

stop_check: ContextVar[Callable[[], None] | None] = ContextVar("stop_check", default=None)
"""Raises if the call that this thread is making should stop."""


def stop_if_cancelled() -> None:
    """A cancellation point, for wherever a long call returns to Python."""
    if (check := stop_check.get()) is not None:
        check()


def run_abandonably(work: Callable[[], object], held: object) -> None:
    """Run uninterruptible native code on another thread, while this one stays cancellable.

    If the call is stopped, the work goes on to its end unwatched, and keeps `held` alive till then.
    """
    if threading.current_thread() is not threading.main_thread() and stop_check.get() is None:
        work()  # Nothing could stop this thread.
        return
    is_done = threading.Event()

    def run(held: object) -> None:
        work()
        is_done.set()

    start_thread(partial(run, held), "glowpy long kernel", daemon=True)
    while not is_done.wait(_SECONDS_PER_CHECK):
        stop_if_cancelled()
