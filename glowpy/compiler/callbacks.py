"""Launches that call Python.

The dispatch loop stops at one, and is resumed after it. A callback from compiled code would lose a
Ctrl-C that was pending as it began, and be skipped.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Iterator

import numpy as np

from glowpy.compiler.backend import Argument, Launch
from glowpy.errors import GlowError
from glowpy.ir.instruction import Instruction
from glowpy.runtime.plan import PythonCode
from glowpy.support.arrays import Array


def python_launch(op: Instruction, function: Callable[..., object]) -> Launch:
    """Calls `function` with an array for each operand, on the thread that runs the model.

    The arrays are copies, so that one which the function keeps never points into a freed arena.
    """
    arguments: list[Argument] = []
    for value in op.operands:
        arguments += (value, *value.type.shape)
    return Launch(Callback(op, function), arguments)


class Callback(PythonCode):
    def __init__(self, op: Instruction, function: Callable[..., object]) -> None:
        self._op = op
        self._function = function

    def run(self, arguments: Array) -> None:
        """`arguments` is what the dispatch loop laid out before it stopped."""
        fields = [field for field, _ in self._op.uses]
        buffers = list(self._buffers(arguments))
        copies = [
            b.copy() if f.is_read else np.zeros_like(b)
            for f, b in zip(fields, buffers, strict=True)
        ]
        for field, copy in zip(fields, copies, strict=True):
            copy.flags.writeable = field.is_written
        try:
            self._function(*copies)
        except GlowError as error:
            raise GlowError(str(error), self._op) from error
        except Exception as error:
            raise GlowError(f"its function raised {error!r}", self._op) from error
        for field, buffer, copy in zip(fields, buffers, copies, strict=True):
            if field.is_written:
                buffer[...] = copy

    def _buffers(self, block: Array) -> Iterator[Array]:
        start = 0
        for value in self._op.operands:
            address, *shape = block[start : start + 1 + value.type.rank].tolist()
            start += 1 + value.type.rank
            memory = (ctypes.c_char * (math.prod(shape) * value.type.kind.itemsize)).from_address(
                address
            )
            yield np.frombuffer(memoryview(memory), value.type.dtype).reshape(shape)
