"""IR passes. A pass is any function that takes a `Function`, and edits it or returns another."""

from collections.abc import Callable

from glowpy.ir.function import Function
from glowpy.ir.passes.copies import forward_copies
from glowpy.ir.passes.dead_stores import remove_dead_stores
from glowpy.ir.passes.instrumentation import instrument
from glowpy.ir.passes.lifetimes import tighten_lifetimes
from glowpy.ir.passes.slices import slices_to_views

Pass = Callable[[Function], object]

DEFAULT: tuple[Pass, ...] = (remove_dead_stores, slices_to_views, forward_copies, tighten_lifetimes)

__all__ = [
    "DEFAULT",
    "Pass",
    "forward_copies",
    "instrument",
    "remove_dead_stores",
    "slices_to_views",
    "tighten_lifetimes",
]
