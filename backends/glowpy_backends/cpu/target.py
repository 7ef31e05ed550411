"""What schedules need to know about a processor."""

from __future__ import annotations

from dataclasses import dataclass, replace

from glowpy.codegen.machines import Machine, architecture_of, host_machine, named_machines
from glowpy.errors import GlowError, unknown
from glowpy.support.environment import target_name

_KIB = 1024
# A target's fields from `vector_bytes` on.
_RESOURCES = {
    "avx512": (64, 32, 32 * _KIB, 1024 * _KIB),
    "avx2": (32, 16, 32 * _KIB, 512 * _KIB),
    "neon": (16, 32, 64 * _KIB, 1024 * _KIB),
    "generic": (16, 16, 32 * _KIB, 256 * _KIB),
}
# Only bundles are made for these. A Cortex-M has neither vectors nor caches. LLVM cuts its vectors
# into scalars, and since blocks are sized by the caches, small figures keep them off its stack.
# Of x86's 16 registers, a WebAssembly engine keeps one, and loads a tile's rows into several more.
_BY_ARCHITECTURE = {
    "aarch64": ("neon", *_RESOURCES["neon"]),
    "riscv64": ("riscv", 16, 32, 32 * _KIB, 256 * _KIB),
    "thumbv7em": ("cortex-m", 8, 16, 2 * _KIB, 8 * _KIB),
    "wasm32": ("wasm", 16, 12, 32 * _KIB, 512 * _KIB),
}


@dataclass(frozen=True)
class Target:
    name: str
    machine: Machine
    vector_bytes: int
    registers: int
    """How many vector registers there are."""
    l1_bytes: int
    l2_bytes: int
    """Cache per core. These are fixed per target, so that one target always gives the same code."""

    @property
    def lanes(self) -> int:
        """Of float32."""
        return self.vector_bytes // 4

    def has(self, feature: str) -> bool:
        """The default target has all of the host's features, and a named one only its own."""
        return f"+{feature}" in self.machine.features.split(",")

    @property
    def converts_float16(self) -> bool:
        return self.name in ("avx512", "avx2", "neon")

    @property
    def skips_zeros(self) -> bool:
        """Whether it loads vectors as fast as it multiplies them, which a sparse GEMM needs."""
        return self.name in ("avx512", "avx2")

    @property
    def spares_memory(self) -> bool:
        """Whether memory counts for more than time."""
        return self.name == "cortex-m"

    def unrolling(self, steps: int) -> int:
        """Of a tile's sums. WebAssembly's compilers would regroup the steps, and then spill."""
        return 1 if self.name == "wasm" or self.spares_memory else steps

    @property
    def runs_on_host(self) -> bool:
        return self.machine.runs_on_host


def known_targets() -> dict[str, Target]:
    """Best first. Those of another architecture can be compiled for, but not run."""
    return {name: Target(name, m, *_RESOURCES[name]) for name, m in named_machines().items()}


def target_for(machine: Machine) -> Target:
    """The best whose features the machine has."""
    if resources := _BY_ARCHITECTURE.get(architecture_of(machine.triple)):
        return Target(resources[0], machine, *resources[1:])
    fitting = (each for each in known_targets().values() if machine.runs(each.machine))
    generic = Target("generic", machine, *_RESOURCES["generic"])
    return replace(next(fitting, generic), machine=machine)


def chosen_target() -> Target:
    """The one that `GLOWPY_TARGET` names, or else the best that the host can run."""
    targets = known_targets()
    runnable = [target for target in targets.values() if target.runs_on_host]
    if not (name := target_name()):
        return replace(runnable[0], machine=host_machine())
    if name not in targets:
        raise unknown("target", name, targets, "GLOWPY_TARGET")
    if targets[name] not in runnable:
        hint = f"unset it, or choose from {', '.join(target.name for target in runnable)}"
        raise GlowError(f"this processor cannot run {name} code", "GLOWPY_TARGET", hint)
    return targets[name]
