"""Emits expressions as LLVM IR."""

from __future__ import annotations

from collections.abc import Mapping

from llvmlite import ir

from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.loops import expressions, nodes
from glowpy_backends.loops.nodes import BinaryOp, Expr
from glowpy_backends.loops.types import I32, I64, Type

_FLOAT_INTRINSICS = {"abs": "fabs", "rint": "roundeven"}
_BITWISE = {"and": "and_", "or": "or_", "xor": "xor"}


class _BFloat16Type(ir.Type):  # type: ignore[misc]
    """llvmlite has no class for it."""

    def _to_string(self) -> str:
        return "bfloat"


_FLOAT_TYPES = {
    ("h", 16): _BFloat16Type(),
    ("f", 16): ir.HalfType(),
    ("f", 32): ir.FloatType(),
    ("f", 64): ir.DoubleType(),
}


def llvm_type(type: Type) -> ir.Type:
    if (type.kind, type.bits) in _FLOAT_TYPES:
        scalar = _FLOAT_TYPES[type.kind, type.bits]
    else:
        scalar = ir.PointerType() if type.kind == "p" else ir.IntType(type.width)
    return scalar if type.lanes == 1 else ir.VectorType(scalar, type.lanes)


def _stored(type: Type) -> Type:
    return type._replace(kind="u") if type.kind == "b" else type


def memory_type(type: Type) -> ir.Type:
    return llvm_type(_stored(type))


def _suffix(type: Type) -> str:
    """How an overloaded intrinsic's name spells the type."""
    return f"{f'v{type.lanes}' * (type.lanes > 1)}{'f' if type.is_float else 'i'}{type.bits}"


def _masked(access: str, type: Type) -> str:
    return f"llvm.masked.{access}.v{type.lanes}{_suffix(type.scalar)}.p0"


def _constant(type: Type, value: float) -> ir.Constant:
    scalar = llvm_type(type.scalar)(value)
    return scalar if type.lanes == 1 else ir.Constant(llvm_type(type), [scalar] * type.lanes)


class ExpressionEmitter:
    """Call it with an expression. One that it has seen before is not emitted again."""

    def __init__(self, builder: ir.IRBuilder, variables: Mapping[str, ir.Value]) -> None:
        self._b = builder
        self._variables = variables
        self._emitted: dict[Expr, ir.Value] = {}

    def __call__(self, node: Expr) -> ir.Value:
        if node not in self._emitted:
            self._emitted[node] = self._emit(node)
        return self._emitted[node]

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        module = self._b.module
        return self._b.call(
            module.globals.get(name) or ir.Function(module, signature, name), arguments
        )

    def store(self, store: nodes.Store) -> None:
        type = _stored(store.value.type)
        value, address = self(expressions.cast(store.value, type)), self(store.address)
        if store.mask is None:
            self._b.store(value, address, align=type.bits // 8)
            return
        value, mask = self._as_vector(value), self._as_vector(self(store.mask))
        name, alignment = _masked("store", type), _constant(I32, type.bits // 8)
        self.call(name, ir.VoidType(), value, address, alignment, mask)

    def _emit(self, node: Expr) -> ir.Value:
        b, type = self._b, node.type
        match node:
            case nodes.Constant():
                return _constant(type, node.value)
            case nodes.Variable():
                return self._variables[node.name]
            case nodes.Index():
                return self._polynomial(node.dim)
            case nodes.Unary():
                return self._unary(node)
            case nodes.Binary():
                return self._binary(node.op, type, self(node.lhs), self(node.rhs))
            case nodes.MultiplyAdd():
                return self._intrinsic("fmuladd", type, self(node.a), self(node.b), self(node.c))
            case nodes.Compare():
                return self._compare(node.op, node.lhs.type, self(node.lhs), self(node.rhs))
            case nodes.Select():
                return b.select(self(node.condition), self(node.if_true), self(node.if_false))
            case nodes.Cast():
                return self._cast(node)
            case nodes.BitCast():
                return b.bitcast(self(node.operand), llvm_type(type))
            case nodes.Ramp():
                return self._ramp(node)
            case nodes.Broadcast():
                first = b.insert_element(_constant(type, 0), self(node.operand), _constant(I32, 0))
                return self._shuffle(first, first, [0] * type.lanes)
            case nodes.Shuffle():
                return self._shuffle(self(node.lhs), self(node.rhs), list(node.picks))
            case nodes.Reduce():
                return self._reduce(node)
            case nodes.Address():
                return b.gep(self(node.pointer), [self(node.offset)], source_etype=ir.IntType(8))
            case nodes.Load():
                return self._load(node)
            case nodes.Native():
                return self.call(f"llvm.{node.name}", llvm_type(type), *map(self, node.arguments))
        assert isinstance(node, nodes.Intrinsic)
        return self._intrinsic(node.name, type, *map(self, node.arguments))

    def _intrinsic(self, name: str, type: Type, *arguments: ir.Value) -> ir.Value:
        return self.call(f"llvm.{name}.{_suffix(type)}", llvm_type(type), *arguments)

    def _as_vector(self, value: ir.Value) -> ir.Value:
        """One lane is a scalar here, but LLVM's shuffles and masks take only vectors."""
        is_vector = isinstance(value.type, ir.VectorType)
        return value if is_vector else self._b.bitcast(value, ir.VectorType(value.type, 1))

    def _shuffle(self, lhs: ir.Value, rhs: ir.Value, picks: list[int]) -> ir.Value:
        lanes = ir.Constant(ir.VectorType(llvm_type(I32), len(picks)), picks)
        picked = self._b.shuffle_vector(self._as_vector(lhs), self._as_vector(rhs), lanes)
        return picked if len(picks) > 1 else self._b.extract_element(picked, _constant(I32, 0))

    def _ramp(self, node: nodes.Ramp) -> ir.Value:
        type = node.type
        base, stride = (
            self(expressions.broadcast(x, type.lanes)) for x in (node.base, node.stride)
        )
        lanes = ir.Constant(llvm_type(type), list(range(type.lanes)) if type.lanes > 1 else 0)
        return self._binary("add", type, base, self._binary("mul", type, stride, lanes))

    def _polynomial(self, dim: Dim) -> ir.Value:
        total = None
        for monomial, coefficient in dims.terms_of(dim):
            factors = [self._atom(atom) for atom in monomial]
            term = factors.pop() if coefficient == 1 and factors else _constant(I64, coefficient)
            for factor in factors:
                term = self._b.mul(term, factor)
            total = term if total is None else self._b.add(total, term)
        return _constant(I64, 0) if total is None else total

    def _atom(self, atom: dims.Atom) -> ir.Value:
        if isinstance(atom, dims.Symbol):
            return self._variables[atom.name]
        assert isinstance(atom, dims.Operation)
        b, zero = self._b, _constant(I64, 0)
        lhs, rhs = self(expressions.index(atom.lhs)), self(expressions.index(atom.rhs))
        if atom.operator in ("min", "max"):
            return self._intrinsic(f"s{atom.operator}", I64, lhs, rhs)
        op: BinaryOp = "div" if atom.operator == "//" else "rem"
        if dims.provably_at_most(0, atom.lhs) and dims.provably_at_most(0, atom.rhs):
            return self._divide(op, I64._replace(kind="u"), lhs, rhs)
        # The processor truncates, and indices floor.
        rest = self._divide("rem", I64, lhs, rhs)
        is_above = b.and_(
            b.icmp_signed("!=", rest, zero), b.icmp_signed("<", b.xor(rest, rhs), zero)
        )
        if op == "rem":
            return b.add(rest, b.select(is_above, rhs, zero))
        return b.sub(self._divide("div", I64, lhs, rhs), b.zext(is_above, zero.type))

    def _unary(self, node: nodes.Unary) -> ir.Value:
        b, type, x = self._b, node.type, self(node.operand)
        if type.is_float:
            return (
                b.fneg(x)
                if node.op == "neg"
                else self._intrinsic(_FLOAT_INTRINSICS.get(node.op, node.op), type, x)
            )
        if node.op == "not":
            return b.xor(x, _constant(type, -1))
        negated = b.sub(_constant(type, 0), x)
        if node.op == "abs":
            return b.select(self._compare("<", type, x, _constant(type, 0)), negated, x)
        assert node.op != "sqrt", "sqrt takes floats"
        return negated if node.op == "neg" else x

    def _binary(self, op: BinaryOp, type: Type, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
        b = self._b
        if op in ("min", "max"):
            lhs_wins = self._compare("<" if op == "min" else ">", type, lhs, rhs)
            winner = b.select(lhs_wins, lhs, rhs)
            return (
                b.select(b.fcmp_unordered("uno", lhs, lhs), lhs, winner)
                if type.is_float
                else winner
            )
        if type.is_float:
            return getattr(b, f"f{op}")(lhs, rhs)
        if op in ("div", "rem"):
            return self._divide(op, type, lhs, rhs)
        if op in ("shl", "shr"):
            shift = b.shl if op == "shl" else b.ashr if type.kind == "i" else b.lshr
            return shift(lhs, b.and_(rhs, _constant(type, type.width - 1)))
        return getattr(b, _BITWISE.get(op, op))(lhs, rhs)

    def _divide(self, op: BinaryOp, type: Type, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
        """Integer division, steering clear of the two cases on which the processor traps."""
        b, zero, one = self._b, _constant(type, 0), _constant(type, 1)
        by_zero = b.icmp_signed("==", rhs, zero)
        if type.kind == "i":
            by_minus_one = b.icmp_signed("==", rhs, _constant(type, -1))
            lhs, rhs = (
                b.select(by_minus_one, b.sub(zero, lhs), lhs),
                b.select(by_minus_one, one, rhs),
            )
        divide = getattr(b, f"{'s' if type.kind == 'i' else 'u'}{op}")
        return b.select(by_zero, zero, divide(lhs, b.select(by_zero, one, rhs)))

    def _compare(self, op: str, type: Type, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
        b = self._b
        if type.is_float:
            return (b.fcmp_unordered if op == "!=" else b.fcmp_ordered)(op, lhs, rhs)
        return (b.icmp_signed if type.kind == "i" else b.icmp_unsigned)(op, lhs, rhs)

    def _cast(self, node: nodes.Cast) -> ir.Value:
        b, operand, source, target = self._b, node.operand, node.operand.type, llvm_type(node.type)
        if node.type.kind == "b":
            return self(expressions.compare("!=", operand, 0))
        if source.is_float and node.type.is_float:
            return (b.fpext if node.type.bits > source.bits else b.fptrunc)(self(operand), target)
        if source.is_float and node.type.limits[1] <= I32.limits[1]:
            return self._saturate(operand, node.type)
        if source.is_float:
            sign = "s" if node.type.kind == "i" else "u"
            name = f"llvm.fpto{sign}i.sat.{_suffix(node.type)}.{_suffix(source)}"
            return self.call(name, target, self(operand))
        if node.type.is_float:
            return (b.sitofp if source.kind == "i" else b.uitofp)(self(operand), target)
        if node.saturating and source.kind != "b":
            (low, high), (own_low, own_high) = node.type.limits, source.limits
            operand = expressions.minimum(
                expressions.maximum(operand, max(low, own_low)), min(high, own_high)
            )
        if node.type.bits < source.bits:
            return b.trunc(self(operand), target)
        return (b.sext if source.kind == "i" else b.zext)(self(operand), target)

    def _saturate(self, x: Expr, type: Type) -> ir.Value:
        """By way of int32, since on x86 LLVM's own saturating cast goes a lane at a time."""
        (low, high), select = type.limits, expressions.select
        if low < 0:
            x = select(expressions.equal(x, x), x, 0)
        x, words = select(x > low, x, low), I32.with_lanes(type.lanes)
        if type.bits < words.bits:
            return self._b.trunc(
                self._b.fptosi(self(select(x < high, x, high)), llvm_type(words)), llvm_type(type)
            )
        whole = self._b.fptosi(self(x), llvm_type(words))
        return self._b.select(self(x < high + 1), whole, _constant(words, high))

    def _reduce(self, node: nodes.Reduce) -> ir.Value:
        vector, type = self(node.operand), node.operand.type
        assert type.lanes.bit_count() == 1 and type.lanes > 1, "reduce takes 2, 4, 8, ... lanes"
        half = type.lanes
        while half := half // 2:
            upper = self._shuffle(vector, vector, [lane ^ half for lane in range(type.lanes)])
            vector = self._binary(node.op, type, vector, upper)
        return self._b.extract_element(vector, _constant(I32, 0))

    def _load(self, node: nodes.Load) -> ir.Value:
        type, address = _stored(node.type), self(node.address)
        if node.mask is None:
            value = self._b.load(address, align=type.bits // 8, typ=llvm_type(type))
        else:
            mask, zeros = self._as_vector(self(node.mask)), self._as_vector(_constant(type, 0))
            name, alignment = _masked("load", type), _constant(I32, type.bits // 8)
            loaded = self.call(name, zeros.type, address, alignment, mask, zeros)
            value = self._b.bitcast(loaded, llvm_type(type))
        return value if type == node.type else self._compare("!=", type, value, _constant(type, 0))
