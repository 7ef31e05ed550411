"""Tree ensembles.

Which way a row goes at a node cannot be predicted, so a step takes no branch on it: the comparison
gives the place of the successor. Each load then waits for the last, so several trees are walked
side by side. A block of rows passes through those trees while they are in the cache.
"""

from __future__ import annotations

import math

from glowpy.ir.generated import TreeAggregate, TreeEnsemble
from glowpy.ir.shapes.classical import NODE_WORDS
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import I64, Buffer, Expr, Type, cast, equal, select
from glowpy_backends.loops.expressions import index
from glowpy_backends.loops.types import U64

_TREES_AT_ONCE, _ROWS_PER_ITEM = 8, 64
_CYCLES_PER_STEP = 3
_STARTS = {TreeAggregate.SUM: 0.0, TreeAggregate.MIN: math.inf, TreeAggregate.MAX: -math.inf}
# Without its sign a negative number is too large, so one comparison checks both of its bounds.
_U32 = Type("u", 32)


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
        for group in k.range("group", dims.ceil_div(trees, _TREES_AT_ONCE)):
            tree = k.let_index("tree", group * _TREES_AT_ONCE)
            count = k.let_index("count", dims.minimum(trees - tree, _TREES_AT_ONCE))
            for row in k.range("row", first, end):
                leaves = forest.walk(src + row * forest.features, tree, count)
                for lane in k.range("lane", count):
                    forest.vote(dest + row * op.targets, leaves[lane])
    cost = rows * trees * (op.depth * _CYCLES_PER_STEP + op.weights.type.shape[1])
    return [k.scheduled(dims.ceil_div(rows, _ROWS_PER_ITEM), cost)]


class _Forest:
    def __init__(self, k: KernelBuilder, op: TreeEnsemble, target: Target) -> None:
        self._k, self._op, self._target = k, op, target
        self._roots, self._nodes = (
            k.operand("roots", op.roots, _U32),
            k.operand("nodes", op.nodes, _U32),
        )
        self._thresholds = k.operand("thresholds", op.thresholds)
        self._first_targets = k.operand("first_targets", op.first_targets, _U32)
        self._weights = k.operand("weights", op.weights)
        self.features = k.size("features", op.src.type.shape[1])
        self._node_count = k.size("node_count", op.thresholds.type.size)
        self._leaf_count = k.size("leaf_count", op.first_targets.type.size)
        self._width = k.size("width", op.weights.type.shape[1])

    def walk(self, row: Buffer, tree: Dim, count: Dim) -> Buffer:
        """Where `count` trees take the row. Spare lanes repeat the last tree."""
        k = self._k
        at, ends = (k.allocate(name, _U32, _TREES_AT_ONCE) for name in ("at", "ends"))
        for lane in k.unrolled("lane", _TREES_AT_ONCE):
            at[lane] = self._roots[tree + dims.minimum(lane, count - 1)]
        moved = k.allocate("moved", _U32)
        moved[0] = 1
        for _ in k.range("step", self._op.depth):
            with k.when(~equal(moved[0], 0)):
                moved[0] = 0
                for lane in k.unrolled("lane", _TREES_AT_ONCE):
                    successor = k.let("successor", self._successor(row, at[lane]))
                    moved[0] |= successor ^ at[lane]
                    at[lane] = successor
        # Indexed by a variable, `at` itself could not stay in registers.
        for lane in k.unrolled("lane", _TREES_AT_ONCE):
            ends[lane] = at[lane]
        return ends

    def vote(self, scores: Buffer, node: Expr) -> None:
        k, width, aggregate = self._k, self._width, self._op.aggregate
        leaf = self._below(node, self._leaf_count, "a tree ends at a node that is no leaf")
        problem = "a leaf names a target that does not exist"
        first = self._below(self._first_targets[leaf], self._op.targets - width + 1, problem)
        lanes = 1 if width == 1 else self._target.vector_bytes * 8 // scores.element.bits
        for span in k.spans("target", width, lanes):
            weight, score = self._weights[span + leaf * width], scores[span + first]
            if aggregate is TreeAggregate.SUM:
                scores[span + first] = score + weight
            else:
                wins = weight < score if aggregate is TreeAggregate.MIN else weight > score
                scores[span + first] = select(wins, weight, score)

    def _successor(self, row: Buffer, at: Expr) -> Expr:
        k = self._k
        node = self._below(at, self._node_count, "a tree leads to a node that does not exist")
        words = self._nodes + node * NODE_WORDS
        problem = "a tree tests a feature that its input does not have"
        x = k.let("x", row[self._below(words[0], self.features, problem)])
        threshold = k.let("threshold", self._thresholds[node])
        outcome = cast(x <= threshold, I64) + 2 * cast(x >= threshold, I64)
        return words[1 + k.as_index("outcome", outcome)]

    def _below(self, number: Expr, limit: Dim, problem: str) -> Dim:
        place = self._k.as_index("place", cast(number, I64))
        self._k.require(
            cast(index(place), U64) < cast(index(dims.minimum(limit, 2**31)), U64), problem
        )
        return place
