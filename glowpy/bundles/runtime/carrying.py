"""Updates a state's carried tensors, only once the whole call has succeeded."""

from __future__ import annotations

from glowpy.bundles.runtime.layout import (
    BAD_ARGUMENT,
    BAD_SHAPE,
    CARRIED,
    CARRIED_AXIS,
    CARRIED_LENGTH,
    CARRIED_MARKER,
    CARRIED_RECORD,
    CARRIED_SLOT,
    CARRIED_TEXT,
    CARRIED_WORDS,
    EXPLANATION,
    MAY_BE_OMITTED,
    NO_AXIS,
    OK,
)
from glowpy.codegen.primitives import WORD, get, move_bytes, put
from glowpy.runtime.control.layout import (
    ABSENT,
    BOOL,
    BYTES,
    DATA,
    EXTENTS,
    KIND,
    KIND_STEP,
    RANK,
    SLOTS,
)
from glowpy.runtime.control.values import product

_MARKED_LENGTH = EXTENTS + 1


def take_lengths(context: int, state: int) -> int:
    """Copy each growable tensor's length from the state into its marker."""
    row = get(context, CARRIED)
    while get(row, CARRIED_SLOT) != ABSENT:
        if get(row, CARRIED_AXIS) != NO_AXIS:
            length = get(state + get(row, CARRIED_LENGTH), 0)
            if not 0 <= length <= get(_held(context, row), EXTENTS + get(row, CARRIED_AXIS)):
                return BAD_ARGUMENT
            put(context + get(row, CARRIED_MARKER), _MARKED_LENGTH, length)
        row += WORD * CARRIED_WORDS
    return OK


def check_carried(context: int) -> int:
    row = get(context, CARRIED)
    while get(row, CARRIED_SLOT) != ABSENT:
        result = _result(context, row)
        if result == 0 or not (_is_settled(row, result) or _fits(row, result, _held(context, row))):
            put(context, EXPLANATION, get(row, CARRIED_TEXT))
            return BAD_SHAPE
        row += WORD * CARRIED_WORDS
    return OK


def keep_carried(context: int, state: int) -> None:
    row = get(context, CARRIED)
    while get(row, CARRIED_SLOT) != ABSENT:
        result, axis = _result(context, row), get(row, CARRIED_AXIS)
        if _is_marker(row, result):
            put(state + get(row, CARRIED_LENGTH), 0, get(result, _MARKED_LENGTH))
        elif not _is_settled(row, result):
            _copy(result, _held(context, row), max(axis, 0))
            if axis != NO_AXIS:
                put(state + get(row, CARRIED_LENGTH), 0, get(result, EXTENTS + axis))
        row += WORD * CARRIED_WORDS


def _is_marker(row: int, result: int) -> int:
    return get(row, CARRIED_AXIS) != NO_AXIS and get(result, KIND) == BOOL


def _is_settled(row: int, result: int) -> int:
    """Whether the state has the tensor's elements already."""
    return _is_marker(row, result) or (get(row, MAY_BE_OMITTED) and get(result, BYTES) == 0)


def _fits(row: int, result: int, held: int) -> int:
    if get(result, KIND) != get(held, KIND) or get(result, RANK) != get(held, RANK):
        return 0
    for axis in range(get(held, RANK)):
        size, room = get(result, EXTENTS + axis), get(held, EXTENTS + axis)
        if size > room or (size < room and axis != get(row, CARRIED_AXIS)):
            return 0
    return 1


def _copy(result: int, held: int, axis: int) -> None:
    """Copy a result into its buffer in the state. Their shapes differ at most on `axis`."""
    size, rank = get(held, KIND) % KIND_STEP, get(held, RANK)
    run, step = size * product(result, axis, rank), size * product(held, axis, rank)
    for number in range(product(held, 0, axis)):
        move_bytes(get(held, DATA) + number * step, get(result, DATA) + number * run, run)


def _result(context: int, row: int) -> int:
    return get(get(context, SLOTS), get(row, CARRIED_SLOT))


def _held(context: int, row: int) -> int:
    return context + get(row, CARRIED_RECORD)
