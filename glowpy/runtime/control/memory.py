"""Python's side of a machine's memory: the heap's regions, and the values that cross."""

from __future__ import annotations

import array
import ctypes
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from glowpy.codegen.kernel_cache import KernelCode
from glowpy.codegen.primitives import WORD
from glowpy.runtime.binder import Address
from glowpy.runtime.control import layout
from glowpy.runtime.control.layout import BYTES, DATA, EXTENTS, KIND, RANK
from glowpy.runtime.limits import MemoryLimits
from glowpy.runtime.outputs import SMALLEST_RECYCLED_BYTES, OutputMemory, copy_of
from glowpy.support.arrays import ALIGNMENT, Array, address_of, aligned_empty, aligned_size
from glowpy.types.kinds import ElemKind

FOR_EVER = 2**62
"""The reference count of a record that is never released."""

_SMALLEST_REGION = 256 * 1024
_Record = ctypes.c_int64 * (EXTENTS + 64)
_ELEMENT_KINDS = {code: kind for kind, code in layout.KINDS.items()}


@cache
def kind_code(dtype: np.dtype[Any]) -> int:
    return layout.TEXT if dtype.hasobject else layout.KINDS[ElemKind.of(dtype)]


def permanent_record(
    kind: int, shape: Sequence[int], data: Address | int = 0, nbytes: int = 0
) -> list[Address | int]:
    """The words of a value that lies outside the heap and is never released."""
    return [FOR_EVER, 0, 0, True, kind, len(shape), data, nbytes, *shape]


def record_at(address: int) -> Any:
    """The words of a value. Only those that it has may be read."""
    return _Record.from_address(address)


@cache
def dtype_of(code: int) -> np.dtype[Any]:
    return np.dtype(object) if code == layout.TEXT else _ELEMENT_KINDS[code].dtype


class Loan:
    """A record by which a machine holds one of Python's objects."""

    __slots__ = ("address", "held", "items", "record")

    def __init__(self, held: Any, items: Sequence[int] | None = None, footprint: int = 0) -> None:
        """A sequence has the records of its `items`. The footprint counts against the limit."""
        self.held = held
        if items is not None:
            self.items = array.array("q", items)
            contents = [layout.SEQUENCE, 0, self.items.buffer_info()[0], WORD * len(items)]
        elif isinstance(held, np.ndarray):
            contents = [
                kind_code(held.dtype),
                held.ndim,
                address_of(held),
                held.nbytes,
                *held.shape,
            ]
        else:
            contents = [layout.PYTHON_OBJECT, 0, 0, 0]
        self.record = array.array("q", [1, footprint, 0, True, *contents])
        self.address = self.record.buffer_info()[0]


class Regions:
    """The memory under a heap. Between calls it keeps one region, as large as all were together."""

    def __init__(self, machine: int, code: KernelCode) -> None:
        routines = map(code.linked().function, ("clear_heap", "add_region", "remove_region"))
        self._clear, self._add, self._remove = (partial(each, machine) for each in routines)
        self._by_address: dict[int, Array] = {}
        self._most_held = 0

    def restart(self) -> None:
        self._clear(0, 0, 0)
        for address, region in self._by_address.items():
            self._add(address, region.size, 0)

    def shed(self) -> None:
        """Free the regions if there are several, to be replaced by one. `restart` must follow."""
        if len(self._by_address) > 1:
            self._by_address.clear()

    def grow(self, needed: int) -> None:
        """Add a region with room for `needed` bytes, and free those that are unused."""
        regions = self._by_address
        held = sum(region.size for region in regions.values())
        unused = [at for at, region in regions.items() if self._remove(at, region.size, 0)]
        freed = sum(regions.pop(address).size for address in unused)
        # Lengths tend to creep up, and each new region has to fault all its pages in again.
        growth = freed + held // 2 if held else self._most_held
        size = max(needed + needed // 8 + ALIGNMENT, growth, _SMALLEST_REGION)
        region = aligned_empty([aligned_size(size)], np.uint8)
        regions[region.ctypes.data], self._most_held = region, held - freed + region.size
        self._add(region.ctypes.data, region.size, 0)

    def array_at(self, address: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        for start, region in self._by_address.items():
            if 0 <= address - start < region.size:
                return np.ndarray(shape, dtype, region, address - start)
        raise AssertionError("a value lies outside the heap")


class Memory:
    """The values that cross between Python and a machine."""

    def __init__(
        self, words: Any, code: KernelCode, constants: Sequence[Loan], limits: MemoryLimits
    ) -> None:
        """`words` are the machine's."""
        self._words, self._limits = words, limits
        self.regions = Regions(ctypes.addressof(words), code)
        self._constants = {loan.address: loan for loan in constants}
        self._loans: dict[int, Loan] = {}
        self._borrowed: dict[int, Array] = {}
        self._fresh: dict[int, Any] = {}
        """What may be returned as it is. All three go by the addresses of the records."""
        self._strings: list[Array] = []
        self._for_results: dict[tuple[int, np.dtype[Any]], OutputMemory] = {}

    def let_go(self) -> None:
        """Release everything that the call held."""
        self._words[layout.DROPPED] = 0
        for held in (self._loans, self._borrowed, self._fresh, self._strings):
            held.clear()
        self.regions.shed()

    def hold(self, addresses: Sequence[int], arrays: Sequence[Array], is_made: bool) -> None:
        """Keep alive until the call ends the arrays that the machine borrowed by these records."""
        self._borrowed.update(pairs := dict(zip(addresses, arrays, strict=True)))
        if is_made:
            self._fresh.update(pairs)
            self._claim(*arrays)

    def lend(self, value: Any, is_made: bool = False, is_fresh: bool = False) -> int:
        """Make a record for a Python value, and return its address.

        What the call has made counts against the limit. What is fresh may be returned as it is.
        """
        if value is None:
            return 0
        if isinstance(value, np.ndarray):
            if not (value.flags.c_contiguous and value.flags.aligned):
                value = value.copy()
            footprint = self._claim(value) if is_made else 0
            if value.dtype.hasobject:  # The heap may point to its strings until the call ends.
                self._strings.append(value)
                footprint = 0
            loan = Loan(value, None, footprint)
        elif isinstance(value, list) and (not value or isinstance(value[0], np.ndarray)):
            loan = Loan(value, [self.lend(item, is_made) for item in value])
        else:
            loan = Loan(value)
        if is_fresh:
            self._fresh[loan.address] = value
        self._loans[loan.address] = loan
        return loan.address

    def drop_returned_loans(self) -> None:
        address, self._words[layout.DROPPED] = self._words[layout.DROPPED], 0
        while address:
            self._fresh.pop(address, None)
            address = self._loans.pop(address).record[DATA]

    def view(self, address: int) -> Any:
        """The value in Python's terms. An array on the heap is valid until the machine goes on."""
        if not address:
            return None
        if address in self._borrowed:
            return self._borrowed[address]
        record = record_at(address)
        if record[KIND] == layout.SEQUENCE:
            return list(map(self.view, _words_at(record[DATA], record[BYTES])))
        if record[layout.IS_LENT]:
            return (self._loans.get(address) or self._constants[address]).held
        shape, data = record[EXTENTS : EXTENTS + record[RANK]], record[DATA]
        if record[KIND] == layout.TEXT:
            texts = (ctypes.py_object * (record[BYTES] // WORD)).from_address(data)
            return np.array(texts[:], object).reshape(shape)
        return self.regions.array_at(data, shape, dtype_of(record[KIND]))

    def lasting(self, address: int) -> Any:
        """As `view`, but copied off the heap, so that it stays valid."""
        is_lent = address and record_at(address)[layout.IS_LENT]
        return self.view(address) if is_lent else copy_of(self.view(address))

    def result(self, position: int, address: int) -> Any:
        """One of the program's outputs, as an object that nothing else holds."""
        if address in self._fresh:
            return self._fresh.pop(address)
        value = self.view(address)
        if not isinstance(value, np.ndarray):
            self._claim(*value if isinstance(value, list) else ())
            return copy_of(value)
        self._claim(value)
        if value.nbytes < SMALLEST_RECYCLED_BYTES or value.dtype.hasobject:
            return value.copy()
        if (key := (position, value.dtype)) not in self._for_results:
            self._for_results[key] = OutputMemory(value.dtype)
        copy = self._for_results[key].empty(value.shape)
        copy[...] = value
        return copy

    def _claim(self, *values: Any) -> int:
        """Count their bytes against the limit, if there is one, and return how many."""
        if self._limits.total is None:
            return 0
        nbytes = sum(getattr(value, "nbytes", 0) for value in values)
        self._words[layout.BYTES_IN_USE] = needed = self._words[layout.BYTES_IN_USE] + nbytes
        if needed > self._words[layout.BYTE_LIMIT]:
            raise self._limits.exceeded(needed)
        return nbytes


def _words_at(address: int, nbytes: int) -> Sequence[int]:
    return array.array("q", ctypes.string_at(address, nbytes))
