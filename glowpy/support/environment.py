"""The environment variables that glowpy reads."""

from __future__ import annotations

import os

from glowpy.errors import GlowError


def is_checked() -> bool:
    setting = os.environ.get("GLOWPY_CHECKED", "").strip()
    if setting not in ("", "0", "1"):
        raise GlowError(f"it must be 0 or 1, not {setting!r}", "GLOWPY_CHECKED")
    return setting == "1"
