"""Launches that call Python.

The dispatch loop stops at one, and is resumed after it. A callback from compiled code would lose a
Ctrl-C that was pending as it began, and be skipped.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from glowpy.compiler.backend import Argument, Launch
from glowpy.errors import GlowError
from glowpy.ir.instruction import Instruction
from glowpy.runtime.plan import PythonCode
from glowpy.support.arrays import Array, array_at


def python_launch(op: Instruction, function: Callable[..., object], *, copy: bool = True) -> Launch:
    """Calls `function` with an array for each operand, on the thread that runs the model.

    The arrays are copies, so that one which the function keeps never points into a freed arena.
    With `copy=False` they are views of the buffers, which are valid only until it returns. A result
    then starts with any contents, and may be the very memory of its `inplace` input.
    """
    arguments: list[Argument] = []
    for value in op.operands:
        arguments += (value, *value.type.shape)
    return Launch(Callback(op, function, copy), arguments)


class Callback(PythonCode):
    def __init__(self, op: Instruction, function: Callable[..., object], copy: bool) -> None:
        self._op, self._function, self._copy = op, function, copy

    def run(self, arguments: Array) -> None:
        """`arguments` is what the dispatch loop laid out before it stopped."""
        fields = [field for field, _ in self._op.uses]
        arrays = buffers = list(self._buffers(arguments))
        if self._copy:
            pairs = zip(fields, buffers, strict=True)
            arrays = [b.copy() if field.is_read else np.zeros_like(b) for field, b in pairs]
        for field, array in zip(fields, arrays, strict=True):
            array.flags.writeable = field.is_written
        with blaming(self._op):
            self._function(*arrays)
        for field, buffer, array in zip(fields, buffers, arrays, strict=True):
            if field.is_written and array is not buffer:
                buffer[...] = array

    def _buffers(self, block: Array) -> Iterator[Array]:
        start = 0
        for value in self._op.operands:
            address, *shape = block[start : start + 1 + value.type.rank].tolist()
            start += 1 + value.type.rank
            yield array_at(address, shape, value.type.dtype)


@contextmanager
def blaming(where: object) -> Iterator[None]:
    """Whatever a user's function raises meanwhile becomes a `GlowError` at this place."""
    try:
        yield
    except GlowError as error:
        raise GlowError(str(error), where) from error
    except Exception as error:
        raise GlowError(f"its function raised {error!r}", where) from error
