"""Sorting, searching and counting."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.ordering import extremes
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.precision import as_float
from glowpy.importer.torch.builder import AtenBuilder, Operand
from glowpy.importer.torch.operators.elementwise import countable, promoted_kind
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

_MOST_KEY_BITS = 31


@imports("topk")
def top_k(
    g: AtenBuilder, x: Value, count: Dim, axis: int, largest: bool, is_sorted: bool = True
) -> list[Value]:
    rows = g.cast(g.reshape(x, x.shape or [1]), countable(x.type.kind))
    return [g.reshape(y, g.result.shape) for y in extremes(g, rows, count, axis, largest)]


@imports("sort", "sort.stable")
def sort(
    g: AtenBuilder, x: Value, dim: int = -1, descending: bool = False, *, stable: bool = True
) -> list[Value]:
    return top_k(g, x, x.shape[dim] if x.ndim else 1, dim, descending)


def count_sorted(g: AtenBuilder, keys: Value, x: Value, is_right: bool) -> Value:
    """For each of `x`, how many of its row of sorted keys are less, or with `is_right` no greater.

    A binary search takes as many steps as the number of keys has bits, so that number is bounded.
    """
    count, sought = keys.shape[-1], Term(g, x if keys.ndim > 1 else g.reshape(x, [x.type.size]))
    bits = count.bit_length() if isinstance(count, int) else _MOST_KEY_BITS
    g.require(Condition(count, "<=", 2**bits - 1), "there are too many keys to search")
    found = Term(g, g.splat(sought.value.type.with_kind("int64"), value=0))
    for bit in reversed(range(bits)):
        further = (found + 2**bit).clamp(1, count)
        key = Term(g, g.gather_elements(keys, (further - 1).value, dim=-1))
        # A NaN belongs after every key.
        found = found.where(key > sought if is_right else key >= sought, further)
    return g.reshape(found.value, x.shape)


@imports("searchsorted")
def search_sorted(
    g: AtenBuilder,
    keys: Value,
    x: Operand,
    *,
    out_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: Value | None = None,
) -> Value:
    keys = g.gather_elements(keys, sorter, dim=-1) if sorter else keys
    kind = promoted_kind(g)
    return count_sorted(g, g.cast(keys, kind), g.operand(x, kind), right or side == "right")


@imports("bucketize")
def bucketize(g: AtenBuilder, x: Operand, keys: Value, *, out_int32: bool, right: bool) -> Value:
    return search_sorted(g, keys, x, out_int32=out_int32, right=right)


@imports("repeat_interleave")
def repeated_positions(g: AtenBuilder, repeats: Value, *, output_size: Dim | None) -> Value:
    if output_size is None:
        raise GlowError("without output_size, its size depends on data")
    ends = g.cum_sum(g.cast(repeats, ElemKind.INT64))
    return count_sorted(g, ends, positions(g, output_size), is_right=True)


@imports("histc")
def histogram(g: AtenBuilder, x: Value, bins: int, low: float, high: float) -> Value:
    if low == high:
        raise GlowError("its range must be given")
    numbers = Term(g, g.reshape(as_float(g, x), [x.type.size]))
    places = ((numbers - low) * bins / (high - low)).cast(ElemKind.INT64).clamp(0, bins - 1)
    is_counted = numbers.is_within(low, high).cast(ElemKind.INT64)
    none = g.operand(0, ElemKind.INT64)
    return g.scatter_elements(none, places.value, is_counted.value, reduction="ADD")
