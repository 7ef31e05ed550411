"""Lowers the weight-only matmuls that may quantize their activations to integer dot products."""

from __future__ import annotations

from functools import partial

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


def lower_block_product(target: Target, g: Builder, op: Instruction) -> Value | None:
    """Without a dot product of bytes, floats are faster."""
    if not isinstance(op, WeightOnlyMatMul) or not op.may_quantize:
        return None
    dot, stored = byte_dot(target), constant_weights(op)
    if dot is None or stored is None or not op.weights.type.kind.is_integer:
        return None
    weights, scales, offsets, block_size = stored
    (depth, columns), name = weights.shape, op.weights.name
    block_size = min(block_size, depth)
    size = next((n for n in BLOCK_SIZES if depth % n == 0 == block_size % n), None)
    if size is None or scales is None:
        return None

    low, high = int(weights.min()), int(weights.max())
    nibbles = high - low < 16
    kind = ElemKind.UINT8 if nibbles else dot.left
    shift = -low if nibbles else int(kind.limits[0] - op.weights.type.kind.limits[0])
    width = choose_tile(target, columns, nibbles).width
    packed = derived(
        weights, ("words", kind, width), lambda: _in_words(weights, shift, kind, nibbles, width)
    )

    by_panel = partial(packed_parameter, target, g, width)
    lhs = g.reshape(op.lhs, (op.lhs.type.shape[0], depth))  # Its depth may be symbolic.
    common = 0 if offsets is None else _common_integer(offsets)
    return extended(g).cpu_block_mat_mul(
        *extended(g).cpu_quantize_blocks(lhs, block_size=size),
        g.adopt(f"{name}.packed", packed),
        by_panel(f"{name}.scales", scales),
        by_panel(f"{name}.offsets", offsets, shift)
        if offsets is not None and common is None
        else None,
        dest_type=op.dest.type,
        block_size=block_size,
        offset=0 if common is None else common + shift,
        nibbles=nibbles,
        epilogue=plain_epilogue(op.dest.type),
    )


def _common_integer(offsets: Array) -> int | None:
    first = float(offsets.flat[0])
    return (
        int(first) if first.is_integer() and abs(first) < 256 and (offsets == first).all() else None
    )


def _in_words(weights: Array, shift: int, kind: ElemKind, nibbles: bool, width: int) -> Array:
    """Panels whose 32-bit words each hold four rows of a column. The shift wraps."""
    by_column = np.ascontiguousarray(weights.T).view(np.uint8) + np.uint8(shift % 256)
    panels = pack(by_column.view(np.uint32).T, width)
    if nibbles:
        low, high = np.split(panels, 2, axis=-1)
        panels = aligned_copy(low | (high << 4))
    return panels.view(kind.dtype).reshape(*panels.shape, 4)
