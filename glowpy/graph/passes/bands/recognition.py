"""The rule that gives Attention a band in place of a mask that spells one out.

Exporters have countless spellings, so the rule matches none. It reads the mask as a formula, cuts
the diagonals wherever a comparison of positions or a constant changes, and simplifies the formula
on each stretch. If one stretch is left between others that are uniformly hidden, that is the band,
and what the formula is there becomes the new mask. Each score gets just what it got before.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from glowpy.graph.passes.bands import formulas
from glowpy.graph.passes.bands.formulas import Formula, Step, Uniform
from glowpy.graph.passes.bands.positions import Linear
from glowpy.graph.passes.bands.views import KEYS, QUERIES, View
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir import generated as ops
from glowpy.ir.shapes.attention import FARTHEST_DIAGONAL, AttentionSizes, has_band
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

RULES = Rules()


class _Band(NamedTuple):
    causal: bool
    window: int
    diagonal: Linear


class _Banded(NamedTuple):
    """A mask that is `inside` within the band, and `outside` elsewhere."""

    band: _Band
    inside: Formula
    outside: Uniform
    added_first: Formula | None = None


@RULES.on(ops.Attention)
def recognise_band(g: Rewriter, op: ops.Attention) -> Value | None:
    if has_band(op):
        return None
    has_flags = any(mask.type.kind is ElemKind.BOOL for mask in op.masks)
    chosen: dict[int, _Banded] = {}
    band, fill = None, op.fill if has_flags else None
    for place, mask in enumerate(op.masks):
        if (found := _banded_mask(g, mask)) is None:
            continue
        own = op.fill if mask.type.kind is ElemKind.BOOL else float(found.outside.number)
        if band in (None, found.band) and fill in (None, own):
            chosen[place], band, fill = found, found.band, own
    if band is None:
        return None

    scores, masks, banded = AttentionSizes.of(op).scores, list[Value](), list[int]()

    def as_mask(formula: Formula) -> Value:
        value = formulas.build(g, formula, scores)
        return g.broadcast_to(value, (*value.type.shape[:-1], scores[-1]))

    for place, mask in enumerate(op.masks):
        if found := chosen.get(place):
            masks += [as_mask(found.added_first)] if found.added_first else []
            banded.append(len(masks))
        masks.append(as_mask(found.inside) if found else mask)
    shift = band.diagonal.build_shift(g, scores)
    limited: Value = g.rebuild(
        op.clone(masks=[*masks, shift] if shift else masks),
        {},
        op.dest.type,
        fill=fill,
        causal=band.causal,
        window=band.window,
        diagonal=band.diagonal.constant,
        banded=banded,
    )
    return limited


def _banded_mask(g: Rewriter, mask: Value) -> _Banded | None:
    view = View.of_mask(mask)
    if not {QUERIES, KEYS} <= set(view.axes):
        return None
    formula = formulas.Reader(g.graph).read(view)
    return _banded(formula) or next(_split_sums(formula), None)


def _banded(formula: Formula) -> _Banded | None:
    if (edges := _in_order(set(formulas.edges_of(formula)))) is None:
        return None
    stretches = [formulas.simplified(formula, edges[:count]) for count in range(len(edges) + 1)]
    changes = zip(edges, pairwise(stretches), strict=True)
    match [(before, edge, after) for edge, (before, after) in changes if before != after]:
        case [(inside, last, Uniform() as outside)] if _hides(outside, inside):
            band = _Band(True, 0, last)
        case [(Uniform() as outside, before, inside)] if _hides(outside, inside):
            band = _Band(False, 1, before._replace(constant=before.constant + 1))
        case [(Uniform() as outside, before, inside), (_, last, after)] if after == outside:
            window = last.constant - before.constant
            if not isinstance(window, int) or not _hides(outside, inside):
                return None
            band = _Band(True, window, last)
        case _:
            return None
    numbers = (band.window, *(number for _, number in dims.terms_of(band.diagonal.constant)))
    return _Banded(band, inside, outside) if max(map(abs, numbers)) <= FARTHEST_DIAGONAL else None


def _split_sums(formula: Formula) -> Iterator[_Banded]:
    """The sum of a band's bias and another, where adding them in turn rounds no differently."""
    if not isinstance(formula, Step) or not isinstance(formula.node, ops.ElementAdd):
        return
    for own, other in (formula.operands, formula.operands[::-1]):
        found = _banded(own)
        if found is None or any(formulas.edges_of(other)):
            continue
        outside = found.outside.number
        lowest = np.finfo(np.float32).min if outside.dtype == np.float32 else None
        only_hide = outside == lowest and _is_one_of(other, 0, lowest, -math.inf)
        if _is_one_of(found.inside, 0, -math.inf) and (outside == -math.inf or only_hide):
            yield found._replace(added_first=other)


def _is_one_of(formula: Formula, *numbers: object) -> bool:
    possible = formulas.possible_numbers(formula)
    return possible is not None and possible <= set(numbers)


def _hides(outside: Uniform, inside: Formula) -> bool:
    if outside.number.dtype == bool:
        return not outside.number
    return bool(outside.number < min(0, inside.number if isinstance(inside, Uniform) else 0))


def _in_order(edges: set[Linear]) -> list[Linear] | None:
    """Lowest first, if that is the same order at all sizes and for all data."""

    def is_before(a: Linear, b: Linear) -> bool:
        return a.varying == b.varying and dims.provably_at_most(a.constant, b.constant)

    ordered = sorted(edges, key=lambda edge: sum(is_before(other, edge) for other in edges))
    return ordered if all(is_before(a, b) for a, b in pairwise(ordered)) else None
