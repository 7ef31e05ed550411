"""Lets a tool see a graph or a function after each pass that compiling runs on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from glowpy.checking import is_checked, verify_after
from glowpy.ir.function import Function

Watcher = Callable[[str, Any], object]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def passed(name: str, subject: object) -> None:
    """Say that the pass of this name has just run. Later passes will go on to change `subject`."""
    if is_checked() and isinstance(subject, Function):
        verify_after(name, subject)
    if (watcher := _watcher.get()) is not None:
        watcher(name, subject)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
