"""The caller's tensors, which the header declares as

struct { void *data; size_t capacity, bytes; int rank; int64_t shape[]; }
"""

from __future__ import annotations

from glowpy.bundles.runtime.layout import (
    BAD_ARGUMENT,
    BAD_SHAPE,
    BAD_VALUE,
    DECIDES_SHAPES,
    EXPLANATION,
    GIVEN_OUTPUTS,
    INPUT_COUNT,
    INPUT_PORTS,
    MISALIGNED,
    MOST_AXES,
    OK,
    OUTPUT_COUNT,
    OUTPUT_PORTS,
    OVERLAP,
    PORT_KIND,
    PORT_RECORD,
    PORT_SLOT,
    PORT_TEXT,
    PORT_WORDS,
    SHORT_OUTPUT,
)
from glowpy.bundles.runtime.linkage import get_address, pointer_bytes, put_address, put_int32
from glowpy.codegen.primitives import WORD, get, get_int32, move_bytes, put
from glowpy.runtime.control.layout import (
    BYTES,
    DATA,
    ESCAPES,
    EXTENTS,
    KIND,
    KIND_STEP,
    OUTPUT_KIND,
    OUTPUT_RANK,
    RANK,
    SLOTS,
)
from glowpy.runtime.control.values import new_value
from glowpy.types.tensors import MOST_BYTES

_DATA, _CAPACITY, _BYTES, _RANK, _SHAPE = range(5)
_MOST_BYTES_IN_32_BITS = 2**31 - 1


def most_bytes() -> int:
    if pointer_bytes() < WORD:
        return _MOST_BYTES_IN_32_BITS
    return MOST_BYTES


def take_inputs(context: int, inputs: int, reads_all: int) -> int:
    """Fill each input's record. Without `reads_all`, only those that decide shapes need data."""
    for number in range(get(context, INPUT_COUNT)):
        port = port_at(context, INPUT_PORTS, number)
        is_read = reads_all or get(port, DECIDES_SHAPES)
        status = _take_input(context, port, _tensor_at(context, inputs, number), is_read)
        if status != OK:
            return _blame(context, port, status)
    return OK


def check_buffers(context: int, workspace: int, size: int) -> int:
    """Whatever the call writes must be apart from all the rest."""
    for number in range(get(context, OUTPUT_COUNT)):
        port, tensor = port_at(context, OUTPUT_PORTS, number), _output_at(context, number)
        data, capacity = get_address(tensor, _DATA), get_address(tensor, _CAPACITY)
        status = _check_data(data, capacity, get(port, PORT_KIND))
        meets = overlap(data, capacity, workspace, size) or meets_ports(
            context, data, capacity, number
        )
        status = status or OVERLAP * meets
        if status != OK:
            return _blame(context, port, status)
    return OVERLAP * meets_ports(context, workspace, size, 0)


def meets_ports(context: int, data: int, size: int, outputs: int) -> int:
    """Whether this memory overlaps an input, or the buffer of one of so many outputs."""
    for number in range(get(context, INPUT_COUNT)):
        record = _record_of(context, port_at(context, INPUT_PORTS, number))
        if overlap(data, size, get(record, DATA), get(record, BYTES)):
            return 1
    for number in range(outputs):
        tensor = _output_at(context, number)
        if overlap(data, size, get_address(tensor, _DATA), get_address(tensor, _CAPACITY)):
            return 1
    return 0


def overlap(first: int, first_size: int, second: int, second_size: int) -> int:
    return max(first, second) < min(first + first_size, second + second_size)


def output_memory(context: int, output: int, size: int) -> int:
    """Replaces `calling.output_memory`: a result is computed in the caller's buffer if it fits."""
    if is_computed_in_place(context, output, size):
        return output_record(context, output, size)
    return new_value(context, get(output, OUTPUT_KIND), get(output, OUTPUT_RANK), size)


def is_computed_in_place(context: int, output: int, size: int) -> int:
    number = get(output, ESCAPES) - 1
    return number >= 0 and 0 < size <= get_address(_output_at(context, number), _CAPACITY)


def output_record(context: int, output: int, size: int) -> int:
    """Point the output's record at the user's buffer. Its extents are still to be set."""
    number = get(output, ESCAPES) - 1
    record = _record_of(context, port_at(context, OUTPUT_PORTS, number))
    put(record, RANK, get(output, OUTPUT_RANK))
    put(record, DATA, get_address(_output_at(context, number), _DATA))
    put(record, BYTES, size)
    return record


def describe_outputs(context: int, field: int) -> int:
    """Tell the caller the shapes of the values in the slots that this field of the ports has."""
    status = OK
    for number in range(get(context, OUTPUT_COUNT)):
        port, tensor = port_at(context, OUTPUT_PORTS, number), _output_at(context, number)
        value = get(get(context, SLOTS), get(port, field))
        is_tensor = value != 0 and get(value, KIND) == get(port, PORT_KIND)
        if not is_tensor or get(value, RANK) > get(context, MOST_AXES):
            return _blame(context, port, BAD_VALUE)
        _describe(tensor, get(value, RANK), get(value, BYTES))
        move_bytes(_shape_of(tensor), value + WORD * EXTENTS, WORD * get(value, RANK))
        capacity = get_address(tensor, _CAPACITY)
        if 0 < capacity < get(value, BYTES):
            status = _blame(context, port, SHORT_OUTPUT)
    return status


def describe_as_unknown(context: int) -> None:
    for number in range(get(context, OUTPUT_COUNT)):
        _describe(_output_at(context, number), -1, 0)


def give_outputs(context: int) -> None:
    for number in range(get(context, OUTPUT_COUNT)):
        value = get(get(context, SLOTS), get(port_at(context, OUTPUT_PORTS, number), PORT_SLOT))
        tensor = _output_at(context, number)
        if get_address(tensor, _CAPACITY) == 0:
            put_address(tensor, _DATA, get(value, DATA))
        elif get_address(tensor, _DATA) != get(value, DATA):
            move_bytes(get_address(tensor, _DATA), get(value, DATA), get(value, BYTES))


def port_at(context: int, table: int, number: int) -> int:
    return get(context, table) + WORD * PORT_WORDS * number


def _take_input(context: int, port: int, tensor: int, is_read: int) -> int:
    record, rank = _record_of(context, port), get_int32(tensor + pointer_bytes() * _RANK, 0)
    if rank < 0 or rank > get(context, MOST_AXES):
        return BAD_SHAPE
    size = get(port, PORT_KIND) % KIND_STEP
    for axis in range(rank):
        extent = get(_shape_of(tensor), axis)
        # An input that is empty may still have a long axis, and binding checks those.
        if extent < 0 or extent > most_bytes() // max(size, 1):
            return BAD_SHAPE
        put(record, EXTENTS + axis, extent)
        size *= extent
    put(record, RANK, rank)
    put(record, BYTES, size)
    put(record, DATA, get_address(tensor, _DATA))
    return _check_data(get(record, DATA), size * is_read, get(port, PORT_KIND))


def _check_data(data: int, size: int, kind: int) -> int:
    if size == 0:
        return OK
    if data == 0 or size < 0 or size > most_bytes():
        return BAD_ARGUMENT
    return MISALIGNED * (data % min(kind % KIND_STEP, WORD) != 0)


def _describe(tensor: int, rank: int, size: int) -> None:
    put_int32(tensor + pointer_bytes() * _RANK, 0, rank)
    put_address(tensor, _BYTES, size)


def _blame(context: int, port: int, status: int) -> int:
    put(context, EXPLANATION, get(port, PORT_TEXT))
    return status


def _record_of(context: int, port: int) -> int:
    return context + get(port, PORT_RECORD)


def _output_at(context: int, number: int) -> int:
    return _tensor_at(context, get(context, GIVEN_OUTPUTS), number)


def _tensor_at(context: int, tensors: int, number: int) -> int:
    return tensors + number * (pointer_bytes() * _SHAPE + WORD * get(context, MOST_AXES))


def _shape_of(tensor: int) -> int:
    return tensor + pointer_bytes() * _SHAPE
