"""The processors that a bundle can be made for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from glowpy.codegen.machines import (
    Machine,
    architecture_of,
    chosen_machine,
    named_machines,
    triple_for,
)
from glowpy.errors import unknown

_V2 = ("sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "cx16", "sahf")
_V3 = (*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
_LEVELS = {2: _V2, 3: _V3, 4: _V4}
# What the back end gains from, beyond a level.
_DOT_PRODUCTS = ("avx512vnni", "avx512bf16", "avxvnni", "dotprod", "bf16")
_RISCV = ("m", "a", "f", "d", "c")


class Target(NamedTuple):
    baseline: Machine
    """The CPU for all but the kernels, so that any of the family can report what it lacks."""
    variants: Sequence[Machine]
    """The model is compiled for each. A context takes the first that its processor can run."""
    tuning: str = ""
    """The processor that instructions are scheduled for."""
    abi: str = ""

    @property
    def is_web(self) -> bool:
        return architecture_of(self.baseline.triple) == "wasm32"

    @property
    def is_bare_metal(self) -> bool:
        return "-none-" in self.baseline.triple

    @property
    def has_threads(self) -> bool:
        return not (self.is_web or self.is_bare_metal)


def find_target(name: str) -> Target:
    riscv = _machine(_triple("riscv64"), "generic-rv64", _RISCV)
    targets = {
        "host": _host(),
        "x86-64": _x86(_level(4, ["avx512vnni"]), _level(4), _level(3), _level(2)),
        **{f"x86-64-v{level}": _x86(_level(level)) for level in _LEVELS},
        "aarch64": _arm([]),
        "aarch64-dotprod": _arm(["dotprod"]),
        "riscv64": Target(riscv, [_machine(*riscv[:2], [*_RISCV, "v"])], abi="lp64d"),
        "cortex-m4": _only(Machine("thumbv7em-unknown-none-eabihf", "cortex-m4", "")),
        # Not every one has double precision.
        "cortex-m7": _only(Machine("thumbv7em-unknown-none-eabihf", "cortex-m7", "-fp64")),
        "wasm32": _only(Machine("wasm32-unknown-unknown", "generic", "+simd128")),
    }
    if not isinstance(name, str) or name not in targets:
        raise unknown("target", name, targets)
    return targets[name]


def _host() -> Target:
    """What `compile` makes code for, cut down to the features that a bundle can check for."""
    host, named = chosen_machine(), named_machines()
    extras = [name for name in _DOT_PRODUCTS if f"+{name}" in host.features.split(",")]
    if architecture_of(host.triple) == "aarch64":
        return _arm(extras)._replace(tuning=host.cpu)
    level = 4 if host.runs(named["avx512"]) else 3 if host.runs(named["avx2"]) else 2
    return _x86(_level(level, extras))._replace(tuning=host.cpu)


def _level(level: int, extras: Sequence[str] = ()) -> Machine:
    return _machine(_triple("x86_64"), f"x86-64-v{level}", [*_LEVELS[level], *extras])


def _x86(*variants: Machine) -> Target:
    return Target(Machine(_triple("x86_64"), "x86-64", ""), variants)


def _arm(features: Sequence[str]) -> Target:
    baseline = Machine(_triple("aarch64"), "generic", "")
    return Target(baseline, [_machine(*baseline[:2], features)])


def _only(machine: Machine) -> Target:
    return Target(machine, [machine])


def _machine(triple: str, cpu: str, features: Sequence[str]) -> Machine:
    return Machine(triple, cpu, ",".join(f"+{feature}" for feature in features))


def _triple(architecture: str) -> str:
    """A bundle's threads are POSIX's, so one that is made on Windows is for Linux."""
    return triple_for(architecture).replace("pc-windows-msvc", "unknown-linux-gnu")
