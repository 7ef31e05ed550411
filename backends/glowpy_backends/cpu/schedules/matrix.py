"""Matmuls: a GEMM, or for a single row a GEMV that reads several streams of weights."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from glowpy.errors import GlowError
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import HALVES
from glowpy_backends.cpu.bodies import ELEMENT_TYPES
from glowpy_backends.cpu.instructions import CPUMatMul
from glowpy_backends.cpu.layout.tiles import choose_tile, for_words_of
from glowpy_backends.cpu.schedules.accumulators import Accumulators
from glowpy_backends.cpu.schedules.arithmetic import HalfWeights, Place, Plain
from glowpy_backends.cpu.schedules.blocking import Product
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.gemm import blocks_of, multiply, multiply_here
from glowpy_backends.cpu.schedules.kernel_builder import (
    KernelBuilder,
    Scheduled,
    by_size,
    per_cache_line,
)
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.schedules.sparse_gemm import multiply_sparse
from glowpy_backends.cpu.schedules.thin_products import (
    dot_products,
    most_dotted_columns,
    sum_of_rows,
)
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, Buffer, Expr
from glowpy_backends.loops.builder import Span

# Low-precision weights need software prefetches, since unpacking fills the out-of-order window.
_WORDS_AHEAD = 768
"""Of all the streams together."""
_DEPTH_PER_PASS = 256
"""Each pass sums from zero, which keeps the rounding error of a long sum small."""
_CYCLES_PER_STREAMED_VECTOR = 2
_FEWEST_ITEMS = 6
"""About so many cores use up the bandwidth of main memory."""

Variant = Callable[[KernelBuilder, Product, FormulaWriter, Target], Scheduled]


@schedule(CPUMatMul)
def mat_mul(op: CPUMatMul, target: Target) -> list[Scheduled]:
    target, kind = for_words_of(target, op.lhs.type.kind), op.rhs.type.kind
    arithmetic = HalfWeights(kind) if kind in HALVES else Plain(ELEMENT_TYPES[kind])
    (*_, rows, depth), columns = op.lhs.type.shape, op.epilogue.shape[-1]

    def build(variant: Variant) -> Scheduled:
        k = KernelBuilder(op)
        product = of_matrices(k, op.lhs, op.rhs, columns, op.transposed_rhs)
        product = replace(product, arithmetic=arithmetic)
        return variant(k, product, FormulaWriter(k, op.epilogue, op.dest, op.inputs), target)

    if op.rhs.type.rank > op.lhs.type.rank:
        gemm = multiply_sparse if op.sparse and arithmetic.word == F32 else multiply
        return by_rows(rows, build, gemm) if op.lhs.type.rank == 2 else [build(multiply)]
    if op.transposed_rhs:
        breadth = dims.minimum(rows, dims.maximum(columns - most_dotted_columns(depth), 0) + 1)
        return by_size(breadth, 1, lambda: build(dot_products), lambda: build(multiply))
    return by_size(
        columns,
        1,
        lambda: build(dot_products),
        lambda: by_size(rows, 1, lambda: build(sum_of_rows), lambda: build(multiply)),
    )


def by_rows(
    rows: Dim, build: Callable[[Variant], Scheduled], gemm: Variant = multiply
) -> list[Scheduled]:
    """The variants of one matmul with a packed right operand."""
    return by_size(rows, 1, lambda: build(_single_row), lambda: build(gemm))


def of_matrices(
    k: KernelBuilder, lhs: Value, rhs: Value, columns: Dim, is_transposed: bool = False
) -> Product:
    *batches, rows, _ = lhs.type.shape
    sizes = dims.product(batches), rows, rhs.type.shape[-1 if is_transposed else -2], columns
    is_packed = rhs.type.rank > lhs.type.rank
    return row_major(k.operand("lhs", lhs), rhs, sizes, is_packed, is_transposed)


def matmul(
    k: KernelBuilder,
    target: Target,
    lhs: Buffer,
    rhs: Buffer,
    write: Callable[[Dim, Span, Expr], None],
    *,
    rows: Dim,
    depth: Dim,
    columns: Dim,
    transposed_rhs: bool = False,
) -> None:
    """Multiply two dense float32 matrices within one work item, on the register-tiled GEMM.

    `lhs` is `rows x depth`. `rhs` is `depth x columns`, or the reverse if it is transposed.
    `write(row, span, sums)` builds what is done with each vector of the product.
    """
    if (lhs.element, rhs.element) != (F32, F32):
        raise GlowError(f"matmul takes buffers of f32, not of {lhs.element} and {rhs.element}")
    if rows != 0 and columns != 0:
        sizes = 1, k.let_index("rows", rows), k.let_index("depth", depth), columns
        multiply_here(k, row_major(lhs, rhs, sizes, False, transposed_rhs), _Writer(write), target)


class _Writer:
    """A function as an epilogue."""

    cycles_per_vector = 1

    def __init__(self, write: Callable[[Dim, Span, Expr], None]) -> None:
        self._write = write

    def row(self, row: Dim) -> Callable[..., None]:
        return partial(self._write, row)

    def prefetch(self, row: Dim, column: Dim, count: int) -> None:
        """What the function will touch is not known."""


def row_major(
    left: Buffer, rhs: Value | Buffer, sizes: Sequence[Dim], is_packed: bool, is_transposed: bool
) -> Product:
    batches, rows, depth, columns = sizes

    def locate(batch: Dim, row: Dim) -> Iterator[tuple[Dim, Expr]]:
        yield 0, left.address((batch * rows + row) * depth)

    return Product(
        batches=batches,
        rows=rows,
        columns=columns,
        taps=1,
        depth=depth,
        rhs=rhs,
        is_packed=is_packed,
        locate=locate,
        origin=lambda batch: (batch * rows, 0),
        is_transposed=is_transposed,
    )


def _single_row(
    k: KernelBuilder, product: Product, epilogue: FormulaWriter, target: Target
) -> Scheduled:
    """Each weight is used once, so a work item is a few panels that are read side by side.

    They lie far apart, and the next item's come right after them, so that no stream has to restart.
    """
    arithmetic = product.arithmetic.fallback or product.arithmetic
    columns, depth = product.columns, product.depth
    ((_, run),) = product.locate(0, 0)
    lhs, rhs = Buffer(k, run, arithmetic.word), product.rhs_in(k)
    tile = replace(choose_tile(target, columns, arithmetic.is_paired), rows=1)
    panels, row_words = dims.ceil_div(columns, tile.width), arithmetic.row_words(tile)
    streams = arithmetic.streams
    if isinstance(panels, int):
        streams = min(streams, panels, max(panels // _FEWEST_ITEMS, 2))
    ahead = _WORDS_AHEAD // arithmetic.streams
    items, length = dims.ceil_div(panels, streams), arithmetic.block_size or _DEPTH_PER_PASS
    sums = k.allocate("sums", arithmetic.result, streams * tile.width)

    def fetched(panel: Dim, step: Dim) -> Buffer:
        stored = rhs + (panel * depth + step) * row_words
        if arithmetic.weight_bits < 32 * arithmetic.terms or streams < arithmetic.streams:
            for word in range(0, row_words, per_cache_line(rhs)):
                k.prefetch(stored.address(ahead + word))
        return stored

    for item in k.items():
        # Streams beyond the last panel repeat it, and are never stored.
        numbers = (dims.minimum(stream * items + item, panels - 1) for stream in range(streams))
        own = [k.let_index("panel", number) for number in numbers]
        for vector in k.unrolled("vector", streams * tile.vectors):
            sums[Span(vector * tile.lanes, tile.lanes)] = 0
        for first, steps in blocks_of(k, depth, length, depth):
            registers = [Accumulators(k, tile, arithmetic) for _ in own]
            readers = [arithmetic.reader(tile, panel, first) for panel in own]
            for step in k.range("step", first, first + steps):
                for stream, panel in enumerate(own):
                    registers[stream].add_products(
                        [lhs[step]], readers[stream](fetched(panel, step))
                    )
            for stream, panel in enumerate(own):
                arithmetic.prefetch_block(panel, first + 2 * ahead // row_words)
                for _, column, total in registers[stream].sums():
                    where = Span(stream * tile.width + column, tile.lanes)
                    block = Place(0, panel, column, first)
                    sums[where] = arithmetic.add_block(sums[where], total, block)
        write = epilogue.row(0)
        for place in k.range("stream", dims.ceil_div(panels - item, items)):
            left = (place * items + item) * tile.width
            width = k.let_index("width", dims.minimum(columns - left, tile.width))
            for span in k.spans("vector", width, tile.lanes):
                write(span + left, sums[span + place * tile.width])
    return k.scheduled(
        items=product.rows * items,
        cost=panels * tile.vectors * depth * arithmetic.terms * _CYCLES_PER_STREAMED_VECTOR,
        multiply_adds=columns * depth * arithmetic.terms,
        flushes_subnormals=arithmetic.flushes_subnormals,
    )
