"""Ways to see inside a model. Each function is a command too, and returns its facts as data."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from glowpy.tools.benchmarking import bench
    from glowpy.tools.comparing.search import compare
    from glowpy.tools.listing import ir
    from glowpy.tools.profiling.timing import profile
    from glowpy.tools.reporting import report
    from glowpy.tools.summarising import info

__all__ = ["bench", "compare", "info", "ir", "profile", "report"]

# Loaded on first use, so that no command waits for the others.
_HOMES = {
    "bench": "benchmarking",
    "compare": "comparing.search",
    "info": "summarising",
    "ir": "listing",
    "profile": "profiling.timing",
    "report": "reporting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'glowpy.tools' has no attribute {name!r}")
    return getattr(import_module(f"glowpy.tools.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
