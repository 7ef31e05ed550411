"""Every switch of a compilation, checked once."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from glowpy.compiler.backend import Backend
from glowpy.errors import GlowError, unknown
from glowpy.graph.passes.quantized.weight_formats import WEIGHT_FORMATS
from glowpy.ir.passes import DEFAULT, Pass
from glowpy.support.system import usable_cores

SAVED = ("shapes", "weights", "precision")
"""The options that belong to a model and not to a machine, and so go into its saved file.

Any that changes the arithmetic is listed here. Each is a JSON value, and is saved unless it has
its default.
"""

_MOST_THREADS = 1024
_PRECISIONS = ("float32", "bfloat16")


@dataclass(frozen=True)
class Options:
    backend: Backend
    threads: int = 1
    shapes: Mapping[str, Sequence[int]] | None = None
    passes: Sequence[Pass] = DEFAULT
    memory_limit: int | None = None
    weights: str | None = None
    precision: str | None = None
    has_default_threads: bool = False

    def __post_init__(self) -> None:
        if not _is_count(self.threads) or not 1 <= self.threads <= _MOST_THREADS:
            raise GlowError(
                f"threads must be a whole number from 1 to {_MOST_THREADS}, not {self.threads!r}"
            )
        if self.memory_limit is not None and not _is_count(self.memory_limit):
            raise GlowError(
                f"memory_limit must be a whole number of bytes, not {self.memory_limit!r}"
            )
        if self.weights not in (None, *WEIGHT_FORMATS):
            raise unknown("format of weights", str(self.weights), WEIGHT_FORMATS)
        if self.precision not in (None, *_PRECISIONS):
            raise unknown("precision", str(self.precision), _PRECISIONS)
        if not isinstance(self.passes, Sequence) or not all(map(callable, self.passes)):
            hint = "write passes=[*ir.passes.DEFAULT, my_pass]"
            raise GlowError(f"passes must be a list of functions, not {self.passes!r}", hint=hint)
        shapes = {} if self.shapes is None else self.shapes
        if not isinstance(shapes, Mapping) or not all(map(_is_shape, shapes.values())):
            hint = 'write shapes={"input_ids": (1, 128)}'
            raise GlowError(f"shapes must map input names to sizes, not {shapes!r}", hint=hint)

    @property
    def saved(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in SAVED}
        return {name: value for name, value in values.items() if value != getattr(Options, name)}

    def with_saved(self, saved: Mapping[str, Any]) -> Options:
        """With a saved model's options for those that were left at their defaults."""
        check_saved_options(saved)
        return replace(self, **{**saved, **self.saved})

    def __reduce__(self) -> tuple[Any, ...]:
        """The back end's target and the default thread count are found anew where it arrives."""
        return _arrived, (vars(self) | {"backend": type(self.backend)},)


def check_saved_options(saved: Mapping[str, Any]) -> None:
    if strange := saved.keys() - SAVED:
        problem = f"the model was saved by a newer glowpy, with the option {min(strange)!r}"
        raise GlowError(f"{problem}; upgrade this one")


def _arrived(fields: dict[str, Any]) -> Options:
    options = Options(**fields)
    threads = usable_cores() if options.has_default_threads else options.threads
    return replace(options, backend=fields["backend"](), threads=threads)


def _is_count(number: object) -> bool:
    return (
        isinstance(number, numbers.Integral) and not isinstance(number, bool) and int(number) >= 0
    )


def _is_shape(shape: object) -> bool:
    return isinstance(shape, list | tuple) and all(map(_is_count, shape))
