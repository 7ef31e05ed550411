"""Joins and cuts tensors between stages. It is in `word_compiler`'s Python."""

from __future__ import annotations

from glowpy.codegen.primitives import WORD, get, put
from glowpy.runtime.control.heap import stop
from glowpy.runtime.control.layout import (
    BYTES,
    DATA,
    EXTENTS,
    KIND,
    KIND_STEP,
    MIXED_KINDS,
    MIXED_ROUNDS,
    MIXED_SHAPES,
    NOTHING_TO_JOIN,
    PAIR,
    RANK,
)
from glowpy.runtime.control.values import (
    check_axis,
    check_tensor,
    copy_bytes,
    new_value,
    product,
    replace,
    with_room,
)

_NO_AXIS = -1


def join(machine: int, parts: int, count: int, axis: int, is_new_axis: int) -> int:
    """Concatenate or stack the `count` values at `parts`. An empty one may have any shape."""
    fullest = _fullest(machine, parts, count)
    if not fullest or not check_axis(machine, fullest, axis, get(fullest, RANK) + is_new_axis):
        return 0
    rank, length, size = get(fullest, RANK), 0, 0
    axis %= rank + is_new_axis
    for index in range(count):
        part = get(parts, index)
        if is_new_axis and _agree(part, fullest, _NO_AXIS):
            length += 1
        elif not is_new_axis and _agree(part, fullest, axis):
            length += get(part, EXTENTS + axis)
        elif is_new_axis or not _adds_nothing(part, rank, axis):
            return stop(machine, MIXED_SHAPES, part, fullest)
        size += get(part, BYTES)
    whole = new_value(machine, get(fullest, KIND), rank + is_new_axis, size)
    if whole == 0:
        return 0
    _copy_extents(whole, 0, fullest, 0, axis)
    put(whole, EXTENTS + axis, length)
    _copy_extents(whole, axis + 1, fullest, axis + 1 - is_new_axis, rank)
    rows, start = product(whole, 0, axis), get(whole, DATA)
    for index in range(count * (size > 0)):
        part = get(parts, index)
        width = get(part, BYTES) // rows
        _copy_rows(machine, start, size // rows, get(part, DATA), width, rows, width)
        start += width
    return whole


def append(machine: int, place: int, part: int, axis: int) -> None:
    """Join a part to the tensor at `place`, which stays where it is if the part lies behind it."""
    whole = get(place, 0)
    if not (check_tensor(machine, whole) and check_tensor(machine, part)):
        return
    rank = get(whole, RANK)
    if -rank <= axis < rank and get(whole, KIND) == get(part, KIND):
        along = axis % rank
        if product(whole, 0, along) == 1 and _agree(whole, part, along):
            _extend(machine, place, part, along, get(part, EXTENTS + along))
            return
    put(machine, PAIR, whole)
    put(machine, PAIR + 1, part)
    longer = join(machine, machine + WORD * PAIR, 2, axis, 0)
    if longer != 0:
        replace(machine, place, longer)


def stack(machine: int, place: int, part: int) -> None:
    """Add a part along the first axis of the stack at `place`, which at first is absent."""
    if not check_tensor(machine, part):
        return
    whole, rank = get(place, 0), get(part, RANK)
    if whole == 0:
        put(machine, PAIR, part)
        put(place, 0, join(machine, machine + WORD * PAIR, 1, 0, 1))
        return
    fits = get(whole, KIND) == get(part, KIND) and get(whole, RANK) == rank + 1
    for axis in range(rank):
        fits = fits and get(whole, EXTENTS + axis + 1) == get(part, EXTENTS + axis)
    if fits:
        _extend(machine, place, part, 0, 1)
    else:
        stop(machine, MIXED_ROUNDS, part, 0)


def unstack(machine: int, whole: int, axis: int, is_reversed: int) -> int:
    """A stack with its first axis moved to `axis`."""
    rank, size, count = get(whole, RANK), get(whole, BYTES), get(whole, EXTENTS)
    moved = check_axis(machine, whole, axis, rank) and new_value(
        machine, get(whole, KIND), rank, size
    )
    if moved == 0:
        return 0
    axis %= rank
    _copy_extents(moved, 0, whole, 1, axis + 1)
    put(moved, EXTENTS + axis, count)
    _copy_extents(moved, axis + 1, whole, axis + 1, rank)
    rows, width = product(moved, 0, axis), _step_of(moved, axis)
    for index in range(count * (size > 0)):
        start = get(moved, DATA) + width * in_order(index, count, is_reversed)
        part = get(whole, DATA) + rows * width * index
        _copy_rows(machine, start, width * count, part, width, rows, width)
    return moved


def cut(machine: int, whole: int, axis: int, begin: int, length: int, keeps_axis: int) -> int:
    """A span of an axis, which the caller has checked. Only one of length 1 may lose its axis."""
    rank, rows, step = get(whole, RANK), product(whole, 0, axis), _step_of(whole, axis)
    part = new_value(machine, get(whole, KIND), rank - 1 + keeps_axis, rows * step * length)
    if part != 0:
        _copy_extents(part, 0, whole, 0, axis)
        if keeps_axis:
            put(part, EXTENTS + axis, length)
        _copy_extents(part, axis + keeps_axis, whole, axis + 1, rank)
        start, pitch = get(whole, DATA) + step * begin, step * get(whole, EXTENTS + axis)
        _copy_rows(machine, get(part, DATA), step * length, start, pitch, rows, step * length)
    return part


def in_order(index: int, count: int, is_reversed: int) -> int:
    return index + is_reversed * (count - 1 - 2 * index)


def _extend(machine: int, place: int, part: int, axis: int, length: int) -> None:
    whole = with_room(machine, place, get(part, BYTES))
    if whole != 0:
        end = get(whole, DATA) + get(whole, BYTES)
        copy_bytes(machine, end, get(part, DATA), get(part, BYTES))
        put(whole, BYTES, get(whole, BYTES) + get(part, BYTES))
        put(whole, EXTENTS + axis, get(whole, EXTENTS + axis) + length)


def _fullest(machine: int, parts: int, count: int) -> int:
    """The part whose shape the others must have: one with elements, or else with the most axes."""
    if count == 0:
        return stop(machine, NOTHING_TO_JOIN, 0, 0)
    best = get(parts, 0)
    for index in range(count):
        part = get(parts, index)
        if not check_tensor(machine, part):
            return 0
        if get(part, KIND) != get(best, KIND):
            return stop(machine, MIXED_KINDS, part, best)
        if get(best, BYTES) == 0 and (get(part, BYTES) > 0 or get(part, RANK) > get(best, RANK)):
            best = part
    return best


def _agree(one: int, other: int, free_axis: int) -> int:
    agree = get(one, RANK) == get(other, RANK)
    for axis in range(get(one, RANK)):
        agree = agree and (
            axis == free_axis or get(one, EXTENTS + axis) == get(other, EXTENTS + axis)
        )
    return agree


def _adds_nothing(part: int, rank: int, axis: int) -> int:
    return get(part, BYTES) == 0 and (get(part, RANK) != rank or get(part, EXTENTS + axis) == 0)


def _step_of(tensor: int, axis: int) -> int:
    """The axis's stride, in bytes."""
    return get(tensor, KIND) % KIND_STEP * product(tensor, axis + 1, get(tensor, RANK))


def _copy_extents(tensor: int, first: int, source: int, begin: int, end: int) -> None:
    for axis in range(begin, end):
        put(tensor, EXTENTS + first + axis - begin, get(source, EXTENTS + axis))


def _copy_rows(
    machine: int, to: int, to_pitch: int, source: int, pitch: int, rows: int, width: int
) -> None:
    for row in range(rows * (width > 0)):
        copy_bytes(machine, to + to_pitch * row, source + pitch * row, width)
