"""The compiler as the runtime's planner sees it: from a stage and its key to a plan."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.codegen.kernel_cache import KernelCode
from glowpy.compiler.guards import ShapeEnv, SizesNeeded
from glowpy.compiler.options import CompileOptions
from glowpy.compiler.pipeline import lower_stage
from glowpy.compiler.planning import Lowered, make_plan
from glowpy.compiler.source import Build
from glowpy.runtime.plan import Plan
from glowpy.runtime.specialisations import SpecialisationKey
from glowpy.support.digests import is_own
from glowpy.types.dims import Sizes


class StageCompiler:
    def __init__(self, builders: Sequence[Build], options: CompileOptions) -> None:
        self._builders, self._options = builders, options

    def lower(self, stage: int, key: SpecialisationKey, hints: Sizes) -> Lowered | None:
        try:
            source = self._builders[stage](env := ShapeEnv(key.types, key.contents, hints))
        except SizesNeeded:
            return None
        return Lowered(lower_stage(source, self._options), hints, list(env.guards))

    def plan(self, lowered: Lowered) -> Plan:
        return make_plan(lowered, self._options.backend)

    def may_store(self, plan: Plan | None) -> bool:
        """Another's back end may depend on anything, such as the devices that it finds."""
        kernels = plan.kernels if plan else ()
        is_native = all(isinstance(kernel, KernelCode) for kernel in kernels)
        return is_native and is_own(type(self._options.backend))
