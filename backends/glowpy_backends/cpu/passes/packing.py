"""Packs the constant right operand of a GEMM into panels, once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from glowpy.compiler.constants import derived
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.support.mapped_files import reading
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.layout.tiles import choose_tile, for_words_of, pack
from glowpy_backends.cpu.target import Target

# A vocabulary's matrix goes to the cache in parts, each of which reuses the memory of the last.
_LARGEST_PACKED_WHOLE, _PART_BYTES = 32 << 20, 4 << 20
_SMALLEST_HALVED_BYTES = 256 << 10
_ROWS_AT_ONCE = 32
_BITS_BEYOND_HALVES = 2**13 - 1


def packed_matrices(target: Target, g: Builder, matrices: Value) -> Value:
    """They are stored in 16 bits if that loses nothing, as for a model that was trained in them."""
    data = constant_data(matrices)
    is_float32 = matrices.type.kind is ElemKind.FLOAT32
    kind = _narrowest_exact_kind(target, data) if data is not None and is_float32 else None
    return packed(target, g, matrices, lambda same: same, recipe="matrices", kind=kind)


def packed(
    target: Target,
    g: Builder,
    weights: Value,
    as_matrices: Callable[[Value], Value],
    recipe: str,
    kind: ElemKind | None = None,
) -> Value:
    """Weights that are not constant are only brought into the form of matrices."""
    matrices = as_matrices(weights)
    source, data = constant_data(weights), constant_data(matrices)
    if source is None or data is None:
        return matrices
    kind = kind or weights.type.kind
    width = choose_tile(for_words_of(target, kind), data.shape[-1]).width

    def make(part: Array) -> Array:
        return pack(part.astype(kind.dtype, copy=False), width)

    parts = []
    if data.ndim == 2 and data.nbytes > _LARGEST_PACKED_WHOLE:
        step = width * max(1, _PART_BYTES // (len(data) * width * data.itemsize))
        starts = range(0, data.shape[1], step)
        parts = [partial(make, data[:, start : start + step]) for start in starts]
    panels = derived(source, (recipe, width, kind), partial(make, data), parts)
    return g.adopt(f"{weights.name}.packed", panels)


def with_zeros_up_to(g: Builder, value: Value, multiples: Sequence[Dim]) -> Value:
    """Zeros at the end of each axis make its size a multiple of the given one."""
    shape = tuple(dims.ceil_div(n, m) * m for n, m in zip(value.type.shape, multiples, strict=True))
    if shape == value.type.shape:
        return value
    zeros = g.splat(value.type.with_shape(shape), value=0)
    return g.insert_tensor(zeros, value, offsets=[0] * len(shape))


def half_kinds(target: Target) -> tuple[ElemKind, ...]:
    """The 16-bit floats that the target widens quickly."""
    return (ElemKind.BFLOAT16, *[ElemKind.FLOAT16] * target.converts_float16)


def first_exact_kind(kinds: Sequence[ElemKind], *arrays: Array) -> ElemKind:
    """The first kind that holds every element exactly, or float32."""

    def is_exact(kind: ElemKind) -> bool:
        return all((each.astype(kind.dtype).astype(np.float32) == each).all() for each in arrays)

    with np.errstate(all="ignore"):
        return next(filter(is_exact, kinds), ElemKind.FLOAT32)


def _narrowest_exact_kind(target: Target, data: Array) -> ElemKind:
    if data.ndim != 2 or data.nbytes < _SMALLEST_HALVED_BYTES:
        return ElemKind.FLOAT32
    rows = data.T if data.flags.f_contiguous else data
    pieces = [rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)]
    with reading(data):
        if (rows[0].view(np.uint32) & _BITS_BEYOND_HALVES).any():
            return ElemKind.FLOAT32
        return first_exact_kind(half_kinds(target), *pieces)
