"""The compiler as the runtime's planner sees it: from a stage and its key to a plan."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.compiler.backend import parts_of
from glowpy.compiler.guards import ShapeEnv, SizesNeeded
from glowpy.compiler.options import CompileOptions
from glowpy.compiler.pipeline import lower_stage
from glowpy.compiler.planning import Lowered, make_plan
from glowpy.compiler.source import Build
from glowpy.errors import GlowError
from glowpy.runtime.plan import Plan
from glowpy.runtime.specialisations import SpecialisationKey
from glowpy.support.digests import is_own
from glowpy.types.dims import Sizes, TooIntricate


class StageCompiler:
    def __init__(self, builders: Sequence[Build], options: CompileOptions) -> None:
        self._builders, self._options = builders, options
        # Another's back end may depend on anything, such as the devices that it finds.
        self.is_reproducible = all(is_own(type(each)) for each in parts_of(options.backend))

    def lower(self, stage: int, key: SpecialisationKey, hints: Sizes) -> Lowered | None:
        try:
            return self._lower(stage, ShapeEnv(key.types, key.contents, hints))
        except GlowError as error:
            if not any(isinstance(part, TooIntricate) for part in (error, *error.parts)):
                raise
        return self._lower(stage, ShapeEnv(key.types, key.contents, hints, follows_floats=False))

    def _lower(self, stage: int, env: ShapeEnv) -> Lowered | None:
        try:
            source = self._builders[stage](env)
        except SizesNeeded:
            return None
        return Lowered(lower_stage(source, self._options), env.hints, env.guards)

    def plan(self, lowered: Lowered) -> Plan:
        return make_plan(lowered, self._options.backend)
