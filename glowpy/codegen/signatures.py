"""The parameters of a numba kernel."""

from __future__ import annotations

from typing import NamedTuple


class Parameter(NamedTuple):
    """A scalar takes one slot. An array takes one for its address, then one for each dimension.

    The dtype "none" stands for an absent operand, and takes no slot.
    """

    dtype: str
    rank: int | None = None
    writable: bool = False
    parallel_axis: int | None = None
    """The axis that is cut to the call's work items."""
