"""Runs named passes, and lets a tool see the graph or the function after each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from glowpy.errors import GlowError
from glowpy.ir.function import Function
from glowpy.ir.opaque import in_plain_view
from glowpy.support.context import setting
from glowpy.support.environment import is_checked

Watcher = Callable[[str, Any], object]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


class Verifiable(Protocol):
    def verify(self) -> object: ...


class NamedPass(NamedTuple):
    name: str
    run: Callable[[Any], Any]
    """Takes a graph or a function. It edits that and returns None, or returns its successor."""


def run_passes(passes: Iterable[NamedPass], subject: Any) -> Any:
    for name, run in passes:
        successor = run(subject)
        subject = subject if successor is None else successor
        passed(name, subject)
    return subject


def passed(name: str, subject: Verifiable) -> None:
    """Say that the pass of this name has just run. Later passes will go on to change `subject`."""
    if is_checked():
        verify_after(name, subject)
    if (watcher := _watcher.get()) is not None:
        watcher(name, in_plain_view(subject) if isinstance(subject, Function) else subject)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    with setting(_watcher, watcher):
        yield


def verify_after(name: str, subject: Verifiable) -> None:
    """Blames the pass of this name for what the verifier finds."""
    try:
        subject.verify()
    except GlowError as error:
        where = f"after the pass {name}: {error.where}"
        raise GlowError(error.problem, where, error.hint) from None
