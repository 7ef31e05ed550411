"""Validates calibration data against a model's inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.runtime.feeds import check_dtype, dense_values, solve_sizes
from glowpy.runtime.lenient_types import split_symbols_for
from glowpy.support.arrays import Array
from glowpy.types.ports import PortType
from glowpy.types.tensors import TensorType

Feeds = dict[str, Array]


def checked_batches(
    inputs: Mapping[str, PortType | None], batches: Iterable[Mapping[str, Any]], is_lenient: bool
) -> list[Feeds]:
    """Returns copies: the batches are run several times, and a loader may reuse its arrays."""
    if isinstance(batches, Mapping | str | np.ndarray) or not isinstance(batches, Iterable):
        problem = f"the calibration data must be an iterable of feeds, not {type(batches).__name__}"
        example = ", ".join(f"{name!r}: array" for name in inputs)
        raise GlowError(problem, hint=f"write [{{{example}}}, ...]")
    checked = []
    for index, feeds in enumerate(batches):
        try:
            checked.append(_checked(inputs, feeds, is_lenient))
        except GlowError as error:
            where = ", ".join(filter(None, [f"calibration batch {index}", error.where]))
            raise GlowError(error.problem, where, error.hint) from None
    if not any(array.size for feeds in checked for array in feeds.values()):
        hint = "give at least one sample; a generator that has been used once is exhausted"
        raise GlowError("the calibration data is empty", hint=hint)
    return checked


def _checked(
    inputs: Mapping[str, PortType | None], feeds: Mapping[str, Any], is_lenient: bool
) -> Feeds:
    arrays = {name: np.array(array) for name, array in dense_values(inputs, feeds).items()}
    types = {name: type for name, type in inputs.items() if isinstance(type, TensorType)}
    for name, type in types.items():
        check_dtype(name, type, arrays[name])
    shapes = {name: arrays[name].shape for name in types}
    solve_sizes(split_symbols_for(types, shapes) if is_lenient else types, shapes)
    for name, array in arrays.items():
        if (unusable := np.argwhere(~np.isfinite(array))).shape[0]:
            what = "NaN" if np.isnan(array[tuple(unusable[0])]) else "an infinity"
            raise GlowError(f"it holds {what} at {unusable[0].tolist()}", f"input {name!r}")
    return arrays
