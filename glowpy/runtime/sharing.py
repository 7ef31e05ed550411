"""Finds the outputs for which a caller has bound the very memory of an input."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from glowpy.runtime.carried import MARKER
from glowpy.runtime.outputs import overlapping
from glowpy.support.arrays import Array, address_of

Shared = tuple[tuple[str, str], ...]
"""Outputs, each with its input."""


def shared_pairs(feeds: Mapping[str, Any], into: Mapping[str, Array]) -> Shared:
    """Those where kernels can write it and no other feed lies there."""
    arrays = {name: fed for name, fed in feeds.items() if type(fed) is np.ndarray}
    names = {address_of(array): name for name, array in arrays.items()}
    inputs = {
        name: output
        for output, array in into.items()
        if (name := names.get(address_of(array))) and _are_one(arrays[name], array)
    }
    if not inputs:
        return ()
    dense = [name for name, array in arrays.items() if array.flags.c_contiguous]
    crowded = {dense[place] for place in overlapping([arrays[name] for name in dense])}
    return tuple((output, name) for name, output in inputs.items() if name not in crowded)


def _are_one(fed: Array, bound: Array) -> bool:
    is_alike = (fed.shape, fed.dtype) == (bound.shape, bound.dtype) and fed.dtype != MARKER
    return is_alike and fed.size > 0 and fed.flags.carray and bound.flags.carray
