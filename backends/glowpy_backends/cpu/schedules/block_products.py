"""Matmuls of block-quantized activations with 8-bit and 4-bit weights, in integer dot products.

A block of activations `s * a` and one of weights `t * (w - z)` give `s * t * (a.w - z * sum(a))`.
So the weights need no centring, and are the unsigned operand where a processor wants one.
"""

from __future__ import annotations

from dataclasses import replace

from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.instructions import CPUBlockMatMul, CPUQuantizeBlocks
from glowpy_backends.cpu.layout.dots import byte_dot
from glowpy_backends.cpu.layout.tiles import Tile
from glowpy_backends.cpu.schedules.arithmetic import Arithmetic, Place
from glowpy_backends.cpu.schedules.block_parameters import BlockParameter
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.matrix import Variant, by_rows, row_major
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    F32,
    I32,
    Buffer,
    Expr,
    Span,
    bit_cast,
    cast,
    fma,
    reduce,
    unary,
)

_LOW_NIBBLES = 0x0F0F0F0F
_CYCLES_PER_QUANTIZED_VECTOR = 12


@schedule(CPUQuantizeBlocks)
def quantize_blocks(op: CPUQuantizeBlocks, target: Target) -> list[Scheduled]:
    k, size = KernelBuilder(op, sizes=()), op.block_size
    codes, blocks = k.operand("codes", op.codes), k.operand("blocks", op.blocks)
    src, (rows, count, _) = k.operand("src", op.src), op.blocks.type.shape
    per_row = k.argument("per_row", count)
    # Two short loops keep more blocks in flight than a long one.
    for row in k.items():
        first, end = row * per_row, (row + 1) * per_row
        for block in k.range("block", first, end):
            # As integers, magnitudes keep their order, and a NaN is the largest.
            magnitudes = bit_cast(unary("abs", src[Span(block * size, size)]), I32)
            blocks[2 * block] = bit_cast(reduce("max", magnitudes), F32) / 127.0
        for block in k.range("block", first, end):
            where = Span(block * size, size)
            steps = unary("rint", src[where] / blocks[2 * block])
            codes[where] = rounded = k.let("rounded", cast(steps, codes.element))
            blocks[2 * block + 1] = cast(reduce("add", cast(rounded, I32)), F32)
    return [k.scheduled(rows, op.src.type.size * _CYCLES_PER_QUANTIZED_VECTOR // target.lanes)]


@schedule(CPUBlockMatMul)
def block_mat_mul(op: CPUBlockMatMul, target: Target) -> list[Scheduled]:
    rows, steps = op.codes.type.shape[0], op.weights.type.shape[1]

    def build(variant: Variant) -> Scheduled:
        k, sizes = KernelBuilder(op), (1, rows, steps, op.epilogue.shape[-1])
        product = row_major(k.operand("codes", op.codes, I32), op.weights, sizes, True, False)
        product = replace(product, arithmetic=_Blocks(k, op, target))
        return variant(k, product, FormulaWriter(k, op.epilogue, op.dest, op.inputs), target)

    return by_rows(rows, build)


class _Blocks(Arithmetic):
    word = sum = I32
    terms = 4
    streams = 1  # With prefetches one is as fast, and threads get more even shares.
    unroll = 1  # LLVM would regroup the additions of several steps, and run out of registers.

    def __init__(self, k: KernelBuilder, op: CPUBlockMatMul, target: Target) -> None:
        dot = byte_dot(target)
        assert dot is not None
        if dot.fallback and not op.nibbles:  # Whole bytes could saturate the faster instruction.
            dot = replace(dot, instruction=dot.fallback)
        self._op, self._dot = op, dot
        self._blocks, self._per_row = k.operand("blocks", op.blocks), op.blocks.type.shape[1]
        steps = op.block_size // self.terms
        self._scales = BlockParameter(k, op.scales, steps)
        self._offsets = BlockParameter(k, op.offsets, steps) if op.offsets else None
        self._steps = dims.evaluate(op.weights.type.shape[1] // self._per_row, {})
        self.block_size, self.weight_bits = self._steps, 16 if op.nibbles else 32
        self.is_paired = op.nibbles

    def weights(self, tile: Tile, row: Buffer) -> list[Expr]:
        if not self._op.nibbles:
            return tile.row_at(row)
        pairs = replace(tile, vectors=tile.vectors // 2).row_at(row)
        return [(two >> shift) & _LOW_NIBBLES for shift in (0, 4) for two in pairs]

    def add_product(self, sums: Expr, word: Expr, weights: Expr) -> Expr:
        return self._dot(sums, weights, word)

    def add_block(self, results: Expr, sums: Expr, place: Place) -> Expr:
        where, offset = (place.panel, place.step, place.column, sums.type.lanes), self._op.offset
        block = self._blocks + 2 * (place.row * self._per_row + place.step // self._steps)
        scale, total, centred = block[0], block[1], cast(sums, F32)
        if offset:
            centred -= total * offset
        if self._offsets:
            centred = fma(-self._offsets.vector(*where), total, centred)
        return fma(centred * scale, self._scales.vector(*where), results)

    def prefetch_block(self, panel: Dim, step: Dim) -> None:
        for parameter in filter(None, (self._scales, self._offsets)):
            parameter.prefetch(panel, step)
