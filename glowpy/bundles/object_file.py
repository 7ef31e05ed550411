"""Joins a bundle's runtime and kernels into one object file."""

from __future__ import annotations

import pickle
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from glowpy.bundles import emitter
from glowpy.bundles.entry_points import Contents, entry_module, kernel_name
from glowpy.bundles.kernels import Kernel
from glowpy.bundles.portability import for_target, support_modules
from glowpy.bundles.targets import Target
from glowpy.codegen.compilation import Compilation
from glowpy.codegen.linker import ENTRY
from glowpy.errors import GlowError

_DEFINITION = re.compile(r'^(define [^@]*@"?([^"(]+).*) \{$', re.MULTILINE)
_FRAME = re.compile(r"stack frame size \((\d+)\) exceeds limit \(0\) in function '(.*)'")
# For realigning the stack, for a red zone, and for the C library's leaf functions.
_STACK_ALLOWANCE = 1024
# A dynamic linker saves every register on the stack while it resolves a function.
_LINKER_ALLOWANCE = 16 * 1024
# LLVM tells a frame's size only in a warning that it is over a limit.
_EVERYWHERE = {"nounwind": None, "warn-stack-size": "0"}


class ObjectCode(NamedTuple):
    image: bytes
    stack_bytes: int
    """The most stack that a call can use."""


def object_code(contents: Contents, kernels: Sequence[Kernel]) -> ObjectCode:
    target = contents.target
    source, exports = entry_module(contents, len(kernels))
    runtime = _with_attributes(Compilation(source, target.baseline, exports).optimised(), {})
    if target.is_web:
        runtime = _DEFINITION.sub(lambda line: _exported(line, exports), runtime)
    modules = [runtime, *(_kernel_module(kernel, target) for kernel in kernels)]
    modules += support_modules(target.baseline.triple)
    relocation = "pic" if target.has_threads else "static"
    job = (*target.baseline, relocation, target.abi), modules, exports
    command = [sys.executable, "-P", emitter.__file__]
    done = subprocess.run(command, input=pickle.dumps(job), capture_output=True, check=False)
    remarks = done.stderr.decode(errors="replace")
    if done.returncode:
        reasons = "\n".join(line for line in remarks.splitlines() if not _FRAME.search(line))
        raise GlowError(f"LLVM could not compile the bundle: {reasons}")
    return ObjectCode(done.stdout, _stack_bytes(remarks) + _LINKER_ALLOWANCE * target.has_threads)


def _kernel_module(kernel: Kernel, target: Target) -> str:
    processor = {"target-cpu": kernel.machine.cpu, "target-features": kernel.machine.features}
    tuning = {"tune-cpu": target.tuning} if target.tuning else {}
    named = for_target(kernel.llvm, kernel.machine.triple).replace(
        f"@{ENTRY}(", f"@{kernel_name(kernel.number)}("
    )
    return _with_attributes(named, processor | tuning)


def _with_attributes(llvm: str, attributes: Mapping[str, str]) -> str:
    """Add attributes to every definition, as text: llvmlite cannot set those with values."""
    pairs = (_EVERYWHERE | dict(attributes)).items()
    text = " ".join(name if value is None else f'"{name}"="{value}"' for name, value in pairs)
    return _DEFINITION.sub(rf"\1 {text} {{", llvm)


def _exported(line: re.Match[str], exports: Sequence[str]) -> str:
    return f'{line[1]} "wasm-export-name"="{line[2]}" {{' if line[2] in exports else line[0]


def _stack_bytes(remarks: str) -> int:
    """A bound on the stack: the largest kernel's frame, plus those of all other functions."""
    frames = {name: int(size) for size, name in _FRAME.findall(remarks)}
    of_kernels = [size for name, size in frames.items() if name.startswith("kernel.")]
    return sum(frames.values()) - sum(of_kernels) + max(of_kernels, default=0) + _STACK_ALLOWANCE
