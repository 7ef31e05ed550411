"""Emits a kernel as the text of an LLVM module, and unrolls its loops on the way."""

from __future__ import annotations

from glowpy.codegen.linker import ENTRY
from glowpy_backends.loops import nodes
from glowpy_backends.loops.expression_emitter import ExpressionEmitter
from glowpy_backends.loops.expressions import narrower_vector
from glowpy_backends.loops.function_writer import FunctionWriter
from glowpy_backends.loops.index_emitter import Displaced, IndexEmitter
from glowpy_backends.loops.instructions import Instructions, llvm_type, stored
from glowpy_backends.loops.nodes import Kernel, Stmt
from glowpy_backends.loops.types import I64, POINTER, U64

_SIGNATURE = f"i64 @{ENTRY}(ptr %arguments, i64 %begin, i64 %end, i64 %worker) nounwind"
_SLOT_BYTES = 8
_STACK_ALIGNMENT = 64


def emit_llvm(kernel: Kernel) -> str:
    """A module with the function `int64 kernel(int64 *args, int64 begin, end, worker)`."""
    return _KernelEmitter().module(kernel)


class _KernelEmitter:
    def __init__(self) -> None:
        self._writer = FunctionWriter()
        self._build = Instructions(self._writer)
        self._indices = IndexEmitter(self._writer, self._build)
        self._values = ExpressionEmitter(self._build, self._indices)
        self._allocated: set[Stmt] = set()

    def module(self, kernel: Kernel) -> str:
        bind = self._values.bind
        bind(kernel.begin, "%begin")
        bind(kernel.end, "%end")
        bind(kernel.worker, "%worker")
        for slot, parameter in enumerate(kernel.parameters):
            address = self._indices.address("%arguments", slot * _SLOT_BYTES)
            bind(parameter, self._build.load(parameter.type, address, None))
        self._emit(kernel.body)
        self._writer.add("ret i64 0")
        return self._writer.module(_SIGNATURE)

    def _is_first_lane(self, mask: nodes.Expr | None) -> bool:
        """Whether the mask is known to hold one lane, perhaps because a loop is unrolled.

        With AVX-512, LLVM makes a scalar store of such a one, but drops a truncation that it has
        folded into it, and so overwrites the elements that follow.
        """
        match mask:
            case nodes.Compare(
                op="<",
                lhs=nodes.Ramp(base=nodes.Constant(value=0), stride=nodes.Constant(value=1)),
                rhs=count,
            ):
                while isinstance(count, nodes.Broadcast | nodes.Cast):
                    count = count.operand
                if isinstance(count, nodes.Index):
                    return self._indices.displaced(count.dim) == (None, 1)
                return isinstance(count, nodes.Constant) and count.value == 1
        return False

    def _emit(self, statement: Stmt) -> None:
        writer, values = self._writer, self._values
        match statement:
            case nodes.Store():
                address, value, mask = statement.fields
                if lanes := 1 if self._is_first_lane(mask) else narrower_vector(mask):
                    value, mask = (
                        nodes.Shuffle(
                            value.type.with_lanes(lanes), value, value, tuple(range(lanes))
                        ),
                        None,
                    )
                if mask is None:
                    x, where = values(value, address)
                else:
                    x, where, mask = values(value, address, mask)
                self._build.store(value.type, x, where, mask)
            case nodes.Let():
                variable, value = statement.fields
                if isinstance(value, nodes.Index):
                    self._indices.variables[variable.name] = self._indices.displaced(value.dim)
                else:
                    values.bind(variable, *values(value))
            case nodes.Block():
                for inner in statement.statements:
                    self._emit(inner)
            case nodes.For():
                self._for(statement)
            case nodes.If():
                for is_taken in writer.branches(*values(statement.condition)):
                    self._emit(statement.if_true if is_taken else statement.if_false)
            case nodes.Allocate() if statement not in self._allocated:
                self._allocated.add(statement)  # The copies of an unrolled body share it.
                # An address has a slot of 8 bytes, whatever the size of the target's pointers.
                element = I64 if statement.element == POINTER else stored(statement.element)
                array = f"[{statement.count} x {llvm_type(element)}]"
                values.bind(statement.variable, writer.allocate(array, _STACK_ALIGNMENT))
            case nodes.Require():
                (condition,) = values(statement.condition)
                writer.return_unless(condition, statement.status)
            case nodes.Call():
                types = [llvm_type(argument.type) for argument in statement.arguments]
                writer.add(writer.call(statement.name, "void", types, values(*statement.arguments)))

    def _for(self, loop: nodes.For) -> None:
        """A loop over whole groups of `unroll` iterations, and then one over the rest."""
        begin, end = self._indices.displaced(loop.begin), self._indices.displaced(loop.end)
        if loop.unroll > 1:
            middle = self._end_of_groups(begin, end, loop.unroll)
            self._loop(loop, begin, middle, loop.unroll)
            begin = middle
        self._loop(loop, begin, end, 1)

    def _end_of_groups(self, begin: Displaced, end: Displaced, size: int) -> Displaced:
        if (length := _length(begin, end)) is not None:
            return end if length <= size else (end[0], end[1] - length % size)
        binary, first, last = self._build.binary, *map(self._indices.joined, (begin, end))
        count = binary("max", I64, binary("sub", I64, last, first), "0")
        return binary("sub", I64, last, binary("rem", U64, count, str(size))), 0

    def _loop(self, loop: nodes.For, begin: Displaced, end: Displaced, copies: int) -> None:
        if (length := _length(begin, end)) is not None and length <= copies:
            self._copies(loop, begin, length)
            return
        first, last = self._indices.joined(begin), self._indices.joined(end)
        with self._writer.loop(first, last, copies, may_be_empty=length is None) as counter:
            self._copies(loop, (counter, 0), copies)

    def _copies(self, loop: nodes.For, first: Displaced, count: int) -> None:
        for copy in range(count):
            self._indices.variables[loop.variable.name] = first[0], first[1] + copy
            self._emit(loop.body)


def _length(begin: Displaced, end: Displaced) -> int | None:
    return end[1] - begin[1] if begin[0] == end[0] else None
