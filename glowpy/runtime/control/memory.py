"""Python's side of a machine's memory: the heap's regions, and the values that cross."""

from __future__ import annotations

import array
import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from glowpy.codegen.primitives import WORD
from glowpy.runtime.control import layout
from glowpy.runtime.control.layout import BYTES, DATA, EXTENTS, KIND, RANK
from glowpy.runtime.limits import MemoryLimits
from glowpy.runtime.outputs import OutputMemory, copy_of
from glowpy.support.arrays import ALIGNMENT, ARRAY_DATA, Array, aligned_empty
from glowpy.types.kinds import ElemKind

_SMALLEST_REGION = 256 * 1024
_Record = ctypes.c_int64 * (EXTENTS + 64)
_ELEMENT_KINDS = {code: kind for kind, code in layout.KINDS.items()}


@cache
def kind_code(dtype: np.dtype[Any]) -> int:
    return layout.TEXT if dtype.hasobject else layout.KINDS[ElemKind.of(dtype)]


def record_at(address: int) -> Any:
    """The words of a value. Only those that it has may be read."""
    return _Record.from_address(address)


def dtype_of(code: int) -> np.dtype[Any]:
    return np.dtype(object) if code == layout.TEXT else _ELEMENT_KINDS[code].dtype


class Loan:
    """A record by which a machine holds one of Python's objects."""

    __slots__ = ("address", "held", "is_fresh", "items", "record")

    def __init__(self, held: Any, items: Sequence[int] | None = None, footprint: int = 0) -> None:
        """A sequence has the records of its `items`. The footprint counts against the limit."""
        self.held, self.is_fresh = held, False
        if items is not None:
            self.items = array.array("q", items)
            contents = [layout.SEQUENCE, 0, self.items.buffer_info()[0], WORD * len(items)]
        elif isinstance(held, np.ndarray):
            data = ctypes.c_int64.from_address(id(held) + ARRAY_DATA).value
            contents = [kind_code(held.dtype), held.ndim, data, held.nbytes, *held.shape]
        else:
            contents = [layout.PYTHON_OBJECT, 0, 0, 0]
        self.record = array.array("q", [1, footprint, True, *contents])
        self.address = self.record.buffer_info()[0]


class Memory:
    """Between two calls it keeps one region, as large as the last call's were together."""

    def __init__(
        self,
        words: Any,
        add_block: Callable[..., int],
        constants: Sequence[Loan],
        limits: MemoryLimits,
    ) -> None:
        """`words` are the machine's."""
        self._limits = limits
        self._words, self._machine, self._add_block = words, ctypes.addressof(words), add_block
        self._constants = {loan.address: loan for loan in constants}
        self._regions: list[tuple[int, Array]] = []
        self._kept_bytes = 0
        self._loans: dict[int, Loan] = {}
        self._strings: list[Array] = []
        self._for_results: dict[tuple[int, int], OutputMemory] = {}

    def reset(self) -> None:
        """Forget all values, however the call ended."""
        words = self._words
        words[layout.FREE_BLOCKS] = words[layout.BYTES_IN_USE] = words[layout.DROPPED] = 0
        self._loans.clear()
        self._strings.clear()
        if len(self._regions) > 1:
            self._kept_bytes = sum(region.size for _, region in self._regions)
            self._regions.clear()
        for address, region in self._regions:
            self._add_block(self._machine, address, region.size - ALIGNMENT, 0)

    def grow(self, needed: int) -> None:
        # Lengths tend to creep up, and each new region has to fault all its pages in again.
        held = sum(region.size for _, region in self._regions)
        size = max(needed + needed // 8, held // 2, self._kept_bytes, _SMALLEST_REGION)
        self._kept_bytes, size = 0, -(-size // ALIGNMENT) * ALIGNMENT
        # The last bytes stay unused, so that no block seems to join one of another region.
        region = aligned_empty([size + ALIGNMENT], np.uint8)
        self._regions.append((region.ctypes.data, region))
        self._add_block(self._machine, region.ctypes.data, size, 0)

    def lend(self, value: Any, is_made: bool = False, is_fresh: bool = False) -> int:
        """The address of a record for it.

        What the call has made counts against the limit. What is fresh may be returned as it is.
        """
        if value is None:
            return 0
        if isinstance(value, np.ndarray):
            if not (value.flags.c_contiguous and value.flags.aligned):
                value = value.copy()
            if value.dtype.hasobject:
                self._strings.append(value)
            loan = Loan(value, None, self._claim(value.nbytes) if is_made else 0)
        elif isinstance(value, list) and (not value or isinstance(value[0], np.ndarray)):
            loan = Loan(value, [self.lend(item, is_made) for item in value])
        else:
            loan = Loan(value)
        loan.is_fresh = is_fresh
        self._loans[loan.address] = loan
        return loan.address

    def drop_returned_loans(self) -> None:
        address, self._words[layout.DROPPED] = self._words[layout.DROPPED], 0
        while address:
            address = self._loans.pop(address).record[DATA]

    def view(self, address: int) -> Any:
        """The value in Python's terms. An array on the heap is valid until the machine goes on."""
        if not address:
            return None
        record = record_at(address)
        if record[KIND] == layout.SEQUENCE:
            return list(map(self.view, _words_at(record[DATA], record[BYTES])))
        if record[layout.IS_LENT]:
            return (self._loans.get(address) or self._constants[address]).held
        shape, data = record[EXTENTS : EXTENTS + record[RANK]], record[DATA]
        if record[KIND] == layout.TEXT:
            texts = (ctypes.py_object * (record[BYTES] // WORD)).from_address(data)
            return np.array(texts[:], object).reshape(shape)
        start, region = next(each for each in self._regions if 0 <= data - each[0] < each[1].size)
        return np.ndarray(shape, dtype_of(record[KIND]), region.data, data - start)

    def lasting(self, address: int) -> Any:
        """As `view`, but valid for good."""
        is_lent = address and record_at(address)[layout.IS_LENT]
        return self.view(address) if is_lent else copy_of(self.view(address))

    def result(self, position: int, address: int) -> Any:
        """One of the program's outputs, as an object that nothing else holds."""
        if (loan := self._loans.get(address)) and loan.is_fresh:
            loan.is_fresh = False
            return loan.held
        value = self.view(address)
        if self._limits.total is not None:
            arrays = value if isinstance(value, list) else [value]
            self._claim(sum(getattr(each, "nbytes", 0) for each in arrays))
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            return copy_of(value)
        if (key := (position, kind_code(value.dtype))) not in self._for_results:
            self._for_results[key] = OutputMemory(value.dtype)
        copy = self._for_results[key].empty(value.shape)
        copy[...] = value
        return copy

    def _claim(self, nbytes: int) -> int:
        self._words[layout.BYTES_IN_USE] = needed = self._words[layout.BYTES_IN_USE] + nbytes
        if needed > self._words[layout.BYTE_LIMIT]:
            raise self._limits.exceeded(needed)
        return nbytes


def _words_at(address: int, nbytes: int) -> Sequence[int]:
    return array.array("q", ctypes.string_at(address, nbytes))
