"""Trees against a recursive walk, and coupling against the probabilities behind the pairs."""

import itertools

import numpy as np

from glowpy.testing.harness import Case, Draw

REALS = ("float32", "float64")
COMBINING = {"SUM": (np.add, 0), "MIN": (np.minimum, np.inf), "MAX": (np.maximum, -np.inf)}


def tree_ensemble(rows, trees, targets, width, aggregate="SUM", nodes=40, **row):
    """Successors lie ahead, so every walk ends. Few distinct values make every outcome common."""
    random, leaves, features = np.random.default_rng(trees), 9, 3
    successors = random.integers(np.arange(nodes)[:, None] + 1, nodes + leaves, (nodes, 4))
    inputs = {
        "src": Draw(values=random.choice([-1, 0, 1, np.nan, np.inf], (rows, features))),
        "roots": random.integers(nodes + leaves, size=trees, dtype=np.int32),
        "nodes": np.column_stack([random.integers(features, size=nodes), successors]).astype("i4"),
        "thresholds": Draw(values=random.choice([-1, 0, 1, np.inf], nodes)),
        "first_targets": random.integers(targets - width + 1, size=leaves, dtype=np.int32),
        "weights": Draw(values=random.integers(-8, 9, (leaves, width)) / 4),
    }

    def oracle(src, roots, table, thresholds, first_targets, weights):
        def leaf_of(x, node):
            if node >= nodes:
                return node - nodes
            column, unordered, less, greater, equal = table[node]
            a, b = x[column], thresholds[node]
            return leaf_of(x, {a < b: less, a > b: greater, a == b: equal}.get(True, unordered))

        combine, start = COMBINING[aggregate]
        scores = np.full((rows, targets), float(start))
        for (x, own), root in itertools.product(zip(src, scores, strict=True), roots):
            leaf = leaf_of(x, root)
            combine.at(own, first_targets[leaf] + np.arange(width), weights[leaf])
        return scores

    members = {"targets": targets, "depth": nodes, "aggregate": aggregate}
    return Case("TreeEnsemble", inputs, oracle, members, **row)


def couple_pairs(probabilities, **row):
    """Equal probabilities are where the sweeps start. Others are found only roughly."""
    classes = len(probabilities)
    pairs = [[p / (p + q) for p, q in itertools.combinations(probabilities, 2)]]
    inputs, members = {"src": Draw(values=pairs)}, {"classes": classes}
    return Case("CouplePairs", inputs, lambda src: np.array([probabilities]), members, **row)


CASES = [
    tree_ensemble(33, 5, 1, 1, kinds=REALS),
    tree_ensemble(2, 257, 3, 1, label="many-trees"),
    tree_ensemble(3, 4, 21, 19, label="wide"),
    tree_ensemble(3, 2, 4, 2, "MIN", label="min"),
    tree_ensemble(3, 2, 1, 1, "MAX", label="max"),
    tree_ensemble(2, 3, 2, 2, nodes=0, label="only-leaves"),
    tree_ensemble(0, 0, 2, 1, label="empty"),
    couple_pairs([0.25] * 4),
]
