"""Packs the weights of a weight-only matmul, in as few bits as they need."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from glowpy.compiler.constants import derived
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.generated import WeightOnlyMatMul
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.support.mapped_files import aligned_copy
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.layout.tiles import choose_tile, pack
from glowpy_backends.cpu.passes.matmul import extended, plain_epilogue
from glowpy_backends.cpu.target import Target

_LOWEST_NIBBLE, _HIGHEST_NIBBLE = -8, 7
# Smaller blocks save little memory, and spend more time on their scales than on their sums.
_SMALLEST_BLOCK = 16


def lower_weight_only(target: Target, g: Builder, op: Instruction) -> Value | None:
    if not isinstance(op, WeightOnlyMatMul) or op.dest.type.size == 0:
        return None
    weights, kind = constant_data(op.weights), op.weights.type.kind
    if weights is None or weights.size == 0 or any(constant_data(v) is None for v in op.reads[2:]):
        return None
    scales, offsets = (None if v is None else constant_data(v) for v in (op.scales, op.offsets))
    has_tiny_blocks = op.reads[2:] and op.block_size < min(_SMALLEST_BLOCK, len(weights))
    if has_tiny_blocks or (kind is ElemKind.FLOAT16 and not target.converts_float16):
        return g.mat_mul(op.lhs, g.adopt(op.weights.name, _decoded(op, weights, scales, offsets)))

    shift, nibbles = 0, False
    if kind.is_integer:
        low, high = int(weights.min()), int(weights.max())
        if kind is ElemKind.UINT8:
            shift = -_LOWEST_NIBBLE if high <= _HIGHEST_NIBBLE - _LOWEST_NIBBLE else 128
        nibbles = low - shift >= _LOWEST_NIBBLE and high - shift <= _HIGHEST_NIBBLE
    tile = choose_tile(target, weights.shape[1], 4 if nibbles else kind.bits)
    if shift:
        blocks = (-(-len(weights) // op.block_size), weights.shape[1])
        offsets = (np.zeros(blocks, np.float32) if offsets is None else offsets) - np.float32(shift)

    def adopted(role: str, source: Array, make: Callable[[], Array]) -> Value:
        return g.adopt(f"{op.weights.name}.{role}", derived(source, (role, tile.width), make))

    def by_panel(role: str, parameter: Array | None) -> Value | None:
        if parameter is None:
            return None
        return adopted(role, parameter, lambda: pack(parameter, tile.width))

    return extended(g).cpu_weight_only_mat_mul(
        op.lhs,
        adopted(
            f"packed{4 if nibbles else ''}",
            weights,
            lambda: _packed(weights, shift, nibbles, tile.width),
        ),
        by_panel("scales", scales),
        by_panel("offsets", offsets if offsets is not None and offsets.any() else None),
        dest_type=op.dest.type,
        block_size=op.block_size,
        nibbles=nibbles,
        epilogue=plain_epilogue(op.dest.type),
    )


def _packed(weights: Array, shift: int, nibbles: bool, width: int) -> Array:
    """Unsigned values become signed ones, by wrapping."""
    panels = pack((weights - np.uint8(shift)).view(np.int8) if shift else weights, width)
    if not nibbles:
        return panels
    low, high = np.split(panels, 2, axis=-1)
    return aligned_copy((low & 0xF) | (high << 4))


def _decoded(
    op: WeightOnlyMatMul, weights: Array, scales: Array | None, offsets: Array | None
) -> Array:
    real, blocks = weights.astype(np.float32), np.arange(len(weights)) // op.block_size
    real -= 0 if offsets is None else offsets[blocks]
    real *= 1 if scales is None else scales[blocks]
    return real
