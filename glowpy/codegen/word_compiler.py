"""Translates Python in which every value is an int64 to LLVM IR. The runtime is written so.

numba could compile it too. But every model needs the runtime and most need nothing else of numba,
whose first compilation takes seconds and stays in memory.
"""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import FunctionType
from typing import Any

from llvmlite import ir

from glowpy.codegen.machines import host_machine

Routine = Callable[..., Any]

_WORD = ir.IntType(64)
_COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


def translate(functions: Sequence[Routine]) -> str:
    """A module for the host, with these functions under their own names and those they call."""
    words = WordModule(host_machine().triple, functions)
    for function in functions:
        words.function_for(function)
    return str(words.module)


class WordModule:
    def __init__(
        self,
        triple: str,
        exports: Sequence[Routine] = (),
        replacing: Mapping[Routine, Routine] = {},
    ) -> None:
        """A call of a key of `replacing` calls its value instead. Either may be a primitive."""
        self.module = ir.Module()
        self.module.triple = triple
        self._exports, self._replacing = exports, replacing

    def function_for(self, source: Any) -> ir.Function:
        is_exported = source in self._exports
        name = source.__name__ if is_exported else f"{source.__module__}.{source.__name__}"
        return self.module.globals.get(name) or _FunctionWriter(self, source, name).function

    def call(self, b: ir.IRBuilder, callee: Routine, arguments: Sequence[ir.Value]) -> ir.Value:
        callee = self._replacing.get(callee, callee)
        if getattr(callee, "is_primitive", False):
            return callee(b, *arguments) or _WORD(0)
        return b.call(self.function_for(callee), arguments)


@cache
def _definitions(module: str) -> dict[str, ast.FunctionDef]:
    statements = ast.parse(inspect.getsource(sys.modules[module])).body
    return {each.name: each for each in statements if isinstance(each, ast.FunctionDef)}


def _floor_divide(b: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    rest = b.srem(x, y)
    is_negative = b.icmp_signed("<", b.xor(x, y), _WORD(0))
    was_rounded_up = b.and_(is_negative, b.icmp_signed("!=", rest, _WORD(0)))
    return b.sub(b.sdiv(x, y), b.zext(was_rounded_up, _WORD))


_ARITHMETIC: dict[type[ast.operator], Callable[..., ir.Value]] = {
    ast.Add: ir.IRBuilder.add,
    ast.Sub: ir.IRBuilder.sub,
    ast.BitAnd: ir.IRBuilder.and_,
    ast.Mult: ir.IRBuilder.mul,
    ast.FloorDiv: _floor_divide,
    ast.Mod: lambda b, x, y: b.sub(x, b.mul(y, _floor_divide(b, x, y))),
}


class _FunctionWriter:
    """Keeps each variable on the stack, from where LLVM lifts it into a register."""

    def __init__(self, words: WordModule, source: FunctionType, name: str) -> None:
        code, self._globals, self._words = source.__code__, source.__globals__, words
        signature = ir.FunctionType(_WORD, [_WORD] * code.co_argcount)
        self.function = ir.Function(words.module, signature, name)
        self._b = b = ir.IRBuilder(self.function.append_basic_block())
        self._variables = {variable: b.alloca(_WORD) for variable in code.co_varnames}
        self._loop_exits: list[ir.Block] = []
        for variable, argument in zip(code.co_varnames, self.function.args, strict=False):
            b.store(argument, self._variables[variable])
        self._block(_definitions(source.__module__)[source.__name__].body)
        if not b.block.is_terminated:
            b.ret(_WORD(0))

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        b = self._b
        match node:
            case ast.Pass() | ast.Expr(ast.Constant(str())):
                pass
            case ast.Expr(value):
                self._value(value)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                self._assign(targets, list(map(self._value, values)))
            case ast.Assign([target], value):
                self._assign([target], [self._value(value)])
            case ast.AugAssign(target, operator, value):
                self._assign([target], [self._value(ast.BinOp(target, operator, value))])
            case ast.If(test, body, orelse):
                with b.if_else(self._is_true(self._value(test))) as (then, otherwise):
                    with then:
                        self._block(body)
                    with otherwise:
                        self._block(orelse)
            case ast.While(test, body, []):
                self._loop(lambda: self._is_true(self._value(test)), lambda: self._block(body))
            case ast.For(target, ast.Call(ast.Name("range"), [_] | [_, _] as bounds), body, []):
                self._count(target, [_WORD(0), *map(self._value, bounds)][-2:], body)
            case ast.Break():
                b.branch(self._loop_exits[-1])
            case ast.Return(value):
                b.ret(_WORD(0) if value is None else self._value(value))
            case _:
                raise _unsupported(node)

    def _assign(self, targets: Sequence[ast.expr], values: Sequence[ir.Value]) -> None:
        for target, value in zip(targets, values, strict=True):
            if not isinstance(target, ast.Name):
                raise _unsupported(target)
            self._b.store(value, self._variables[target.id])

    def _count(self, target: ast.expr, bounds: list[ir.Value], body: Sequence[ast.stmt]) -> None:
        b, (begin, end), counter = self._b, bounds, self._temporary()
        b.store(begin, counter)

        def turn() -> None:
            self._assign([target], [number := b.load(counter)])
            b.store(b.add(number, _WORD(1)), counter)
            self._block(body)

        self._loop(lambda: b.icmp_signed("<", b.load(counter), end), turn)

    def _loop(self, goes_on: Callable[[], ir.Value], turn: Callable[[], None]) -> None:
        b = self._b
        test, body, exit = (b.append_basic_block() for _ in range(3))
        b.branch(test)
        b.position_at_end(test)
        b.cbranch(goes_on(), body, exit)
        b.position_at_end(body)
        self._loop_exits.append(exit)
        turn()
        if not b.block.is_terminated:
            b.branch(test)
        b.position_at_end(self._loop_exits.pop())

    def _value(self, node: ast.expr) -> ir.Value:
        b = self._b
        match node:
            case ast.Constant(int(number)):
                return _WORD(int(number))
            case ast.Name(name) if name in self._variables:
                return b.load(self._variables[name])
            case ast.Name(name) if isinstance(self._globals.get(name), int):
                return _WORD(self._globals[name])
            case ast.Name(name) if isinstance(self._globals.get(name), FunctionType):
                return b.ptrtoint(self._words.function_for(self._globals[name]), _WORD)
            case ast.UnaryOp(ast.USub(), operand):
                return b.neg(self._value(operand))
            case ast.BinOp(x, operator, y) if type(operator) in _ARITHMETIC:
                return _ARITHMETIC[type(operator)](b, self._value(x), self._value(y))
            case ast.Compare(x, [relation], [y]) if type(relation) in _COMPARISONS:
                holds = b.icmp_signed(_COMPARISONS[type(relation)], self._value(x), self._value(y))
                return b.zext(holds, _WORD)
            case ast.Compare(x, [first, second], [ast.Name() as y, z]):
                halves: list[ast.expr] = [
                    ast.Compare(x, [first], [y]),
                    ast.Compare(y, [second], [z]),
                ]
                return self._value(ast.BoolOp(ast.And(), halves))
            case ast.Compare(ast.Name() as x, [ast.In()], [ast.Tuple([_, _, *_] as options)]):
                tests: list[ast.expr] = [ast.Compare(x, [ast.Eq()], [y]) for y in options]
                return self._value(ast.BoolOp(ast.Or(), tests))
            case ast.UnaryOp(ast.Not(), operand):
                return b.zext(b.not_(self._is_true(self._value(operand))), _WORD)
            case ast.BoolOp(operator, [x, y, *rest]):
                b.store(first := self._value(x), result := self._temporary())
                holds = self._is_true(first)
                with b.if_then(holds if isinstance(operator, ast.And) else b.not_(holds)):
                    b.store(self._value(ast.BoolOp(operator, [y, *rest]) if rest else y), result)
                return b.load(result)
            case ast.Call(ast.Name("min" | "max" as name), [x, y], []):
                lhs, rhs = self._value(x), self._value(y)
                return b.select(b.icmp_signed("<" if name == "min" else ">", lhs, rhs), lhs, rhs)
            case ast.Call(ast.Name(name), arguments, []) if name in self._globals:
                return self._words.call(b, self._globals[name], list(map(self._value, arguments)))
        raise _unsupported(node)

    def _is_true(self, value: ir.Value) -> ir.Value:
        return self._b.icmp_signed("!=", value, _WORD(0))

    def _temporary(self) -> ir.Value:
        with self._b.goto_entry_block():
            return self._b.alloca(_WORD)


def _unsupported(node: ast.AST) -> NotImplementedError:
    return NotImplementedError(f"this is beyond the word compiler: {ast.unparse(node)}")
