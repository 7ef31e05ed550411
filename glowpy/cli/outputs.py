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
    """A sequence becomes `name.0`, `name.1` and so on, and an empty optional is left out."""
    arrays = {}
    for name, result in results.items():
        if isinstance(result, list):
            arrays.update({f"{name}.{place}": array for place, array in enumerate(result)})
        elif result is not None:
            arrays[name] = result
    return arrays


def summary(array: Array) -> str:
    values = np.array2string(array.reshape(-1), precision=5, threshold=6, max_line_width=1000)
    return f"{array.dtype} {array.shape} {values}"


def in_full(array: Array) -> dict[str, Any]:
    """For JSON, in which a complex number is a pair."""
    values = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
    return {"dtype": str(array.dtype), "shape": array.shape, "values": values.tolist()}
