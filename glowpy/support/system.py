"""What the operating system gives this process."""

from __future__ import annotations

import ctypes
import math
import os
from contextlib import suppress
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cores() -> int:
    """The cores that this process may run on, less what a container's quota withholds."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):
            quota, period = map(
                int, " ".join((_CGROUP / name).read_text() for name in names).split()
            )
            if quota > 0:
                return min(cores or 1, math.ceil(quota / period))
    return cores or 1


def release_free_memory() -> None:
    """glibc keeps what LLVM's threads have freed, tens of megabytes, unless it is asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
