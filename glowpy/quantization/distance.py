"""Measures the error of results against the float model's."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind

Results = Mapping[str, Array]

# Masked scores hold the largest float or an infinity, and would dwarf any error beside them.
_MASKED = 1e38


def relative_error(squared_distance: float, squared_norm: float) -> float:
    """The relative L2 error, or the absolute one where the float result is all zero."""
    error = math.sqrt(squared_distance / (squared_norm or 1))
    return math.inf if math.isnan(error) else error


def output_errors(actual: Iterable[Results], expected: Sequence[Results]) -> dict[str, float]:
    """Each output's error over all batches. For integers it is the fraction that differ."""
    sums = {name: np.zeros(2) for name in expected[0]}
    for got, wanted in zip(actual, expected, strict=True):
        for name in sums:
            sums[name] += _distance_and_norm(got[name], wanted[name])
    return {
        name: float(distance / (norm or 1))
        if _is_discrete(expected[0][name])
        else relative_error(float(distance), float(norm))
        for name, (distance, norm) in sums.items()
    }


def _is_discrete(array: Array) -> bool:
    return ElemKind.of(array.dtype).group in ("integer", "bool")


def _distance_and_norm(got: Array, wanted: Array) -> tuple[float, float]:
    if _is_discrete(wanted):
        return int(np.count_nonzero(got != wanted)), wanted.size
    wide = np.complex128 if np.iscomplexobj(wanted) else np.float64
    got, wanted = got.astype(wide).ravel(), wanted.astype(wide).ravel()
    # What both models give alike, even an infinity or a NaN, is no error.
    differs = (got != wanted) & ~(np.isnan(got) & np.isnan(wanted))
    distance, ordinary = got[differs] - wanted[differs], wanted[np.abs(wanted) < _MASKED]
    return float(np.vdot(distance, distance).real), float(np.vdot(ordinary, ordinary).real)
