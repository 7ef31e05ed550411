"""Lets another thread stop a call."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

stop_check: ContextVar[Callable[[], None] | None] = ContextVar("stop_check", default=None)
"""Raises if the call that this thread is making should stop."""


def stop_if_cancelled() -> None:
    """For wherever a long call comes back to Python and can be abandoned."""
    if (check := stop_check.get()) is not None:
        check()
