"""The shape environment in which a stage is built, and the guards that building it leaves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim, Sizes
from glowpy.types.tensors import TensorType


class SizesNeeded(Exception):
    """The stage cannot be built until a call shows what its symbols are."""


@dataclass
class ShapeEnv:
    """What a stage is specialised on, and the guards under which the result is valid."""

    types: Mapping[str, TensorType]
    contents: Mapping[str, Array]
    """Of the inputs that decide shapes. Where some are symbolic, the array holds `Dim` objects."""
    hints: Sizes
    """The sizes that symbols have in the call at hand or in `shapes=`, as far as they are known."""
    guards: dict[Condition, None] = field(default_factory=dict)

    def holds(self, condition: Condition, likely: bool) -> bool:
        """Decide by proof, else by the hints, else as is likely. All but a proof leave a guard."""
        verdict = condition.decide()
        if verdict is None:
            is_hinted = condition.symbols <= self.hints.keys()
            verdict = condition.holds(self.hints) if is_hinted else likely
            self.guards[condition if verdict else condition.negated()] = None
        return verdict

    def fix(self, dim: Dim) -> int:
        """The dimension's value in the call at hand, under a guard that it keeps it."""
        value = dims.substitute(dim, self.hints)
        if not isinstance(value, int):
            raise SizesNeeded
        self.holds(Condition(dim, "==", value), likely=True)
        return value
