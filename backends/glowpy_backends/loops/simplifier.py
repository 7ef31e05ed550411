"""Removes dead statements: branches that are decided, and loops that do nothing.

Expressions need no pass, since they are folded as they are built.
"""

from __future__ import annotations

from glowpy_backends.loops.nodes import Block, Constant, For, If, Kernel, Stmt


def simplify(kernel: Kernel) -> Kernel:
    name, parameters, begin, end, worker, body = kernel.fields
    return Kernel(name, parameters, begin, end, worker, _block(body))


def _block(statement: Stmt) -> Block:
    return Block(tuple(_live(statement)))


def _live(statement: Stmt) -> list[Stmt]:
    if isinstance(statement, Block):
        return [live for inner in statement.statements for live in _live(inner)]
    if isinstance(statement, If):
        condition, if_true, if_false = statement.fields
        if isinstance(condition, Constant):
            return _live(if_true if condition.value else if_false)
        return [If(condition, _block(if_true), _block(if_false))]
    if isinstance(statement, For):
        variable, begin, end, unroll, body = statement.fields
        body = _block(body)
        return [For(variable, begin, end, unroll, body)] if body.statements else []
    return [statement]
