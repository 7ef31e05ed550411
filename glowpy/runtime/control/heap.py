"""A machine's heap, over regions that its host provides. It is in `word_compiler`'s Python.

A block knows its own size and that of the block below it, so it merges with free neighbours at
once. Free blocks are listed by the power of two of their size. So the time that a routine takes
does not grow with the number of holes, of which a long sequence can leave thousands.
"""

from __future__ import annotations

from glowpy.codegen.primitives import WORD, bit_length, get, put
from glowpy.runtime.control.layout import (
    BELOW,
    BYTE_LIMIT,
    BYTES_IN_USE,
    CULPRIT,
    DETAIL,
    FOOTPRINT,
    FREE_LISTS,
    NEEDS_MEMORY,
    OVER_LIMIT,
    REFERENCES,
    SIZE_CLASSES,
    STATUS,
)
from glowpy.support.arrays import ALIGNMENT

# A free block has this for its references. Then come the next in its list, and the address of the
# word that points to itself.
_FREE = -1
_NEXT, _POINTER = range(BELOW + 1, BELOW + 3)


def stop(machine: int, status: int, culprit: int, detail: int) -> int:
    """Record why the machine stops. Returns 0, by which every routine reports failure."""
    put(machine, STATUS, status)
    put(machine, CULPRIT, culprit)
    put(machine, DETAIL, detail)
    return 0


def clear_heap(machine: int, _: int, __: int, ___: int) -> int:
    """Forget all regions."""
    put(machine, BYTES_IN_USE, 0)
    for size_class in range(SIZE_CLASSES):
        put(machine, FREE_LISTS + size_class, 0)
    return 0


def add_region(machine: int, start: int, size: int, _: int) -> int:
    """Add aligned memory to the heap. Its end becomes a sentinel block, which stops merging."""
    put(start + size - ALIGNMENT, REFERENCES, 1)
    put(start, BELOW, 0)
    _enlist(machine, start, size - ALIGNMENT)
    return 0


def remove_region(machine: int, start: int, size: int, _: int) -> int:
    """Remove a region if nothing in it is in use. Returns whether it did."""
    is_unused = get(start, REFERENCES) == _FREE and get(start, FOOTPRINT) == size - ALIGNMENT
    if is_unused:
        _delist(start)
    return is_unused


def allocate(machine: int, size: int) -> int:
    """A block with one reference. `size` is a positive multiple of the alignment."""
    if size > bytes_left(machine):
        return stop(machine, OVER_LIMIT, 0, size)
    block = _fitting(machine, size)
    if block == 0:
        return stop(machine, NEEDS_MEMORY, 0, size)
    _take(machine, block, size)
    put(block, REFERENCES, 1)
    _resize(block, size)
    return block


def enlarge(machine: int, block: int, least: int, most: int) -> int:
    """Add aligned bytes to a block in use, if they are free above it. Returns whether it did."""
    above = block + get(block, FOOTPRINT)
    if get(above, REFERENCES) != _FREE or min(get(above, FOOTPRINT), bytes_left(machine)) < least:
        return 0
    more = min(get(above, FOOTPRINT), most)
    _take(machine, above, more)
    _resize(block, get(block, FOOTPRINT) + more)
    return 1


def free(machine: int, block: int) -> None:
    size = get(block, FOOTPRINT)
    above, below = block + size, block - get(block, BELOW)
    if get(above, REFERENCES) == _FREE:
        size += _delist(above)
    if get(below, REFERENCES) == _FREE:  # The first block of a region is below itself.
        block, size = below, size + _delist(below)
    _enlist(machine, block, size)


def bytes_left(machine: int) -> int:
    return get(machine, BYTE_LIMIT) - get(machine, BYTES_IN_USE)


def _fitting(machine: int, size: int) -> int:
    """A free block of at least this size. Only its own size class may need a search."""
    own = _size_class(size)
    for size_class in range(own, SIZE_CLASSES):
        block = get(machine, FREE_LISTS + size_class)
        if block != 0 and get(block, FOOTPRINT) >= size:
            return block
    block = get(machine, FREE_LISTS + own)
    while block != 0 and get(block, FOOTPRINT) < size:
        block = get(block, _NEXT)
    return block


def _take(machine: int, block: int, size: int) -> None:
    """Allocate the first `size` bytes of a free block, and keep the rest free."""
    rest = _delist(block) - size
    if rest > 0:
        _enlist(machine, block + size, rest)
    put(machine, BYTES_IN_USE, get(machine, BYTES_IN_USE) + size)


def _enlist(machine: int, block: int, size: int) -> None:
    head = machine + WORD * (FREE_LISTS + _size_class(size))
    _resize(block, size)
    put(block, REFERENCES, _FREE)
    put(block, _NEXT, get(head, 0))
    put(block, _POINTER, head)
    if get(head, 0) != 0:
        put(get(head, 0), _POINTER, block + WORD * _NEXT)
    put(head, 0, block)


def _delist(block: int) -> int:
    """Take the block off its free list, and return its size."""
    following = get(block, _NEXT)
    put(get(block, _POINTER), 0, following)
    if following != 0:
        put(following, _POINTER, get(block, _POINTER))
    return get(block, FOOTPRINT)


def _resize(block: int, size: int) -> None:
    put(block, FOOTPRINT, size)
    put(block + size, BELOW, size)


def _size_class(size: int) -> int:
    return min(bit_length(size) - bit_length(ALIGNMENT), SIZE_CLASSES - 1)
