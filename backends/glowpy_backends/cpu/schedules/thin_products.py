"""Matmuls of a vector and a matrix that is not packed. The matrix is read once, where it lies."""

from __future__ import annotations

from collections.abc import Iterator

from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.schedules.blocking import Product
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.gemm import blocks_of
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Buffer, Span, fma, reduce
from glowpy_backends.loops.expressions import shuffle

_FEW_COLUMNS = 4
_SHORTEST_DOT = 64
_CHAINS = 4
"""Independent sums, which cover the latency of a multiply-add."""
_STEPS_PER_PASS = 256
"""Each pass sums from zero, which keeps the rounding error of a long sum small."""
_STREAMS = 8
"""The rows that are read side by side."""
_VECTORS_PER_ITEM = 4
_CYCLES_PER_VECTOR = 4


def most_dotted_columns(depth: Dim) -> Dim:
    """Up to this many columns leave so many lanes of a tile idle that dot products are faster."""
    return 1 + (_FEW_COLUMNS - 1) * dims.minimum(depth // _SHORTEST_DOT, 1)


def dot_products(
    k: KernelBuilder, product: Product, epilogue: FormulaWriter, target: Target
) -> Scheduled:
    """Where each column is one run of memory, the vectors run along the sum."""
    rhs, word, depth = product.rhs_in(k), product.arithmetic.word, product.depth
    lanes, width = target.lanes, 1 if product.columns == 1 else target.lanes
    step, blocks = _CHAINS * lanes, dims.ceil_div(product.columns, width)
    sums, chains = k.allocate("sums", word, width), k.allocate("chains", word.with_lanes(step))
    total = k.allocate("total", word.with_lanes(lanes))
    for place, block in k.item_grid(blocks):
        batch, row = k.coordinates(place, batch=product.batches, row=product.rows)
        ((_, address),) = product.locate(batch, row)
        lhs, left = Buffer(k, address, word), block * width
        count = k.let_index("count", dims.minimum(product.columns - left, width))
        for column in k.range("column", count):
            own = rhs + (batch * product.columns + left + column) * depth
            total[0] = 0
            for first, steps in blocks_of(k, depth // step, _STEPS_PER_PASS, depth // step):
                chains[0] = 0
                for number in k.range("step", first, first + steps):
                    span = Span(number * step, step)
                    chains[0] = fma(lhs[span], own[span], chains[0])
                for start in range(0, step, lanes):
                    total[0] += shuffle(chains[0], chains[0], tuple(range(start, start + lanes)))
            for span in k.spans("vector", depth % step, lanes):
                rest = span + depth // step * step
                total[0] = fma(lhs[rest], own[rest], total[0])
            sums[column] = reduce("add", total[0])
        epilogue.row(place)(
            Span(left, width, None if count == width else count), sums[Span(0, width)]
        )
    return _scheduled(k, product, product.batches * product.rows * blocks, target)


def sum_of_rows(
    k: KernelBuilder, product: Product, epilogue: FormulaWriter, target: Target
) -> Scheduled:
    """A single row weighs the rows of the matrix.

    A work item is a few vectors of columns. Neighbouring ones are done together, so that the
    matrix is read in long runs.
    """
    rhs, word, columns = product.rhs_in(k), product.arithmetic.word, product.columns
    lanes, width = target.lanes, _VECTORS_PER_ITEM * target.lanes
    items, longest = dims.ceil_div(columns, width), max(target.l1_bytes // 16 // width, 1) * width
    sums, totals = (k.allocate(name, word, longest) for name in ("sums", "totals"))

    def whole(length: Dim) -> Iterator[Span]:
        return (Span(n * lanes, lanes) for n in k.range("vector", dims.ceil_div(length, lanes)))

    def add_rows(lhs: Buffer, matrix: Buffer, length: Dim, first: Dim, count: int) -> None:
        factors = [k.let("factor", lhs[first + n]) for n in range(count)]
        for span in k.spans("vector", length, lanes):
            part = factors[0] * matrix[span + first * columns]
            for n in range(1, count):
                part = fma(factors[n], matrix[span + (first + n) * columns], part)
            sums[Span(span.start, lanes)] += part

    for batch in k.range("batch", k.begin // items, dims.ceil_div(k.end, items)):
        begin = k.let_index("begin", dims.maximum(k.begin - batch * items, 0) * width)
        end = k.let_index("end", dims.minimum((k.end - batch * items) * width, columns))
        ((_, address),) = product.locate(batch, 0)
        lhs, write = Buffer(k, address, word), epilogue.row(batch)
        for done, length in blocks_of(k, end - begin, longest, end - begin):
            matrix = rhs + (batch * product.depth * columns + begin + done)
            for span in whole(length):
                sums[span] = totals[span] = 0
            for first, steps in blocks_of(k, product.depth, _STEPS_PER_PASS, product.depth):
                for number in k.range("rows", steps // _STREAMS):
                    add_rows(lhs, matrix, length, first + number * _STREAMS, _STREAMS)
                for row in k.range("row", steps // _STREAMS * _STREAMS, steps):
                    add_rows(lhs, matrix, length, first + row, 1)
                for span in whole(length):
                    totals[span] += sums[span]
                    sums[span] = 0
            for span in k.spans("vector", length, lanes):
                write(span + (begin + done), totals[Span(span.start, lanes)])
    return _scheduled(k, product, product.batches * product.rows * items, target)


def _scheduled(k: KernelBuilder, product: Product, items: Dim, target: Target) -> Scheduled:
    results = product.batches * product.rows * product.columns
    cost = results * (product.depth + target.lanes) * _CYCLES_PER_VECTOR // target.lanes
    return k.scheduled(items, cost, results * product.depth, product.arithmetic.flushes_subnormals)
