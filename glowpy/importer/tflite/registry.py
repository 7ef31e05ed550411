"""The supported operators, by the schema's names for them.

    @imports("LEAKY_RELU")
    def leaky_relu(g: TfliteBuilder, x: Value, *, alpha: float = 0.0) -> Value: ...

Positional parameters are the operator's inputs, as `glowpy.importer.staging.signatures` describes.
Keywords are its options in snake case, with enumerations by name, and a window's `strides`,
`dilations` and `kernels` as tuples. `kind` receives the name of the first output's element type.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from glowpy.importer.staging.nodes import Node
from glowpy.importer.staging.signatures import Operator, Parameter
from glowpy.importer.staging.splitting import Dialect
from glowpy.importer.staging.stager import step_maker

F = TypeVar("F", bound=Callable[..., Any])


class TfliteOperator(Operator):
    def __init__(
        self,
        function: Callable[..., Any],
        as_stored: bool = False,
        by_place: bool = False,
        has_weights: bool = False,
        states: Sequence[int] = (),
        **options: Any,
    ) -> None:
        super().__init__(function, **options)
        self.as_stored = as_stored
        """Whether it takes quantized inputs as they are. Otherwise they arrive dequantized."""
        self.by_place = by_place
        """Whether it has no positional parameters, and asks the builder for its inputs."""
        self.has_weights = has_weights
        """Whether dynamic-range quantization applies to it."""
        self.states = states
        """The inputs that are variables. It returns their new values after its outputs."""

    def inputs(self, node: Node) -> list[tuple[str, Parameter]]:
        return [] if self.by_place else super().inputs(node)


OPERATORS: dict[str, TfliteOperator] = {}


def imports(*op_types: str, **options: Any) -> Callable[[F], F]:
    """Decorator: the function builds these operators. The options are `TfliteOperator`'s."""

    def register(function: F) -> F:
        OPERATORS.update(dict.fromkeys(op_types, TfliteOperator(function, **options)))
        return function

    return register


def imports_step(op_type: str) -> Callable[[F], F]:
    """Decorator for an operator that becomes a step. Its inputs arrive by name, after its place."""
    return lambda function: imports(op_type, make_step=step_maker(function))(function)


def imports_table(table: Mapping[str, object], **options: Any) -> Callable[[F], F]:
    """Decorator for a family of operators. The function first takes its entry in the table."""

    def register(function: F) -> F:
        for op_type, entry in table.items():
            imports(op_type, **options)(partial(function, entry))
        return function

    return register


_SHAPE_ARITHMETIC = {
    *("glowpy.Identity", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "CONCATENATION", "PACK"),
    *("ADD", "SUB", "MUL", "DIV", "NEG"),
}
_FED_ARITHMETIC = {
    *_SHAPE_ARITHMETIC,
    *("UNPACK", "FLOOR", "CEIL", "ROUND", "ABS", "MINIMUM", "MAXIMUM", "SQRT", "SQUARE"),
}
_FOLLOWED = {
    *_FED_ARITHMETIC,
    *("TRANSPOSE", "SPLIT", "SPLIT_V", "BROADCAST_TO", "TILE", "FILL", "ADD_N"),
    *("FLOOR_DIV", "FLOOR_MOD", "POW", "EXP", "LOG", "RELU", "SELECT", "SELECT_V2"),
    *("LOGICAL_NOT", "LOGICAL_AND", "LOGICAL_OR"),
    *("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"),
    *("SUM", "REDUCE_PROD", "REDUCE_MIN", "REDUCE_MAX", "BROADCAST_ARGS"),
}


def _is_followed(node: Node, unknown: list[str], is_fed: bool) -> bool:
    if node.op_type in ("GATHER", "SLICE", "STRIDED_SLICE", "UNSORTED_SEGMENT_PROD"):
        return unknown == [node.inputs[0]]
    if node.op_type == "CAST":
        return node.attributes["kind"] in ("float32", "float64", "int32", "int64")
    return node.op_type in (_FED_ARITHMETIC if is_fed else _FOLLOWED)


TFLITE = Dialect(lambda node: OPERATORS[node.op_type], _SHAPE_ARITHMETIC, _is_followed)
