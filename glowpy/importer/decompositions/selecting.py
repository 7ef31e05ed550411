"""Selections whose length depends on data, so that one stage counts and the next has the result."""

from __future__ import annotations

from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.moving import moved_axis
from glowpy.importer.decompositions.positions import positions
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType


def places_of(g: GuardedBuilder, flags: Value, count: Dim) -> Value:
    """The flat positions of so many of the flags that are set, followed by zeros."""
    return g.non_zero(flags, dest_type=TensorType("int64", (count,)), truncates=True)


def coordinates_of(g: GuardedBuilder, flags: Value, count: Dim) -> Value:
    """`[rank, count]`, of the flags that are set."""
    strides, sizes = (
        g.reshape(g.dims_tensor(numbers), (flags.type.rank, 1))
        for numbers in (flags.type.strides, flags.type.shape)
    )
    return g.remainder(g.divide(places_of(g, flags, count), strides), sizes)


def unique_slices(g: GuardedBuilder, x: Value, axis: int, is_sorted: bool) -> list[Value]:
    """The distinct slices, where each first is, which each of `x` is, how often each is, and how
    many there are. All have room for every slice of `x`.
    """
    slices = moved_axis(g, x, axis, 0)
    size, *rest = slices.type.shape
    groups = g.rank_rows(g.reshape(slices, (size, dims.product(rest))))
    places = positions(g, size)

    def first_of_each(groups: Value) -> Value:
        last = g.full_like(places, size - 1)
        return g.scatter_elements(last, groups, places, reduction="MIN")

    if not is_sorted:
        groups = g.rank_rows(g.reshape(g.gather(first_of_each(groups), groups), (size, 1)))
    firsts, zeros, ones = first_of_each(groups), g.full_like(places, 0), g.full_like(places, 1)
    counts = g.scatter_elements(zeros, groups, ones, reduction="ADD")
    group_count = g.batched_reduce_add(g.min(counts, ones), axis=0)
    return [g.gather(x, firsts, batch_dims=axis), firsts, groups, counts, group_count]
