"""Reads the equation of an Einsum."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from glowpy.errors import GlowError

Labels = tuple[str, ...]
"""One for each axis: a letter, or for the axes under an ellipsis, their place from its end."""

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


def parse_equation(equation: str, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
    """The labels of operands that have these ranks, and those of the result."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks):
        raise GlowError(f"{equation!r} has {len(terms)} terms for {len(ranks)} inputs")
    spare = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    operands = [_labels(term, count) for term, count in zip(terms, spare, strict=True)]
    for term, labels, rank in zip(terms, operands, ranks, strict=True):
        if len(labels) != rank:
            raise GlowError(f"the term {term!r} does not fit an input of rank {rank}")
    if not arrow:
        letters = Counter(filter(str.isalpha, left))
        right = "..." + "".join(sorted(letter for letter in letters if letters[letter] == 1))
    result = _labels(right, max(spare))
    if len(set(result)) < len(result) or not set(result) <= set().union(*operands):
        raise GlowError(f"the output term {right!r} repeats a letter, or has one that no input has")
    return operands, result


def _labels(term: str, under_ellipsis: int) -> Labels:
    if (match := _TERM.fullmatch(term)) is None:
        raise GlowError(f"the term {term!r} must be letters, with at most one ellipsis")
    before, ellipsis, after = match.groups()
    return (*before, *map(str, range(-under_ellipsis, 0) if ellipsis else ()), *after)
