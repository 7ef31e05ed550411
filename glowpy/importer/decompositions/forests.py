"""Decision trees as exporters describe them, and as the tables of a TreeEnsemble."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.searching import table
from glowpy.ir.generated import TreeAggregate
from glowpy.support.arrays import Array
from glowpy.types.conditions import Condition

_COMBINING = {
    TreeAggregate.SUM: (np.add, 0.0),
    TreeAggregate.MIN: (np.minimum, np.inf),
    TreeAggregate.MAX: (np.maximum, -np.inf),
}


class Branches(NamedTuple):
    """The inner nodes. A node's number is its place after all of the leaves."""

    features: Array
    thresholds: Array
    passes: Array
    """For each, whether a feature that is NaN, less, greater or equal takes the true branch."""
    if_true: Array
    if_false: Array
    members: Mapping[int, Array] = {}
    """By place, the sets of those that test for membership instead."""


class Votes(NamedTuple):
    leaves: Array
    targets: Array
    weights: Array


class Forest(NamedTuple):
    roots: Array
    leaf_count: int
    branches: Branches
    votes: Votes
    target_count: int


def scores_of(g: GuardedBuilder, rows: Term, forest: Forest, aggregate: TreeAggregate) -> Term:
    """A target for which no leaf voted has the score 0."""
    type, features = rows.value.type, forest.branches.features
    if features.min(initial=0) < 0:
        raise GlowError(f"a node tests the feature {features.min()}, which is negative")
    needed = int(features.max(initial=0)) + 1
    problem = f"its trees need {needed} features, but its input is {type}"
    g.require(Condition(needed, "<=", type.shape[1]), problem)
    nodes, thresholds = _node_table(forest)
    first_targets, weights = _leaf_table(forest, aggregate)
    scores = Term(
        g,
        g.tree_ensemble(
            rows.value,
            table(g, forest.roots.astype(np.int32)).value,
            table(g, nodes.astype(np.int32)).value,
            table(g, thresholds.astype(type.dtype)).value,
            table(g, first_targets.astype(np.int32)).value,
            table(g, weights.astype(type.dtype)).value,
            targets=forest.target_count,
            depth=_depth(forest, nodes),
            aggregate=aggregate,
        ),
    )
    if aggregate is TreeAggregate.SUM:
        return scores
    return Term(g, g.full_like(scores.value, 0)).where(
        scores.equals(_COMBINING[aggregate][1]), scores
    )


def _node_table(forest: Forest) -> tuple[Array, Array]:
    branches, leaves = forest.branches, np.arange(forest.leaf_count)
    successors = np.where(branches.passes, branches.if_true[:, None], branches.if_false[:, None])
    successors = np.concatenate([np.repeat(leaves[:, None], 4, axis=1), successors])
    nodes = np.column_stack([np.append(np.zeros_like(leaves), branches.features), successors])
    thresholds = np.append(np.zeros(leaves.size), branches.thresholds)
    added: list[tuple[float, list[int]]] = []

    def search(members: Array, feature: int, hit: int, miss: int) -> int:
        """The root of a binary search tree of these."""
        if not members.size:
            return miss
        middle = members.size // 2
        less, greater = (
            search(m, feature, hit, miss) for m in (members[:middle], members[middle + 1 :])
        )
        added.append((members[middle], [feature, miss, less, greater, hit]))
        return len(nodes) + len(added) - 1

    # Such a node itself only sets NaN apart.
    for place, members in branches.members.items():
        ends = branches.if_true[place], branches.if_false[place]
        nodes[leaves.size + place, 2:] = search(np.unique(members), branches.features[place], *ends)
        thresholds[leaves.size + place] = 0
    if not added:
        return nodes, thresholds
    members, rows = zip(*added, strict=True)
    return np.concatenate([nodes, rows]), np.append(thresholds, members)


def _leaf_table(forest: Forest, aggregate: TreeAggregate) -> tuple[Array, Array]:
    """A row spans only the targets that a leaf votes for, which in a boosted model is one."""
    (leaves, targets, weights), count = forest.votes, forest.target_count
    if ((targets < 0) | (targets >= count)).any():
        raise GlowError(f"a leaf votes for a target or class that is not among its {count}")
    firsts = np.full(forest.leaf_count, count)
    np.minimum.at(firsts, leaves, targets)
    width = int((targets - firsts[leaves]).max(initial=0)) + 1
    firsts = np.minimum(firsts, count - width)
    combine, start = _COMBINING[aggregate]
    rows = np.full((forest.leaf_count, width), start)
    combine.at(rows, (leaves, targets - firsts[leaves]), weights)
    return firsts, rows


def _depth(forest: Forest, nodes: Array) -> int:
    """The most steps from a root to a leaf."""
    level = forest.roots
    for depth in range(len(nodes) + 1):
        if not (level := level[level >= forest.leaf_count]).size:
            return depth
        level = np.unique(nodes[level, 1:])
    raise GlowError("one of its trees has a cycle")
