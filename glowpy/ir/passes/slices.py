"""Turns inserts, extracts and concatenations of contiguous blocks into copies of views.

Copy forwarding can then remove those, so that a concatenation's producers write in place.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate

from glowpy.ir.function import Function
from glowpy.ir.generated import Concat, Copy, ExtractTensor, InsertTensor, TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Storage, Value
from glowpy.types.dims import Dim


def slices_to_views(function: Function) -> None:
    function.instructions = [new for op in function for new in _rewritten(function, op)]


def _rewritten(function: Function, op: Instruction) -> Iterator[Instruction]:
    def view(whole: Value, block: Value, offsets: Sequence[Dim]) -> TensorView:
        result = Value(function.names.fresh(f"{whole.name}.part"), block.type, Storage.VIEW)
        return TensorView(result, whole, ty=block.type, offsets=offsets)

    match op:
        case ExtractTensor() if _is_contiguous(op.dest, op.src):
            yield (part := view(op.src, op.dest, op.offsets))
            yield Copy(op.dest, part.result, name=op.name)
        case InsertTensor(count=1) if _is_contiguous(op.src, op.dest):
            yield (part := view(op.dest, op.src, op.offsets))
            yield Copy(part.result, op.src, name=op.name)
        case Concat() if all(_is_contiguous(block, op.dest) for block in op.inputs):
            starts = accumulate((block.type.shape[op.axis] for block in op.inputs), initial=0)
            for block, start in zip(op.inputs, starts, strict=False):
                offsets = [start if axis == op.axis else 0 for axis in range(block.type.rank)]
                yield (part := view(op.dest, block, offsets))
                yield Copy(part.result, block, name=op.name)
        case _:
            yield op


def _is_contiguous(block: Value, whole: Value) -> bool:
    """Whether every axis after the block's first of a size other than 1 is taken in full.

    An empty block may lie at the very end of several axes, where no view could start.
    """
    shape = block.type.shape
    first = next((axis for axis, size in enumerate(shape) if size != 1), len(shape))
    return block.type.size != 0 and shape[first + 1 :] == whole.type.shape[first + 1 :]
