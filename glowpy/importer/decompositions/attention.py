"""Scaled dot-product attention, which every attention operator is built on.

Queries, keys and values are `[batch, heads, length, head size]`. Masks and biases broadcast to the
scores, which are `[batch, heads, queries, keys]`. Positions are int64.

All is spelled out, since the scores may be outputs. Graph passes make Attention and its band of it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import max_over, widened
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.checks import shape_of_rank
from glowpy.importer.decompositions.positions import position, positions
from glowpy.ir.shapes.attention import FARTHEST_DIAGONAL
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


@dataclass(frozen=True)
class Attended:
    """The result, and the scores after each step. All have the element type of the queries."""

    output: Value
    scaled: Value
    capped: Value
    biased: Value
    weights: Value


@dataclass(frozen=True)
class Band:
    """The keys within these distances of each query. A negative distance sets no limit.

    The queries have consecutive positions, from `first` on. A causal mask has `ahead=0`.
    """

    first: Value | Dim
    behind: int = -1
    ahead: int = -1

    def edges(self, g: GuardedBuilder, queries: Dim) -> tuple[Term | None, Term | None]:
        """Each query's first key and its last, whether or not there are such keys."""
        first = self.first if isinstance(self.first, Value) else position(g, self.first)
        own = Term(g, g.add(first, positions(g, queries, axes_after=1)))
        behind, ahead = (min(each, FARTHEST_DIAGONAL // 4) for each in (self.behind, self.ahead))
        return own - behind if behind >= 0 else None, own + ahead if ahead >= 0 else None

    def visible(self, g: GuardedBuilder, queries: Dim, keys: Dim) -> Value:
        (first, last), key = self.edges(g, queries), Term(g, positions(g, keys))
        tests = (first and key >= first, last and key <= last)
        return reduce(g.and_, (test.value for test in tests if test))

    def is_never_empty(self, queries: Dim, keys: Dim) -> bool:
        """Whether each query has a key, if there are any."""
        if isinstance(self.first, Value) or not dims.provably_at_most(0, self.first):
            return False
        return self.behind < 0 or dims.provably_at_most(self.first + queries, keys + self.behind)


def attend(
    g: GuardedBuilder,
    query: Value,
    key: Value,
    value: Value,
    biases: Iterable[Value | None],
    *,
    band: Band | None = None,
    can_hide_all: bool = True,
    scale: float | None = None,
    softcap: float = 0.0,
    sinks: Value | None = None,
    softmax_kind: ElemKind | None = None,
) -> Attended:
    """A query whose every key has the bias -inf gives zeros. 16-bit floats are rounded only once.

    `sinks` holds, for each head, the score of one more key, whose value is zero. Keys
    outside `band` get the bias -inf too. Without `can_hide_all`, the biases must be finite.
    """
    given_kind = query.type.kind
    if not given_kind.is_float:
        raise GlowError(f"attention needs floats, not {query.type}")
    agreeing = _agreeing(g, query, key, value)
    heads, (query, key, value) = query.type.shape[1], (widened(g, x) for x in agreeing)
    kind = query.type.kind
    if scale is None:
        scale = 1 / math.sqrt(max(g.env.fix(query.type.shape[3]), 1))

    query = g.element_mul(query, g.full_like(query, scale))
    scaled = _grouped_matmul(g, query, g.transpose(key, shuffle=(0, 1, 3, 2)))
    biased = capped = _soft_capped(g, scaled, softcap) if softcap > 0 else scaled
    terms = [g.cast(term, kind) for term in biases if term is not None]
    bias, (*_, queries, keys) = reduce(g.add, terms) if terms else None, capped.type.shape
    of_band = bias_of(g, band.visible(g, queries, keys)) if band else None
    for term in filter(None, (bias, of_band)):
        biased = g.element_add(biased, g.broadcast_to(g.cast(term, kind), capped.type.shape))
    weights = g.cast(_soft_max(g, g.cast(biased, softmax_kind or kind), sinks), kind)
    output = _grouped_matmul(g, weights, g.cast(value, kind))
    if is_blind := _blind_queries(g, bias if can_hide_all else None, band, queries, keys):
        output, weights = (_zero_where(g, is_blind, x) for x in (output, weights))
    results = (g.cast(x, given_kind) for x in (output, scaled, capped, biased, weights))
    return Attended(*(g.reshape(x, (x.type.shape[0], heads, *x.type.shape[2:])) for x in results))


def split_heads(g: GuardedBuilder, x: Value, heads: int) -> Value:
    """From `[batch, length, heads * head size]`."""
    return g.transpose(unflatten_heads(g, x, heads), shuffle=(0, 2, 1, 3))


def unflatten_heads(g: GuardedBuilder, x: Value, heads: Dim) -> Value:
    """From `[batch, length, heads * head size]` to `[batch, length, heads, head size]`."""
    batch, length, hidden = shape_of_rank(x, 3)
    problem = f"cannot split {x.type} into {heads} heads"
    g.require(Condition(1, "<=", heads), problem)
    g.require(Condition(hidden % heads, "==", 0), problem)
    return g.reshape(x, (batch, length, heads, hidden // heads))


def join_heads(g: GuardedBuilder, x: Value) -> Value:
    batch, heads, length, size = x.type.shape
    return g.reshape(g.transpose(x, shuffle=(0, 2, 1, 3)), (batch, length, heads * size))


def extend_cache(
    g: GuardedBuilder, key: Value, value: Value, past_key: Value | None, past_value: Value | None
) -> tuple[Value, Value]:
    if past_key is None and past_value is None:
        return key, value
    if past_key is None or past_value is None:
        raise GlowError("past_key and past_value must be given together")
    return g.concat(past_key, key, axis=2), g.concat(past_value, value, axis=2)


def per_entry(g: GuardedBuilder, numbers: Value, batch: Dim) -> Value:
    """One position for each entry of the batch, on the axes of the scores."""
    return g.reshape(g.cast(numbers, ElemKind.INT64), (batch, 1, 1, 1))


def keys_before(g: GuardedBuilder, end: Value, keys: Dim) -> Value:
    return g.compare(positions(g, keys), end, direction="LT")


def bias_of(g: GuardedBuilder, visible: Value, penalty: float = -math.inf) -> Value:
    type = visible.type.with_kind("float32")
    return g.element_select(visible, g.splat(type, value=0), g.splat(type, value=penalty))


def bias_over(g: GuardedBuilder, bias: Value, keys: Dim) -> Value:
    """Extend a bias to all keys. Those beyond its length are masked out."""
    if bias.type.rank == 0 or g.holds(keys, "<=", bias.type.shape[-1]):
        return bias
    *leading, reached = bias.type.shape
    hidden = g.splat(bias.type.with_shape((*leading, keys - reached)), value=-math.inf)
    return g.concat(bias, hidden, axis=len(leading))


def _agreeing(g: GuardedBuilder, query: Value, key: Value, value: Value) -> list[Value]:
    """With one spelling for the sizes that must be equal, by which passes know the pattern."""
    batch, heads, queries, size = shape_of_rank(query, 4)
    _, groups, keys, _ = shape_of_rank(key, 4)
    problem = f"the queries {query.type}, keys {key.type} and values {value.type} do not agree"
    found = (*key.type.shape, *shape_of_rank(value, 4)[:3])
    for own, wanted in zip(found, (batch, groups, keys, size, batch, groups, keys), strict=True):
        g.require(Condition(own, "==", wanted), problem)
    problem = f"{heads} query heads cannot share {groups} key heads evenly"
    g.require(Condition(1, "<=", groups), problem)
    g.require(Condition(heads % groups, "==", 0), problem)
    return [
        g.reshape(query, (batch, dims.floor_div(heads, groups) * groups, queries, size)),
        g.reshape(key, (batch, groups, keys, size)),
        g.reshape(value, (batch, groups, keys, value.type.shape[3])),
    ]


def _grouped_matmul(g: GuardedBuilder, each: Value, shared: Value) -> Value:
    """Heads that share a matrix are stacked as rows, so that the matrix is never repeated."""
    batch, heads, rows, depth = each.type.shape
    _, groups, _, columns = shared.type.shape
    product = g.batch_mat_mul(
        g.reshape(each, (batch * groups, dims.floor_div(heads, groups) * rows, depth)),
        g.reshape(shared, (batch * groups, depth, columns)),
    )
    return g.reshape(product, (batch, heads, rows, columns))


def _soft_capped(g: GuardedBuilder, scores: Value, cap: float) -> Value:
    limit = g.full_like(scores, cap)
    return g.element_mul(g.tanh(g.element_div(scores, limit)), limit)


def _soft_max(g: GuardedBuilder, scores: Value, sinks: Value | None) -> Value:
    if sinks is None:
        return g.soft_max(scores)
    batch, heads, queries, keys = scores.type.shape
    sinks = g.reshape(g.cast(sinks, scores.type.kind), (heads, 1, 1))
    extended = g.concat(scores, g.broadcast_to(sinks, (batch, heads, queries, 1)), axis=3)
    return take(g, g.soft_max(extended), {3: (0, keys, 1)})


def _blind_queries(
    g: GuardedBuilder, bias: Value | None, band: Band | None, queries: Dim, keys: Dim
) -> Value | None:
    """Which queries have the bias -inf for every key, or None if none can."""
    if bias is None:
        if band is None or band.is_never_empty(queries, keys):
            return None
        bias = g.splat(TensorType("float32", (keys,)), value=0)
    if band and bias.type.shape[-2:-1] in ((), (1,)):
        return _sees_no_key(g, bias, band, queries, keys)
    if band:
        bias = Term(g, bias).where(Term(g, band.visible(g, queries, keys)), -math.inf).value
    highest = max_over(g, bias, [bias.type.rank - 1]) if bias.type.rank else bias
    return g.element_cmp_eq(highest, g.full_like(highest, -math.inf))


def _sees_no_key(g: GuardedBuilder, bias: Value, band: Band, queries: Dim, keys: Dim) -> Value:
    """For a bias that all queries share, a running count of its open keys tells in linear time."""
    first, last = band.edges(g, queries)
    begin, end = first or Term(g, position(g, 0)), last + 1 if last else Term(g, position(g, keys))
    shapes = (x.type.shape[:-2] for x in (bias, begin.value, end.value))
    leading = g.broadcast_shape(*shapes)
    row = g.broadcast_to(bias, (*leading, 1, keys))
    is_open = g.cast(g.element_cmp_neq(row, g.full_like(row, -math.inf)), ElemKind.INT64)
    none = g.splat(is_open.type.with_shape((*leading, 1, 1)), value=0)
    counts = g.concat(none, g.cum_sum(is_open, dim=-1), axis=len(leading) + 1)

    def open_before(edge: Term) -> Value:
        each = g.broadcast_to(edge.clamp(0, keys).value, (*leading, queries, 1))
        column = g.reshape(counts, (*leading, keys + 1, 1))
        return g.gather_elements(column, each, dim=len(leading))

    return g.element_cmp_eq(open_before(begin), open_before(end))


def _zero_where(g: GuardedBuilder, condition: Value, rows: Value) -> Value:
    return g.element_select(g.broadcast_to(condition, rows.type.shape), g.full_like(rows, 0), rows)
