import numpy as np
from onnx.numpy_helper import from_array

from tests.importer.rows import Row

MODES = [f"BRANCH_{test}" for test in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
X = np.random.default_rng(0).choice([-1, 0, 1, 2, np.nan], (40, 3)).astype(np.float32)
TREES, INNER, NODES = 6, 7, 15


def forest(prefix, targets_of, low=-1.0):
    """Trees of three levels. `targets_of` gives a leaf's targets, from its tree and its id."""
    random = np.random.default_rng(1)
    trees, ids = (each.tolist() for each in np.divmod(np.arange(TREES * NODES), NODES))
    leaves = [(tree, id) for tree, id in zip(trees, ids, strict=True) if id >= INNER]
    votes = [(*leaf, target) for leaf in leaves for target in targets_of(*leaf)]
    names = (f"{prefix}_treeids", f"{prefix}_nodeids", f"{prefix}_ids")
    return {
        "nodes_treeids": trees,
        "nodes_nodeids": ids,
        "nodes_truenodeids": [2 * id + 1 if id < INNER else 0 for id in ids],
        "nodes_falsenodeids": [2 * id + 2 if id < INNER else 0 for id in ids],
        "nodes_modes": [str(random.choice(MODES)) if id < INNER else "LEAF" for id in ids],
        "nodes_featureids": random.integers(3, size=len(ids)).tolist(),
        "nodes_values": random.choice([0.0, 1.0], len(ids)).tolist(),
        "nodes_missing_value_tracks_true": random.integers(2, size=len(ids)).tolist(),
        **dict(zip(names, zip(*votes, strict=True), strict=True)),
        f"{prefix}_weights": (random.uniform(low, 1, len(votes)) / TREES).tolist(),
    }


def only(*targets):
    return lambda tree, id: targets


def regressor(targets_of=lambda tree, id: [0], x=X, n_targets=1, low=-1.0, **attributes):
    attributes = forest("target", targets_of, low) | attributes
    return Row("ai.onnx.ml.TreeEnsembleRegressor", x, opset=3, n_targets=n_targets, **attributes)


def classifier(targets_of, labels, low=-1.0, **attributes):
    key = "classlabels_strings" if isinstance(labels[0], str) else "classlabels_int64s"
    attributes = forest("class", targets_of, low) | attributes | {key: labels}
    return Row("ai.onnx.ml.TreeEnsembleClassifier", X, opset=3, outputs=2, **attributes)


def ensemble(dtype=np.float32, **changes):
    attributes = {
        "tree_roots": [0, 2],
        "nodes_modes": from_array(np.uint8([6, 1, 6])),
        "nodes_featureids": [0, 1, 2],
        "nodes_splits": from_array(np.array([0, 1, 0], dtype)),
        "nodes_missing_value_tracks_true": [1, 0, 0],
        "nodes_truenodeids": [1, 1, 3],
        "nodes_trueleafs": [0, 1, 1],
        "nodes_falsenodeids": [0, 2, 4],
        "nodes_falseleafs": [1, 1, 1],
        "membership_values": from_array(np.array([2, -1, 7, np.nan, 0, np.nan], dtype)),
        "leaf_targetids": [0, 1, 0, 1, 0],
        "leaf_weights": from_array(np.array([1, -2, 3, 4, 0.5], dtype)),
        "n_targets": 2,
    }
    return Row("ai.onnx.ml.TreeEnsemble", X.astype(dtype), opset=5, **attributes | changes)


def scattered(tree, id):
    return [(tree + id) % 9]


ROWS = [
    regressor(base_values=[2.0]),
    regressor(only(0, 0), post_transform="LOGISTIC"),
    regressor(x=X.astype(np.float64), aggregate_function="AVERAGE"),
    regressor(low=0.1, post_transform="PROBIT"),
    regressor(only(2, 0, 1, 2), n_targets=3, base_values=[1.0, 2.0, 3.0]),
    regressor(scattered, n_targets=9, aggregate_function="MIN"),
    regressor(scattered, n_targets=9, aggregate_function="MAX", post_transform="SOFTMAX_ZERO"),
    classifier(only(0), [3, 8], low=0.0),
    classifier(only(0), [3, 8], low=0.0, post_transform="LOGISTIC"),
    classifier(only(0), ["no", "yes"], post_transform="LOGISTIC", base_values=[0.1]),
    classifier(only(0), [3, 8], base_values=[0.1, 0.2]),
    classifier(only(1), [3, 8]),
    classifier(only(0, 1, 2), ["c", "a", "b"]),
    classifier(lambda tree, id: [tree % 3], [4, 2, 9], post_transform="SOFTMAX"),
    classifier(scattered, list(range(9)), low=-9.0),
    classifier(scattered, list(range(9)), low=-9.0, base_values=[0.0] * 9),
    ensemble(),
    ensemble(np.float64, aggregate_function=0),
    ensemble(aggregate_function=3, post_transform=3),
]
REFUSED = [
    (regressor(nodes_truenodeids=[0] * TREES * NODES), "has a cycle"),
    (regressor(nodes_truenodeids=[99] * TREES * NODES), "tree 0 has no node 99"),
    (regressor(nodes_nodeids=[0] * TREES * NODES), "the same id"),
    (regressor(nodes_featureids=[-1] * TREES * NODES), "negative"),
    (regressor(nodes_modes=["BRANCH"] * TREES * NODES), "unknown node mode"),
    (regressor(nodes_values=[0.0]), "differ in length"),
    (regressor(only(1)), "not among its 1"),
    (regressor(x=X[:, :2]), "need 3 features"),
    (regressor(base_values=[1.0, 2.0]), "2 base values"),
    (ensemble(tree_roots=[3]), "does not have"),
    (ensemble(membership_values=from_array(np.float32([1, np.nan]))), "a set for each"),
    (ensemble(post_transform=5), "from 0 to 4"),
]
