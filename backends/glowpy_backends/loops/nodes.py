"""The nodes of the loop IR.

Nodes are immutable and interned: building an equal node returns the same object. Structural
equality and hashing are therefore identity, and cost nothing however much a tree shares.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self, dataclass_transform
from weakref import WeakValueDictionary

from glowpy.types.dims import Dim
from glowpy_backends.loops.types import Type

UnaryOp = Literal["neg", "abs", "not", "sqrt", "floor", "ceil", "trunc", "rint"]
BinaryOp = Literal[
    "add", "sub", "mul", "div", "rem", "min", "max", "and", "or", "xor", "shl", "shr"
]
CompareOp = Literal["==", "!=", "<", "<="]

_interned: WeakValueDictionary[Hashable, Node] = WeakValueDictionary()


@dataclass_transform(frozen_default=True, eq_default=False)
class _Interning(type):
    def __init__(cls: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def __call__(cls, *fields: Any) -> Any:
        # 0.0 and -0.0 are equal as keys, and NaN is not equal to itself.
        key = (cls, *(field.hex() if isinstance(field, float) else field for field in fields))
        if (node := _interned.get(key)) is None:
            _interned[key] = node = super().__call__(*fields)
        return node


class Node(metaclass=_Interning):
    """Build one with all of its fields, by position."""

    def children(self) -> Iterator[Node]:
        for field in vars(self).values():
            if isinstance(field, Node):
                yield field
            elif type(field) is tuple:
                yield from (item for item in field if isinstance(item, Node))

    def map(self, change: Callable[[Any], Any]) -> Self:
        """The node with `change` applied to each child. It is the same node if none changed."""

        def changed(field: Any) -> Any:
            if isinstance(field, Node):
                return change(field)
            return tuple(map(changed, field)) if type(field) is tuple else field

        return type(self)(*map(changed, vars(self).values()))

    def __repr__(self) -> str:
        from glowpy_backends.loops.printer import format_node  # The printer needs these classes.

        return format_node(self)


def _operator(op: str, reflected: bool = False) -> Callable[[Expr, Expr | float], Expr]:
    def apply(self: Expr, other: Expr | float) -> Expr:
        from glowpy_backends.loops import expressions  # Those need these classes.

        build = expressions.compare if op in ("<", "<=") else expressions.binary
        return build(op, *((other, self) if reflected else (self, other)))  # type: ignore[arg-type]

    return apply


class Expr(Node):
    """Python's operators build expressions, except `==`: use `equal` for that."""

    type: Type

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __lt__, __gt__ = _operator("<"), _operator("<", reflected=True)
    __le__, __ge__ = _operator("<="), _operator("<=", reflected=True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __mod__, __lshift__, __rshift__ = _operator("rem"), _operator("shl"), _operator("shr")

    def __neg__(self) -> Expr:
        return Unary(self.type, "neg", self)

    def __abs__(self) -> Expr:
        return Unary(self.type, "abs", self)

    def __invert__(self) -> Expr:
        return Unary(self.type, "not", self)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no value until the kernel runs; use select()")


class Constant(Expr):
    """The same value in every lane."""

    value: float


class Variable(Expr):
    """Its name alone identifies it, so two that are in use at once need different names."""

    name: str


class Index(Expr):
    """An int64 in symbolic form. Its symbols are variables, which must never be negative."""

    dim: Dim


class Unary(Expr):
    op: UnaryOp
    operand: Expr


class Binary(Expr):
    """Integers wrap, division truncates and by zero gives 0, and shifts count modulo the width.

    In min and max a NaN wins, and of 0.0 and -0.0 either may.
    """

    op: BinaryOp
    lhs: Expr
    rhs: Expr


class MultiplyAdd(Expr):
    """`a * b + c`, rounded once where the target can."""

    a: Expr
    b: Expr
    c: Expr


class Compare(Expr):
    op: CompareOp
    lhs: Expr
    rhs: Expr


class Select(Expr):
    """Both sides are evaluated."""

    condition: Expr
    if_true: Expr
    if_false: Expr


class Cast(Expr):
    """A float that becomes an integer always saturates, and NaN gives 0."""

    operand: Expr
    saturating: bool
    """Whether an integer that becomes a narrower one saturates too, instead of wrapping."""


class BitCast(Expr):
    operand: Expr


class Ramp(Expr):
    """`base + lane * stride`."""

    base: Expr
    stride: Expr


class Broadcast(Expr):
    operand: Expr


class Shuffle(Expr):
    """Picks lanes from two vectors laid end to end."""

    lhs: Expr
    rhs: Expr
    picks: tuple[int, ...]


class Reduce(Expr):
    """Combines a vector's lanes, in an order that depends only on their number."""

    op: BinaryOp
    operand: Expr


class Address(Expr):
    """A pointer plus a number of bytes."""

    pointer: Expr
    offset: Expr


class Load(Expr):
    """Consecutive elements. Lanes that the mask leaves out are not read, and give 0."""

    address: Expr
    mask: Expr | None


class Intrinsic(Expr):
    """One of LLVM's, such as `sin`, overloaded on the result's type."""

    name: str
    arguments: tuple[Expr, ...]


class Native(Expr):
    """An intrinsic of one architecture, by its whole name after `llvm.`."""

    name: str
    arguments: tuple[Expr, ...]


class Stmt(Node):
    pass


class Block(Stmt):
    statements: tuple[Stmt, ...]


class Let(Stmt):
    """Binds the variable for the rest of the enclosing block."""

    variable: Variable
    value: Expr


class Allocate(Stmt):
    """Points the variable at uninitialised stack memory. Indexed by constants, it is registers."""

    variable: Variable
    element: Type
    count: int


class For(Stmt):
    variable: Variable
    begin: Expr
    end: Expr
    unroll: int
    """How many iterations to lay end to end. A loop that is no longer than that disappears."""
    body: Stmt


class If(Stmt):
    condition: Expr
    if_true: Stmt
    if_false: Stmt


class Store(Stmt):
    address: Expr
    value: Expr
    mask: Expr | None


class AtomicAdd(Stmt):
    address: Expr
    value: Expr


class Call(Stmt):
    """A function that returns nothing, by its symbol's name."""

    name: str
    arguments: tuple[Expr, ...]


class Require(Stmt):
    """Unless the condition holds, the kernel returns at once with this status."""

    condition: Expr
    status: int


class Kernel(Node):
    """Each parameter is one slot of the argument block."""

    name: str
    parameters: tuple[Variable, ...]
    begin: Variable
    end: Variable
    worker: Variable
    body: Stmt
