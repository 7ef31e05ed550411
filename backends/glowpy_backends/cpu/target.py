"""What schedules need to know about a processor."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glowpy.codegen.native import Machine, host_machine
from glowpy.errors import GlowError, unknown

_KIB = 1024
_ARM = ("aarch64", "arm64")
_ARM_FEATURES = {"asimddp": "+dotprod", "bf16": "+bf16"}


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
    def runs_on_host(self) -> bool:
        host = host_machine()
        needed = set(filter(None, self.machine.features.split(",")))
        return self.machine.triple == host.triple and needed <= set(host.features.split(","))


def known_targets() -> dict[str, Target]:
    """Best first. Those of another architecture can be compiled for, but not run."""
    host = host_machine().triple
    x86 = host if host.startswith("x86_64") else "x86_64-unknown-linux-gnu"
    arm = host if host.startswith(_ARM) else "aarch64-unknown-linux-gnu"
    avx2 = "+avx2,+fma,+bmi2"
    avx512 = f"{avx2},+avx512f,+avx512bw,+avx512dq,+avx512vl"
    targets = (
        Target("avx512", Machine(x86, "x86-64-v4", avx512), 64, 32, 32 * _KIB, 1024 * _KIB),
        Target("avx2", Machine(x86, "x86-64-v3", avx2), 32, 16, 32 * _KIB, 512 * _KIB),
        Target("neon", Machine(arm, "generic", ""), 16, 32, 64 * _KIB, 1024 * _KIB),
        Target("generic", Machine(host, "", ""), 16, 16, 32 * _KIB, 256 * _KIB),
    )
    return {target.name: target for target in targets}


def chosen_target() -> Target:
    """The one that `GLOWPY_TARGET` names, or else the best that the host can run."""
    targets = known_targets()
    runnable = [target for target in targets.values() if target.runs_on_host]
    name = os.environ.get("GLOWPY_TARGET", "").strip().lower()
    if not name:
        return replace(runnable[0], machine=_with_arm_features(host_machine()))
    if name not in targets:
        raise unknown("target", name, targets, "GLOWPY_TARGET")
    if targets[name] not in runnable:
        hint = f"unset it, or choose from {', '.join(target.name for target in runnable)}"
        raise GlowError(f"this processor cannot run {name} code", "GLOWPY_TARGET", hint)
    return targets[name]


def _with_arm_features(host: Machine) -> Machine:
    """LLVM lists only some of them. numpy finds the dot product on any system, and Linux both."""
    if not host.triple.startswith(_ARM):
        return host
    simd: Mapping[str, Any] = np.show_config(mode="dicts").get("SIMD Extensions", {})
    linux = Path("/proc/cpuinfo")
    names = {name.lower() for key in ("baseline", "found") for name in simd.get(key, ())}
    names.update(linux.read_text().split() if linux.exists() else ())
    found = [feature for name, feature in _ARM_FEATURES.items() if name in names]
    return replace(host, features=",".join(filter(None, (host.features, *found))))
