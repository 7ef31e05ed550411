"""From LLVM IR to an object file, on other cores while Python goes on to the next kernel.

llvmlite lets only one thread into LLVM at a time, since by default all modules share a context.
Here each has its own, so the two long calls can pass that lock by. They are all that a worker
does, because after every call it has to wait for the GIL again.
"""

from __future__ import annotations

import ctypes
import threading
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from glowpy.codegen.linker import ENTRY, ObjectFile
from glowpy.codegen.machines import Machine, initialise_llvm
from glowpy.support.forking import fork_safe
from glowpy.support.interrupts import postponing_ctrl_c
from glowpy.support.system import CODE_FORMAT, at_fork, start_thread, usable_cores

# One Python thread cannot feed more.
_MOST_WORKERS = 8


class Compilation:
    """One module on its way through LLVM. Any thread may `run` it, and the first one does."""

    def __init__(
        self,
        source: str,
        machine: Machine,
        exports: Sequence[str] = (ENTRY,),
        is_optimised: bool = False,
    ) -> None:
        """`is_optimised` says that the source needs no inlining, unrolling or hoisting."""
        initialise_llvm(machine.triple)
        triple = machine.triple + CODE_FORMAT.triple_suffix
        self._target = llvm.Target.from_triple(triple).create_target_machine(
            machine.cpu, machine.features, 3, CODE_FORMAT.relocation, CODE_FORMAT.code_model
        )
        self._exports = tuple(exports)
        self._module = module = llvm.parse_assembly(source, context := llvm.create_context())
        # In a cycle, the collector would finalise the two in any order.
        weakref.finalize(self, _close, module, context).atexit = False
        module.triple, module.data_layout = triple, str(self._target.target_data)
        for value in (*module.functions, *module.global_variables):
            if not value.is_declaration and value.name not in exports:
                value.linkage = llvm.Linkage.internal
        module.verify()
        # numba has done the rest. Level 2 takes half as long again, for no gain.
        options = llvm.PipelineTuningOptions(speed_level=1)
        options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = False
        options.slp_vectorization = False
        self._builder = llvm.create_pass_builder(self._target, options)
        self._passes = _clean_up() if is_optimised else self._builder.getModulePassManager()
        self._error = ffi.OutputString()
        self._lock = fork_safe(threading.RLock())
        self._image: ctypes.c_void_p | None = None

    def start(self) -> None:
        """Have a worker run it, if one is free before its result is wanted."""
        _workers.submit(self)

    @property
    def is_done(self) -> bool:
        return self._image is not None

    def run(self) -> None:
        with self._lock:
            if self._image is None:
                module, error, lib = self._module, self._error, ffi.lib
                lib.LLVMPY_RunNewModulePassManager._cfn(self._passes, module, self._builder)
                image = lib.LLVMPY_TargetMachineEmitToMemory._cfn(self._target, module, 1, error)
                assert image, str(error)
                weakref.finalize(self, lib.LLVMPY_DisposeMemoryBuffer, image).atexit = False
                self._image = image

    @postponing_ctrl_c()  # It could leave llvmlite's lock taken.
    def result(self) -> ObjectFile:
        self.run()
        start, size = ffi.lib.LLVMPY_GetBufferStart, ffi.lib.LLVMPY_GetBufferSize
        values = (*self._module.functions, *self._module.global_variables)
        declared = (value.name for value in values if value.is_declaration)
        imports = tuple(name for name in declared if not name.startswith("llvm."))
        image = ctypes.string_at(start(self._image), size(self._image))
        return ObjectFile(image, imports, self._exports)

    def optimised(self) -> str:
        """The LLVM IR that would be compiled. Call this or `assembly` instead of `run`."""
        return str(self._optimise())

    def assembly(self) -> str:
        return str(self._target.emit_assembly(self._optimise()))

    def _optimise(self) -> llvm.ModuleRef:
        self._passes.run(self._module, self._builder)
        return self._module


def _close(module: llvm.ModuleRef, context: llvm.ContextRef) -> None:
    module.close()
    context.close()


def _clean_up() -> llvm.ModulePassManager:
    """Puts stack arrays into registers, and little more. It halves the time of a compilation."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_sccp_pass()
    passes.add_simplify_cfg_pass()
    return passes


class _Workers:
    """LLVM's threads, which exit when idle. A compilation that they miss runs when it is needed."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._waiting: deque[weakref.ref[Compilation]] = deque()
        self._vacancies = threading.Semaphore(min(usable_cores(), _MOST_WORKERS))

    def submit(self, compilation: Compilation) -> None:
        self._waiting.append(weakref.ref(compilation))
        if self._vacancies.acquire(blocking=False):
            try:
                # No daemon, since LLVM must not be torn down under it.
                start_thread(self._work, "llvm", daemon=False)
            except RuntimeError:
                self._vacancies.release()

    def _work(self) -> None:
        with suppress(IndexError):
            while True:
                if compilation := self._waiting.popleft()():
                    compilation.run()
        self._vacancies.release()


_workers = _Workers()
at_fork(after_in_child=_workers.forget)
