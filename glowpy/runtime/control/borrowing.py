"""Passes many arrays to the control loop at once, by reading numpy's objects in compiled code.

After a long kernel Python's caches are cold, and it would take microseconds for each array.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from glowpy.codegen.kernel_cache import KernelCode
from glowpy.codegen.primitives import WORD, get, get_int32, put
from glowpy.runtime.control.layout import BYTES, DATA, EXTENTS, KIND, KIND_STEP, RANK, SLOTS
from glowpy.runtime.control.memory import kind_code, permanent_record
from glowpy.runtime.control.values import replace
from glowpy.support.arrays import ARRAY_DATA, DENSE_FLAGS, Array
from glowpy.types.tensors import TensorType

# The words of an array's object from its address on, as numpy's C interface has them. The object's
# class is the word before.
_CLASS, _ADDRESS, _RANK, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(-1, 7)

# A row of the table, which starts with a word for the count and one for the class.
_SLOT, _WANTED_DTYPE, _RECORD = range(3)
_ROW_WORDS, _FIRST_ROW = 3, 2


def borrow(machine: int, table: int, objects: int, _: int) -> int:
    """Returns whether each object is a dense array of its row's rank and dtype.

    It is in `word_compiler`'s Python.
    """
    for index in range(get(table, 0)):
        row, array = table + WORD * (_FIRST_ROW + _ROW_WORDS * index), get(objects, index)
        record, fields = get(row, _RECORD), array + ARRAY_DATA
        if not (
            get(fields, _CLASS) == get(table, 1)
            and get(fields, _DTYPE) == get(row, _WANTED_DTYPE)
            and get_int32(fields + WORD * _RANK, 0) == get(record, RANK)
            and get_int32(fields + WORD * _FLAGS, 0) & DENSE_FLAGS == DENSE_FLAGS
        ):
            return 0
        size = get(record, KIND) % KIND_STEP
        for axis in range(get(record, RANK)):
            put(record, EXTENTS + axis, get(get(fields, _SHAPE), axis))
            size *= get(record, EXTENTS + axis)
        put(record, DATA, get(fields, _ADDRESS))
        put(record, BYTES, size)
        replace(machine, get(machine, SLOTS) + WORD * get(row, _SLOT), record)
    return 1


class Borrower:
    """Holds the value records for some slots. The caller keeps the arrays alive."""

    def __init__(
        self, machine: int, code: KernelCode, slots: Iterable[int], types: Sequence[TensorType]
    ) -> None:
        self._dtypes = [type.dtype for type in types]
        self._records = [
            np.array(permanent_record(kind_code(t.dtype), [0] * t.rank), np.int64) for t in types
        ]
        self.addresses: list[int] = [record.ctypes.data for record in self._records]
        rows = zip(slots, map(id, self._dtypes), self.addresses, strict=True)
        self._table = np.array([len(types), id(np.ndarray), *(w for row in rows for w in row)])
        objects = (ctypes.c_int64 * len(types))()
        self._write_objects = partial(struct.Struct(f"{len(types)}q").pack_into, objects, 0)
        addresses = machine, self._table.ctypes.data, ctypes.addressof(objects)
        self._borrow = partial(code.linked().function("borrow"), *addresses, 0)

    def take(self, arrays: Iterable[Array]) -> bool:
        """Put the arrays in their slots. Returns False, partway, if one has the wrong type."""
        self._write_objects(*map(id, arrays))
        return self._borrow() != 0
