"""Tree ensembles.

Which way a row goes at a node cannot be predicted, so no step branches on it: the comparison gives
the place of the successor. Each load of a walk then waits for the last, so a row goes down many
trees together, a level at a time, and the processor overlaps their steps. A list holds the walks
that have not reached a leaf, which spares a short one the steps of the longest.
"""

from __future__ import annotations

import math

from glowpy.ir.generated import TreeAggregate, TreeEnsemble
from glowpy.ir.shapes.classical import NODE_WORDS
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import I64, Buffer, Expr, Type, cast, select
from glowpy_backends.loops.expressions import index
from glowpy_backends.loops.types import U64

# A block of rows passes through a group of trees while those are in the cache.
_TREES_PER_GROUP, _ROWS_PER_ITEM = 128, 32
_CYCLES_PER_LEVEL = 2
_STARTS = {TreeAggregate.SUM: 0.0, TreeAggregate.MIN: math.inf, TreeAggregate.MAX: -math.inf}
# Without its sign a negative number is too large, so one comparison checks both of its bounds.
_U32 = Type("u", 32)


@schedule(TreeEnsemble)
def tree_ensemble(op: TreeEnsemble, target: Target) -> list[Scheduled]:
    k = KernelBuilder(op, sizes=())
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    rows, trees = k.argument("rows", op.src.type.shape[0]), k.argument("trees", op.roots.type.size)
    forest = _Forest(k, op, target)
    for item in k.items():
        first = k.let_index("first", item * _ROWS_PER_ITEM)
        end = k.let_index("end", dims.minimum(first + _ROWS_PER_ITEM, rows))
        for place in k.range("place", first * op.targets, end * op.targets):
            dest[place] = _STARTS[op.aggregate]
        for group in k.range("group", dims.ceil_div(trees, _TREES_PER_GROUP)):
            tree = k.let_index("tree", group * _TREES_PER_GROUP)
            count = k.let_index("count", dims.minimum(trees - tree, _TREES_PER_GROUP))
            for row in k.range("row", first, end):
                ends = forest.walk(src + row * forest.features, tree, count)
                forest.vote(dest + row * op.targets, ends, count)
    cost = rows * trees * (op.depth * _CYCLES_PER_LEVEL + op.weights.type.shape[1])
    return [k.scheduled(dims.ceil_div(rows, _ROWS_PER_ITEM), cost)]


class _Forest:
    def __init__(self, k: KernelBuilder, op: TreeEnsemble, target: Target) -> None:
        self._k, self._op, self._target = k, op, target
        self._roots = k.operand("roots", op.roots, _U32)
        self._nodes = k.operand("nodes", op.nodes, _U32)
        self._thresholds = k.operand("thresholds", op.thresholds)
        self._first_targets = k.operand("first_targets", op.first_targets, _U32)
        self._weights = k.operand("weights", op.weights)
        self.features = k.size("features", op.src.type.shape[1])
        self._node_count = k.size("node_count", op.thresholds.type.size)
        self._leaf_count = k.size("leaf_count", op.first_targets.type.size)
        self._width = k.size("width", op.weights.type.shape[1])

    def walk(self, row: Buffer, first_tree: Dim, count: Dim) -> Buffer:
        """Where each of `count` trees takes the row."""
        k = self._k
        at, unfinished = (k.allocate(name, _U32, _TREES_PER_GROUP) for name in ("at", "unfinished"))
        listed = k.allocate("listed", I64)

        def arrive(tree: Dim, node: Expr) -> None:
            at[tree] = node = k.let("node", node)
            unfinished[k.as_index("last", listed[0])] = cast(index(tree), _U32)
            listed[0] += cast(_is_below(node, self._node_count), I64)

        listed[0] = 0
        for tree in k.range("tree", count):
            arrive(tree, self._roots[first_tree + tree])
        for _ in k.range("level", self._op.depth):
            walks, listed[0] = k.as_index("walks", listed[0]), 0
            for walk in k.range("walk", walks):
                tree = k.as_index("tree", cast(unfinished[walk], I64))
                arrive(tree, self._successor(row, k.as_index("inner", cast(at[tree], I64))))
        return at

    def vote(self, scores: Buffer, ends: Buffer, count: Dim) -> None:
        k, width, targets = self._k, self._width, self._op.targets
        # A score that every tree adds to stays in a register.
        held = k.allocate("score", scores.element) if targets == width == 1 else scores
        if held is not scores:
            held[0] = scores[0]
        lanes = 1 if width == 1 else self._target.vector_bytes * 8 // scores.element.bits
        for tree in k.range("tree", count):
            number = cast(ends[tree], I64) - index(self._node_count)
            leaf = self._checked(number, self._leaf_count, "a tree does not end at a leaf")
            problem = "a leaf names a target that does not exist"
            first = self._checked(self._first_targets[leaf], targets - width + 1, problem)
            for span in k.spans("target", width, lanes):
                own = span + (0 if targets == width else first)
                held[own] = self._combined(held[own], self._weights[span + leaf * width])
        if held is not scores:
            scores[0] = held[0]

    def _combined(self, score: Expr, weight: Expr) -> Expr:
        if self._op.aggregate is TreeAggregate.SUM:
            return score + weight
        wins = weight < score if self._op.aggregate is TreeAggregate.MIN else weight > score
        return select(wins, weight, score)

    def _successor(self, row: Buffer, node: Dim) -> Expr:
        k, words = self._k, self._nodes + node * NODE_WORDS
        problem = "a tree tests a feature that its input does not have"
        x = k.let("x", row[self._checked(words[0], self.features, problem)])
        threshold = k.let("threshold", self._thresholds[node])
        outcome = cast(x <= threshold, I64) + 2 * cast(x >= threshold, I64)
        return words[1 + k.as_index("outcome", outcome)]

    def _checked(self, number: Expr, limit: Dim, problem: str) -> Dim:
        place = self._k.as_index("place", cast(number, I64))
        self._k.require(_is_below(index(place), dims.minimum(limit, 2**31)), problem)
        return place


def _is_below(number: Expr, limit: Dim) -> Expr:
    return cast(number, U64) < cast(index(limit), U64)
