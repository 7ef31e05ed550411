"""The compiler's options, validated once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from glowpy.compiler.backend import Backend, Splitting
from glowpy.errors import unknown
from glowpy.graph.passes.quantized.weight_formats import WEIGHT_FORMATS
from glowpy.graph.rules import Rule
from glowpy.ir.passes import DEFAULT, Pass

_PRECISIONS = ("float32", "bfloat16", "int8", "declared")


@dataclass(frozen=True)
class CompileOptions:
    backend: Backend | Splitting
    passes: Sequence[Pass] = DEFAULT
    weights: str | None = None
    precision: str | None = None
    rewrites: Sequence[Rule] = ()
    folding_backend: Backend | None = None
    """Folds the constants, where `backend` makes code for another processor."""

    def __post_init__(self) -> None:
        if self.weights not in (None, *WEIGHT_FORMATS):
            raise unknown("format of weights", str(self.weights), WEIGHT_FORMATS)
        if self.precision not in (None, *_PRECISIONS):
            raise unknown("precision", str(self.precision), _PRECISIONS)
