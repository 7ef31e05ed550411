"""The loop IR's types and operations, in LLVM's instructions."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from functools import cache
from typing import cast, get_args

from glowpy_backends.loops import folding
from glowpy_backends.loops.function_writer import FunctionWriter, Value
from glowpy_backends.loops.nodes import BinaryOp, CompareOp, UnaryOp
from glowpy_backends.loops.types import BOOL, I32, Type

_NAMED_TYPES = {
    ("h", 16): "bfloat",
    ("f", 16): "half",
    ("f", 32): "float",
    ("f", 64): "double",
    ("p", 64): "ptr",
}
_FLOAT_INTRINSICS = {"abs": "fabs"}
_FLOAT_COMPARISONS = {"==": "fcmp oeq", "!=": "fcmp une", "<": "fcmp olt", "<=": "fcmp ole"}
_SIGNED_COMPARISONS = {"==": "icmp eq", "!=": "icmp ne", "<": "icmp slt", "<=": "icmp sle"}
_UNSIGNED_COMPARISONS = _SIGNED_COMPARISONS | {"<": "icmp ult", "<=": "icmp ule"}
_COMPARISONS = {"f": _FLOAT_COMPARISONS, "i": _SIGNED_COMPARISONS}


@cache
def llvm_type(type: Type) -> str:
    scalar = _NAMED_TYPES.get((type.kind, type.bits), f"i{type.width}")
    return scalar if type.lanes == 1 else f"<{type.lanes} x {scalar}>"


def stored(type: Type) -> Type:
    """In memory a bool is a byte."""
    return Type("u", type.bits, type.lanes) if type.kind == "b" else type


def literal(type: Type, value: float) -> Value:
    scalar = f"0x{struct.pack('>d', value).hex()}" if type.kind == "f" else str(value)
    return scalar if type.lanes == 1 else f"splat ({llvm_type(type.scalar)} {scalar})"


def _vector_literal(element: Type, values: Iterable[int]) -> Value:
    name = llvm_type(element)
    return f"<{', '.join([f'{name} {literal(element, value)}' for value in values])}>"


def _vector_type(type: Type) -> str:
    """One lane is a scalar in the loop IR, but LLVM's shuffles and masks take only vectors."""
    return f"<1 x {llvm_type(type)}>" if type.lanes == 1 else llvm_type(type)


@cache
def _suffix(type: Type) -> str:
    """How an overloaded intrinsic's name spells the type."""
    return f"{f'v{type.lanes}' * (type.lanes > 1)}{'f' if type.is_float else 'i'}{type.width}"


def _sign(type: Type) -> str:
    return "s" if type.kind == "i" else "u"


class Instructions:
    """Each method takes values with their types, and writes the instructions of one operation."""

    def __init__(self, writer: FunctionWriter) -> None:
        self._writer, self._pure = writer, writer.pure

    def call(self, name: str, result: Type, types: list[Type], arguments: list[Value]) -> Value:
        """Of a pure function."""
        call = self._writer.call(name, llvm_type(result), list(map(llvm_type, types)), arguments)
        return self._pure(call, *arguments)

    def intrinsic(self, name: str, type: Type, *arguments: Value) -> Value:
        """One whose arguments are all of the result's type."""
        return self.call(
            f"llvm.{name}.{_suffix(type)}", type, [type] * len(arguments), [*arguments]
        )

    def patched(
        self, name: str, type: Type, usual: Value, is_wrong: Value, *arguments: Value
    ) -> Value:
        """A loop over lanes on the stack compiles faster than a call for each would."""
        writer, scalar = self._writer, type.scalar
        result, exact, *spilled = (
            writer.allocate(llvm_type(type), type.bits // 8) for _ in range(2 + len(arguments))
        )
        self.store(type, usual, result, None)
        with writer.rarely(self.reduce("or", BOOL.with_lanes(type.lanes), is_wrong)):
            for x, slot in zip(arguments, spilled, strict=True):
                self.store(type, x, slot, None)
            with writer.loop("0", str(type.lanes), 1, may_be_empty=False) as lane:
                place, *places = (
                    writer.here(f"getelementptr {llvm_type(scalar)}, ptr {slot}, i64 {lane}")
                    for slot in (exact, *spilled)
                )
                x, *others = (self.load(scalar, each, None) for each in places)
                if name in get_args(BinaryOp):
                    x = self.binary(cast(BinaryOp, name), scalar, x, *others)
                else:
                    x = self.intrinsic(name, scalar, x, *others)
                self.store(scalar, x, place, None)
            chosen = self.select(type, is_wrong, self.load(type, exact, None), usual)
            self.store(type, chosen, result, None)
        return self.load(type, result, None)

    def unary(self, op: UnaryOp, type: Type, x: Value) -> Value:
        if type.is_float:
            if op == "neg":
                return self._pure(f"fneg {llvm_type(type)} {x}", x)
            return self.intrinsic(_FLOAT_INTRINSICS.get(op, op), type, x)
        assert op != "sqrt", "sqrt takes floats"
        if op == "not":
            return self.binary("xor", type, x, literal(type, -1))
        if op == "neg":
            return self.binary("sub", type, literal(type, 0), x)
        if op == "abs" and type.kind == "i":
            return self.binary("max", type, x, self.unary("neg", type, x))
        return x

    def binary(self, op: BinaryOp, type: Type, lhs: Value, rhs: Value) -> Value:
        name: str = op
        if type.kind == "f":
            if op in ("min", "max"):
                return self._extremum(op, type, lhs, rhs)
            name = f"f{op}"
        elif op in ("min", "max"):
            return self.intrinsic(_sign(type) + op, type, lhs, rhs)
        elif op in ("div", "rem"):
            return self._divide(op, type, lhs, rhs)
        elif op in ("shl", "shr"):
            name = "shl" if op == "shl" else "ashr" if type.kind == "i" else "lshr"
            rhs = self.binary("and", type, rhs, literal(type, type.width - 1))
        return self._pure(f"{name} {llvm_type(type)} {lhs}, {rhs}", lhs, rhs)

    def compare(self, op: CompareOp, type: Type, lhs: Value, rhs: Value) -> Value:
        name = _COMPARISONS.get(type.kind, _UNSIGNED_COMPARISONS)[op]
        return self._pure(f"{name} {llvm_type(type)} {lhs}, {rhs}", lhs, rhs)

    def select(self, type: Type, condition: Value, if_true: Value, if_false: Value) -> Value:
        mask, name = llvm_type(BOOL.with_lanes(type.lanes)), llvm_type(type)
        instruction = f"select {mask} {condition}, {name} {if_true}, {name} {if_false}"
        return self._pure(instruction, condition, if_true, if_false)

    def cast(self, x: Value, source: Type, target: Type, saturating: bool = False) -> Value:
        if target.kind == "b":
            return self.compare("!=", source, x, literal(source, 0))
        if source.is_float and target.is_float:
            op = "fpext" if target.bits > source.bits else "fptrunc"
            return self.convert(op, x, source, target)
        if source.is_float and (target.kind == "i" or target.bits < I32.bits):
            return self._saturate(x, source, target)
        if source.is_float:
            name = f"llvm.fptoui.sat.{_suffix(target)}.{_suffix(source)}"
            return self.call(name, target, [source], [x])
        if target.is_float:
            return self.convert(f"{_sign(source)}itofp", x, source, target)
        if saturating:
            (low, high), (own_low, own_high) = target.limits, source.limits
            if low > own_low:
                x = self.binary("max", source, x, literal(source, low))
            if high < own_high:
                x = self.binary("min", source, x, literal(source, high))
        if target.width == source.width:
            return x
        widen = "sext" if source.kind == "i" else "zext"
        return self.convert("trunc" if target.width < source.width else widen, x, source, target)

    def convert(self, op: str, x: Value, source: Type, target: Type) -> Value:
        return self._pure(f"{op} {llvm_type(source)} {x} to {llvm_type(target)}", x)

    def broadcast(self, type: Type, x: Value) -> Value:
        name, element = llvm_type(type), llvm_type(type.scalar)
        first = self._pure(f"insertelement {name} poison, {element} {x}, i32 0", x)
        picks = f"<{type.lanes} x i32> zeroinitializer"
        return self._pure(f"shufflevector {name} {first}, {name} poison, {picks}", first)

    def ramp(self, type: Type, base: Value, stride: Value) -> Value:
        if type.lanes == 1:
            return base
        if base.isdigit() and stride == "1":  # LLVM does more with a mask that is a literal.
            return _vector_literal(type.scalar, range(int(base), int(base) + type.lanes))
        lanes = _vector_literal(type.scalar, range(type.lanes))
        steps = self.binary("mul", type, self.broadcast(type, stride), lanes)
        return self.binary("add", type, self.broadcast(type, base), steps)

    def shuffle(self, source: Type, lhs: Value, rhs: Value, picks: tuple[int, ...]) -> Value:
        name, lhs, rhs = _vector_type(source), self._vector(source, lhs), self._vector(source, rhs)
        lanes = f"<{len(picks)} x i32> {_vector_literal(I32, picks)}"
        picked = self._pure(f"shufflevector {name} {lhs}, {name} {rhs}, {lanes}", lhs, rhs)
        return picked if len(picks) > 1 else self._first_lane(source.scalar, picked)

    def reduce(self, op: BinaryOp, type: Type, vector: Value) -> Value:
        if type.kind == "b" and op in ("and", "or"):
            word = Type("u", type.lanes)
            bits = self.convert("bitcast", vector, type, word)
            if op == "and":
                return self.compare("==", word, bits, "-1")
            return self.compare("!=", word, bits, "0")
        assert type.lanes.bit_count() == 1 and type.lanes > 1, "reduce takes 2, 4, 8, ... lanes"
        while half := type.lanes // 2:
            low, high = (tuple(range(start, start + half)) for start in (0, half))
            halves = [self.shuffle(type, vector, vector, picks) for picks in (low, high)]
            type = type.with_lanes(half)
            vector = self.binary(op, type, *halves)
        return vector

    def load(self, type: Type, address: Value, mask: Value | None) -> Value:
        if type.kind == "b":
            return self.cast(self.load(stored(type), address, mask), stored(type), type)
        if mask is None:
            return self._writer.here(
                f"load {llvm_type(type)}, ptr {address}, align {type.bits // 8}"
            )
        name, bits = _vector_type(type), BOOL.with_lanes(type.lanes)
        types = ["ptr", _vector_type(bits), name]
        arguments = [_aligned(address, type), self._vector(bits, mask), "zeroinitializer"]
        loaded = self._writer.here(self._writer.call(_masked("load", type), name, types, arguments))
        return loaded if type.lanes > 1 else self._first_lane(type, loaded)

    def store(self, type: Type, x: Value, address: Value, mask: Value | None) -> None:
        if type.kind == "b":
            x, type = self.cast(x, type, stored(type)), stored(type)
        if mask is None:
            self._writer.add(f"store {llvm_type(type)} {x}, ptr {address}, align {type.bits // 8}")
            return
        bits = BOOL.with_lanes(type.lanes)
        types = [_vector_type(type), "ptr", _vector_type(bits)]
        arguments = [self._vector(type, x), _aligned(address, type), self._vector(bits, mask)]
        self._writer.add(self._writer.call(_masked("store", type), "void", types, arguments))

    def _vector(self, type: Type, x: Value) -> Value:
        if type.lanes > 1:
            return x
        return self._pure(f"bitcast {llvm_type(type)} {x} to {_vector_type(type)}", x)

    def _first_lane(self, type: Type, vector: Value) -> Value:
        return self._pure(f"extractelement {_vector_type(type)} {vector}, i32 0", vector)

    def _extremum(self, op: BinaryOp, type: Type, lhs: Value, rhs: Value) -> Value:
        """Of floats. A NaN on the right wins by losing the comparison."""
        lesser, greater = (lhs, rhs) if op == "min" else (rhs, lhs)
        winner = self.select(type, self.compare("<", type, lesser, greater), lhs, rhs)
        return self.select(type, self.compare("!=", type, lhs, lhs), lhs, winner)

    def _divide(self, op: BinaryOp, type: Type, lhs: Value, rhs: Value) -> Value:
        """Integer division, which avoids the two cases on which the processor traps."""
        name = f"{_sign(type)}{op} {llvm_type(type)}"
        if rhs.isdigit() and rhs != "0":
            return self._pure(f"{name} {lhs}, {rhs}", lhs)
        zero, one = literal(type, 0), literal(type, 1)
        by_zero = self.compare("==", type, rhs, zero)
        if type.kind == "i":
            by_minus_one = self.compare("==", type, rhs, literal(type, -1))
            lhs = self.select(type, by_minus_one, self.unary("neg", type, lhs), lhs)
            rhs = self.select(type, by_minus_one, one, rhs)
        rhs = self.select(type, by_zero, one, rhs)
        return self.select(type, by_zero, zero, self._pure(f"{name} {lhs}, {rhs}", lhs, rhs))

    def _saturate(self, x: Value, source: Type, target: Type) -> Value:
        """By a signed conversion, since on x86 LLVM's own saturating cast goes a lane at a time."""
        (low, high), words = target.limits, Type("i", max(target.bits, I32.bits), target.lanes)
        zero, lowest, highest, beyond = (
            literal(source, folding.convert(number, source)) for number in (0, low, high, high + 1)
        )
        if low < 0:
            x = self.select(source, self.compare("==", source, x, x), x, zero)
        x = self.select(source, self.compare("<", source, lowest, x), x, lowest)
        if target.bits < words.bits:
            x = self.select(source, self.compare("<", source, x, highest), x, highest)
            return self.convert("trunc", self.convert("fptosi", x, source, words), words, target)
        fits, whole = self.compare("<", source, x, beyond), self.convert("fptosi", x, source, words)
        return self.select(words, fits, whole, literal(words, high))


def _masked(access: str, type: Type) -> str:
    return f"llvm.masked.{access}.v{type.lanes}{_suffix(type.scalar)}.p0"


def _aligned(address: Value, type: Type) -> str:
    return f"align {type.bits // 8} {address}"
