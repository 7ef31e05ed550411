"""Turns models of other formats into graphs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from glowpy.api import to_graph
    from glowpy.importer.onnx.registry import imports

__all__ = ["imports", "to_graph"]


def __getattr__(name: str) -> Any:
    if name == "to_graph":
        from glowpy.api import to_graph  # It opens every format, so it lies in a later layer.

        return to_graph
    if name != "imports":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from glowpy.importer.onnx import operators, registry

    # The latest importer of an operator wins, so the built-in ones must come before a user's.
    operators.register_all()
    return registry.imports


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
