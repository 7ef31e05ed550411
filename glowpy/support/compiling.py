"""The interpreter's settings that the compiler works under, whatever the caller's are."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def compiler_settings() -> Iterator[None]:
    """numpy treats floating-point errors as it does by default, and the cycle collector pauses.

    Rounding a weight may underflow, which must not raise. And the collector's walks over a growing
    heap would take a quarter of a compilation. Where threads overlap, the one that paused it
    resumes it, and the others are only slower.
    """
    was_enabled = gc.isenabled()
    try:
        if was_enabled:
            gc.disable()
        with default_float_errors():
            yield
    finally:
        if was_enabled:
            gc.enable()


def default_float_errors() -> np.errstate:
    """Undoes a caller's `np.seterr`, as a context or as a decorator."""
    return np.errstate(all="warn", under="ignore")
