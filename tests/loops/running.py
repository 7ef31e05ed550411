"""Compiles loop IR for the host, and calls it."""

import numpy as np

from glowpy.codegen.compilation import Compilation
from glowpy.codegen.linker import NativeCode
from glowpy.codegen.machines import host_machine
from glowpy.types.dims import symbol
from glowpy_backends.loops import BOOL, F32, F64, LoopBuilder, Type
from glowpy_backends.loops.emitter import emit_llvm
from glowpy_backends.loops.simplifier import simplify

INTEGERS = [Type(kind, bits) for kind in "iu" for bits in (8, 16, 32, 64)]
TYPES = [*INTEGERS, F32, F64, BOOL]


def dtype_of(type):
    return np.dtype(bool if type.kind == "b" else f"{type.kind}{type.bits // 8}")


def compiled(kernel):
    """A function of the kernel's parameters: integers and arrays."""
    code = NativeCode(Compilation(emit_llvm(kernel), host_machine(), is_optimised=True).result())

    def call(*arguments, items=(0, 1), worker=0):
        slots = np.array([a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments])
        assert code.function()(slots.ctypes.data, *items, worker) == 0

    return call


def both_forms(builder):
    """The kernel as it was built, and simplified."""
    kernel = builder.finish()
    return compiled(kernel), compiled(simplify(kernel))


def computed(build, types, columns, lanes):
    """The expressions that `build` makes of one operand per column, evaluated on every row."""
    b = LoopBuilder("rows", ["count"])
    count = symbol("count")
    sources = [b.buffer_parameter("source", type) for type in types]
    results = build(*(source[0] for source in sources))
    targets = [b.buffer_parameter("target", result.type.scalar) for result in results]
    for where in b.spans("row", count, lanes):
        for target, result in zip(targets, build(*(s[where] for s in sources)), strict=True):
            target[where] = result
    outputs = [np.empty(len(columns[0]), dtype_of(result.type)) for result in results]
    compiled(b.finish())(len(columns[0]), *columns, *outputs)
    return outputs
