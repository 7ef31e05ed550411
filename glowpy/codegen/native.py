"""Machine code: making an object file from LLVM IR, and loading one into this process."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import count

import llvmlite.binding as llvm

from glowpy.errors import GlowError

ENTRY = "kernel"
KERNEL_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)
_serial = count()
# A linker keeps 9 KB for each kernel that it ever loaded, until the last of them is dropped.
_KERNELS_PER_LINKER = 32


@dataclass(frozen=True)
class Machine:
    """A processor, in LLVM's terms."""

    triple: str
    cpu: str
    features: str

    def target_machine(self) -> llvm.TargetMachine:
        _initialise_llvm(self.triple)
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(self.cpu, self.features, 3, "pic", "small")


@cache
def host_machine() -> Machine:
    features = llvm.get_host_cpu_features().flatten()
    return Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


@dataclass(frozen=True)
class ObjectFile:
    """Code whose one public function is `ENTRY`."""

    image: bytes
    imports: tuple[str, ...]
    """The symbols that the process must provide, beyond the C library's."""


def optimised(source: str, machine: Machine) -> llvm.ModuleRef:
    """Parse LLVM IR and clean it up. Loops are left as they were written."""
    target = machine.target_machine()
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(target.target_data)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != ENTRY:
            value.linkage = llvm.Linkage.internal
    module.verify()
    # Schedules and numba have done the rest. Level 2 takes half as long again, and gains nothing.
    options = llvm.PipelineTuningOptions(speed_level=1)
    options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = False
    options.slp_vectorization = False
    passes = llvm.create_pass_builder(target, options)
    passes.getModulePassManager().run(module, passes)
    return module


def compile_object(source: str, machine: Machine) -> ObjectFile:
    module = optimised(source, machine)
    declared = (v.name for v in (*module.functions, *module.global_variables) if v.is_declaration)
    imports = tuple(name for name in declared if not name.startswith("llvm."))
    return ObjectFile(machine.target_machine().emit_object(module), imports)


def missing_imports(object_file: ObjectFile) -> list[str]:
    process = ctypes.CDLL(None)
    return [
        name
        for name in object_file.imports
        if not llvm.address_of_symbol(name) and not hasattr(process, name)
    ]


class NativeCode:
    """A loaded kernel. Its memory is freed with this object."""

    def __init__(self, object_file: ObjectFile) -> None:
        library = llvm.JITLibraryBuilder().add_object_img(object_file.image).add_current_process()
        for name in object_file.imports:
            if address := llvm.address_of_symbol(name):
                library.import_symbol(name, address)
        generation, number = divmod(next(_serial), _KERNELS_PER_LINKER)
        try:
            self._library = library.export_symbol(ENTRY).link(
                _linker(generation), f"kernel{number}"
            )
        except RuntimeError as error:
            raise GlowError(f"cannot load a kernel: {error}") from None
        self.address: int = self._library[ENTRY]
        self.call = KERNEL_SIGNATURE(self.address)
        """Calls the kernel without the GIL."""


@lru_cache(maxsize=1)
def _linker(generation: int) -> llvm.LLJIT:
    """JITLink keeps an object's code and data together, as the small code model needs."""
    _initialise_llvm(llvm.get_process_triple())
    return llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)


@cache
def _initialise_llvm(triple: str) -> None:
    """Each architecture that LLVM sets up stays in memory."""
    if triple == llvm.get_process_triple():
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
    else:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
