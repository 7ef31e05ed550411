"""Pauses the cycle collector, whose walks over a growing heap take a quarter of a compilation."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def pausing_collector() -> Iterator[None]:
    """Where threads overlap, the one that paused it resumes it, and the others are only slower."""
    was_enabled = gc.isenabled()
    try:
        if was_enabled:
            gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()
