"""Checks of what a caller passes to the public functions."""

from __future__ import annotations

import math
import numbers
import operator
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from glowpy.errors import GlowError

_BOUNDS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}


def check_number(name: str, given: Any, *, whole: bool = False, **bounds: float) -> None:
    """Check for a finite number within bounds: `above`, `at_least`, `below` or `at_most`."""
    is_number = isinstance(given, numbers.Integral if whole else numbers.Real)
    within = {"above": -math.inf, "below": math.inf, **bounds}.items()
    if not is_number or isinstance(given, bool) or not all(_BOUNDS[b](given, x) for b, x in within):
        wanted = " and ".join(f"{bound.replace('_', ' ')} {x}" for bound, x in bounds.items())
        kind = "whole" if whole else "finite"
        raise GlowError(f"{name} must be a {kind} number that is {wanted}, not {given!r}")


def check_names(name: str, given: object) -> None:
    """One string would otherwise be taken for a list of its letters."""
    is_listed = isinstance(given, Collection) and all(isinstance(entry, str) for entry in given)
    if not is_listed or isinstance(given, str):
        raise GlowError(f"{name} must be a list of names, not {given!r}")


def as_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise GlowError(f"expected a path, not {given!r}")
    return Path(given)
