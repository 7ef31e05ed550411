"""Rewrites a kernel's LLVM IR where a target could not take it as it is."""

from __future__ import annotations

import re

from glowpy.codegen.machines import architecture_of

_WIDE_MASKED = re.compile(r"@llvm\.masked\.(load|store)\.v(32|64)([if])(\d+)\.p0")
_FLOATS = {"16": "half", "32": "float", "64": "double"}


def for_target(llvm: str, triple: str) -> str:
    return _with_wide_masks_outlined(llvm) if architecture_of(triple) == "wasm32" else llvm


def _with_wide_masks_outlined(llvm: str) -> str:
    """LLVM's WebAssembly back end crashes if it sees the comparison behind a mask of 32 lanes."""
    accesses = {found[0]: found.groups() for found in _WIDE_MASKED.finditer(llvm)}
    for intrinsic, (access, lanes, kind, bits) in accesses.items():
        own = intrinsic.replace("@llvm.", "@outlined.")
        llvm = re.sub(rf"(call .*){re.escape(intrinsic)}", rf"\1{own}", llvm)
        vector, mask = (
            f"<{lanes} x {_FLOATS[bits] if kind == 'f' else kind + bits}>",
            f"<{lanes} x i1>",
        )
        if access == "load":
            parameters = f"ptr %at, {mask} %mask, {vector} %rest"
            result, body = vector, f"%x = call {vector} {intrinsic}({parameters})\n ret {vector} %x"
        else:
            parameters = f"{vector} %x, ptr %at, {mask} %mask"
            result, body = "void", f"call void {intrinsic}({parameters})\n ret void"
        llvm += f"\ndefine internal {result} {own}({parameters}) noinline {{\n {body}\n}}\n"
    return llvm
