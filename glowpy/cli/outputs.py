"""A call's outputs: in a file, in brief, or as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.support.arrays import Array
from glowpy.support.files import replacing
from glowpy.support.npz import write_npz


def write_outputs(path: Path, arrays: Mapping[str, Array]) -> None:
    if path.suffix.lower() != ".npy":
        write_npz(path, arrays)
    elif len(arrays) == 1:
        (array,) = arrays.values()
        with replacing(path) as file:
            np.save(file, array, allow_pickle=False)
    else:
        problem = f"an .npy file holds one array, but there are {len(arrays)} outputs"
        raise GlowError(problem, path, "write an .npz file")


def flattened(results: Mapping[str, Any]) -> dict[str, Array]:
    """A sequence becomes `name.0`, `name.1` and so on, and an empty optional is left out.

    Maps become a column `name.key` for each key, and strings become numpy's own.
    """
    arrays = {}
    for name, result in results.items():
        if isinstance(result, list) and result and isinstance(result[0], dict):
            result = {key: [row.get(key, np.nan) for row in result] for key in result[0]}
        if isinstance(result, list | dict):
            parts = result.items() if isinstance(result, dict) else enumerate(result)
            arrays.update({f"{name}.{key}": np.asarray(part) for key, part in parts})
        elif result is not None:
            arrays[name] = result
    return {name: a.astype(str) if a.dtype.hasobject else a for name, a in arrays.items()}


def summary(array: Array) -> str:
    values = np.array2string(array.reshape(-1), precision=5, threshold=6, max_line_width=1000)
    return f"{_type_name(array)} {array.shape} {values}"


def in_full(array: Array) -> dict[str, Any]:
    """The whole array for JSON, in which a complex number is a pair."""
    values = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
    return {"dtype": _type_name(array), "shape": array.shape, "values": values.tolist()}


def _type_name(array: Array) -> str:
    return "string" if array.dtype.kind == "U" else str(array.dtype)
