"""An ONNX graph that is being drawn, with what it takes to feed it."""

import math
import random
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import count

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 21
_FEW_CALLS, _MANY_CALLS = 3, 16
# Around the widths of vectors, tiles and blocks.
SMALL = (1, 1, 2, 2, 3, 4, 5)
WIDE = (1, 2, 3, 7, 8, 15, 16, 17, 31, 32, 33, 48, 64, 65, 95, 96, 97, 130, 200)


@dataclass(frozen=True)
class Case:
    model: onnx.ModelProto
    calls: list[dict[str, np.ndarray]]


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple
    """Numbers, names of symbols, and None where a size is neither."""
    dtype: np.dtype
    is_sequence: bool = False
    """Of tensors that have this shape and dtype."""

    @property
    def rank(self):
        return len(self.shape)

    @property
    def type(self):
        tensor = helper.make_tensor_type_proto(
            helper.np_dtype_to_tensor_dtype(self.dtype), self.shape
        )
        return helper.make_sequence_type_proto(tensor) if self.is_sequence else tensor

    @property
    def unsized(self):
        """How a graph declares it, if it tells only the rank."""
        return helper.make_value_info(self.name, replace(self, shape=(None,) * self.rank).type)


def normal(generator, shape, call):
    return generator.standard_normal(shape)


def between(low, high):
    """Fills a tensor with integers from `low` to `high`."""
    return lambda generator, shape, call: generator.integers(low, high + 1, shape)


class Sketch(random.Random):
    """Every choice follows from the seed."""

    def __init__(self, seed):
        super().__init__(seed)
        self.computed, self.outputs = [], []
        self.calls = _FEW_CALLS
        self.depth = 0
        """How many branches and loops lie around what is being drawn."""
        self.has_steps = False
        self._names = (f"t{number}" for number in count())
        self._generator = np.random.default_rng(seed)
        self._graph = helper.make_graph([], f"seed_{seed}", [], [])
        self._nodes = self._graph.node
        self._feeds, self._sizes, self._constants = {}, {}, {}
        self._symbolic_share = self.choice((0, 0, 0.3, 0.7))
        self._renamed_share = self.choice((0, 0, 0.15, 0.5))
        self._empty_share = self.choice((0, 0, 0, 0.1))
        self._misnamed_share = self._undeclared_share = 0

    def plan_many_calls(self):
        """Before anything is drawn. Sizes then vary more, and are declared less truly."""
        self.calls = _MANY_CALLS
        self._symbolic_share = self.choice((0.3, 0.7))
        self._misnamed_share = self.choice((0, 0, 0.5))
        self._undeclared_share = self.choice((0, 0, 0.5, 1))

    def chance(self, probability):
        return self.random() < probability

    def size(self, choices=SMALL, static=False):
        """One of the choices, now and then zero, or a symbol that is another on each call."""
        sizes = [
            0 if self.chance(self._empty_share) else self.choice(choices) for _ in range(self.calls)
        ]
        if static or not self.chance(self._symbolic_share):
            return sizes[0]
        return self.symbol(sizes)

    def symbol(self, sizes):
        """One that has these sizes, call by call."""
        self._sizes[name := f"n{len(self._sizes)}"] = sizes
        return name

    def size_in(self, call, size):
        return self._sizes[size][call] if isinstance(size, str) else size

    def permutation(self, rank):
        return self.sample(range(rank), rank)

    def repeating(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.randint(0, len(shape)) :] if self.chance(0.4) else shape
        return tuple(1 if size is None or self.chance(0.35) else size for size in kept)

    def input(self, shape, dtype=np.float32, fill=normal):
        tensor = Tensor(f"x{len(self._feeds)}", tuple(shape), np.dtype(dtype))
        declared = [self._declared(size, f"{tensor.name}_{n}") for n, size in enumerate(shape)]
        is_undeclared = self._undeclared_share and self.chance(self._undeclared_share)
        type = replace(tensor, shape=None if is_undeclared else declared).type
        self._graph.input.append(helper.make_value_info(tensor.name, type))
        shapes = ([self.size_in(call, size) for size in shape] for call in range(self.calls))
        self._feeds[tensor.name] = [
            np.array(fill(self._generator, shape, call), dtype) for call, shape in enumerate(shapes)
        ]
        return tensor

    def _declared(self, size, own_name):
        """An exporter may not know that two sizes are equal, or that they are not."""
        if self._misnamed_share and isinstance(size, str) and self.chance(self._misnamed_share):
            return "shared"
        return own_name if self.chance(self._renamed_share) else size

    def constant(self, data, dtype=np.float32):
        data, name = np.array(data, dtype), f"c{len(self._constants)}"
        self._constants[name] = numpy_helper.from_array(data, name)
        return Tensor(name, data.shape, data.dtype)

    def integers(self, data):
        return self.constant(data, np.int64)

    def operand(self, shape, dtype=np.float32, fill=normal, constant=0.5):
        """An input, or a constant with this probability if the shape is static."""
        if all(isinstance(size, int) for size in shape) and self.chance(constant):
            return self.constant(fill(self._generator, shape, 0), dtype)
        return self.input(shape, dtype, fill)

    def op(self, kind, *operands, shape=None, **attributes):
        """Adds a node. Now and then its result is an output too, which must stop many a fusion."""
        name, given = next(self._names), [each for each in operands if each]
        names = [each.name if each else "" for each in operands]
        self._nodes.append(node := helper.make_node(kind, names, [name], **attributes))
        inferred = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(kind, OPSET),
            node,
            {each.name: each.type for each in given},
            {
                each.name: self._constants[each.name]
                for each in given
                if each.name in self._constants
            },
        )[name].tensor_type
        if shape is None:
            shape = [
                size.dim_value if size.HasField("dim_value") else size.dim_param or None
                for size in inferred.shape.dim
            ]
            # A window that is larger than its image, which ONNX Runtime will refuse.
            shape = [max(size, 0) if isinstance(size, int) else size for size in shape]
        result = Tensor(name, tuple(shape), helper.tensor_dtype_to_np_dtype(inferred.elem_type))
        self.computed.append(result)
        if self.chance(0.025) and not self.depth:
            self.outputs.append(result)
        return result

    def like(self, tensor, **changes):
        """A new name for a body's input, or for a result of `step`."""
        return replace(tensor, name=next(self._names), **changes)

    def step(self, kind, operands, results, **attributes):
        """Adds a node whose results will be like these, and returns them."""
        results, self.has_steps = list(map(self.like, results)), True
        names = ([each.name if each else "" for each in side] for side in (operands, results))
        self._nodes.append(helper.make_node(kind, *names, **attributes))
        return results

    def subgraph(self, inputs, draw):
        """A branch or a body, and its results. `draw` makes those of the inputs."""
        graph = helper.make_graph([], next(self._names), [each.unsized for each in inputs], [])
        with self._inside(graph):
            results = [self.step("Identity", [x], [x])[0] for x in draw(*inputs)]
        graph.output.extend(each.unsized for each in results)
        return graph, results

    @contextmanager
    def _inside(self, graph):
        outer = self._nodes, self.computed, self.depth
        self._nodes, self.computed, self.depth = graph.node, [*self.computed], self.depth + 1
        yield
        self._nodes, self.computed, self.depth = outer

    def transpose(self, x, perm):
        return self.op("Transpose", x, perm=list(perm))

    def reshape(self, x, shape):
        """A size may be a tuple of factors."""
        target, known = self._target(shape)
        return self.op("Reshape", x, target, shape=known, allowzero=1)

    def expand(self, x, shape):
        target, known = self._target(shape)
        return self.op("Expand", x, target, shape=known)

    def _target(self, shape):
        """The shape as a tensor, computed as an exporter would, and as far as it is known."""
        products = [size if isinstance(size, tuple) else (size,) for size in shape]
        known = list(map(product_of, products))
        if all(isinstance(size, int) for size in known):
            return self.integers(known), known
        parts = (
            reduce(lambda a, b: self.op("Mul", a, b), map(self._measured, factors or (1,)))
            for factors in products
        )
        return self.op("Concat", *parts, axis=0), known

    def _measured(self, size):
        if isinstance(size, int):
            return self.integers([size])
        return self.op("Shape", self.input([size]))

    def finished(self):
        graph = self._graph
        graph.initializer.extend(self._constants.values())
        graph.output.extend(tensor.unsized for tensor in dict.fromkeys(self.outputs))
        model = helper.make_model(
            graph, ir_version=10, opset_imports=[helper.make_opsetid("", OPSET)]
        )
        calls = range(self.calls if self._sizes or self.calls == _MANY_CALLS else 1)
        return Case(model, [{name: a[call] for name, a in self._feeds.items()} for call in calls])


def product_of(factors):
    factors = [factor for factor in factors if factor != 1]
    if all(isinstance(factor, int) for factor in factors):
        return math.prod(factors)
    return factors[0] if len(factors) == 1 else None
