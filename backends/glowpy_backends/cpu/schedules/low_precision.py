"""The arithmetic of low-precision and weight-only matmuls. The loops around it are the GEMM's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.bodies import ELEMENT_TYPES
from glowpy_backends.cpu.halves import from_half
from glowpy_backends.cpu.instructions import CPUDotConvolution, CPUGatherMatMul, CPUWeightOnlyMatMul
from glowpy_backends.cpu.layout.dots import Dot, excess, find_dot, sum_kind, terms_per_word
from glowpy_backends.cpu.layout.tiles import Tile
from glowpy_backends.cpu.schedules.arithmetic import Arithmetic, Place
from glowpy_backends.cpu.schedules.block_parameters import BlockParameter
from glowpy_backends.cpu.schedules.convolution import as_product
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.gemm import multiply
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.matrix import Variant, by_rows, of_matrices
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.schedules.sparse_gemm import multiply_sparse
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, I32, Buffer, Expr, cast
from glowpy_backends.loops.expressions import constant, index, regrouped, shuffle

_STEPS_OF_LONG_BLOCKS = 256
"""A column with a single scale is still summed in parts, which keeps the rounding error small."""


@schedule(CPUDotConvolution)
def dot_convolution(op: CPUDotConvolution, target: Target) -> list[Scheduled]:
    """Lowering chose a dot product that the target has, and guarded it if need be."""
    dot = find_dot(target, op.src.type.kind)
    assert dot is not None

    def build(variant: Variant) -> Scheduled:
        k = KernelBuilder(op)
        product = as_product(k, op, Dots(dot, op.filter.type.kind, op.guarded))
        return variant(k, product, FormulaWriter(k, op.epilogue, op.dest, op.inputs), target)

    rows, *image, _ = op.src.type.shape
    is_of_matrices = {*image, *op.kernels, op.filter.type.shape[0]} == {1} and set(op.pads) == {0}
    gemm = multiply_sparse if op.sparse and not op.guarded else multiply
    return by_rows(rows, build, gemm) if is_of_matrices else [build(gemm)]


@schedule(CPUWeightOnlyMatMul)
def weight_only_mat_mul(op: CPUWeightOnlyMatMul, target: Target) -> list[Scheduled]:
    def build(variant: Variant) -> Scheduled:
        k = KernelBuilder(op)
        product = of_matrices(k, op.lhs, op.weights, op.epilogue.shape[-1])
        product = replace(product, arithmetic=WeightOnly(k, op))
        return variant(k, product, FormulaWriter(k, op.epilogue, op.dest, op.inputs), target)

    return by_rows(op.lhs.type.shape[0], build)


class Dots(Arithmetic):
    word = I32
    unroll = 1  # LLVM would regroup the additions of several steps, and run out of registers.

    def __init__(self, dot: Dot, stored: ElemKind, guarded: bool = False) -> None:
        self.fallback = Dots(replace(dot, instruction=dot.fallback), stored) if guarded else None
        self._dot, self._stored = dot, ELEMENT_TYPES[stored]
        self.sum, self.terms = ELEMENT_TYPES[sum_kind(dot.left)], terms_per_word(dot.left)
        self.weight_bits = self.terms * self._stored.bits

    def weights(self, tile: Tile, row: Buffer) -> list[Expr]:
        stored = replace(tile, lanes=tile.lanes * self.terms).row_at(
            replace(row, element=self._stored)
        )
        return [regrouped(cast(each, ELEMENT_TYPES[self._dot.right]), I32) for each in stored]

    def excess(self, words: Expr) -> Expr:
        return excess(words)

    def add_product(self, sums: Expr, word: Expr, weights: Expr) -> Expr:
        return self._dot(sums, word, weights)


def pair_rows(
    k: KernelBuilder,
    dot: Dot,
    lanes: int,
    dest: Buffer,
    rows: Callable[[Dim], Buffer],
    count: Dim,
    length: Dim,
) -> None:
    """Round each two rows of floats into one row of bfloat16 words. It may work in place."""
    in_turns = tuple(lane // 2 + lane % 2 * lanes for lane in range(2 * lanes))

    def store(pair: Dim, has_partner: bool) -> None:
        for span in k.spans("vector", length, lanes, unroll=4):
            even = rows(2 * pair)[span]
            odd = rows(2 * pair + 1)[span] if has_partner else constant(0, even.type)
            halves = dot.rounded(shuffle(even, odd, tuple(range(2 * lanes))))
            dest[span + pair * length] = regrouped(shuffle(halves, halves, in_turns), I32)

    for pair in k.range("pair", count // 2):
        store(pair, has_partner=True)
    with k.when(index(count % 2) > 0):
        store(count // 2, has_partner=False)


class WeightOnly(Arithmetic):
    """Weights become float32 in registers. A block's scale is applied once, to the block's sum.

    In a stack of matrices, `first_panel` is where the one at hand starts.
    """

    unroll = 2

    def __init__(
        self, k: KernelBuilder, op: CPUWeightOnlyMatMul | CPUGatherMatMul, first_panel: Dim = 0
    ) -> None:
        self._k, self._op, self._kind = k, op, op.weights.type.kind
        self._scales, self._offsets = (
            BlockParameter(k, v, op.block_size, first_panel) if v else None
            for v in (op.scales, op.offsets)
        )
        self.weight_bits, self.is_paired = 4 if op.nibbles else self._kind.bits, op.nibbles
        if op.offsets:
            self.streams = 2  # Each keeps its offsets in registers.
        if parameter := op.scales or op.offsets:
            is_one_block = parameter.type.shape[-2] == 1
            self.block_size = _STEPS_OF_LONG_BLOCKS if is_one_block else op.block_size

    def weights(self, tile: Tile, row: Buffer) -> list[Expr]:
        row = replace(row, element=ELEMENT_TYPES[self._kind])
        if self._kind.is_float:
            return [from_half(bits, self._kind) for bits in tile.row_at(row)]
        if not self._op.nibbles:
            return [cast(values, F32) for values in tile.row_at(row)]
        pairs = [cast(two, I32) for two in replace(tile, vectors=tile.vectors // 2).row_at(row)]
        low, high = [(two << 28) >> 28 for two in pairs], [two >> 4 for two in pairs]
        return [cast(nibbles, F32) for nibbles in (*low, *high)]

    def reader(self, tile: Tile, panel: Dim, step: Dim) -> Callable[[Buffer], list[Expr]]:
        if self._offsets is None:
            return super().reader(tile, panel, step)
        columns = range(0, tile.width, tile.lanes)
        offsets = [
            self._k.let("offsets", self._offsets.vector(panel, step, c, tile.lanes))
            for c in columns
        ]
        return lambda row: [w - z for w, z in zip(self.weights(tile, row), offsets, strict=True)]

    def add_block(self, results: Expr, sums: Expr, place: Place) -> Expr:
        if self._scales is None:
            return results + sums
        scales = self._scales.vector(place.panel, place.step, place.column, sums.type.lanes)
        return results + sums * scales
