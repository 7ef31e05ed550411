"""The plan cache, from which a process starts without the compiler.

An entry is a pickle. That is no format to keep, so every key covers glowpy's own source.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from glowpy.codegen.cache_folder import PLANS
from glowpy.codegen.kernel_cache import KernelCode
from glowpy.codegen.machines import chosen_machine
from glowpy.runtime.plan import Plan
from glowpy.runtime.specialisations import SpecialisationKey
from glowpy.runtime.weight_files import WeightFile, load_arrays
from glowpy.runtime.weight_writer import WeightWriter
from glowpy.support.digests import OWN_PACKAGES, digest_of, installed_versions, source_digest
from glowpy.support.environment import is_checked, plan_budget, target_name
from glowpy.support.extensions import extensions_digest
from glowpy.types import dims
from glowpy.types.dims import Sizes

_LIBRARIES = ("llvmlite", "ml_dtypes", "numba", "numpy", "onnx")
_MOST_INDEXED = 256


class Entry(NamedTuple):
    plan: Plan | None
    """None for a stage that cannot be built without more sizes."""
    files: Sequence[WeightFile] = ()


def environment_digest(users_code: Sequence[object] = ()) -> str | None:
    """A digest of the software, the CPU and users' extensions. None turns the cache off."""
    if is_checked() or not plan_budget() or (extensions := extensions_digest(users_code)) is None:
        return None
    software = sys.version_info[:2], source_digest(*OWN_PACKAGES), installed_versions(*_LIBRARIES)
    return digest_of(software, target_name(), chosen_machine(), extensions)


class PlanCache:
    """The entries under one key."""

    def __init__(
        self,
        environment: str,
        users_code: Sequence[object],
        check_source: Callable[[], None],
        *key: object,
    ) -> None:
        """`check_source` raises if the model's files are no longer what the key says."""
        self._environment, self._users_code = environment, users_code
        self._check_source, self._key = check_source, key

    def within(self, *key: object) -> PlanCache:
        return PlanCache(self._environment, self._users_code, self._check_source, *self._key, *key)

    def read(self, name: object, suffix: str = "index") -> Any:
        entry = PLANS.read(self._digest(name), suffix)
        return None if entry is None else pickle.loads(entry)

    def write(self, name: object, value: object, suffix: str = "index") -> bool:
        """Store a value. Call `may_write` first, after the value has been computed."""
        return PLANS.write(self._digest(name), pickle.dumps(value, 5), suffix)

    def find(self, stage: int, key: SpecialisationKey, hints: Sizes, exactly: bool) -> Entry | None:
        """The plan that was compiled for these hints, or else one whose guards hold at them."""
        plans = self.within(stage, key.identity)
        if (entry := plans._load(hints)) or exactly:
            return entry
        fitting = (
            plans._load(others)
            for others, guards in plans.read("guards") or ()
            if all(guard.holds(hints) for guard in guards)
        )
        return next(filter(None, fitting), None)

    def store(
        self,
        stage: int,
        key: SpecialisationKey,
        hints: Sizes,
        plan: Plan | None,
        weights: WeightWriter,
    ) -> Entry | None:
        """Store the plan. Returns the entry as another process will load it, or None on failure."""
        plans, name = self.within(stage, key.identity), sorted(hints.items())
        if not self.may_write():
            return None
        if plan is None:
            return Entry(None) if plans.write(name, (None, ()), "plan") else None
        if not all(isinstance(kernel, KernelCode) for kernel in plan.kernels):
            return None
        # The weights come first. LLVM is at work meanwhile, and pickling waits for it.
        if (arrays := weights.finish(plan.constants)) is None:
            return None
        if not plans.write(name, (plan._replace(constants=()), arrays), "plan"):
            return None
        if _symbols_of(key):
            # If two processes do this at once, one's row is lost, which only costs a compilation.
            earlier = [row for row in plans.read("guards") or () if row[0] != hints]
            plans.write("guards", [*earlier, (hints, plan.sizes.guards)][-_MOST_INDEXED:])
        return _entry(plan, arrays)

    def _load(self, hints: Sizes) -> Entry | None:
        found = self.read(sorted(hints.items()), "plan")
        return None if found is None else _entry(*found)

    def _digest(self, name: object) -> str:
        return digest_of(self._environment, self._key, name)

    def may_write(self) -> bool:
        """Whether what has just been compiled is still what the key says."""
        self._check_source()
        return _is_as_imported() and environment_digest(self._users_code) == self._environment


def _entry(plan: Plan | None, arrays: Sequence[Any]) -> Entry | None:
    if plan is None:
        return Entry(None)
    loaded = load_arrays(arrays)
    return loaded and Entry(plan._replace(constants=loaded[0]), loaded[1])


def _symbols_of(key: SpecialisationKey) -> set[str]:
    return dims.free_symbols(*(size for type in key.types.values() for size in type.shape))


@cache
def _is_as_imported() -> bool:
    """Whether glowpy's source is unchanged. It may be upgraded before the compiler loads."""
    return source_digest.__wrapped__(*OWN_PACKAGES) == source_digest(*OWN_PACKAGES)
