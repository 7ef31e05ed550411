"""Writes new rows into a cache of keys or values."""

from __future__ import annotations

from glowpy.ir.generated import UpdateCache
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Type
from glowpy_backends.loops.expressions import index


@schedule(UpdateCache)
def update_cache(op: UpdateCache, target: Target) -> list[Scheduled]:
    """A work item is one head of one entry, whose rows are consecutive."""
    itemsize, (batch, heads, room, size) = op.dest.type.kind.itemsize, op.dest.type.shape
    element, lanes = Type("u", 8 * itemsize), target.vector_bytes // itemsize
    k, rows = KernelBuilder(op), op.src.type.shape[2]
    dest, src = k.operand("dest", op.dest, element), k.operand("src", op.src, element)
    starts, end = k.operand("starts", op.starts), room if op.clears_all else op.length
    for item in k.items():
        entry, _ = k.coordinates(item, entry=batch, head=heads)
        start = k.let("start", starts[entry])
        k.require((start >= 0) & (start <= index(op.length - rows)), "a start is out of range")
        first = k.as_index("first", start)
        to = dest + (item * room + first) * size
        for span in k.spans("vector", rows * size, lanes):
            to[span] = src[span + item * rows * size]
        for span in k.spans("vector", (end - first - rows) * size, lanes):
            to[span + rows * size] = 0
    return [k.scheduled(batch * heads, cost=op.src.type.size // lanes + batch * heads)]
