"""Compiled kernels by key, shared within the process and kept on disk between processes."""

from __future__ import annotations

import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary, ref

import llvmlite

from glowpy.codegen.cache_folder import KERNELS
from glowpy.codegen.linker import ENTRY, NativeCode, ObjectFile
from glowpy.codegen.machines import Machine
from glowpy.support.context import setting
from glowpy.support.digests import digest_of, source_digest
from glowpy.support.forking import fork_safe
from glowpy.support.interrupts import postponing_ctrl_c

if TYPE_CHECKING:
    from glowpy.codegen.compilation import Compilation

_known: WeakValueDictionary[str, KernelCode] = WeakValueDictionary()
_under_way: deque[ref[KernelCode]] = deque()
# The linker and numba's tables are shared, so threads take turns.
_lock = fork_safe(threading.RLock())
_keeps_sources = ContextVar("keeps_sources", default=False)


class KernelCode:
    """A kernel's object code, which LLVM may still be at work on. It pickles as plain data."""

    def __init__(self, key: str, code: ObjectFile | Compilation) -> None:
        self.key = key
        self._code = code
        self._linked: NativeCode | None = None

    @property
    def is_ready(self) -> bool:
        return isinstance(code := self._code, ObjectFile) or code.is_done

    def object_file(self) -> ObjectFile:
        if not isinstance(code := self._code, ObjectFile):
            self._code = code = code.result()
            KERNELS.write(self.key, pickle.dumps(tuple(code)))
        return code

    def linked(self) -> NativeCode:
        if self._linked is None:
            object_file = self.object_file()
            with _lock:
                self._linked = self._linked or NativeCode(object_file)
        return self._linked

    @property
    def address(self) -> int:
        return self.linked().address()

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self.key, self.object_file())


class KernelSource(NamedTuple):
    """A kernel that is left as LLVM IR, because it is not meant for this process."""

    write_llvm: Callable[[], str]
    is_optimised: bool
    address: int = 0


@contextmanager
def keeping_sources() -> Iterator[None]:
    """Within the block, `kernel_code` returns LLVM IR and compiles nothing."""
    with setting(_keeps_sources, True):
        yield


def kernel_code(
    description: str, write_llvm: Callable[[], str], machine: Machine, is_optimised: bool = False
) -> KernelCode | KernelSource:
    """The code for a back end's launch: compiled and cached, or for a bundle left as source."""
    if _keeps_sources.get():
        return KernelSource(write_llvm, is_optimised)
    return cached_code(description, write_llvm, machine, is_optimised=is_optimised)


def cached_code(
    description: str,
    write_llvm: Callable[[], str],
    machine: Machine,
    exports: Sequence[str] = (ENTRY,),
    is_optimised: bool = False,
) -> KernelCode:
    """Compile `write_llvm()`, or find it in the cache. `description` must determine that text."""
    from glowpy.codegen.compilation import Compilation

    key = digest_of(llvmlite.__version__, source_digest("glowpy.codegen"), machine, description)
    with _lock:
        if (code := _known.get(key)) is not None:
            return code
        if (entry := KERNELS.read(key)) is not None:
            return _shared(key, ObjectFile(*pickle.loads(entry)))
        # LLVM calls back into Python, where an exception is printed and forgotten.
        with postponing_ctrl_c():
            _collect_finished()
            compilation = Compilation(write_llvm(), machine, exports, is_optimised)
            _known[key] = code = KernelCode(key, compilation)
            _under_way.append(ref(code))
            compilation.start()
    return code


def _collect_finished() -> None:
    """Store the finished compilations, which frees their modules and saves them from Ctrl-C."""
    while _under_way and ((code := _under_way[0]()) is None or code.is_ready):
        _under_way.popleft()
        if code is not None:
            code.object_file()


def _shared(key: str, object_file: ObjectFile) -> KernelCode:
    return _known.setdefault(key, KernelCode(key, object_file))
