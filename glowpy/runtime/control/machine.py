"""The compiled loop that walks a program's rows. It is in `word_compiler`'s Python.

A loop has two slots in a row that hold plain numbers: how many rounds it may make, and how many it
has begun.
"""

from __future__ import annotations

from glowpy.codegen.primitives import IEEE_MODE, WORD, get, put, swap_float_mode
from glowpy.runtime.binding import BURST_COST
from glowpy.runtime.control.calling import call_stage
from glowpy.runtime.control.heap import stop
from glowpy.runtime.control.joining import append, cut, in_order, join, stack, unstack
from glowpy.runtime.control.layout import (
    APPEND,
    BOOL,
    CALL_PYTHON,
    CALL_STAGE,
    COPY,
    COUNTER,
    DATA,
    END,
    ERASE,
    EXTENTS,
    FINISHED,
    FIRST,
    FLAG,
    GET_ELEMENT,
    HAS_ELEMENT,
    INSERT,
    INT64,
    ITEM_AT,
    JOIN,
    JUMP,
    JUMP_IF,
    LENGTH,
    MEASURE,
    MIXED_LENGTHS,
    NEEDS_PYTHON,
    NEW_SEQUENCE,
    NEXT_ROUND,
    NEXT_ROW,
    NO_ELEMENT,
    NO_ROUND,
    NOT_A_CONDITION,
    NOT_A_COUNT,
    NUMBER,
    OPCODE,
    PAUSED,
    RANK,
    RELEASE,
    RESULT,
    ROW_WORDS,
    ROWS,
    RUNNING,
    SECOND,
    SEQUENCE,
    SLICE,
    SLOTS,
    SPENT,
    SPLIT,
    STACK,
    START_LOOP,
    STATUS,
    UNSTACK,
)
from glowpy.runtime.control.sequences import check_sequence, erase, insert, item_at, split
from glowpy.runtime.control.values import (
    check_axis,
    check_tensor,
    element,
    is_one,
    length_of,
    new_number,
    new_value,
    replace,
    retained,
)

_MOST_ROUNDS, _ROUNDS = range(2)
_NO_LIMIT = 2**63 - 1
# A row's cost in cycles. It is generous, so that it covers the binding of a stage too.
_ROW_COST = 200


def run_rows(machine: int, _: int, __: int, ___: int) -> int:
    """Go on from the next row, and return why the machine stopped."""
    put(machine, STATUS, RUNNING)
    put(machine, SPENT, 0)
    callers_mode = swap_float_mode(IEEE_MODE)
    while get(machine, STATUS) == RUNNING:
        index = get(machine, NEXT_ROW)
        following = _run_row(machine, get(machine, ROWS) + WORD * ROW_WORDS * index, index + 1)
        if get(machine, STATUS) == RUNNING:
            put(machine, NEXT_ROW, following)
            put(machine, SPENT, get(machine, SPENT) + _ROW_COST)
            if get(machine, SPENT) >= BURST_COST:
                stop(machine, PAUSED, 0, 0)
    swap_float_mode(callers_mode)
    return get(machine, STATUS)


def _run_row(machine: int, row: int, following: int) -> int:
    """Returns the row to go on from."""
    slots, opcode, number = get(machine, SLOTS), get(row, OPCODE), get(row, NUMBER)
    place, first = slots + WORD * get(row, RESULT), get(slots, get(row, FIRST))
    if opcode == CALL_STAGE:
        call_stage(machine, number)
    elif opcode == COPY:
        replace(machine, place, retained(first))
    elif opcode == RELEASE:
        replace(machine, place, 0)
    elif opcode == JUMP:
        return number
    elif opcode == JUMP_IF:
        if not is_one(first, BOOL):
            stop(machine, NOT_A_CONDITION, first, 0)
        elif (element(first, 0) != 0) == get(row, FLAG):
            return number
    elif opcode == NEXT_ROUND:
        if get(place, _ROUNDS) >= get(place, _MOST_ROUNDS):
            return number
        put(place, _ROUNDS, get(place, _ROUNDS) + 1)
    elif opcode == START_LOOP:
        _start_loop(machine, place, first)
    elif opcode == MEASURE:
        _measure(machine, place, first, number)
    elif opcode == STACK:
        stack(machine, place, first)
    elif opcode == APPEND:
        append(machine, place, first, number)
    elif opcode == INSERT:
        insert(machine, place, first, get(slots, get(row, SECOND)))
    elif opcode == ERASE:
        erase(machine, place, first)
    elif opcode == CALL_PYTHON:
        stop(machine, NEEDS_PYTHON, 0, 0)
    elif opcode == END:
        stop(machine, FINISHED, 0, 0)
    else:
        value = _evaluate(machine, row, first, slots + WORD * get(row, SECOND))
        if value != 0:
            replace(machine, place, value)
    return following


def _evaluate(machine: int, row: int, first: int, second_place: int) -> int:
    """The result of a row that only makes a value."""
    opcode, number, flag = get(row, OPCODE), get(row, NUMBER), get(row, FLAG)
    second = get(second_place, 0)
    if opcode == COUNTER:
        return new_number(machine, INT64, number, get(second_place, _ROUNDS) - 1)
    if opcode == SLICE:
        index = in_order(get(second_place, _ROUNDS) - 1, get(second_place, _MOST_ROUNDS), flag)
        return cut(machine, first, number % get(first, RANK), index, 1, 0)
    if opcode == UNSTACK:
        whole = first or second or stop(machine, NO_ROUND, 0, 0)
        if number == 0 and not flag:
            return retained(whole)
        return whole and unstack(machine, whole, number, flag)
    if opcode == ITEM_AT:
        return item_at(machine, first, second)
    if opcode == LENGTH:
        return check_sequence(machine, first) and new_number(machine, INT64, 0, length_of(first))
    if opcode == JOIN:
        return check_sequence(machine, first) and join(
            machine, get(first, DATA), length_of(first), number, flag
        )
    if opcode == SPLIT:
        return split(machine, first, second, number, flag)
    if opcode == HAS_ELEMENT:
        return new_number(machine, BOOL, 0, first != 0)
    if opcode == GET_ELEMENT:
        return retained(first) or stop(machine, NO_ELEMENT, 0, 0)
    return opcode == NEW_SEQUENCE and new_value(machine, SEQUENCE, 0, 0)


def _start_loop(machine: int, loop: int, trip_count: int) -> None:
    put(loop, _ROUNDS, 0)
    put(loop, _MOST_ROUNDS, _NO_LIMIT)
    if is_one(trip_count, INT64):
        put(loop, _MOST_ROUNDS, element(trip_count, 0))
    elif trip_count != 0:
        stop(machine, NOT_A_COUNT, trip_count, 0)


def _measure(machine: int, loop: int, tensor: int, axis: int) -> None:
    """Let the loop make a round for each position on this axis."""
    if check_tensor(machine, tensor) and check_axis(machine, tensor, axis, get(tensor, RANK)):
        length = get(tensor, EXTENTS + axis % get(tensor, RANK))
        if get(loop, _MOST_ROUNDS) != _NO_LIMIT and get(loop, _MOST_ROUNDS) != length:
            stop(machine, MIXED_LENGTHS, tensor, get(loop, _MOST_ROUNDS))
        put(loop, _MOST_ROUNDS, length)
