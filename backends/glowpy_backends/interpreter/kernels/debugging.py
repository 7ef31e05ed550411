"""Instructions that reach outside the function, and so run in Python."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from glowpy.ir import hooks
from glowpy.ir.generated import DebugPrint, ExternalFunctionCall, Instrument, TraceEvent
from glowpy.support.arrays import Array
from glowpy.support.files import replacing
from glowpy.support.system import clock_nanoseconds
from glowpy_backends.interpreter.registry import in_python


@in_python(DebugPrint)
def debug_print(op: DebugPrint) -> Callable[..., None]:
    def run(src: Array) -> None:
        type = op.src.type.with_shape(src.shape)
        if op.format == "console":
            print(f"{op.name or op.src.name}: {type}\n{src}")
            return
        is_text = op.format.endswith("txt")
        header = "" if op.format.startswith("raw") else f"{type}\n" if is_text else str(type)
        body = "".join(f"{item!s}," for item in src.flat).encode() if is_text else src.tobytes()
        with replacing(Path(op.file_name)) as file:
            file.write(header.encode() + body)

    return run


@in_python(TraceEvent)
def trace_event(op: TraceEvent) -> Callable[..., None]:
    return lambda data: data.put(op.index, clock_nanoseconds() // 1000)


@in_python(Instrument)
def instrument(op: Instrument) -> Callable[..., None]:
    def run(operands_info: Array, *watched: Array) -> None:
        if hooks.instrument_hook is not None:
            hooks.instrument_hook(op.id, op.instrument_kind, op.instr_ref, watched)

    return run


@in_python(ExternalFunctionCall)
def external_function_call(op: ExternalFunctionCall) -> Callable[..., None]:
    function = hooks.find_external_function(op.function_name, op.function_kind)
    return lambda dest, *inputs: function(dest, *inputs, op.function_impl)
