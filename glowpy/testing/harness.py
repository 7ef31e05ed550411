"""Turns a row of a table into a one-instruction function, its inputs and the right answer."""

import importlib
import pkgutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

from glowpy import ir
from glowpy.testing import cases

FLOATS = ("float32", "float64", "float16", "bfloat16")
INDICES = ("int32", "int64")
INTEGERS = (*INDICES, "uint8", "int8", "uint64")
QUANTIZED = ("int8q", "uint8q", "int16q", "int32q")
REAL = FLOATS + QUANTIZED
NUMERIC = FLOATS + INTEGERS + QUANTIZED
# One kind of each size, for instructions that only move data.
STORAGE = ("bool", "float16", "float32", "int64", "complex128", "int8q")

# Relative to the largest finite magnitude in the answer. For 16-bit floats it is one rounding.
TOLERANCES = {"float64": 1e-12, "float32": 2e-6, "float16": 2**-10, "bfloat16": 2**-7}


@dataclass(frozen=True)
class Tensor:
    """An operand, or an expected result, exactly as it is stored."""

    type: ir.TensorType
    data: np.ndarray

    @property
    def real(self):
        """What an oracle computes with: float64 for floats and quantized kinds."""
        if self.type.kind.is_quantized:
            return self.type.scale * (self.data.astype(np.float64) - self.type.offset)
        return self.data.astype(np.float64) if self.type.kind.is_float else self.data


@dataclass(frozen=True)
class Draw:
    """Random values, or the ones given, in the row's kind or in one of their own."""

    shape: tuple = ()
    kind: str | None = None
    low: float = -4
    high: float = 4
    values: object = None


@dataclass(frozen=True)
class Case:
    """One row. It runs once for each of `kinds`.

    `inputs` maps operands to a shape, a `Draw`, an array, a `Tensor`, a function of the kind that
    gives one of those, or a list of them. `oracle` gets their real values in that order. It returns
    the results in operand order, each as an array of real values or as a `Tensor`.
    """

    op: str
    inputs: dict
    oracle: Callable
    members: dict = field(default_factory=dict)
    kinds: tuple = ("float32",)
    result_kinds: dict = field(default_factory=dict)
    """For results that are not of the row's kind."""
    same_scale: bool = False
    """All quantized operands share one scale and offset."""
    free_shapes: tuple = ()
    free_kinds: tuple = ()
    """Operands that may take another shape, or kind, while all the others stay as they are."""
    label: str = ""

    @property
    def name(self):
        return "-".join(filter(None, (self.op, self.label)))


def all_cases():
    modules = (info.name for info in pkgutil.iter_modules(cases.__path__))
    return [
        c for name in modules for c in importlib.import_module(f"{cases.__name__}.{name}").CASES
    ]


class Sample:
    """A row in one kind."""

    def __init__(self, case, kind):
        self.case, self.kind = case, kind
        self.op = ir.INSTRUCTIONS[case.op]
        self._random = np.random.default_rng(zlib.crc32(f"{case.op} {case.label} {kind}".encode()))
        self.inputs = {name: self._draw(given) for name, given in case.inputs.items()}
        with np.errstate(all="ignore"):
            answers = case.oracle(*(_each(lambda t: t.real, held) for held in self.inputs.values()))
        written = [f.attribute for f in self.op.operand_fields if f.is_written and not f.scratch]
        self.answers = dict(
            zip(written, answers if isinstance(answers, tuple) else [answers], strict=True)
        )
        self.result_types = {name: self._result_types(name) for name in written}

    def function(self, altered=None):
        """The instruction alone. `altered` maps operands to a function that changes their types."""
        function = ir.Function(self.op.mnemonic)
        b, operands = ir.Builder(function), {}

        def declare(method, name, types):
            change = (altered or {}).get(name, lambda type: type)
            named = _named(f"{method.__name__}.{name}", types)
            values = [method(key, change(type)) for key, type in named.items()]
            return values if isinstance(types, list) else values[0]

        for name, held in self.inputs.items():
            operands[name] = declare(b.input, name, _each(lambda t: t.type, held))
        for name, types in self.result_types.items():
            result = declare(b.output, name, types)
            if name in operands:
                b.copy(result, operands[name])
            operands[name] = result
        for scratch in (f.attribute for f in self.op.operand_fields if f.scratch):
            operands[scratch] = None
        b._build(self.op, "", **operands, **self.case.members)
        return function

    @property
    def feeds(self):
        named = (_named(f"input.{name}", held) for name, held in self.inputs.items())
        return {key: tensor.data for tensors in named for key, tensor in tensors.items()}

    def check(self, outputs):
        for name, answer in self.answers.items():
            types = _named(f"output.{name}", self.result_types[name])
            for key, expected in _named(f"output.{name}", answer).items():
                assert_matches(outputs[key], expected, types[key])

    def _draw(self, given):
        if isinstance(given, list):
            return [self._draw(item) for item in given]
        if callable(given):
            return self._draw(given(self.kind))
        if isinstance(given, np.ndarray):
            return Tensor(ir.TensorType(given.dtype, given.shape), given)
        if isinstance(given, Tensor):
            return given
        draw = given if isinstance(given, Draw) else Draw(given)
        kind = ir.ElemKind.of(draw.kind or self.kind)
        if draw.values is not None:
            values = np.asarray(draw.values)
        elif kind is ir.ElemKind.BOOL:
            values = self._random.integers(2, size=draw.shape)
        elif kind.is_integer:
            low = max(draw.low * 5, np.iinfo(kind.dtype).min)
            values = self._random.integers(low, draw.high * 5, draw.shape)
        else:
            values = self._random.uniform(draw.low, draw.high, draw.shape)
        type = self._type_for(kind, values)
        return Tensor(type, stored(values, type))

    def _result_types(self, name):
        if name in self.inputs:
            return self.inputs[name].type
        kind = ir.ElemKind.of(self.case.result_kinds.get(name, self.kind))
        return _each(
            lambda a: a.type if isinstance(a, Tensor) else self._type_for(kind, a),
            self.answers[name],
        )

    def _type_for(self, kind, values):
        if not kind.is_quantized:
            return ir.TensorType(kind, np.shape(values))
        limits = np.iinfo(kind.dtype)
        middle, steps = (limits.min + limits.max + 1) // 2, min(limits.max - limits.min, 60000)
        if self.case.same_scale:
            return ir.TensorType(kind, np.shape(values), 9 / steps, middle + 3)
        # A little too narrow at times, so that some values saturate.
        scale = _magnitude(values) * self._random.uniform(1.8, 2.4) / steps
        return ir.TensorType(kind, np.shape(values), scale, middle + self._random.integers(-9, 9))


def stored(values, type):
    """Real values as the type stores them."""
    values = np.asarray(values)
    if type.kind.is_quantized:
        limits = np.iinfo(type.dtype)
        steps = np.nan_to_num(np.rint(values / type.scale), nan=0, posinf=np.inf, neginf=-np.inf)
        values = np.clip(steps + type.offset, limits.min, limits.max)
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(type.dtype)


def assert_matches(actual, expected, type):
    np.testing.assert_equal((actual.dtype, actual.shape), (type.dtype, type.shape))
    if isinstance(expected, Tensor):
        np.testing.assert_array_equal(actual, expected.data)
    elif type.kind.is_quantized:
        # A value within a hair of a tie may round either way.
        low, high = (stored(expected + nudge * type.scale, type) for nudge in (-1e-2, 1e-2))
        np.testing.assert_array_equal(actual, np.clip(actual, low, high))
    elif type.kind.is_float:
        overflows = np.abs(expected) > float(ml_dtypes.finfo(type.dtype).max)
        expected = np.where(overflows, stored(expected, type).astype(np.float64), expected)
        bound = TOLERANCES[str(type.kind)] * _magnitude(expected)
        np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=0, atol=bound)
    else:
        np.testing.assert_array_equal(actual, stored(expected, type))


def _magnitude(values):
    values = np.asarray(values, np.float64)
    return float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0


def _each(function, held):
    return [function(item) for item in held] if isinstance(held, list) else function(held)


def _named(name, held):
    if isinstance(held, list):
        return {f"{name}.{number}": item for number, item in enumerate(held)}
    return {name: held}
