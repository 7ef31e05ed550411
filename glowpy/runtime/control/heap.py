"""A machine's heap: first fit, over regions that Python provides.

The free blocks form a list in order of address, and neighbours are merged. It is in
`word_compiler`'s Python.
"""

from __future__ import annotations

from glowpy.codegen.primitives import WORD, get, put
from glowpy.runtime.control.layout import (
    BYTE_LIMIT,
    BYTES_IN_USE,
    CULPRIT,
    DETAIL,
    FREE_BLOCKS,
    NEEDS_MEMORY,
    OVER_LIMIT,
    STATUS,
)

_NEXT, _SIZE = range(2)


def stop(machine: int, status: int, culprit: int, detail: int) -> int:
    """Returns 0, which is how every routine says that it did nothing."""
    put(machine, STATUS, status)
    put(machine, CULPRIT, culprit)
    put(machine, DETAIL, detail)
    return 0


def allocate(machine: int, size: int) -> int:
    """`size` is a positive multiple of the alignment."""
    if size > get(machine, BYTE_LIMIT) - get(machine, BYTES_IN_USE):
        return stop(machine, OVER_LIMIT, 0, size)
    pointer = machine + WORD * FREE_BLOCKS
    block = get(pointer, _NEXT)
    while block != 0 and get(block, _SIZE) < size:
        pointer, block = block, get(block, _NEXT)
    if block == 0:
        return stop(machine, NEEDS_MEMORY, 0, size)
    following = get(block, _NEXT)
    if get(block, _SIZE) > size:
        put(block + size, _NEXT, following)
        put(block + size, _SIZE, get(block, _SIZE) - size)
        following = block + size
    put(pointer, _NEXT, following)
    put(machine, BYTES_IN_USE, get(machine, BYTES_IN_USE) + size)
    return block


def add_block(machine: int, block: int, size: int, _: int) -> int:
    """It is a new region, or a block that is no longer in use."""
    head = machine + WORD * FREE_BLOCKS
    before, after = head, get(head, _NEXT)
    while after != 0 and after < block:
        before, after = after, get(after, _NEXT)
    if after == block + size:
        size, after = size + get(after, _SIZE), get(after, _NEXT)
    if before != head and before + get(before, _SIZE) == block:
        block, size = before, size + get(before, _SIZE)
    else:
        put(before, _NEXT, block)
    put(block, _NEXT, after)
    put(block, _SIZE, size)
    return 0
