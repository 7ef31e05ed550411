"""How far one answer is from another."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from glowpy.support.arrays import Array

# Engines may round a value that lies between two 8-bit steps either way, but few values do.
_SHARE_OF_TIES = 0.01


@dataclass(frozen=True)
class Difference:
    """The difference in one tensor, at its worst element."""

    tensor: str
    error: float
    """|got - expected| over |expected| plus the tensor's root mean square. Infinite for integers
    that differ, for a misplaced NaN or infinity, and for another shape or kind."""
    detail: str
    diverges: bool


def difference(tensor: str, got: Any, expected: Any, tolerance: float) -> Difference:
    if isinstance(got, list) and isinstance(expected, list) and len(got) == len(expected) > 0:
        pairs = enumerate(zip(got, expected, strict=True))
        parts = (difference(f"{tensor}[{place}]", *pair, tolerance) for place, pair in pairs)
        return max(parts, key=severity)
    if isinstance(got, dict) and isinstance(expected, dict) and got.keys() == expected.keys():
        got, expected = (np.array([each[key] for key in got]) for each in (got, expected))
    if _form(got) != _form(expected):
        return Difference(tensor, math.inf, f"{_form(got)}, not {_form(expected)}", True)
    if not isinstance(got, np.ndarray) or _is_identical(got, expected):
        return Difference(tensor, 0.0, "identical", False)
    if _is_whole(got):
        errors = _whole_errors(got, expected)
    else:
        precision = _precision(got.dtype)
        errors = _float_errors(got, expected, float(precision.max))
        # Float32 has bits to spare. Rounding to fewer can exceed any tolerance that suits it.
        tolerance = max(tolerance, 4 * float(precision.eps)) if got.itemsize < 4 else tolerance
    worst = np.unravel_index(np.argmax(errors), got.shape)
    detail = f"{got[worst]!s}, not {expected[worst]!s}, at {list(map(int, worst))}"
    return Difference(tensor, float(errors[worst]), detail, bool(errors[worst] > tolerance))


def severity(found: Difference) -> tuple[bool, float]:
    return found.diverges, found.error


def _form(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape}"
    if isinstance(value, dict):
        return f"a map with the keys {list(value)}"
    return "nothing" if value is None else f"a sequence of {len(value)}"


def _is_identical(got: Array, expected: Array) -> bool:
    is_text = got.dtype.hasobject
    return (
        bool(got.tolist() == expected.tolist()) if is_text else got.tobytes() == expected.tobytes()
    )


def _is_whole(array: Array) -> bool:
    return array.dtype.name.startswith(("int", "uint", "bool", "object", "str"))


def _precision(dtype: np.dtype[Any]) -> np.finfo[Any]:
    if dtype.isbuiltin == 1:
        return np.finfo(dtype)
    import ml_dtypes  # Slow to import, but whoever has such an array has done so.

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def _whole_errors(got: Array, expected: Array) -> Array:
    differs = np.asarray(got != expected)
    if got.itemsize == 1 and got.dtype != bool and differs.mean() <= _SHARE_OF_TIES:
        differs = abs(got.astype(int) - expected.astype(int)) > 1
    return np.where(differs, np.inf, 0.0)


def _float_errors(got: Array, expected: Array, largest: float) -> Array:
    wide = np.complex128 if got.dtype.kind == "c" else np.float64
    with np.errstate(all="ignore"):
        got, expected = got.astype(wide), expected.astype(wide)
        sizes = np.asarray(abs(expected))
        # An attention mask holds the largest float, and would hide any error beside it.
        ordinary = sizes[sizes < largest / 2]
        peak = ordinary.max(initial=0) or 1.0
        typical = peak * np.sqrt(np.mean(np.square(ordinary / peak))) if ordinary.any() else 1.0
        errors = np.nan_to_num(abs(got - expected) / (sizes + typical), nan=np.inf, posinf=np.inf)
    return np.where((got == expected) | (np.isnan(got) & np.isnan(expected)), 0.0, errors)
