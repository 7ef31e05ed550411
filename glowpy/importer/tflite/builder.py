"""The builder that the importers of TFLite's operators are given.

In the file, quantization belongs to tensors. Here an operator computes on floats, between a
dequantization of each input and a quantization of each output. The graph passes turn that into
integer kernels, as they do for ONNX.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from glowpy.compiler.guards import ShapeEnv
from glowpy.errors import GlowError
from glowpy.graph.graph import Graph
from glowpy.graph.passes.folding import Evaluator
from glowpy.importer.decompositions.quantization import along, dequantize, quantize
from glowpy.importer.staging.builder import SourceBuilder
from glowpy.importer.staging.nodes import Node
from glowpy.importer.tflite.registry import OPERATORS, TFLITE, TfliteOperator
from glowpy.importer.tflite.tensors import Quantization, Tensor
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind


class TfliteBuilder(SourceBuilder):
    dialect = TFLITE

    def __init__(
        self,
        graph: Graph,
        env: ShapeEnv,
        constants: Mapping[str, Array],
        evaluate: Evaluator,
        declared: Mapping[str, Tensor],
        variables: Mapping[str, Array],
    ) -> None:
        super().__init__(graph, env, constants, evaluate)
        self._declared = declared
        self.variables = variables
        """What each starts as."""

    @property
    def operator(self) -> TfliteOperator:
        return OPERATORS[self.node.op_type]

    def input_tensor(self, place: int) -> Tensor:
        """What the file says of one of the node's inputs."""
        if not any(self.node.inputs[place : place + 1]):
            raise GlowError(f"its input {place} is missing")
        return self._declared[self.node.inputs[place]]

    def real_input(self, place: int) -> Value:
        """Dequantized by its own parameters, even if its integers are wide."""
        tensor = self.input_tensor(place)
        return self._real(self.tensor(self.node.inputs[place]), tensor)

    def optional_input(self, place: int) -> Value | None:
        return self.real_input(place) if any(self.node.inputs[place : place + 1]) else None

    @property
    def output_tensor(self) -> Tensor:
        return self._declared[self.node.outputs[0]]

    def dequantized(self, x: Value, quantization: Quantization | None) -> Value:
        if quantization is None:
            return x
        if x.type.kind is ElemKind.INT64:  # The bias of 16-bit activations.
            scale = self.adopt("scale", quantization.scale)
            along_axis = along(self, scale, x.shape, quantization.axis)
            return self.multiply(self.cast(x, ElemKind.FLOAT32), along_axis)
        return dequantize(self, x, *self._parameters_of(quantization), *quantization[2:])

    def stored(self, x: Value, tensor: Tensor) -> Value:
        """As the tensor holds it. Integers are taken to be quantized already."""
        if (quantization := tensor.quantization) is None or not x.type.kind.is_float:
            return self.cast(x, tensor.kind)
        real, (scale, zero_point) = (
            self.cast(x, ElemKind.FLOAT32),
            self._parameters_of(quantization),
        )
        if tensor.kind.bits <= 16:
            return quantize(self, real, scale, zero_point, tensor.kind, *quantization[2:])
        # The instruction gives no wide integers, which only a model's last step asks for.
        steps = self.element_round(self.divide(real, self.reshape(scale, ())))
        return self.add(self.cast(steps, tensor.kind), int(quantization.zero_point.flat[0]))

    def rounded(self, x: Value, tensor: Tensor) -> Value:
        """A float that has passed through the tensor."""
        return self.dequantized(self.stored(x, tensor), tensor.quantization)

    def bias(self, given: Value | None, filters: Value, places: Sequence[int] = (0, 1)) -> Value:
        """For a layer whose filters lie on their first axis. Integers count in steps of its sums.

        `places` are those of the node's inputs that are multiplied. As in LiteRT, their scales
        decide, and not the bias's own.
        """
        if given is None:
            return self.splat(filters.type.with_shape(filters.shape[:1]), value=0)
        given = self.reshape(given, [given.type.size])
        left, right = (self.input_tensor(place).quantization for place in places)
        if given.type.kind.is_float:
            return self.cast(given, filters.type.kind)
        if left is None or right is None:
            return given
        if left.scale.size > 1 or right.block_size:
            raise GlowError("an integer bias needs one scale for each filter, or one for all")
        return self.dequantized(given, Quantization(left.scale * right.scale, np.zeros(1)))

    def _parameters_of(self, quantization: Quantization) -> tuple[Value, Value | None]:
        scale, zero_point, *_ = quantization
        shift = self.adopt("zero_point", zero_point) if zero_point.any() else None
        return self.adopt("scale", scale), shift

    def _operand(self, name: str) -> Value:
        """Wide integers stay, since they are indices or biases."""
        value, tensor = self.tensor(name), self._declared.get(name)
        if tensor is None or self.operator.as_stored or value.type.kind.bits > 16:
            return value
        return self._real(value, tensor)

    def _real(self, x: Value, tensor: Tensor) -> Value:
        """Old files declare the int8 weights of a float layer to be uint8."""
        quantization = tensor.quantization
        is_of_floats = self.operator.has_weights and self.output_tensor.kind.is_float
        if is_of_floats and quantization and x.type.kind is ElemKind.UINT8 and x.data is not None:
            x = self.adopt(x.name, x.data.view(np.int8))
            quantization = quantization._replace(zero_point=np.zeros(1))
        return self.dequantized(x, quantization)

    def _call_operator(self, node: Node) -> Sequence[Value]:
        built = super()._call_operator(node)
        results = [built] if isinstance(built, Value) else built or ()
        return [
            self.stored(value, self._declared[name]) if name in self._declared else value
            for name, value in zip(node.outputs, results, strict=False)
        ]
