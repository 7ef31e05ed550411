"""Einsum, as a chain of matmuls."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import sum_over, widened
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.checks import with_known_size
from glowpy.importer.decompositions.einsum_equation import Labels, parse_equation
from glowpy.importer.decompositions.positions import multiples
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim

# What a symbol counts as when contractions are ordered. One order serves every call.
_NOMINAL_SIZE = 64


@dataclass(frozen=True)
class _Term:
    value: Value
    labels: Labels

    @property
    def sizes(self) -> dict[str, Dim]:
        return dict(zip(self.labels, self.value.type.shape, strict=True))


def contract(g: GuardedBuilder, equation: str, inputs: Sequence[Value]) -> Value:
    labels, result = parse_equation(equation, [x.type.rank for x in inputs])
    if len(kinds := {str(x.type.kind) for x in inputs}) > 1:
        raise GlowError(f"the inputs must be of one kind, not {' and '.join(sorted(kinds))}")
    terms = [_diagonal(g, _Term(widened(g, x), own)) for x, own in zip(inputs, labels, strict=True)]
    sizes: dict[str, Dim] = {}
    for term in terms:
        for label, size in term.sizes.items():
            (sizes[label],) = g.broadcast_shape([sizes.get(label, size)], [size])
    terms = [_conformed(g, term, sizes) for term in terms]
    while len(terms) > 1:
        a, b = min(combinations(terms, 2), key=lambda pair: _cost(pair, sizes))
        terms.remove(a)
        terms.remove(b)
        terms.append(_contracted(g, a, b, set(result).union(*(term.labels for term in terms))))
    total = _summed(g, terms[0], result)
    return g.cast(_grouped(g, total, [[label] for label in result]), inputs[0].type.kind)


def _diagonal(g: GuardedBuilder, term: _Term) -> _Term:
    """The elements at which axes of the same label have the same index."""
    labels, shape = term.labels, term.value.type.shape
    for first, second in combinations(range(len(labels)), 2):
        if labels[first] != labels[second]:
            continue
        size, others = shape[first], [a for a in range(len(labels)) if a not in (first, second)]
        g.require(
            Condition(size, "==", shape[second]), f"the axes {labels[first]!r} differ in size"
        )
        squares = g.transpose(term.value, shuffle=(*others, first, second))
        flat = g.reshape(squares, (*(shape[axis] for axis in others), size * size))
        picked = g.gather(flat, multiples(g, size, size + 1), batch_dims=len(others))
        return _diagonal(g, _Term(picked, tuple(labels[axis] for axis in (*others, first))))
    return term


def _conformed(g: GuardedBuilder, term: _Term, sizes: Mapping[str, Dim]) -> _Term:
    """With the common sizes. An axis that is sure to broadcast is dropped instead of repeated."""
    kept = {label: size for label, size in term.sizes.items() if size != 1 or sizes[label] == 1}
    value = g.broadcast_to(g.reshape(term.value, kept.values()), [sizes[label] for label in kept])
    return _Term(value, tuple(kept))


def _cost(pair: Sequence[_Term], sizes: Mapping[str, Dim]) -> int:
    count = dims.product(sizes[label] for label in {*pair[0].labels, *pair[1].labels})
    return dims.evaluate(count, dict.fromkeys(dims.free_symbols(count), _NOMINAL_SIZE))


def _contracted(g: GuardedBuilder, a: _Term, b: _Term, needed: set[str]) -> _Term:
    """Summed over every label that is not needed later."""
    a, b = _summed(g, a, needed.union(b.labels)), _summed(g, b, needed.union(a.labels))
    batch = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    lhs, rhs = _grouped(g, a, [batch, rows, inner]), _grouped(g, b, [batch, inner, columns])
    lhs = with_known_size(g, lhs, -1, rhs.type.shape[1])
    product = g.matmul(lhs, rhs) if inner else g.multiply(lhs, rhs)
    labels, sizes = (*batch, *rows, *columns), a.sizes | b.sizes
    return _Term(g.reshape(product, (sizes[label] for label in labels)), labels)


def _summed(g: GuardedBuilder, term: _Term, needed: Collection[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    kept = {label: size for label, size in term.sizes.items() if label in needed}
    return _Term(g.reshape(sum_over(g, term.value, axes), kept.values()), tuple(kept))


def _grouped(g: GuardedBuilder, term: _Term, groups: Sequence[Sequence[str]]) -> Value:
    """The term with one axis for each group of its labels."""
    order = [term.labels.index(label) for group in groups for label in group]
    shape = (dims.product(term.sizes[label] for label in group) for group in groups)
    return g.reshape(g.transpose(term.value, shuffle=order), shape)
