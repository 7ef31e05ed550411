"""Classical models and their preprocessing."""

import numpy as np
from onnx import numpy_helper

from benchmarks.operators.case import (
    ML,
    Case,
    Operand,
    contrib,
    f32,
    i32,
    integers,
    ints,
    normal,
    op,
    u8,
)

FEATURES, TREES, LEAVES = 32, 50, 32
X, LABELS = normal(2000, FEATURES), integers(100, 100_000)


def ml(operator: str, *operands: Operand, **attributes: object) -> Case:
    return op(f"{ML}.{operator}", *operands, **attributes)


def numbers(count: int) -> list[float]:
    return np.random.default_rng(0).standard_normal(count).tolist()


def forest(outputs: str) -> dict[str, object]:
    """Complete trees, whose leaves' attributes are named after `outputs`."""
    trees, nodes = np.indices((TREES, 2 * LEAVES - 1)).reshape(2, -1)
    is_branch = nodes < LEAVES - 1
    return {
        "nodes_treeids": trees.tolist(),
        "nodes_nodeids": nodes.tolist(),
        "nodes_featureids": ((trees + nodes) % FEATURES).tolist(),
        "nodes_values": numbers(len(nodes)),
        "nodes_modes": np.where(is_branch, "BRANCH_LEQ", "LEAF").tolist(),
        "nodes_truenodeids": (is_branch * (2 * nodes + 1)).tolist(),
        "nodes_falsenodeids": (is_branch * (2 * nodes + 2)).tolist(),
        f"{outputs}_treeids": trees[~is_branch].tolist(),
        f"{outputs}_nodeids": nodes[~is_branch].tolist(),
        f"{outputs}_ids": (nodes[~is_branch] % 3).tolist(),
        f"{outputs}_weights": numbers(TREES * LEAVES),
    }


def stumps() -> dict[str, object]:
    """Trees of one branch each, in the form of `TreeEnsemble`."""
    each, leaves = list(range(TREES)), list(range(2 * TREES))
    return {
        "tree_roots": each,
        "nodes_featureids": [tree % FEATURES for tree in each],
        "nodes_splits": numpy_helper.from_array(f32(numbers(TREES))),
        "nodes_modes": numpy_helper.from_array(np.zeros(TREES, u8)),
        "nodes_truenodeids": leaves[::2],
        "nodes_falsenodeids": leaves[1::2],
        "nodes_trueleafs": [1] * TREES,
        "nodes_falseleafs": [1] * TREES,
        "leaf_targetids": [0] * len(leaves),
        "leaf_weights": numpy_helper.from_array(f32(numbers(len(leaves)))),
    }


LINEAR = {"coefficients": numbers(3 * FEATURES), "intercepts": numbers(3)}
SUPPORT = {
    "support_vectors": numbers(200 * FEATURES),
    "coefficients": numbers(200),
    "rho": [0.1],
    "kernel_type": "RBF",
    "kernel_params": [1 / FEATURES, 0.0, 3.0],
}

ROWS = {
    "ArrayFeatureExtractor": ml("ArrayFeatureExtractor", X, ints(*range(0, FEATURES, 2))),
    "Binarizer": ml("Binarizer", X),
    "FeatureVectorizer": ml("FeatureVectorizer", X, X, inputdimensions=[FEATURES] * 2),
    "Imputer": ml("Imputer", X, imputed_value_floats=[0.0], replaced_value_float=np.nan),
    "Normalizer": ml("Normalizer", X, norm="L2"),
    "Scaler": ml("Scaler", X, offset=numbers(FEATURES), scale=numbers(FEATURES)),
    "LabelEncoder": ml("LabelEncoder", LABELS, keys_int64s=range(100), values_floats=numbers(100)),
    "OneHotEncoder": ml("OneHotEncoder", integers(100, 2000), cats_int64s=range(100)),
    "LinearRegressor": ml("LinearRegressor", X, targets=3, **LINEAR),
    "LinearClassifier": ml("LinearClassifier", X, classlabels_ints=range(3), results=2, **LINEAR),
    "SVMRegressor": ml("SVMRegressor", X, n_supports=200, **SUPPORT),
    "SVMClassifier": ml(
        "SVMClassifier", X, classlabels_ints=[0, 1], vectors_per_class=[100] * 2, results=2,
        **SUPPORT,
    ),
    "TreeEnsemble": ml("TreeEnsemble", X, n_targets=1, **stumps()),
    "TreeEnsembleRegressor": ml("TreeEnsembleRegressor", X, n_targets=3, **forest("target")),
    "TreeEnsembleClassifier": ml(
        "TreeEnsembleClassifier", X, classlabels_int64s=range(3), results=2, **forest("class")
    ),
    "TfIdfVectorizer": op(
        "TfIdfVectorizer", integers(1000, 64, 256), mode="TF", pool_int64s=range(1000),
        ngram_indexes=range(1000), ngram_counts=[0],
        min_gram_length=1, max_gram_length=1, max_skip_count=0,
    ),
    "MurmurHash3": contrib("MurmurHash3", LABELS.then(i32)),
}  # fmt: skip
