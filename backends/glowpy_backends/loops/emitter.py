"""Emits a kernel's statements as LLVM IR."""

from __future__ import annotations

from llvmlite import ir

from glowpy.codegen.linker import ENTRY
from glowpy_backends.loops import nodes
from glowpy_backends.loops.expression_emitter import ExpressionEmitter, llvm_type, memory_type
from glowpy_backends.loops.nodes import Kernel, Stmt
from glowpy_backends.loops.types import I64, POINTER

_WORD = llvm_type(I64)
_STACK_ALIGNMENT = 64


def emit_llvm(kernel: Kernel) -> str:
    """A module with the function `int64 kernel(int64 *args, int64 begin, end, worker)`."""
    module = ir.Module(kernel.name)
    function = ir.Function(
        module, ir.FunctionType(_WORD, [llvm_type(POINTER), *[_WORD] * 3]), ENTRY
    )
    function.attributes.add("nounwind")
    builder = ir.IRBuilder(function.append_basic_block("entry"))
    block, *call = function.args
    variables = {
        v.name: value
        for v, value in zip((kernel.begin, kernel.end, kernel.worker), call, strict=True)
    }
    for slot, parameter in enumerate(kernel.parameters):
        address = builder.gep(block, [_WORD(slot)], source_etype=_WORD)
        variables[parameter.name] = builder.load(address, typ=llvm_type(parameter.type))
    _StatementEmitter(builder, variables).emit(kernel.body)
    builder.ret(_WORD(0))
    return str(module)


class _StatementEmitter:
    def __init__(self, builder: ir.IRBuilder, variables: dict[str, ir.Value]) -> None:
        self._builder = builder
        self._variables = variables

    def emit(self, statement: Stmt) -> None:
        b = self._builder
        # Values are shared within a statement only: a store in between may change what loads give.
        value = ExpressionEmitter(b, self._variables)
        match statement:
            case nodes.Block():
                for inner in statement.statements:
                    self.emit(inner)
            case nodes.Let():
                self._variables[statement.variable.name] = value(statement.value)
            case nodes.Allocate():
                with b.goto_entry_block():
                    memory = b.alloca(ir.ArrayType(memory_type(statement.element), statement.count))
                memory.align, memory.type = _STACK_ALIGNMENT, llvm_type(POINTER)
                self._variables[statement.variable.name] = memory
            case nodes.For():
                self._loop(statement, value(statement.begin), value(statement.end))
            case nodes.If():
                with b.if_else(value(statement.condition)) as (if_true, if_false):
                    with if_true:
                        self.emit(statement.if_true)
                    with if_false:
                        self.emit(statement.if_false)
            case nodes.Require():
                with b.if_then(b.not_(value(statement.condition)), likely=False):
                    b.ret(_WORD(statement.status))
            case nodes.Store():
                value.store(statement)
            case nodes.AtomicAdd():
                op = "fadd" if statement.value.type.is_float else "add"
                b.atomic_rmw(op, value(statement.address), value(statement.value), "monotonic")
            case nodes.Call():
                value.call(statement.name, ir.VoidType(), *map(value, statement.arguments))

    def _loop(self, loop: nodes.For, begin: ir.Value, end: ir.Value) -> None:
        b = self._builder
        before = b.block
        body, after = b.append_basic_block(loop.variable.name), b.append_basic_block("done")
        b.cbranch(b.icmp_signed("<", begin, end), body, after)
        b.position_at_end(body)
        self._variables[loop.variable.name] = counter = b.phi(_WORD)
        self.emit(loop.body)
        following = b.add(counter, _WORD(1), flags=["nsw"])
        counter.add_incoming(begin, before)
        counter.add_incoming(following, b.block)
        latch = b.cbranch(b.icmp_signed("<", following, end), body, after)
        if loop.unroll > 1:
            latch.set_metadata("llvm.loop", _unroll_request(b.module, loop.unroll))
        b.position_at_end(after)


def _unroll_request(module: ir.Module, count: int) -> ir.MDValue:
    """A loop's metadata must begin with itself, which keeps LLVM from merging it with another's."""
    request = module.add_metadata(["llvm.loop.unroll.count", ir.IntType(32)(count)])
    loop = ir.MDValue(module, [], str(len(module.metadata)))
    loop.operands = (loop, request)
    return loop
