"""Operators that read at indices."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.importer.decompositions.checks import coordinate_count
from glowpy.importer.decompositions.ordering import reversed_prefixes
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value


@imports("Gather")
def gather(g: OnnxBuilder, data: Value, indices: Value, *, axis: int = 0) -> Value:
    return g.gather(data, indices, batch_dims=g.axis(axis, data.type.rank))


@imports("GatherElements", since=11)
def gather_elements(g: OnnxBuilder, data: Value, indices: Value, *, axis: int = 0) -> Value:
    return g.gather_elements(data, indices, dim=g.axis(axis, data.type.rank))


@imports("GatherND", since=11)
@imports("com.microsoft.GatherND")
def gather_nd(g: OnnxBuilder, data: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    indices = g.reshape(indices, (*indices.type.shape[:-1], coordinate_count(g, indices)))
    return g.gather_nd(data, indices, batch_dims=batch_dims)


@imports("ReverseSequence", since=10)
def reverse_sequence(
    g: OnnxBuilder, x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0
) -> Value:
    if {batch_axis, time_axis} != {0, 1} or x.type.rank < 2:
        raise GlowError(f"batch_axis and time_axis must be the first two axes of {x.type}")
    return reversed_prefixes(g, x, lengths, time_axis)
