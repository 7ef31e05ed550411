"""The inverse of a matrix."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.checks import require_shape
from glowpy.importer.decompositions.positions import positions
from glowpy.ir.value import Value
from glowpy.types import dims


def inverse(g: GuardedBuilder, x: Value) -> Value:
    """Gauss-Jordan elimination with row pivoting, unrolled, since such matrices are small."""
    if x.type.rank < 2 or not x.type.kind.is_float:
        raise GlowError(f"expected matrices of floats, but {x} is {x.type}")
    *leading, size = (*x.type.shape[:-2], g.env.fix(x.type.shape[-1]))
    require_shape(g, x, (*leading, size, size))
    count, numbers = dims.product(leading), Term(g, positions(g, size, axes_after=1))
    matrices = g.reshape(widened(g, x), (count, size, size))
    identity = numbers.equals(Term(g, positions(g, size))).cast(matrices.type.kind).value
    rows = Term(g, g.concat(matrices, g.broadcast_to(identity, matrices.type.shape), axis=2))

    def cut(y: Term, axis: int, place: int) -> Term:
        return Term(g, take(g, y.value, {axis: (place, 1, 1)}))

    for step in range(size):
        candidates = abs(cut(rows, 2, step)).where(numbers >= step, -1).reshape(count, size)
        best = Term(g, g.arg_max(candidates.value, axis=1)).reshape(count, 1, 1)
        pivot = Term(g, g.gather_nd(rows.value, best.value, batch_dims=1))
        pivot /= cut(pivot, 2, step)
        rows = cut(rows, 1, step).where(numbers.equals(best), rows)
        rows = pivot.where(numbers.equals(step), rows - cut(rows, 2, step) * pivot)
    inverted = Term(g, take(g, rows.value, {2: (size, size, 1)}))
    return inverted.reshape(*leading, size, size).cast(x.type.kind).value
