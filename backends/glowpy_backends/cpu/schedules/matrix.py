"""Matrix products: on the core, or for a single row as several streams of weights."""

from __future__ import annotations

from collections.abc import Iterator

from glowpy.ir import dims
from glowpy.ir.dims import Dim
from glowpy_backends.cpu.instructions import CPUMatMul
from glowpy_backends.cpu.schedules.accumulators import Accumulators
from glowpy_backends.cpu.schedules.blocking import Product
from glowpy_backends.cpu.schedules.building import KernelBuilder, Scheduled, by_size
from glowpy_backends.cpu.schedules.core import multiply
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.target import Target
from glowpy_backends.cpu.tiles import Tile, choose_tile
from glowpy_backends.loops import F32, Expr
from glowpy_backends.loops.builder import Span

# A core reads memory fastest from a few places at once, and without software prefetches.
_STREAMS = 4
_DEPTH_PER_PASS = 256
"""Each pass sums from zero, which keeps the rounding error of a long sum small."""
_CYCLES_PER_STREAMED_VECTOR = 2


def mat_mul(op: CPUMatMul, target: Target) -> list[Scheduled]:
    if op.lhs.type.rank > 2 or op.rhs.type.rank == 2:
        return [_tiled(op, target)]
    rows = op.lhs.type.shape[0]
    return by_size(rows, 1, lambda: _single_row(op, target), lambda: _tiled(op, target))


def _tiled(op: CPUMatMul, target: Target) -> Scheduled:
    k = KernelBuilder(op)
    lhs = k.operand("lhs", op.lhs)
    *batches, rows, _ = op.lhs.type.shape
    depth = op.rhs.type.shape[-1 if op.transposed_rhs else -2]

    def locate(batch: Dim, row: Dim) -> Iterator[tuple[Dim, Expr]]:
        yield 0, lhs.address((batch * rows + row) * depth)

    product = Product(
        batches=dims.product(batches),
        rows=rows,
        columns=op.epilogue.shape[-1],
        taps=1,
        depth=depth,
        rhs=op.rhs,
        is_packed=op.rhs.type.rank > op.lhs.type.rank,
        locate=locate,
        origin=lambda batch: (batch * rows, 0),
        is_transposed=op.transposed_rhs,
    )
    return multiply(k, product, FormulaWriter(k, op.epilogue, op.dest, op.inputs), target)


def _single_row(op: CPUMatMul, target: Target) -> Scheduled:
    """Each weight is used once, so a work item is a few panels that are read side by side."""
    k = KernelBuilder(op)
    lhs, rhs = k.operand("lhs", op.lhs), k.operand("rhs", op.rhs)
    epilogue, columns = FormulaWriter(k, op.epilogue, op.dest, op.inputs), op.epilogue.shape[-1]
    panels, depth, _ = op.rhs.type.shape
    panel = choose_tile(target, columns)
    streams = min(panels, _STREAMS) if isinstance(panels, int) else _STREAMS
    tile = Tile(1, streams * panel.vectors, panel.lanes)
    sums = k.allocate("sums", F32, tile.width)
    for item in k.items():
        # Streams beyond the last panel repeat it, and are never stored.
        own = (dims.minimum(item * streams + stream, panels - 1) for stream in range(streams))
        starts = [rhs + k.let_index("panel", number) * depth * panel.width for number in own]
        for span in k.spans("vector", tile.width, tile.lanes, unroll=tile.vectors):
            sums[span] = 0.0
        for number in k.range("pass", dims.ceil_div(depth, _DEPTH_PER_PASS)):
            registers, first = Accumulators(k, tile), number * _DEPTH_PER_PASS
            for step in k.range("step", first, dims.minimum(first + _DEPTH_PER_PASS, depth)):
                rows = (panel.row_at(start + step * panel.width) for start in starts)
                registers.add_products([lhs[step]], [vector for row in rows for vector in row])
            for _, column, total in registers.sums():
                sums[Span(column, tile.lanes)] += total
        write = epilogue.row(0)
        width = k.let_index("width", dims.minimum(columns - item * tile.width, tile.width))
        for span in k.spans("vector", width, tile.lanes):
            write(span + item * tile.width, sums[span])
    return k.scheduled(
        items=op.lhs.type.shape[0] * dims.ceil_div(panels, streams),
        cost=panels * panel.vectors * depth * _CYCLES_PER_STREAMED_VECTOR,
        multiply_adds=columns * depth,
    )
