"""A bundle's runtime, with the functions and tables that its header declares."""

from __future__ import annotations

import io
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from glowpy.bundles.ports import Port, Ports
from glowpy.bundles.runtime import calls, linkage, opening, processors, tensors, threads
from glowpy.bundles.runtime.layout import STATUSES
from glowpy.bundles.runtime.linkage import WORD_TYPE, as_word, constant, declared
from glowpy.bundles.targets import Target
from glowpy.bundles.weights_file import WeightsFile, encoded
from glowpy.codegen import primitives
from glowpy.codegen.primitives import WORD, primitive
from glowpy.codegen.word_compiler import Routine, WordModule
from glowpy.runtime import dispatch
from glowpy.runtime.control import calling
from glowpy.runtime.word_functions import call_function
from glowpy.support.arrays import ALIGNMENT
from glowpy.types.kinds import ElemKind

# Each has its result's type and its parameters'.
_FUNCTIONS: dict[str, tuple[Routine, str]] = {
    "open": (opening.open_context, "int address address address"),
    "measure": (calls.measure, "int address address address address"),
    "run": (calls.run, "int address address address address address address"),
    "reset": (opening.reset, "int address address word"),
    "explain": (opening.explain, "address address"),
    "status_text": (linkage.status_text, "address int"),
}
_THREAD_FUNCTIONS: dict[str, tuple[Routine, str]] = {
    "start_pool": (threads.start_pool, "int address int"),
    "stop_pool": (threads.stop_pool, "void address"),
    "use_pool": (threads.use_pool, "int address address"),
    "use_threads": (threads.use_threads, "int address int address address"),
}
# Such a target may have no atomics either.
_WITHOUT_THREADS: dict[Routine, Routine] = {
    threads.run_on_threads: threads.run_to_end,
    dispatch.share: constant(0),
    primitives.exchange: constant(0),
    primitives.store: constant(0),
}


class Contents(NamedTuple):
    """What the object file is made from, besides its kernels."""

    name: str
    target: Target
    ports: Ports
    weights: WeightsFile
    embeds_weights: bool
    has_float_sizes: bool

    @property
    def name_bytes(self) -> int:
        """The room for a port's name, which makes the struct a whole number of words."""
        ports = (*self.ports.inputs, *self.ports.outputs)
        longest = max((len(encoded(port.name)) for port in ports), default=0)
        return longest + 1 + -(longest + 1 + struct.calcsize("3i")) % WORD


def kernel_name(number: int) -> str:
    return f"kernel.{number}"


def entry_module(contents: Contents, kernel_count: int) -> tuple[str, list[str]]:
    """The runtime's module as LLVM IR, and the names that it exports."""
    target, ports = contents.target, contents.ports
    words = WordModule(target.baseline.triple, replacing=_replacements(contents, kernel_count))
    functions = _FUNCTIONS | (_THREAD_FUNCTIONS if target.has_threads else {})
    for name, (routine, signature) in functions.items():
        _export(words, f"{contents.name}_{name}", routine, signature)
    tables = {
        "inputs": b"".join(_port_struct(port, contents) for port in ports.inputs),
        "outputs": b"".join(_port_struct(port, contents) for port in ports.outputs),
    }
    if contents.embeds_weights:
        contents.weights.write(file := io.BytesIO())
        tables["weights"] = file.getvalue()
    for name, data in tables.items():
        _constant_bytes(words.module, f"{contents.name}_{name}", data or bytes(1)).align = ALIGNMENT
    return str(words.module), [f"{contents.name}_{name}" for name in (*functions, *tables)]


def _replacements(contents: Contents, kernel_count: int) -> dict[Routine, Routine]:
    triple = contents.target.baseline.triple
    replacing: dict[Routine, Routine] = {
        dispatch.run_items: calls.run_items,
        calling.output_memory: tensors.output_memory,
        linkage.file_bytes: constant(contents.weights.size),
        linkage.file_checksum: constant(contents.weights.checksum()),
        linkage.status_text: _status_text,
        linkage.call_kernel: _kernel_switch(kernel_count),
        linkage.feature_word: processors.reader_for(triple) or constant(0),
    }
    if not contents.target.has_threads:
        replacing |= _WITHOUT_THREADS
    if not contents.has_float_sizes:  # It would link in `pow`, `exp` and `log`.
        replacing[call_function] = constant(0)
    return replacing


def _export(words: WordModule, name: str, routine: Routine, signature: str) -> None:
    function, (result, *types) = declared(words.module, name, signature), signature.split()
    b = ir.IRBuilder(function.append_basic_block())
    arguments = [as_word(b, *pair) for pair in zip(function.args, types, strict=True)]
    word = words.call(b, routine, arguments)
    if result == "void":
        b.ret_void()
    else:
        b.ret(b.trunc(word, function.return_value.type))


def _kernel_switch(count: int) -> Callable[..., int]:
    """Call a kernel by number. A table of addresses would need relocations in writable data."""

    def call_kernel(b: Any, number: Any, block: Any, *span: Any) -> Any:
        signature = ir.FunctionType(WORD_TYPE, [ir.PointerType(), *[WORD_TYPE] * len(span)])
        arguments, before = [b.inttoptr(block, ir.PointerType()), *span], b.block
        switch = b.switch(number, after := b.append_basic_block())
        b.position_at_end(after)
        status = b.phi(WORD_TYPE)
        status.add_incoming(WORD_TYPE(0), before)
        for case in range(count):
            switch.add_case(WORD_TYPE(case), own := b.append_basic_block())
            with b.goto_block(own):
                kernel = ir.Function(b.module, signature, kernel_name(case))
                status.add_incoming(b.call(kernel, arguments), own)
                b.branch(after)
        return status

    return primitive(call_kernel)


@primitive
def _status_text(b: Any, status: Any) -> Any:
    texts = [*(text for _, text in STATUSES), "this is not a status"]
    width = max(map(len, texts)) + 1
    joined = b"".join(text.encode().ljust(width, b"\0") for text in texts)
    table = b.module.globals.get("statuses") or _constant_bytes(b.module, "statuses", joined)
    last = WORD_TYPE(len(STATUSES))
    row = b.select(b.icmp_unsigned("<", status, last), status, last)
    return b.add(b.ptrtoint(table, WORD_TYPE), b.mul(row, WORD_TYPE(width)))


def _port_struct(port: Port, contents: Contents) -> bytes:
    axes, shape = contents.ports.most_axes, port.shape
    extents: Sequence[int] = [*(shape or ()), *[0] * axes][:axes]
    numbers = (
        list(ElemKind).index(port.kind),
        port.kind.itemsize,
        -1 if shape is None else len(shape),
    )
    return struct.pack(f"<{axes}q3i{contents.name_bytes}s", *extents, *numbers, encoded(port.name))


def _constant_bytes(module: Any, name: str, data: bytes) -> Any:
    variable = ir.GlobalVariable(module, ir.ArrayType(ir.IntType(8), len(data)), name)
    variable.initializer = ir.Constant(variable.value_type, bytearray(data))
    variable.global_constant = True
    return variable
