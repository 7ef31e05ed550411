"""Writes numpy's archives."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from glowpy.support.arrays import Array
from glowpy.support.files import replacing


def write_npz(path: Path, arrays: Mapping[str, Array]) -> None:
    """As `np.savez`, which would mistake an array called "file" for its own argument."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(
                    member,
                    array.astype(str) if array.dtype.hasobject else array,
                    allow_pickle=False,
                )
