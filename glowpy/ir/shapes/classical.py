"""Shape rules for classical machine learning."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.classical import CouplePairs, TreeEnsemble
from glowpy.types.tensors import TensorType

NODE_WORDS = 5
"""A node's column of Src, and its four successors."""


def tree_ensemble(op: TreeEnsemble, check: Checker) -> TensorType:
    rows, _ = check.rank(op.src, 2)
    check.rank(op.roots, 1)
    (nodes,) = check.rank(op.thresholds, 1)
    check.shape(op.nodes, (nodes, NODE_WORDS))
    leaves, width = check.rank(op.weights, 2)
    check.shape(op.first_targets, (leaves,))
    check.at_most(nodes, 2**31 - 1, f"int32 cannot number the nodes in {op.nodes}")
    check.at_most(width, op.targets, f"a row of {op.weights} is longer than Targets")
    check.at_most(0, op.depth, "Depth is negative")
    check.at_most(op.depth, nodes, "Depth exceeds the number of nodes")
    return op.src.type.with_shape((rows, op.targets))


def couple_pairs(op: CouplePairs, check: Checker) -> tuple[TensorType, TensorType]:
    rows, _ = check.rank(op.src, 2)
    check.at_most(2, op.classes, "Classes must be at least 2")
    check.shape(op.src, (rows, op.classes * (op.classes - 1) // 2))
    return op.src.type.with_shape((rows, op.classes)), TensorType("float64", [op.classes] * 2)
