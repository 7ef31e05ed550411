"""This back end's passes, in the order in which they run."""

from __future__ import annotations

from functools import partial

from glowpy.graph.expansion import expand
from glowpy.ir.function import Function
from glowpy.ir.passes import remove_dead_stores, tighten_lifetimes
from glowpy_backends.cpu.fusion import fuse
from glowpy_backends.cpu.lowering import lower_product
from glowpy_backends.cpu.target import Target
from glowpy_backends.cpu.transposed import read_through_transposes


def optimise(function: Function, target: Target) -> None:
    expand(function, partial(lower_product, target))
    read_through_transposes(function)
    fuse(function)
    remove_dead_stores(function)
    tighten_lifetimes(function)
