"""Which of ONNX's operators a shape can be followed through, so that no stage need end there."""

from __future__ import annotations

from glowpy.importer.onnx.registry import operator_of
from glowpy.importer.staging.nodes import Node
from glowpy.importer.staging.splitting import Dialect

_SHAPE_ARITHMETIC = {
    *("Identity", "Reshape", "Squeeze", "Unsqueeze", "Concat"),
    *("Add", "Sub", "Mul", "Div", "Neg"),
}
_FED_ARITHMETIC = {
    *_SHAPE_ARITHMETIC,
    *("Cast", "Gather", "Slice", "Floor", "Ceil", "Round", "Abs", "Min", "Max", "Clip"),
    *("Reciprocal", "Sqrt"),
}
_FOLLOWED = {
    *_FED_ARITHMETIC,
    *("CastLike", "Flatten", "Transpose", "Split", "Expand", "Tile", "ConstantOfShape"),
    *("Mod", "Pow", "Exp", "Log", "Relu", "Sum", "Mean", "Where", "Not", "And", "Or", "Xor"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
    *("ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax"),
}
# ONNX's numbers for float32, int32, int64 and float64, and for bool.
_FOLLOWED_TYPES, _BOOL = (1, 6, 7, 11), 9


def _is_followed(node: Node, unknown: list[str], is_fed: bool) -> bool:
    if node.op_type in ("Gather", "Slice"):
        return unknown == [node.inputs[0]]
    if node.op_type == "Cast":
        return (to := node.attributes.get("to")) in _FOLLOWED_TYPES or (to == _BOOL and not is_fed)
    return node.op_type in (_FED_ARITHMETIC if is_fed else _FOLLOWED)


ONNX = Dialect(operator_of, _SHAPE_ARITHMETIC, _is_followed)
