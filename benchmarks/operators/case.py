"""A model of one node, as data. Its operands are drawn only when it is built."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from benchmarks.engines import Feeds

MICROSOFT, ML = "com.microsoft", "ai.onnx.ml"
IMAGE, TOKENS = (1, 64, 128, 128), (1, 512, 768)
f16, f32, f64 = np.float16, np.float32, np.float64
u8, i8, i32, i64 = np.uint8, np.int8, np.int32, np.int64


@dataclass(frozen=True)
class Operand:
    draw: Callable[[np.random.Generator], np.ndarray]
    is_initializer: bool = False

    def then(self, function: Callable[[np.ndarray], np.ndarray]) -> "Operand":
        return replace(self, draw=lambda random: function(self.draw(random)))


def normal(*shape: int, dtype: DTypeLike = f32) -> Operand:
    return Operand(lambda random: random.standard_normal(shape, f32).astype(dtype))


def uniform(*shape: int, low: float = 0, high: float = 1, dtype: DTypeLike = f32) -> Operand:
    return Operand(lambda random: random.uniform(low, high, shape).astype(dtype))


def integers(high: int, *shape: int, low: int = 0, dtype: DTypeLike = i64) -> Operand:
    return Operand(lambda random: random.integers(low, high, shape).astype(dtype))


def bools(*shape: int, density: float = 0.5) -> Operand:
    return Operand(lambda random: random.random(shape) < density)


def boxes(*shape: int) -> Operand:
    """Two corners each, within an image of 700 by 700."""

    def draw(random: np.random.Generator) -> np.ndarray:
        corners, sizes = random.uniform(0, 600, (*shape, 2)), random.uniform(10, 100, (*shape, 2))
        return np.concatenate([corners, corners + sizes], -1).astype(f32)

    return Operand(draw)


def fixed(operand: Operand) -> Operand:
    return replace(operand, is_initializer=True)


def weights(*shape: int, dtype: DTypeLike = f32) -> Operand:
    return fixed(normal(*shape).then(lambda x: (0.05 * x).astype(dtype)))


def fed(value: ArrayLike, dtype: DTypeLike = f32) -> Operand:
    return Operand(lambda random: np.asarray(value, dtype))


def constant(value: ArrayLike, dtype: DTypeLike = f32) -> Operand:
    return fixed(fed(value, dtype))


def ints(*values: int) -> Operand:
    return constant(values, i64)


@dataclass(frozen=True)
class Case:
    operator: str  # After its domain and a dot, unless that is ONNX's own.
    operands: Sequence[Operand | None]
    attributes: Mapping[str, object]
    results: int
    opset: int

    def build(self) -> tuple[onnx.ModelProto, Feeds]:
        random = np.random.default_rng(0)
        names = [f"x{i}" if operand else "" for i, operand in enumerate(self.operands)]
        feeds, initializers = {}, []
        for name, operand in zip(names, self.operands, strict=True):
            if operand and operand.is_initializer:
                initializers.append(numpy_helper.from_array(operand.draw(random), name))
            elif operand:
                feeds[name] = operand.draw(random)
        inputs = [_value_info(name, x) for name, x in feeds.items()]
        results = [f"y{i}" for i in range(self.results)]
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        domain, _, kind = self.operator.rpartition(".")
        node = helper.make_node(kind, names, results, domain=domain, **self.attributes)
        graph = helper.make_graph([node], kind, inputs, outputs, initializers)
        versions = {"": self.opset, MICROSOFT: 1, ML: 5 if kind == "TreeEnsemble" else 3}
        opsets = [helper.make_opsetid(*each) for each in versions.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def _value_info(name: str, x: np.ndarray | list[np.ndarray]) -> onnx.ValueInfoProto:
    if isinstance(x, list):
        element = _value_info(name, x[0]).type
        return helper.make_value_info(name, helper.make_sequence_type_proto(element))
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)


def op(
    operator: str,
    *operands: Operand | None,
    results: int = 1,
    opset: int = 21,
    **attributes: object,
) -> Case:
    return Case(operator, operands, attributes, results, opset)


def contrib(operator: str, *operands: Operand | None, **attributes: object) -> Case:
    return op(f"{MICROSOFT}.{operator}", *operands, **attributes)
