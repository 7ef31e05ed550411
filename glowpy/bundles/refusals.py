"""What cannot be bundled, because it needs Python."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from glowpy.bundles.kernels import Kernels
from glowpy.bundles.variants import Variant
from glowpy.codegen.kernel_cache import KernelSource
from glowpy.errors import GlowError, combined
from glowpy.runtime.program import Program, PythonStep, steps_in


def check_steps(program: Program) -> None:
    steps = (step for step in steps_in(program) if isinstance(step, PythonStep))
    _refuse(GlowError("it works on strings or maps", step.where) for step in steps)


def check_kernels(variant: Variant, kernels: Kernels) -> None:
    def obstacles() -> Iterator[GlowError]:
        for plan in (each.plan for each in variant.plans):
            for code, origin in zip(plan.kernels, plan.origins, strict=True):
                where = plan.instructions[origin.position]
                if not isinstance(code, KernelSource):
                    yield GlowError("it calls Python, or code that glowpy did not make", where)
                elif called := kernels.find(code, variant.machine).foreign_calls:
                    yield GlowError(f"its kernel calls {called[0]}, which a bundle lacks", where)

    _refuse(obstacles())


def _refuse(obstacles: Iterable[GlowError]) -> None:
    if distinct := list({str(error): error for error in obstacles}.values()):
        hint = "outputs= can end the model before such a node"
        raise GlowError(f"this model cannot run without Python: {combined(distinct)}", hint=hint)
