"""The checked mode's switch, and the check that follows a pass."""

from __future__ import annotations

import os

from glowpy.errors import GlowError
from glowpy.ir.function import Function


def is_checked() -> bool:
    setting = os.environ.get("GLOWPY_CHECKED", "").strip()
    if setting not in ("", "0", "1"):
        raise GlowError(f"it must be 0 or 1, not {setting!r}", "GLOWPY_CHECKED")
    return setting == "1"


def verify_after(name: str, function: Function) -> None:
    """Blames the pass of this name for what the verifier finds."""
    try:
        function.verify()
    except GlowError as error:
        where = f"after the pass {name}: {error.where}"
        raise GlowError(error.problem, where, error.hint) from None
