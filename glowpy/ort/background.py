"""The threads on which `run_async` runs."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

from glowpy.support.system import at_fork, usable_cores

Callback = Callable[[list[Any], Any, str], None]
"""Takes the outputs, the caller's own data, and an error's text or ""."""


def start(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    def work() -> None:
        try:
            outputs, failure = run(), ""
        except Exception as error:  # Whoever waits for the callback must hear of any.
            outputs, failure = [], str(error) or repr(error)
        callback(outputs, user_data, failure)

    # Asking for the result logs what the callback raised.
    _executor().submit(work).add_done_callback(Future.result)


@cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(usable_cores(), 2), "glowpy-async")


at_fork(after_in_child=_executor.cache_clear)
