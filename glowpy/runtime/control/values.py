"""The values of a machine, which count their references. It is in `word_compiler`'s Python.

A value may be changed only by its sole holder. A routine that fails changes nothing, stops the
machine and returns 0, so its row can run again once there is more memory.
"""

from __future__ import annotations

from glowpy.codegen.primitives import (
    WORD,
    get,
    get_int8,
    get_int16,
    get_int32,
    move_bytes,
    put,
)
from glowpy.runtime.control.heap import allocate, bytes_left, enlarge, free, stop
from glowpy.runtime.control.layout import (
    BYTES,
    BYTES_IN_USE,
    DATA,
    DROPPED,
    EXTENTS,
    FOOTPRINT,
    IS_LENT,
    KIND,
    KIND_STEP,
    NO_SUCH_AXIS,
    NOT_A_TENSOR,
    RANK,
    REFERENCES,
    SEQUENCE,
    SPENT,
)
from glowpy.support.arrays import ALIGNMENT, aligned_size

_COPY_COST = 10
"""The fixed cost of a copy in cycles. Each byte adds one."""


def new_value(machine: int, kind: int, rank: int, size: int) -> int:
    """A new value with one reference and `size` bytes of data. The caller sets its extents."""
    value = allocate(machine, footprint(rank, size))
    if value != 0:
        put(value, IS_LENT, 0)
        put(value, KIND, kind)
        put(value, RANK, rank)
        put(value, DATA, value + footprint(rank, 0))
        put(value, BYTES, size)
    return value


def footprint(rank: int, size: int) -> int:
    """What a value takes of the heap."""
    return aligned_size(WORD * (EXTENTS + rank)) + aligned_size(size)


def new_number(machine: int, kind: int, rank: int, number: int) -> int:
    """A tensor of one integer or bool."""
    value = new_value(machine, kind, rank, kind % KIND_STEP)
    if value != 0:
        for axis in range(rank):
            put(value, EXTENTS + axis, 1)
        put(get(value, DATA), 0, number)
    return value


def retained(value: int) -> int:
    if value != 0:
        put(value, REFERENCES, get(value, REFERENCES) + 1)
    return value


def release(machine: int, value: int) -> None:
    if value == 0:
        return
    put(value, REFERENCES, get(value, REFERENCES) - 1)
    if get(value, REFERENCES) > 0:
        return
    if get(value, KIND) == SEQUENCE:
        for index in range(length_of(value)):
            release(machine, get(get(value, DATA), index))
    put(machine, BYTES_IN_USE, get(machine, BYTES_IN_USE) - get(value, FOOTPRINT))
    if get(value, IS_LENT):  # Python finds it in a list, and lets go of the object.
        put(value, DATA, get(machine, DROPPED))
        put(machine, DROPPED, value)
    else:
        free(machine, value)


def replace(machine: int, place: int, value: int) -> None:
    """The word at the address `place` takes over a reference, and gives up the one that it had."""
    earlier = get(place, 0)
    put(place, 0, value)
    release(machine, earlier)


def with_room(machine: int, place: int, more: int) -> int:
    """Copy on write: make the value at `place` unshared, with room for `more` further bytes."""
    value = get(place, 0)
    size, rank = get(value, BYTES), get(value, RANK)
    if get(value, REFERENCES) == 1 and not get(value, IS_LENT):
        short = aligned_size(get(value, DATA) + size + more - value - get(value, FOOTPRINT))
        if short <= 0 or enlarge(machine, value, short, short + _spare(machine, size, short)):
            return value
    spare = _spare(machine, size, size + more)
    larger = new_value(machine, get(value, KIND), rank, size + more + spare)
    if larger != 0:
        put(larger, BYTES, size)
        move_bytes(larger + WORD * EXTENTS, value + WORD * EXTENTS, WORD * rank)
        copy_bytes(machine, get(larger, DATA), get(value, DATA), size)
        if get(value, KIND) == SEQUENCE:
            for index in range(length_of(value)):
                retained(get(get(value, DATA), index))
        replace(machine, place, larger)
    return larger


def copy_bytes(machine: int, to: int, source: int, count: int) -> None:
    """The two may overlap. It counts as work, so that a loop of long copies pauses in time."""
    move_bytes(to, source, count)
    put(machine, SPENT, get(machine, SPENT) + count + _COPY_COST)


def length_of(sequence: int) -> int:
    return get(sequence, BYTES) // WORD


def is_one(value: int, kind: int) -> int:
    """Whether it is a tensor of a single element of this kind."""
    return value != 0 and get(value, KIND) == kind and get(value, BYTES) == kind % KIND_STEP


def element(tensor: int, index: int) -> int:
    """As a signed integer, or the bits of anything else."""
    size, data = get(tensor, KIND) % KIND_STEP, get(tensor, DATA)
    if size == 1:
        return get_int8(data, index)
    if size == 2:
        return get_int16(data, index)
    if size == 4:
        return get_int32(data, index)
    return get(data, index)


def check_tensor(machine: int, value: int) -> int:
    return (value != 0 and get(value, KIND) > 0) or stop(machine, NOT_A_TENSOR, value, 0)


def check_axis(machine: int, tensor: int, axis: int, rank: int) -> int:
    return -rank <= axis < rank or stop(machine, NO_SUCH_AXIS, tensor, axis)


def product(tensor: int, begin: int, end: int) -> int:
    """The product of the extents of the axes from `begin` up to `end`."""
    total = 1
    for axis in range(begin, end):
        total *= get(tensor, EXTENTS + axis)
    return total


def _spare(machine: int, size: int, needed: int) -> int:
    """Extra capacity. Growing by a half amortises the copies, but the limit may allow less."""
    return max(min(size, bytes_left(machine) - needed), 0) // (2 * ALIGNMENT) * ALIGNMENT
