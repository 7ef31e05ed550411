"""Everything that differs between operating systems."""

from __future__ import annotations

import ctypes
import math
import mmap
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from glowpy.errors import GlowError

IS_WINDOWS = sys.platform == "win32"

CAN_REPLACE_MAPPED_FILES = not IS_WINDOWS
"""Windows lets nobody rename, shorten, overwrite or delete a file while it is mapped."""

# musl gives a thread 128 KiB, and a program may ask for less. This is what glibc gives.
_STACK_BYTES = 8 << 20
_CGROUP, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class CodeFormat(NamedTuple):
    """How LLVM must write the code that this process loads, and how it links it."""

    triple_suffix: str
    relocation: str
    code_model: str
    uses_jit_link: bool
    substitutes: dict[str, str]
    """Functions that LLVM calls and the C library lacks, each with one that serves."""


if sys.platform == "win32":
    # llvmlite has no JITLink here. The older linker takes ELF, and may put code and data far apart.
    # The triple still gives Windows' calling convention and stack probes.
    CODE_FORMAT = CodeFormat(
        "-elf", "static", "large", False, {"roundeven": "rint", "roundevenf": "rintf"}
    )
    _PAGE_NOACCESS, _DENY_WRITING = 1, 0x20
    _INFINITE = _WAIT_FAILED = 0xFFFFFFFF
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
else:
    # JITLink keeps an object's code and data together, as the small code model needs.
    CODE_FORMAT = CodeFormat("", "pic", "small", True, {})


@cache
def c_library() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if IS_WINDOWS else None, use_errno=True)


def address_in_c_library(name: str) -> int:
    """0 if it has no such function."""
    return _address(getattr(c_library(), name, None))


# Processes and threads


def usable_cores() -> int:
    """The cores that this process may run on, less what the quotas of Linux's cgroups withhold."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas()])


def _quotas() -> Iterator[int]:
    """The CPU quota, in cores, of this process's cgroup and of each group above it."""
    groups: dict[str, str] = {}
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIP.read_text("utf-8", "surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), path.lstrip("/"))
    versions = (("", ["cpu.max"]), ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]))
    for controller, names in versions:
        # A container may see its own group at the root, whatever path it is told.
        own = Path(groups.get(controller, ""))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):
                texts = ((_CGROUP / controller / group / name).read_bytes() for name in names)
                quota, period = map(int, b" ".join(texts).split())
                if quota > 0:
                    yield math.ceil(quota / period)


def at_fork(**hooks: Callable[[], object]) -> None:
    """As `os.register_at_fork`, where there are forks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)


def become(command: Sequence[str]) -> NoReturn:
    """Go on as another program. Windows' `execv` would return to the shell while that runs."""
    if IS_WINDOWS:
        import signal
        import subprocess

        child = subprocess.Popen(command)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The child hears it too, and decides.
        sys.exit(child.wait())
    os.execv(command[0], list(command))


def start_thread(work: Callable[[], object], name: str, daemon: bool) -> None:
    """Start a thread with enough stack for LLVM and any kernel. A refusal is a RuntimeError."""
    thread = threading.Thread(target=work, name=name, daemon=daemon)
    # The size is the whole process's. Of threads that race here, only the first has the real one.
    usual = threading.stack_size(_STACK_BYTES)
    try:
        thread.start()
    finally:
        if usual != _STACK_BYTES:
            threading.stack_size(usual)


class Semaphore:
    """A semaphore for compiled code. `wait` and `post` are each a C function and 3 arguments."""

    def __init__(self) -> None:
        if sys.platform == "win32":
            create = _kernel32.CreateSemaphoreW
            create.restype = ctypes.c_void_p
            if not (handle := create(None, 0, 2**31 - 1, None)):
                raise ctypes.WinError(ctypes.get_last_error())
            self._descriptors: Sequence[int] = ()
            self.wait = _address(_kernel32.WaitForSingleObject), handle, _INFINITE, 0
            self.post = _address(_kernel32.ReleaseSemaphore), handle, 1, 0
            self.closed = _WAIT_FAILED
        else:
            # A pipe, since macOS has no unnamed semaphores.
            self._descriptors, self._byte = os.pipe(), ctypes.c_char()
            (reading, writing), byte = self._descriptors, ctypes.addressof(self._byte)
            self.wait = address_in_c_library("read"), reading, byte, 1
            self.post = address_in_c_library("write"), writing, byte, 1
            self.closed = 0
            """What `wait` returns once nothing can post."""

    def disown(self) -> None:
        """Close the inherited descriptors in a forked child."""
        for descriptor in self._descriptors:
            os.close(descriptor)


def yield_function() -> int:
    """The address of the C function that offers this core to another thread."""
    if sys.platform == "win32":
        return _address(_kernel32.SwitchToThread)
    return address_in_c_library("sched_yield")


# The monotonic clock


def clock() -> tuple[int, int]:
    """The C function that writes the time into two words, and its argument before their address.

    If that argument is negative, the function takes the address alone.
    """
    if sys.platform == "win32":
        return _address(_kernel32.QueryPerformanceCounter), -1
    return address_in_c_library("clock_gettime"), time.CLOCK_MONOTONIC


def read_clock() -> tuple[int, int]:
    """The current time, as the two words that `clock`'s function writes."""
    if sys.platform == "win32":
        _kernel32.QueryPerformanceCounter(ctypes.byref(ticks := ctypes.c_int64()))
        return ticks.value, 0
    return divmod(time.clock_gettime_ns(time.CLOCK_MONOTONIC), 10**9)


def nanoseconds_of(first: Any, second: Any) -> Any:
    """Convert the clock's two words, or arrays of them, to nanoseconds."""
    if sys.platform == "win32":
        _kernel32.QueryPerformanceFrequency(ctypes.byref(rate := ctypes.c_int64()))
        first, second = first // rate.value, first % rate.value * 10**9 // rate.value
    return first * 10**9 + second


def clock_nanoseconds() -> int:
    return int(nanoseconds_of(*read_clock()))


# Memory


def release_free_memory() -> None:
    """Return freed memory to the system. glibc would keep tens of megabytes of LLVM's."""
    if trim := getattr(c_library(), "malloc_trim", None):
        trim(0)


def open_for_mapping(path: Path) -> BufferedReader:
    """Open for reading. On Windows, whose file times miss some writes, deny writers too."""
    if sys.platform == "win32":
        flags = os.O_RDONLY | os.O_BINARY | os.O_NOINHERIT
        if (descriptor := c_library()._wsopen(str(path), flags, _DENY_WRITING)) < 0:
            raise OSError(code := ctypes.get_errno(), os.strerror(code), str(path))
        return os.fdopen(descriptor, "rb")
    return path.open("rb")


def release_pages(mapping: mmap.mmap) -> None:
    """Give back the memory behind a mapped file. It is read again when it is needed."""
    if sys.platform != "win32":
        with suppress(OSError):  # A process that has locked its pages keeps them.
            mapping.madvise(mmap.MADV_DONTNEED)


def forbid_page(address: int) -> None:
    """Make this page a guard page, so that touching it ends the process."""
    if sys.platform == "win32":
        page = ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE)
        if not _kernel32.VirtualProtect(*page, _PAGE_NOACCESS, ctypes.byref(ctypes.c_uint32())):
            raise ctypes.WinError(ctypes.get_last_error())
    else:
        _mprotect(address, 0)


def check_executable_memory() -> None:
    """Raise if memory cannot be made executable. LLVM's JITLink would abort the process."""
    if sys.platform == "win32":
        return
    with mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as page:
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        try:
            _mprotect(address, mmap.PROT_READ | mmap.PROT_EXEC)
        except PermissionError:
            raise GlowError(
                "this process may not make memory executable, so it cannot run compiled code",
                hint="lift the ban, which may be systemd's MemoryDenyWriteExecute or SELinux's "
                "execmem, or ship a bundle, which needs no such memory",
            ) from None


def _mprotect(page: int, access: int) -> None:
    if c_library().mprotect(ctypes.c_void_p(page), ctypes.c_size_t(mmap.PAGESIZE), access):
        raise OSError(code := ctypes.get_errno(), os.strerror(code))


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0
