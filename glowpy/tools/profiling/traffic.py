"""How many bytes an instruction reads and writes, if it touches none twice."""

from __future__ import annotations

from collections.abc import Iterable

from glowpy.ir.generated import ExtractTensor, InsertTensor
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Sizes


def bytes_moved(op: Instruction, sizes: Sizes, is_matmul: bool) -> int:
    def nbytes(values: Iterable[Value]) -> list[int]:
        return [dims.evaluate(value.type.nbytes, sizes) for value in set(values)]

    if isinstance(op, InsertTensor):
        return sum(nbytes([op.src])) * (1 + dims.evaluate(op.count, sizes))
    read = nbytes(op.reads)
    written = sum(nbytes(v for field, v in op.uses if field.is_written and not field.scratch))
    # What picks from a table, by offsets or by indices, reads about as much of it as it writes.
    kinds = [value.type.kind for value in op.reads]
    has_indices = len(kinds) > 1 and any(k.is_integer and k.itemsize >= 4 for k in kinds)
    if isinstance(op, ExtractTensor) or (has_indices and not is_matmul):
        read = [min(each, written) for each in read]
    return sum(read) + written
