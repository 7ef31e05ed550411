"""Packs the weights of weight-only matmuls and of experts, in as few bits as they need."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from glowpy.compiler.constants import derived
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.generated import GatherMatMul, WeightOnlyMatMul
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.support.mapped_files import aligned_copy
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.layout.tiles import choose_tile, pack
from glowpy_backends.cpu.passes.matmul import extended, plain_epilogue
from glowpy_backends.cpu.passes.packing import first_exact_kind, half_kinds
from glowpy_backends.cpu.target import Target

_LOWEST_NIBBLE, _HIGHEST_NIBBLE = -8, 7
# Smaller blocks save little memory, and spend more time on their scales than on their sums.
_SMALLEST_BLOCK = 16


def lower_weight_only(target: Target, g: Builder, op: Instruction) -> Value | None:
    if not isinstance(op, WeightOnlyMatMul) or (stored := constant_weights(op)) is None:
        return None
    if not stored.suits(target):
        return g.mat_mul(op.lhs, g.adopt(op.weights.name, stored.decoded()))
    weights, scales, offsets, nibbles = _in_panels(target, g, op.weights.name, stored)
    return extended(g).cpu_weight_only_mat_mul(
        op.lhs,
        weights,
        scales,
        offsets,
        dest_type=op.dest.type,
        block_size=op.block_size,
        nibbles=nibbles,
        epilogue=plain_epilogue(op.dest.type),
    )


def plain_panels(target: Target, g: Builder, op: WeightOnlyMatMul) -> Value | None:
    """The packed weights that `lower_weight_only` uses, if packing has only moved them."""
    stored = constant_weights(op)
    if stored is None or not stored.suits(target) or op.weights.type.kind is ElemKind.UINT8:
        return None
    panels, _, _, nibbles = _in_panels(target, g, op.weights.name, stored)
    return None if nibbles else panels


def lower_gather_mat_mul(target: Target, g: Builder, op: Instruction) -> Value | None:
    if not isinstance(op, GatherMatMul) or (stored := constant_weights(op)) is None:
        return None
    if not stored.suits(target):
        stored = _Weights(stored.decoded())
    weights, scales, offsets, nibbles = _in_panels(target, g, op.weights.name, stored)
    return extended(g).cpu_gather_mat_mul(
        op.lhs,
        weights,
        op.indices,
        scales,
        offsets,
        dest_type=op.dest.type,
        block_size=op.block_size,
        nibbles=nibbles,
    )


class _Weights(NamedTuple):
    """One matrix or a stack of them."""

    values: Array
    scales: Array | None = None
    offsets: Array | None = None
    block_size: int = 1

    def suits(self, target: Target) -> bool:
        """Whether a kernel should read them as they are stored."""
        if self.values.dtype == np.float16 and not target.converts_float16:
            return False
        if self.scales is None and self.offsets is None:
            return True
        has_tiny_blocks = self.block_size < min(_SMALLEST_BLOCK, self.values.shape[-2])
        return not has_tiny_blocks and self.values.dtype != np.float32

    def decoded(self) -> Array:
        real = self.values.astype(np.float32)
        blocks = np.arange(real.shape[-2]) // self.block_size
        real -= 0 if self.offsets is None else self.offsets[..., blocks, :]
        real *= 1 if self.scales is None else self.scales[..., blocks, :]
        return real


def constant_weights(op: WeightOnlyMatMul | GatherMatMul) -> _Weights | None:
    values = constant_data(op.weights)
    if values is None or values.size == 0 or op.dest.type.size == 0:
        return None
    if any(v and constant_data(v) is None for v in (op.scales, op.offsets)):
        return None
    scales, offsets = (None if v is None else constant_data(v) for v in (op.scales, op.offsets))
    return _Weights(values, scales, offsets, op.block_size)


def _in_panels(
    target: Target, g: Builder, name: str, stored: _Weights
) -> tuple[Value, Value | None, Value | None, bool]:
    """The packed weights, scales and offsets, and whether the weights are nibbles."""
    weights, scales, offsets, block_size = stored
    kind, (*matrices, depth, columns) = ElemKind.of(weights.dtype), weights.shape
    shift, nibbles = 0, False
    if kind.is_integer:
        low, high = int(weights.min()), int(weights.max())
        if kind is ElemKind.UINT8:
            shift = -_LOWEST_NIBBLE if high <= _HIGHEST_NIBBLE - _LOWEST_NIBBLE else 128
        nibbles = low - shift >= _LOWEST_NIBBLE and high - shift <= _HIGHEST_NIBBLE
    tile = choose_tile(target, columns, nibbles)
    if shift:
        blocks = (*matrices, -(-depth // block_size), columns)
        offsets = (np.zeros(blocks, np.float32) if offsets is None else offsets) - np.float32(shift)

    by_panel, role = (
        partial(packed_parameter, target, g, tile.width),
        f"packed{4 if nibbles else ''}",
    )
    packed = derived(
        weights, (role, tile.width), lambda: _packed(weights, shift, nibbles, tile.width)
    )
    return (
        g.adopt(f"{name}.{role}", packed),
        None if scales is None else by_panel(f"{name}.scales", scales),
        by_panel(f"{name}.offsets", offsets) if offsets is not None and offsets.any() else None,
        nibbles,
    )


def packed_parameter(
    target: Target, g: Builder, width: int, name: str, values: Array, added: int = 0
) -> Value:
    """Scales or offsets in panels, in the fewest bits that hold each exactly."""
    kinds = (ElemKind.INT8, *half_kinds(target))

    def make() -> Array:
        wide = values + np.float32(added)
        return pack(wide.astype(first_exact_kind(kinds, wide).dtype, copy=False), width)

    return g.adopt(name, derived(values, (kinds, added, width), make))


def _packed(weights: Array, shift: int, nibbles: bool, width: int) -> Array:
    """Unsigned values become signed ones, by wrapping."""
    panels = pack((weights - np.uint8(shift)).view(np.int8) if shift else weights, width)
    if not nibbles:
        return panels
    low, high = np.split(panels, 2, axis=-1)
    return aligned_copy((low & 0xF) | (high << 4))
