"""Linear attention. A work item runs one head to the end of its sequence.

The columns of a state do not affect each other, so a few vectors of them take all the steps while
they are in cache.
"""

from __future__ import annotations

from glowpy.ir.generated import LinearAttention
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, fma

_VECTORS = 4


@schedule(LinearAttention)
def linear_attention(op: LinearAttention, target: Target) -> list[Scheduled]:
    k = KernelBuilder(op)
    (batch, steps, heads, groups, depth), width = op.query.type.shape, op.values.type.shape[3]
    dest, states = k.operand("dest", op.dest), k.operand("state", op.state)
    queries, keys = k.operand("query", op.query), k.operand("key", op.key)
    values, decays = k.operand("values", op.values), k.operand("decay", op.decay)
    rates = k.operand("rate", op.rate) if op.rate else None
    for entry, head in k.item_grid(heads):
        state = states + (entry * heads + head) * depth * width
        for span in k.wide_spans("vector", width, target.lanes, _VECTORS):
            total = k.allocate("total", F32.with_lanes(span.lanes))
            for step in k.range("step", steps):
                place = k.let_index("place", (entry * steps + step) * heads + head)
                key, decay = keys + place * depth, decays + place * depth
                update = values[span + place * width]
                if rates is not None:
                    total[0] = 0.0
                    for i in k.range("i", depth):
                        total[0] = fma(key[i] * decay[i], state[span + i * width], total[0])
                    update = rates[place] * (update - total[0])
                update = k.let("update", update)
                for i in k.range("i", depth):
                    state[span + i * width] = fma(
                        key[i], update, decay[i] * state[span + i * width]
                    )
                for row in k.range("row", place * groups, (place + 1) * groups):
                    total[0] = 0.0
                    for i in k.range("i", depth):
                        total[0] = fma(queries[row * depth + i], state[span + i * width], total[0])
                    dest[span + row * width] = total[0]
    products = op.key.type.size * width * (groups + 1 + bool(op.rate))
    return [
        k.scheduled(
            batch * heads, products // target.lanes, multiply_adds=products, flushes_subnormals=True
        )
    ]
