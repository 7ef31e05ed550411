"""Loads object files into this process."""

from __future__ import annotations

import ctypes
import pickle
import struct
from collections.abc import Callable
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import llvmlite.binding as llvm

from glowpy.codegen.machines import initialise_llvm
from glowpy.errors import GlowError
from glowpy.support.forking import fork_safe
from glowpy.support.interrupts import postponing_ctrl_c
from glowpy.support.system import CODE_FORMAT, address_in_c_library, check_executable_memory

ENTRY = "kernel"
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)
_serial = count()
# A linker keeps 9 KB for each kernel that it ever loaded, until the last of them is dropped.
_KERNELS_PER_LINKER = 32
# In ELF, a section's kind, offset, size and string table, and a symbol's name and section.
_SECTION, _SYMBOL, _SYMBOL_TABLE = struct.Struct("4xI16xQQI20x"), struct.Struct("I2xH16x"), 2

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
        if not all(map(_address_of, object_file.imports)):
            # Only a kernel that allocates needs numba once it has been compiled.
            from glowpy.codegen.numba_runtime import load_runtime

            load_runtime()
        library = llvm.JITLibraryBuilder().add_object_img(object_file.image).add_current_process()
        for name in object_file.imports:
            if address := _address_of(name):
                library.import_symbol(name, address)
        if not CODE_FORMAT.uses_jit_link:
            for name in _undefined_symbols(object_file.image) - set(object_file.imports):
                if address := _address_of(name):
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
        """A callable that releases the GIL. It is valid only while this object lives."""
        return _SIGNATURE(self.address(name))


def raised(status: int) -> str:
    """The message of the exception behind a numba kernel's status, which is its address."""
    pickled = ctypes.c_void_p.from_address(status).value
    size = ctypes.c_int32.from_address(status + ctypes.sizeof(ctypes.c_void_p)).value
    return message_of(ctypes.string_at(pickled or 0, size))


def message_of(pickled: bytes) -> str:
    """The message of an exception that numba has pickled."""
    kind, arguments, _ = pickle.loads(pickled)
    return " ".join(text for text in arguments or () if isinstance(text, str)) or kind.__name__


def _address_of(symbol: str) -> int:
    """Resolve a symbol, in the C library first: LLVM would take any loaded library's."""
    name = CODE_FORMAT.substitutes.get(symbol, symbol)
    return address_in_c_library(name) or llvm.address_of_symbol(name) or 0


def _undefined_symbols(elf: bytes) -> set[str]:
    """The ELF file's undefined symbols, including library calls that LLVM's back end added."""
    start, count = struct.unpack_from("40xQ12xH", elf)
    sections = list(_SECTION.iter_unpack(elf[start : start + count * _SECTION.size]))
    offset, size, strings = next(rest for kind, *rest in sections if kind == _SYMBOL_TABLE)
    names = elf[sections[strings][1] :]
    symbols = _SYMBOL.iter_unpack(elf[offset : offset + size])
    return {names[at : names.index(0, at)].decode() for at, home in symbols if at and not home}


@lru_cache(maxsize=1)
def _linker(generation: int) -> llvm.LLJIT:
    check_executable_memory()
    initialise_llvm(llvm.get_process_triple())
    return llvm.create_lljit_compiler(use_jit_link=CODE_FORMAT.uses_jit_link, suppress_errors=True)
