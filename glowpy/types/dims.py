"""Symbolic dimensions: integer polynomials over named, non-negative symbols.

A `Dim` is an `int` or an `Expr`. Every operation returns the canonical form, and a plain `int`
where it can, so two dimensions that are the same polynomial compare equal. Division floors.
A size that passes through floats also calls the functions of `words`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from numbers import Integral
from typing import TYPE_CHECKING, Literal, TypeAlias

from glowpy.errors import GlowError
from glowpy.types.interning import Interned
from glowpy.types.words import FUNCTIONS, float_of

Sizes: TypeAlias = Mapping[str, int]
Operator: TypeAlias = Literal["//", "%", "min", "max"]

# A network's layers ask the same few questions about the same few dimensions.
_remembered = lru_cache(maxsize=4096, typed=True)
# A chain of nodes can double an expression at every step.
_MOST_CHARACTERS, _MOST_NESTING, _MOST_TERMS, _HIGHEST_DEGREE = 100_000, 100, 10_000, 64
# Each minimum or maximum can double the cases that a proof has to go through.
_MOST_SPLITS = 128
_RESERVED_NAMES = ("min", "max", "inf", "nan")


class TooIntricate(GlowError):
    """An expression has outgrown the limits above."""


class Atom(Interned):
    """A factor that is not a polynomial."""

    text: str
    """Canonical, so it gives atoms the same order in every process."""
    nesting = 0
    has_call = False


class Symbol(Atom):
    __match_args__ = ("name",)
    name: str

    def __new__(cls, name: str) -> Symbol:
        return cls._intern(name)

    def _complete(self) -> None:
        name = self.name
        is_plain = name.isascii() and name.isidentifier() and name not in _RESERVED_NAMES
        vars(self)["text"] = name if is_plain else _json_string(name)


class Operation(Atom):
    __match_args__ = ("operator", "lhs", "rhs")
    operator: Operator
    lhs: Dim
    rhs: Dim

    def __new__(cls, operator: Operator, lhs: Dim, rhs: Dim) -> Operation:
        return cls._intern(operator, lhs, rhs)

    def _complete(self) -> None:
        operands = self.lhs, self.rhs
        if self.operator in ("min", "max"):
            text = f"{self.operator}({self.lhs}, {self.rhs})"
        else:
            left, right = (x if isinstance(x, int) or _sole_atom(x) else f"({x})" for x in operands)
            text = f"({left} {self.operator} {right})"
        _describe(self, text)

    @property
    def operands(self) -> tuple[Dim, ...]:
        return self.lhs, self.rhs

    def with_operands(self, *operands: Dim) -> Dim:
        return _APPLY[self.operator](*operands)


class Call(Atom):
    """One of `words.FUNCTIONS`. Only binding computes these, and kernels are given the results."""

    __match_args__ = ("function", "operands")
    function: str
    operands: tuple[Dim, ...]

    def __new__(cls, function: str, operands: tuple[Dim, ...]) -> Call:
        return cls._intern(function, operands)

    def _complete(self) -> None:
        pairs = zip(FUNCTIONS[self.function].takes, self.operands, strict=True)
        texts = (float_of(x) if t is float and isinstance(x, int) else x for t, x in pairs)
        _describe(self, f"{self.function}({', '.join(map(str, texts))})")

    def with_operands(self, *operands: Dim) -> Dim:
        return call(self.function, *operands)


def _describe(atom: Operation | Call, text: str) -> None:
    nesting = 1 + max(map(_nesting_of, atom.operands))
    if nesting > _MOST_NESTING or len(text) > _MOST_CHARACTERS:
        raise _too_intricate(*atom.operands)
    has_call = isinstance(atom, Call) or has_calls(*atom.operands)
    vars(atom).update(text=text, nesting=nesting, has_call=has_call)


Monomial: TypeAlias = tuple[Atom, ...]
Term: TypeAlias = tuple[Monomial, int]


class Expr(Interned):
    """A sum of terms, each a sorted product of atoms with a coefficient. Never a constant."""

    __match_args__ = ("terms",)
    terms: tuple[Term, ...]

    def __new__(cls, terms: tuple[Term, ...]) -> Expr:
        return cls._intern(terms)

    def __add__(self, other: Dim) -> Dim:
        if not isinstance(other, Dim):
            return NotImplemented
        return _add(self, other) if other else self

    def __mul__(self, other: Dim) -> Dim:
        if not isinstance(other, Dim):
            return NotImplemented
        return self if other == 1 else _multiply(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return 0 if other is self else self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floor_div(self, other) if isinstance(other, Dim | Integral) else NotImplemented

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floor_div(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return modulo(self, other) if isinstance(other, Dim | Integral) else NotImplemented

    def __rmod__(self, other: Dim) -> Dim:
        return modulo(other, self)

    if not TYPE_CHECKING:  # Which goes on refusing these, since they give no bool.

        def __le__(self, other):
            return _at_most(self, other)

        def __lt__(self, other):
            return _at_most(self + 1, other)

        def __ge__(self, other):
            return _at_most(other, self)

        def __gt__(self, other):
            return _at_most(other, self - 1)

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _symbols(self) -> frozenset[str]:
        names: set[str] = set()
        for monomial, _ in self.terms:
            for atom in monomial:
                if isinstance(atom, Operation | Call):
                    names |= free_symbols(*atom.operands)
                elif isinstance(atom, Symbol):
                    names.add(atom.name)
        return frozenset(names)

    @cached_property
    def _text(self) -> str:
        text = ""
        for monomial, coefficient in self.terms:
            factors = [atom.text for atom in monomial]
            if abs(coefficient) != 1 or not factors:
                factors.insert(0, str(abs(coefficient)))
            text += (" - " if coefficient < 0 else " + ") + "*".join(factors)
        return text[3:] if text[1] == "+" else f"-{text[3:]}"


Dim: TypeAlias = int | Expr
Shape: TypeAlias = tuple[Dim, ...]


def _at_most(a: object, b: object) -> object:
    from glowpy.types.conditions import Condition  # Which is made of dimensions.

    if not (isinstance(a, Dim) and isinstance(b, Dim)):
        return NotImplemented
    return Condition(a, "<=", b)


def symbol(name: str) -> Expr:
    """A size that is known only when the function is called. It is never negative."""
    return _single(Symbol(name))


def symbol_name(dim: Dim) -> str | None:
    """The name of `dim`, if it is a symbol and nothing more."""
    atom = _sole_atom(dim)
    return atom.name if isinstance(atom, Symbol) else None


def terms_of(dim: Dim) -> tuple[Term, ...]:
    if isinstance(dim, Expr):
        return dim.terms
    return (((), dim),) if dim else ()


def has_remainder(dim: Dim) -> bool:
    return any(isinstance(atom, Operation) and atom.operator == "%" for atom in _atoms_of(dim))


def has_calls(*dims: Dim) -> bool:
    return any(atom.has_call for dim in dims for atom in _atoms_of(dim))


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(dims)


def exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """The polynomial `q` with `q * divisor == dividend`, if there is one."""
    if divisor == 0:
        return None
    quotient, remainder = _long_division(dividend, divisor)
    return quotient if remainder == 0 else None


def floor_div(dividend: Dim, divisor: Dim) -> Dim:
    """`dividend // divisor`, and 0 where the divisor is 0.

    Common factors cancel first, so `(n*m) // m` is `n` even at `m = 0`.
    """
    if isinstance(divisor, int) and divisor <= 0:
        return floor_div(-dividend, -divisor) if divisor else 0
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor
    quotient, rest = _long_division(dividend, divisor)
    if rest == 0 or _is_below(rest, divisor):
        return quotient
    if isinstance(divisor, int):
        common = math.gcd(divisor, *(coefficient for _, coefficient in terms_of(rest)))
        if common > 1:
            reduced = _sum((m, c // common) for m, c in terms_of(rest))
            return quotient + floor_div(reduced, divisor // common)
        inner = _sole_atom(rest)
        if isinstance(inner, Operation) and inner.operator == "//" and isinstance(inner.rhs, int):
            return quotient + floor_div(inner.lhs, inner.rhs * divisor)
    return quotient + _operation("//", rest, divisor)


def modulo(dividend: Dim, divisor: Dim) -> Dim:
    """`dividend % divisor` with the divisor's sign, and 0 where the divisor is 0."""
    if divisor == 0:
        return 0
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend % divisor
    _, rest = _long_division(dividend, divisor)
    return rest if rest == 0 or _is_below(rest, divisor) else _operation("%", rest, divisor)


def ceil_div(dividend: Dim, divisor: Dim) -> Dim:
    return floor_div(dividend + divisor - 1, divisor)


def minimum(a: Dim, b: Dim) -> Dim:
    if provably_at_most(a, b):
        return a
    return b if provably_at_most(b, a) else _operation("min", *sorted((a, b), key=str))


def maximum(a: Dim, b: Dim) -> Dim:
    if provably_at_most(a, b):
        return b
    return a if provably_at_most(b, a) else _operation("max", *sorted((a, b), key=str))


def call(function: str, *operands: Dim) -> Dim:
    """One of `words.FUNCTIONS`."""
    known = [x for x in operands if isinstance(x, int)]
    if len(known) == len(operands):
        return FUNCTIONS[function](*known)
    return _single(Call(function, operands))


_APPLY: dict[Operator, Callable[[Dim, Dim], Dim]] = {
    "//": floor_div,
    "%": modulo,
    "min": minimum,
    "max": maximum,
}


def substitute(dim: Dim, values: Mapping[str, Dim]) -> Dim:
    """`dim` with the symbols named in `values` replaced."""
    if isinstance(dim, int) or dim._symbols.isdisjoint(values):
        return dim

    def replaced(atom: Atom) -> Dim:
        if isinstance(atom, Symbol):
            return values[atom.name] if atom.name in values else _single(atom)
        assert isinstance(atom, Operation | Call)
        return atom.with_operands(*(substitute(x, values) for x in atom.operands))

    return _with_atoms(dim, replaced)


def without_calls(dim: Dim, symbol_for: Callable[[Dim], Dim]) -> Dim:
    """`dim` with symbols in place of the parts that call functions. No such part is negative."""

    def replaced(atom: Atom) -> Dim:
        whole = _single(atom)
        if not atom.has_call:
            return whole
        if provably_at_most(0, whole):
            return symbol_for(whole)
        if isinstance(atom, Operation):
            return atom.with_operands(*(without_calls(x, symbol_for) for x in atom.operands))
        return symbol_for(maximum(whole, 0)) - symbol_for(maximum(-whole, 0))

    return _with_atoms(dim, replaced) if has_calls(dim) else dim


def _with_atoms(dim: Dim, replaced: Callable[[Atom], Dim]) -> Dim:
    return sum(math.prod(map(replaced, monomial), start=n) for monomial, n in terms_of(dim))


def evaluate(dim: Dim, sizes: Sizes) -> int:
    return dim if isinstance(dim, int) else Evaluator(sizes)(dim)


class Evaluator:
    """Evaluates many dimensions at one set of sizes, and each atom only once."""

    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes
        self._atoms: dict[Atom, int] = {}

    def __call__(self, dim: Dim) -> int:
        if isinstance(dim, int):
            return dim
        total, known = 0, self._atoms
        for monomial, term in dim.terms:
            for atom in monomial:
                if atom not in known:
                    known[atom] = self._atom(atom)
                term *= known[atom]
            total += term
        return total

    def _atom(self, atom: Atom) -> int:
        if isinstance(atom, Symbol):
            assert atom.name in self._sizes, f"{atom.text} has no size"
            return self._sizes[atom.name]
        assert isinstance(atom, Operation | Call)
        value = atom.with_operands(*map(self, atom.operands))
        assert isinstance(value, int)
        return value


def free_symbols(*dims: Dim) -> set[str]:
    names: set[str] = set()
    for dim in dims:
        if isinstance(dim, Expr):
            names |= dim._symbols
    return names


def bounds(dim: Dim) -> tuple[float, float]:
    """An interval that holds every value of `dim`. Its ends are integers or infinite."""
    low: float = 0
    high: float = 0
    for monomial, coefficient in terms_of(dim):
        ends: list[float] = [coefficient]
        for atom in monomial:
            ends = [a * b if a and b else 0 for a in ends for b in _atom_bounds(atom)]
            ends = [min(ends), max(ends)]
        low, high = low + ends[0], high + ends[-1]
    return low, high


@_remembered
def provably_at_most(a: Dim, b: Dim) -> bool:
    """Whether `a <= b` at all sizes. False means "not proven"."""
    return _provably_natural(b - a, iter(range(_MOST_SPLITS)))


def _provably_natural(dim: Dim, splits: Iterator[int]) -> bool:
    """Whether it is never negative. Each split into two cases takes an item of `splits`."""
    if isinstance(dim, int):
        return dim >= 0
    low, high = bounds(dim)
    if low >= 0 or high < 0:
        return low >= 0
    for monomial, coefficient in dim.terms:
        match monomial:
            case (Operation(operator="min" | "max") as atom,) if next(splits, None) is not None:
                # A minimum is at most either of its arguments, and at least the lesser of both.
                rest = dim - coefficient * _single(atom)
                cases = (
                    _provably_natural(rest + coefficient * x, splits) for x in (atom.lhs, atom.rhs)
                )
                return any(cases) if (atom.operator == "max") == (coefficient > 0) else all(cases)
            case (Operation(operator="//", rhs=int(divisor)) as atom,) if (
                coefficient % divisor == 0 and next(splits, None) is not None
            ):
                # Rounding down to a multiple takes off less than the divisor.
                least = atom.lhs - (divisor - 1 if coefficient > 0 else 0)
                rest = dim - coefficient * _single(atom)
                if _provably_natural(rest + coefficient // divisor * least, splits):
                    return True
    return False


@_remembered
def _atom_bounds(atom: Atom) -> tuple[float, float]:
    if isinstance(atom, Call):
        keeps_sign = FUNCTIONS[atom.function].keeps_sign
        is_natural = keeps_sign and all(provably_at_most(0, x) for x in atom.operands)
        return 0 if is_natural else -math.inf, math.inf
    if not isinstance(atom, Operation):
        return 0, math.inf
    (low, high), (rhs_low, rhs_high) = bounds(atom.lhs), bounds(atom.rhs)
    match atom.operator:
        case "min":
            return min(low, rhs_low), min(high, rhs_high)
        case "max":
            return max(low, rhs_low), max(high, rhs_high)
        case "%" if rhs_low >= 0:
            return 0, max(rhs_high - 1, 0)
        case "//" if isinstance(atom.rhs, int):
            low, high = (end if math.isinf(end) else end // atom.rhs for end in (low, high))
            return low, high
        case "//" if low >= 0 and rhs_low >= 0:
            return 0, high
    return -math.inf, math.inf


def _is_below(dim: Dim, limit: Dim) -> bool:
    return provably_at_most(0, dim) and provably_at_most(dim + 1, limit)


@_remembered
def _long_division(dividend: Dim, divisor: Dim) -> tuple[Dim, Dim]:
    """`(q, r)` with `dividend == q * divisor + r`, taking into `q` all that divides evenly."""
    lead, lead_coefficient = terms_of(divisor)[0]
    quotient: Dim = 0
    remainder: Dim = 0
    while terms := terms_of(dividend):
        monomial, coefficient = terms[0]
        factors = Counter(monomial)
        factors.subtract(lead)
        divides = min(factors.values(), default=0) >= 0
        if divides and coefficient % lead_coefficient == 0:
            step = _sum([(tuple(factors.elements()), coefficient // lead_coefficient)])
            quotient, dividend = quotient + step, dividend - step * divisor
        else:
            term = _sum(terms[:1])
            if isinstance(term, int) and isinstance(divisor, int):
                return quotient + term // divisor, remainder + term % divisor
            remainder, dividend = remainder + term, dividend - term
    return quotient, remainder


def _nesting_of(dim: Dim) -> int:
    return max((atom.nesting for atom in _atoms_of(dim)), default=0)


def _atoms_of(dim: Dim) -> Iterator[Atom]:
    return (atom for monomial, _ in terms_of(dim) for atom in monomial)


def _text(atom: Atom) -> str:
    return atom.text


@_remembered
def _add(a: Dim, b: Dim) -> Dim:
    return _sum([*terms_of(a), *terms_of(b)])


@_remembered
def _multiply(a: Dim, b: Dim) -> Dim:
    if isinstance(a, Expr) and isinstance(b, Expr):
        degree = len(a.terms[0][0]) + len(b.terms[0][0])
        if degree > _HIGHEST_DEGREE or len(a.terms) * len(b.terms) > _MOST_TERMS:
            raise _too_intricate(a, b)
    return _sum(
        (tuple(sorted(left + right, key=_text)), m * n)
        for left, m in terms_of(a)
        for right, n in terms_of(b)
    )


def _sum(terms: Iterable[Term]) -> Dim:
    coefficients: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        coefficients[monomial] = coefficients.get(monomial, 0) + coefficient
    kept = [term for term in coefficients.items() if term[1]]
    if not any(monomial for monomial, _ in kept):
        return kept[0][1] if kept else 0
    # Graded lexicographic order, which long division needs in order to end.
    kept.sort(key=lambda term: (-len(term[0]), [atom.text for atom in term[0]]))
    return Expr(tuple(kept))


def _single(atom: Atom) -> Expr:
    return Expr((((atom,), 1),))


def _sole_atom(dim: Dim) -> Atom | None:
    match terms_of(dim):
        case (((atom,), 1),):
            return atom
    return None


def _operation(operator: Operator, *operands: Dim) -> Expr:
    return _single(Operation(operator, *operands))


def _json_string(text: str) -> str:
    if text.isascii() and text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    import json  # Slow to import, and few names need escapes.

    return json.dumps(text)


def _too_intricate(*dims: Dim) -> GlowError:
    names = ", ".join(sorted(free_symbols(*dims)))
    problem = f"a size has become too intricate an expression of {names}"
    return TooIntricate(problem, hint="export the model with fixed sizes for these")
