"""From a plan to an answer: the plan and its cache, linking, binding, dispatch and the pool.

Nothing here imports the compiler. The public names below belong to it, and load on first use.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from glowpy.compiler.backend import Backend, Launch
    from glowpy.compiler.callbacks import python_launch
    from glowpy.compiler.device import Device

__all__ = ["Backend", "Device", "Launch", "python_launch"]

_HOMES = {
    "Backend": "backend",
    "Device": "device",
    "Launch": "backend",
    "python_launch": "callbacks",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'glowpy.runtime' has no attribute {name!r}")
    return getattr(import_module(f"glowpy.compiler.{_HOMES[name]}"), name)
