"""Loads object files into this process."""

from __future__ import annotations

import ctypes
import pickle
from collections.abc import Callable
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import llvmlite.binding as llvm

from glowpy.codegen.machines import initialise_llvm
from glowpy.errors import GlowError
from glowpy.support.forking import fork_safe
from glowpy.support.interrupts import postponing_ctrl_c

ENTRY = "kernel"
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)
_serial = count()
# A linker keeps 9 KB for each kernel that it ever loaded, until the last of them is dropped.
_KERNELS_PER_LINKER = 32

# Any thread that drops a kernel takes llvmlite's own lock.
fork_safe(llvm.ffi.lib._lock._lock)


class ObjectFile(NamedTuple):
    image: bytes
    imports: tuple[str, ...]
    """The symbols that the process must provide, beyond the C library's."""
    exports: tuple[str, ...]
    """Its functions, each of which takes four int64s and returns one. A kernel's is `ENTRY`."""


class NativeCode:
    """A loaded object file. Its memory is freed with this object."""

    @postponing_ctrl_c()  # It could leave llvmlite's lock taken.
    def __init__(self, object_file: ObjectFile) -> None:
        if not all(map(_is_defined, object_file.imports)):
            # Only a kernel that allocates needs numba once it has been compiled.
            from glowpy.codegen.numba_runtime import load_runtime

            load_runtime()
        library = llvm.JITLibraryBuilder().add_object_img(object_file.image).add_current_process()
        for name in object_file.imports:
            if address := llvm.address_of_symbol(name):
                library.import_symbol(name, address)
        for name in object_file.exports:
            library.export_symbol(name)
        generation, number = divmod(next(_serial), _KERNELS_PER_LINKER)
        try:
            self._library = library.link(_linker(generation), f"kernel{number}")
        except RuntimeError as error:
            raise GlowError(f"cannot load a kernel: {error}") from None

    def address(self, name: str = ENTRY) -> int:
        return int(self._library[name])

    def function(self, name: str = ENTRY) -> Callable[[int, int, int, int], int]:
        """It runs without the GIL, and only while this object lives."""
        return _SIGNATURE(self.address(name))


def raised(status: int) -> str:
    """The message of the exception behind a numba kernel's status, which is its address."""
    pickled = ctypes.c_void_p.from_address(status).value
    size = ctypes.c_int32.from_address(status + ctypes.sizeof(ctypes.c_void_p)).value
    return message_of(ctypes.string_at(pickled or 0, size))


def message_of(pickled: bytes) -> str:
    """Of an exception as numba stores it."""
    kind, arguments, _ = pickle.loads(pickled)
    return " ".join(text for text in arguments or () if isinstance(text, str)) or kind.__name__


def _is_defined(symbol: str) -> bool:
    return bool(llvm.address_of_symbol(symbol)) or hasattr(ctypes.CDLL(None), symbol)


@lru_cache(maxsize=1)
def _linker(generation: int) -> llvm.LLJIT:
    """JITLink keeps an object's code and data together, as the small code model needs."""
    initialise_llvm(llvm.get_process_triple())
    return llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
