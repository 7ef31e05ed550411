"""NonMaxSuppression. A box is compared with a vector of the selected ones at a time.

The arithmetic is the interpreter's, in float64, so that both select the same boxes.
"""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.ir.generated import NonMaxSuppression
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.schedules.sorting import CYCLES_PER_SORTED, Positions, order_key, sort
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    BOOL,
    F32,
    F64,
    I64,
    Buffer,
    Expr,
    cast,
    constant,
    equal,
    index,
    maximum,
    reduce,
    select,
)

Box = Sequence[Expr]
"""Its low corner, and then its high one."""


@schedule(NonMaxSuppression)
def non_max_suppression(op: NonMaxSuppression, target: Target) -> Scheduled | None:
    """One work item, since all classes share the scratch memory."""
    if op.is_tf_version4 or {op.boxes.type.kind, op.scores.type.kind} != {ElemKind.FLOAT32}:
        return None
    k = KernelBuilder(op, sizes=())
    indices, totals = (
        k.operand("indices", op.indices),
        k.operand("totals", op.number_of_selected_indices),
    )
    boxes, scores = k.operand("boxes", op.boxes), k.operand("scores", op.scores)
    batch, classes, count = (k.argument("extent", size) for size in op.scores.type.shape)
    selector = _Selector(k, op, count, target)
    total, weakest = k.allocate("total", I64), k.allocate("weakest", indices.element, 3)
    lowest = k.allocate("lowest", F32)
    for _ in k.items():
        for entry in k.range("entry", batch):
            rows = indices + entry * classes * selector.limit * 3
            total[0], lowest[0] = 0, 0.0
            _write(weakest, [index(entry), index(0), index(0)])
            for label in k.range("label", classes):
                own, first = (
                    scores + (entry * classes + label) * count,
                    k.as_index("first", total[0]),
                )
                selected = selector.select(boxes + entry * count * 4, own)
                for place in k.range("place", selected):
                    box = k.as_index("box", selector.order[place])
                    _write(
                        rows + (first + place) * 3, row := [index(entry), index(label), index(box)]
                    )
                    is_last = equal(index(place + 1), index(selected))
                    with k.when(is_last & (equal(index(first), 0) | (own[box] < lowest[0]))):
                        _write(weakest, row)
                        lowest[0] = own[box]
                total[0] = first + selected
            for place in k.range("place", k.as_index("filled", total[0]), classes * selector.limit):
                _write(rows + place * 3, [weakest[column] for column in range(3)])
            for place in k.range("place", selector.limit):
                totals[entry * selector.limit + place] = cast(total[0], totals.element)
    return k.scheduled(1, batch * classes * count * (CYCLES_PER_SORTED + selector.limit))


def _write(row: Buffer, numbers: Sequence[Expr]) -> None:
    for column, number in enumerate(numbers):
        row[column] = cast(number, row.element)


class _Selector:
    def __init__(self, k: KernelBuilder, op: NonMaxSuppression, count: Dim, target: Target) -> None:
        self._k, self._op, self._count, self._target = k, op, count, target
        self.limit = k.argument("limit", op.max_output_boxes_per_class)
        self.order, corners = k.operand("order", op.order), k.operand("corners", op.corners)
        self._kept = [corners + coordinate * count for coordinate in range(4)]
        self._most_overlap = (
            constant(op.iou_threshold, F32)
            if op.iou_bound is None
            else k.operand("bound", op.iou_bound)[0]
        )

    def select(self, boxes: Buffer, scores: Buffer) -> Dim:
        """Starts `order` with the boxes selected, and counts them."""
        k, order, candidates = self._k, self.order, Positions(self._k, self.order)
        for span in k.spans("vector", self._count, 2 * self._target.lanes):
            candidates.extend(span, scores[span] > self._op.score_threshold)
        found = k.as_index("found", candidates.length)
        sort(
            k, order, order + self._count, found, lambda box: ~order_key(scores[box]), self._target
        )
        selected = k.allocate("selected", I64)
        selected[0] = 0
        for place in k.range("place", found):
            with k.when(selected[0] < index(self.limit)):
                so_far = k.as_index("so_far", selected[0])
                box = self._corners(boxes + 4 * k.as_index("box", order[place]))
                with k.when(self._is_clear(box, so_far)):
                    for coordinates, coordinate in zip(self._kept, box, strict=True):
                        coordinates[so_far] = coordinate
                    order[so_far], selected[0] = order[place], so_far + 1
        return k.as_index("selections", selected[0])

    def _corners(self, box: Buffer) -> Box:
        ends = [(cast(box[axis], F64), cast(box[axis + 2], F64)) for axis in range(2)]
        if self._op.center_point_box:
            # A box of negative size has no area.
            halves = [(centre, maximum(size, 0.0) / 2) for centre, size in ends]
            ends = [(centre - half, centre + half) for centre, half in halves]
        low, high = ([select(a < b, a, b) for a, b in ends], [select(a < b, b, a) for a, b in ends])
        return [self._k.let("corner", coordinate) for coordinate in (*low, *high)]

    def _is_clear(self, box: Box, rivals: Dim) -> Expr:
        k, is_clear = self._k, self._k.allocate("is_clear", BOOL)
        is_clear[0] = True
        for span in k.spans("vector", rivals, self._target.lanes):
            with k.when(is_clear[0]):
                overlap = _intersection_over_union(box, [each[span] for each in self._kept])
                is_covered = span.or_else(cast(overlap, F32) > self._most_overlap, False)
                is_clear[0] = ~reduce("or", is_covered)
        return is_clear[0]


def _intersection_over_union(a: Box, b: Box) -> Expr:
    """A NaN in either box gives 0, by way of the union."""
    height, width = (
        select(a[i + 2] < b[i + 2], a[i + 2], b[i + 2]) - select(a[i] > b[i], a[i], b[i])
        for i in range(2)
    )
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - height * width
    return select((height > 0) & (width > 0) & (union > 0), height * width / union, 0.0)
