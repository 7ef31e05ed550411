"""A progress bar that appears only on a terminal, and only once the work has proved slow."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_PATIENCE_SECONDS = 0.5


def map_with_progress(work: Callable[[T], R], items: Sequence[T], description: str) -> list[R]:
    results: list[R] = []
    deadline = time.monotonic() + _PATIENCE_SECONDS
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    advance: Callable[[], None] | None = None
    with ExitStack() as stack:
        for item in items:
            results.append(work(item))
            if advance is not None:
                advance()
            elif is_terminal and time.monotonic() > deadline:
                advance = _show_bar(stack, description, len(results), len(items))
    return results


def _show_bar(stack: ExitStack, description: str, done: int, total: int) -> Callable[[], None]:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = stack.enter_context(bar).add_task(description, completed=done, total=total)
    return lambda: bar.advance(task)
