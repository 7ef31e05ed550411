"""Error messages for the faults at which the control loop stops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.runtime.control import layout

# In each, `it` describes the value at fault.
_TEXTS = {
    layout.NOT_A_TENSOR: "expected a tensor, but got {it}",
    layout.NOT_A_SEQUENCE: "expected a sequence, but got {it}",
    layout.NOT_A_CONDITION: "the condition must be one bool, not {it}",
    layout.NOT_A_COUNT: "the trip count must be one int64, not {it}",
    layout.NOT_A_POSITION: "a position must be one int32 or int64, not {it}",
    layout.NO_SUCH_POSITION: "the position {detail} is out of range for {it}",
    layout.NO_SUCH_AXIS: "the axis {detail} is out of range for {it}",
    layout.NO_ELEMENT: "the optional is empty",
    layout.NO_ROUND: "it made no iteration, and its body does not declare the type of an output",
    layout.MIXED_KINDS: "cannot join {it} to {detail}, which is of another kind",
    layout.MIXED_SHAPES: "cannot join {it} to {detail}",
    layout.MIXED_LENGTHS: "the scanned axes have different lengths: {it} does not have {detail}",
    layout.MIXED_ROUNDS: "a stacked output is not of one shape in every iteration: now it is {it}",
    layout.NOTHING_TO_JOIN: "cannot join an empty sequence",
    layout.BAD_SPLIT: "{contents} does not split an axis of size {detail}",
}


def fault(status: int, culprit: int, detail: int, view: Callable[[int], Any]) -> GlowError:
    value = view(culprit)
    is_pair = status in (layout.MIXED_KINDS, layout.MIXED_SHAPES)
    return GlowError(
        _TEXTS[status].format(
            it=_described(value),
            contents=value.tolist()
            if status == layout.BAD_SPLIT and hasattr(value, "tolist")
            else value,
            detail=_described(view(detail)) if is_pair else detail,
        )
    )


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{'strings' if value.dtype.hasobject else value.dtype} of shape {value.shape}"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    return "an empty optional" if value is None else "a map"
