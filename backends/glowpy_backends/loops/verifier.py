"""Checks that a kernel is well formed, so that a mistake in a schedule never reaches LLVM."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from glowpy.errors import GlowError, unknown
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.loops import nodes
from glowpy_backends.loops.nodes import Expr, Kernel, Node, Stmt, Variable, post_order
from glowpy_backends.loops.types import BOOL, Type

_MOST_STACK_BYTES = 1 << 20
_MOST_UNROLLED = 1024
_ON_FLOATS = ("sqrt",)
_ON_BITS = ("not", "and", "or", "xor", "shl", "shr")
_OPERATIONS = {
    nodes.Unary: ("neg", "abs", "not", "sqrt", "floor", "ceil", "trunc", "rint"),
    nodes.Reduce: ("add", "mul", "min", "max", "and", "or", "xor"),
}
# LLVM ends the process when an intrinsic is misused. Each row lists those of so many arguments.
_FLOAT_INTRINSICS = {
    1: "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10 sqrt fabs "
    "floor ceil trunc rint nearbyint round roundeven",
    2: "pow atan2 copysign minnum maxnum minimum maximum",
    3: "fma fmuladd",
}
_INTEGER_INTRINSICS = {
    1: "ctpop bitreverse",
    2: "smin smax umin umax sadd.sat ssub.sat uadd.sat usub.sat",
    3: "fshl fshr",
}


def verify(kernel: Kernel, read_only: Collection[str] = ()) -> None:
    """`read_only` names the pointer parameters through which nothing may be stored."""
    verifier = _Verifier(read_only)
    outermost = (*kernel.parameters, kernel.begin, kernel.end, kernel.worker)
    verifier.visit(kernel.body, {variable.name for variable in outermost})


def base_of(address: Expr) -> tuple[Expr, Dim]:
    """The pointer that an address starts from, and the distance from it in bytes."""
    offset: Dim = 0
    while isinstance(address, nodes.Address):
        offset += address.offset
        address = address.pointer
    return address, offset


def mentioned(found: Iterable[Node]) -> set[str]:
    """The variables that these nodes use, not counting their children."""
    names: set[str] = set()
    for node in found:
        if isinstance(node, Variable):
            names.add(node.name)
        names |= dims.free_symbols(*(each for each in node.fields if isinstance(each, dims.Expr)))
    return names


class _Verifier:
    def __init__(self, read_only: Collection[str]) -> None:
        self._read_only = read_only
        self._ever_defined: set[str] = set()
        self._stack_bytes = 0

    def visit(self, statement: Stmt, scope: set[str]) -> None:
        """Adds to `scope` what the statement defines."""
        if isinstance(statement, nodes.Block):
            own = set(scope)
            for inner in statement.statements:
                self.visit(inner, own)
            return
        is_definition = isinstance(statement, nodes.Let | nodes.Allocate | nodes.For)
        defined, children = statement.fields[0] if is_definition else None, statement.children()
        used = post_order(*(c for c in children if isinstance(c, Expr) and c is not defined))
        try:
            self._check_statement(statement)
            for node in used:
                _check_expression(node)
            self._check_scope(mentioned((statement, *used)) - scope)
        except GlowError as error:
            problem = f"{error.problem}, in `{_first_line(statement)}`"
            raise GlowError(problem, hint=error.hint) from None
        if defined is not None:
            self._ever_defined.add(defined.name)
            scope = set(scope) if isinstance(statement, nodes.For) else scope
            scope.add(defined.name)
        for child in children:
            if isinstance(child, Stmt):
                self.visit(child, scope)

    def _check_scope(self, missing: set[str]) -> None:
        if gone := missing & self._ever_defined:
            problem = f"{min(gone)} is used outside the loop or branch that defines it"
            raise GlowError(problem, hint="carry a value out in a buffer from `allocate`")
        if missing:
            hint = "an index may use the instruction's sizes, and this builder's own variables"
            raise GlowError(f"nothing defines {min(missing)}", hint=hint)

    def _check_statement(self, statement: Stmt) -> None:
        match statement:
            case nodes.If(condition) | nodes.Require(condition) if condition.type != BOOL:
                hint = "`select` chooses lane by lane, and `reduce` combines lanes"
                raise GlowError(f"a condition is one bool, not {condition.type}", hint=hint)
            case nodes.Store(address):
                base, _ = base_of(address)
                if isinstance(base, Variable) and base.name in self._read_only:
                    raise GlowError(f"it stores to the input {base.name}")
            case nodes.For(unroll=unroll) if not (_is_count(unroll) and unroll <= _MOST_UNROLLED):
                raise GlowError(f"a loop is unrolled by at most {_MOST_UNROLLED}, not by {unroll}")
            case nodes.Allocate(_, element, count):
                hint = "for more, or for a symbolic size, give the instruction a scratch operand"
                if not _is_count(count):
                    raise GlowError(f"cannot allocate {count} elements on the stack", hint=hint)
                self._stack_bytes += count * element.nbytes
                if self._stack_bytes > _MOST_STACK_BYTES:
                    problem = f"the kernel takes over {_MOST_STACK_BYTES} bytes of stack"
                    raise GlowError(problem, hint=hint)


def _check_expression(node: Node) -> None:
    assert isinstance(node, Expr)
    if not _is_count(node.type.lanes) or node.type.lanes == 0:
        raise GlowError(f"a vector has a fixed number of lanes, not {node.type.lanes}")
    if isinstance(node, nodes.Unary | nodes.Binary | nodes.Reduce):
        if node.op not in _OPERATIONS.get(type(node), (node.op,)):
            raise unknown("operation", node.op, _OPERATIONS[type(node)])
        _check_operand(node.op, node.type)
    if isinstance(node, nodes.Intrinsic):
        count, table = (
            len(node.arguments),
            _FLOAT_INTRINSICS if node.type.is_float else _INTEGER_INTRINSICS,
        )
        if node.name not in (known := table.get(count, "").split()):
            raise unknown(f"intrinsic of {count} {node.type.scalar}", node.name, known)
    if isinstance(node, nodes.Reduce) and node.operand.type.lanes.bit_count() != 1:
        raise GlowError(f"reduce takes 2, 4, 8, ... lanes, not {node.operand.type.lanes}")


def _check_operand(operation: str, type: Type) -> None:
    if operation in (_ON_BITS if type.is_float else _ON_FLOATS):
        raise GlowError(f"{operation} does not take {type}", hint="convert it with `cast`")


def _is_count(number: object) -> bool:
    return isinstance(number, int) and number >= 0


def _first_line(statement: Stmt) -> str:
    """Without the shared parts of its expressions, which are printed before it."""
    return next(line for line in str(statement).splitlines() if not line.startswith("$"))
