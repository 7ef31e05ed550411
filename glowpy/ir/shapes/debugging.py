"""Shape rules for the instructions that let a run be watched."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.debugging import DebugPrint, Instrument, TraceEvent
from glowpy.types.tensors import TensorType

_FORMATS = ("console", "rawbin", "bin", "rawtxt", "txt")


def debug_print(op: DebugPrint, check: Checker) -> tuple[()]:
    check.that(
        op.format in _FORMATS, f"unknown Format {op.format!r}", f"choose from {', '.join(_FORMATS)}"
    )
    check.that(op.format == "console" or bool(op.file_name), f"Format {op.format} needs a FileName")
    return ()


def trace_event(op: TraceEvent, check: Checker) -> TensorType:
    check.that(op.index >= 0, "Index must not be negative")
    check.at_most(op.index + 1, op.data.type.size, f"Index is outside {op.data}")
    return op.data.type


def instrument(op: Instrument, check: Checker) -> TensorType:
    return TensorType("uint8", [0])
