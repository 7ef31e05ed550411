"""Lets a tool see a graph or a function after each pass that compiling runs on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from glowpy.errors import GlowError
from glowpy.ir.function import Function
from glowpy.ir.opaque import in_plain_view
from glowpy.support.environment import is_checked

Watcher = Callable[[str, Any], object]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def passed(name: str, subject: object) -> None:
    """Say that the pass of this name has just run. Later passes will go on to change `subject`."""
    if is_checked() and isinstance(subject, Function):
        verify_after(name, subject)
    if (watcher := _watcher.get()) is not None:
        watcher(name, in_plain_view(subject) if isinstance(subject, Function) else subject)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def verify_after(name: str, function: Function) -> None:
    """Blames the pass of this name for what the verifier finds."""
    try:
        function.verify()
    except GlowError as error:
        where = f"after the pass {name}: {error.where}"
        raise GlowError(error.problem, where, error.hint) from None
