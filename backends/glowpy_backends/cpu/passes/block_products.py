"""Lowers the weight-only matmuls that may quantize their activations to integer dot products."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from glowpy.compiler.constants import derived
from glowpy.graph.builder import Builder
from glowpy.ir.generated import WeightOnlyMatMul
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.support.mapped_files import aligned_copy
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.layout.dots import byte_dot
from glowpy_backends.cpu.layout.tiles import choose_tile, pack
from glowpy_backends.cpu.passes.matmul import extended, plain_epilogue
from glowpy_backends.cpu.passes.weight_only import constant_weights, packed_parameter
from glowpy_backends.cpu.shapes import BLOCK_SIZES
from glowpy_backends.cpu.target import Target


class Words(NamedTuple):
    """Weights as a dot product reads them."""

    panels: Value
    shift: int
    """What has been added to each."""
    nibbles: bool


def lower_block_product(target: Target, g: Builder, op: Instruction) -> Value | None:
    if not isinstance(op, WeightOnlyMatMul) or (words := in_words(target, g, op)) is None:
        return None
    stored, (panels, shift, nibbles) = constant_weights(op), words
    assert stored is not None and stored.scales is not None
    depth, columns = stored.values.shape
    width, name = choose_tile(target, columns, nibbles).width, op.weights.name
    scales = packed_parameter(target, g, width, f"{name}.scales", stored.scales)
    offset, offsets = shift, None
    if stored.offsets is not None and (common := _common_integer(stored.offsets)) is not None:
        offset += common
    elif stored.offsets is not None:
        offset = 0
        offsets = packed_parameter(target, g, width, f"{name}.offsets", stored.offsets, shift)
    lhs = g.reshape(op.lhs, (op.lhs.type.shape[0], depth))  # Its depth may be symbolic.
    return extended(g).cpu_block_mat_mul(
        *extended(g).cpu_quantize_blocks(lhs, block_size=_activations_per_block(depth, op)),
        panels,
        scales,
        offsets,
        dest_type=op.dest.type,
        block_size=min(op.block_size, depth),
        offset=offset,
        nibbles=nibbles,
        epilogue=plain_epilogue(op.dest.type),
    )


def in_words(target: Target, g: Builder, op: WeightOnlyMatMul) -> Words | None:
    """None if the matmul stays in floats. Without a dot product of bytes, those are faster."""
    dot, given = byte_dot(target), op.weights.type.kind
    if not (op.may_quantize and dot and given.is_integer and op.scales):
        return None
    if (stored := constant_weights(op)) is None:
        return None
    weights = stored.values
    if not _activations_per_block(len(weights), op):
        return None
    low, high = int(weights.min()), int(weights.max())
    nibbles = high - low < 16
    kind = ElemKind.UINT8 if nibbles else dot.left
    shift = -low if nibbles else int(kind.limits[0] - given.limits[0])
    width = choose_tile(target, weights.shape[1], nibbles).width
    make = partial(_packed, weights, shift, kind, nibbles, width)
    panels = g.adopt(f"{op.weights.name}.packed", derived(weights, ("words", kind, width), make))
    return Words(panels, shift, nibbles)


def _activations_per_block(depth: int, op: WeightOnlyMatMul) -> int:
    """0 if no size divides both the rows of the weights and their blocks."""
    common = math.gcd(depth, min(op.block_size, depth))
    return next((size for size in BLOCK_SIZES if common % size == 0), 0)


def _common_integer(offsets: Array) -> int | None:
    first = float(offsets.flat[0])
    return (
        int(first) if first.is_integer() and abs(first) < 256 and (offsets == first).all() else None
    )


def _packed(weights: Array, shift: int, kind: ElemKind, nibbles: bool, width: int) -> Array:
    """Panels whose 32-bit words each hold four rows of a column. The shift wraps."""
    by_column = np.ascontiguousarray(weights.T).view(np.uint8) + np.uint8(shift % 256)
    panels = pack(by_column.view(np.uint32).T, width)
    if nibbles:
        low, high = np.split(panels, 2, axis=-1)
        panels = aligned_copy(low | (high << 4))
    return panels.view(kind.dtype).reshape(*panels.shape, 4)
