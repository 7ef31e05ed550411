"""The user's bounds on the memory of one call."""

from __future__ import annotations

import math
from typing import NamedTuple

from glowpy.errors import GlowError
from glowpy.runtime.binder import Binding
from glowpy.runtime.plan import ARENA_BYTES, Plan


class MemoryLimits(NamedTuple):
    arena: int | None = None
    """The option `memory_limit`, which bounds the arena of each stage."""
    total: int | None = None
    """The option `total_memory_limit`, which bounds all that a call has made and still holds."""

    def check(self, plan: Plan, binding: Binding) -> None:
        """Refuse a stage that is over a limit all by itself."""
        arena = binding.registers[ARENA_BYTES]
        if self.arena is not None and arena > self.arena:
            from glowpy.runtime.memory_plan import over_limit

            raise over_limit(plan, binding.registers, self.arena)
        outputs = zip(plan.outputs, binding.output_shapes, strict=True)
        needed = arena + sum(type.kind.itemsize * math.prod(shape) for type, shape in outputs)
        if self.total is not None and needed > self.total:
            raise self.exceeded(needed)

    def exceeded(self, needed: int) -> GlowError:
        return GlowError(
            f"the call needs {needed:,} bytes here, over the limit of {self.total:,}",
            hint="raise total_memory_limit, or pass smaller inputs",
        )


NO_LIMITS = MemoryLimits()
