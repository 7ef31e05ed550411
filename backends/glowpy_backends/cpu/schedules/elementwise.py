"""A fused run of elementwise instructions as one loop."""

from __future__ import annotations

from glowpy.types import dims
from glowpy_backends.cpu.instructions import CPUElementwise
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.kernel_builder import PIECE, KernelBuilder, Scheduled, is_tiny
from glowpy_backends.cpu.schedules.packing import Packing, power_of_two_from
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Span

_LONGEST_FIXED_ROW = 64
"""Up to this length, the loop around a row costs enough for the length to be compiled in."""
_FEWEST_PACKED_ROWS = 128


@schedule(CPUElementwise)
def elementwise(op: CPUElementwise, target: Target) -> list[Scheduled]:
    *leading, width = op.body.shape
    packing = Packing.dense(width, target.lanes)
    if packing and leading and not dims.provably_at_most(leading[-1], _FEWEST_PACKED_ROWS - 1):
        return [_short_rows(op, packing)]
    k = KernelBuilder(op, sizes=())
    lanes = 1 if is_tiny(op.dest.type.size) else target.lanes
    # Two vectors at once keep a long formula from waiting on itself. They must leave no tail.
    unit = 2 * lanes if lanes > 1 and width % (2 * lanes) == 0 else 1
    # Few processors can mask elements of under 32 bits, unless the mask is a constant.
    has_slow_tail = width % lanes != 0 and any(v.type.kind.bits < 32 for v in op.operands)
    is_fixed = leading and isinstance(width, int) and (width <= _LONGEST_FIXED_ROW or has_slow_tail)
    units = width // unit if is_fixed else k.argument("units", width // unit)
    # Finding a row divides by every extent but the first, and dividing by a constant is cheap.
    extents = [
        (k.size if axis else k.argument)("extent", size) for axis, size in enumerate(leading)
    ]
    writer = FormulaWriter(k, op.body, op.dest, op.inputs, shape=(*extents, units * unit))
    is_whole = (leading or lanes == 1) and dims.provably_at_most(width, PIECE)
    per_piece = units if is_whole else PIECE // unit
    rows, pieces = dims.product(extents), 1 if is_whole else dims.ceil_div(units, per_piece)
    for item in k.items():
        row, piece = k.coordinates(item, row=rows, piece=pieces)
        write, first = writer.row(row), piece * per_piece
        length = k.let_index("length", dims.minimum(units - first, per_piece))
        for span in k.spans("vector", length * unit, max(unit, lanes)):
            write(span + first * unit)
    vectors = rows * dims.ceil_div(units * unit, target.lanes)
    return [k.scheduled(items=rows * pieces, cost=vectors * writer.cycles_per_vector)]


def _short_rows(op: CPUElementwise, packing: Packing) -> Scheduled:
    """Many at once, as for the three channels of each pixel."""
    k = KernelBuilder(op, sizes=())
    *outer, height = (k.argument("extent", size) for size in op.body.shape[:-1])
    writer = FormulaWriter(k, op.body, op.dest, op.inputs, shape=(*outer, height, packing.width))
    per_piece = PIECE // packing.lanes * packing.rows
    pieces = dims.ceil_div(height, per_piece)
    for matrix, piece in k.item_grid(pieces):
        top = k.let_index("top", matrix * height + piece * per_piece)
        rows = k.let_index("rows", dims.minimum(height - piece * per_piece, per_piece))
        for group in k.range("group", rows // packing.rows):
            writer.write_packed(top, Span(group * packing.rows, packing.rows), packing)
        for row in k.range("row", rows - rows % packing.rows, rows):
            writer.row(top + row)(Span(0, power_of_two_from(packing.width), packing.width))
    cost = op.dest.type.size * writer.cycles_per_vector // packing.rows
    return k.scheduled(items=dims.product(outer) * pieces, cost=cost)
