"""Ensembles of decision trees."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, get_args

import numpy as np

from glowpy.errors import GlowError, unknown
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.forests import Branches, Forest, Votes, scores_of
from glowpy.importer.decompositions.searching import table
from glowpy.importer.onnx import ml
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.ml import PostTransform
from glowpy.importer.onnx.registry import Floats, Ints, Strings, imports
from glowpy.importer.staging.forms import Codes
from glowpy.ir.generated import TreeAggregate
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

# Whether a feature that is NaN, less, greater or equal passes. TreeEnsemble numbers them in order.
_MODES = {
    "BRANCH_LEQ": (False, True, False, True),
    "BRANCH_LT": (False, True, False, False),
    "BRANCH_GTE": (False, False, True, True),
    "BRANCH_GT": (False, False, True, False),
    "BRANCH_EQ": (False, False, False, True),
    "BRANCH_NEQ": (True, True, True, False),
    "BRANCH_MEMBER": (False, False, False, False),
}
_MEMBER, _LEAF = len(_MODES) - 1, len(_MODES)
_OLD_MODES = {name: number for number, name in enumerate(_MODES) if number != _MEMBER} | {
    "LEAF": _LEAF
}
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")


@imports("ai.onnx.ml.TreeEnsemble", since=5)
def tree_ensemble(
    g: OnnxBuilder,
    x: Value,
    *,
    leaf_targetids: Ints,
    leaf_weights: Array,
    n_targets: int,
    nodes_falseleafs: Ints,
    nodes_falsenodeids: Ints,
    nodes_featureids: Ints,
    nodes_modes: Array,
    nodes_splits: Array,
    nodes_trueleafs: Ints,
    nodes_truenodeids: Ints,
    tree_roots: Ints,
    aggregate_function: int = 1,
    membership_values: Array | None = None,
    nodes_hitrates: Array | None = None,
    nodes_missing_value_tracks_true: Ints = (),
    post_transform: int = 0,
) -> Value:
    targets, weights = _columns("leaf", leaf_targetids, leaf_weights)
    features, modes, splits, missing, *ends = _columns(
        "nodes",
        *(nodes_featureids, nodes_modes, nodes_splits),
        nodes_missing_value_tracks_true or (0,) * len(nodes_featureids),
        *(nodes_truenodeids, nodes_trueleafs, nodes_falsenodeids, nodes_falseleafs),
    )
    if modes.dtype.kind not in "iu" or ((modes < 0) | (modes > _MEMBER)).any():
        raise GlowError(f"nodes_modes must hold integers from 0 to {_MEMBER}")

    def numbered(places: Array, is_leaf: Array | bool) -> Array:
        if ((places < 0) | (places >= np.where(is_leaf, targets.size, features.size))).any():
            raise GlowError("it refers to a node or a leaf that it does not have")
        return np.where(is_leaf, ~places, places)

    successors = numbered(*ends[:2]), numbered(*ends[2:])
    members = _sets(modes, membership_values)
    branches = Branches(features, splits, _passes(modes, missing), *successors, members)
    votes = Votes(np.arange(targets.size), targets, weights)
    roots = numbered(np.array(tree_roots, np.int64), False)
    forest = Forest(roots, targets.size, branches, votes, n_targets)
    scores = _scores(g, x, forest, _named("aggregate_function", aggregate_function, _AGGREGATES))
    transform = _named("post_transform", post_transform, get_args(PostTransform))
    return ml.regressed(g, scores, transform).cast(x.type.kind).value


@imports("ai.onnx.ml.TreeEnsembleRegressor")
def tree_ensemble_regressor(
    g: OnnxBuilder,
    x: Value,
    *,
    n_targets: int,
    nodes_falsenodeids: Ints,
    nodes_featureids: Ints,
    nodes_modes: Strings,
    nodes_nodeids: Ints,
    nodes_treeids: Ints,
    nodes_truenodeids: Ints,
    target_ids: Ints,
    target_nodeids: Ints,
    target_treeids: Ints,
    aggregate_function: Annotated[str, _AGGREGATES] = "SUM",
    base_values: Floats = (),
    base_values_as_tensor: Array | None = None,
    nodes_hitrates: Floats = (),
    nodes_hitrates_as_tensor: Array | None = None,
    nodes_missing_value_tracks_true: Ints = (),
    nodes_values: Floats = (),
    nodes_values_as_tensor: Array | None = None,
    post_transform: PostTransform = "NONE",
    target_weights: Floats = (),
    target_weights_as_tensor: Array | None = None,
) -> Value:
    weights = _reals(target_weights, target_weights_as_tensor)
    forest = _by_ids(
        (nodes_treeids, nodes_nodeids, nodes_truenodeids, nodes_falsenodeids, nodes_featureids),
        nodes_modes,
        _reals(nodes_values, nodes_values_as_tensor),
        nodes_missing_value_tracks_true,
        _columns("target", target_treeids, target_nodeids, target_ids, weights),
        n_targets,
    )
    scores = _scores(g, x, forest, aggregate_function)
    scores = _with_base(g, scores, _reals(base_values, base_values_as_tensor))
    return ml.regressed(g, scores.cast(ElemKind.FLOAT32), post_transform).value


@imports("ai.onnx.ml.TreeEnsembleClassifier")
def tree_ensemble_classifier(
    g: OnnxBuilder,
    x: Value,
    *,
    class_ids: Ints,
    class_nodeids: Ints,
    class_treeids: Ints,
    nodes_falsenodeids: Ints,
    nodes_featureids: Ints,
    nodes_modes: Strings,
    nodes_nodeids: Ints,
    nodes_treeids: Ints,
    nodes_truenodeids: Ints,
    base_values: Floats = (),
    base_values_as_tensor: Array | None = None,
    class_weights: Floats = (),
    class_weights_as_tensor: Array | None = None,
    classlabels_int64s: Ints = (),
    classlabels_strings: Codes = (),
    nodes_hitrates: Floats = (),
    nodes_hitrates_as_tensor: Array | None = None,
    nodes_missing_value_tracks_true: Ints = (),
    nodes_values: Floats = (),
    nodes_values_as_tensor: Array | None = None,
    post_transform: PostTransform = "NONE",
) -> list[Value]:
    labels = ml.sole_list(
        classlabels_int64s=classlabels_int64s, classlabels_strings=classlabels_strings
    )
    weights = _reals(class_weights, class_weights_as_tensor)
    base = _reals(base_values, base_values_as_tensor)
    is_binary = len(labels) == 2 and set(class_ids) in ({0}, {1})
    forest = _by_ids(
        (nodes_treeids, nodes_nodeids, nodes_truenodeids, nodes_falsenodeids, nodes_featureids),
        nodes_modes,
        _reals(nodes_values, nodes_values_as_tensor),
        nodes_missing_value_tracks_true,
        _columns("class", class_treeids, class_nodeids, class_ids, weights),
        len(labels),
    )
    if is_binary:
        return _binary_classifier(g, x, forest, base, labels, post_transform)
    scores = _with_base(g, _scores(g, x, forest, "SUM"), base)
    label = ml.best_label(g, scores if base.size else _contenders(g, x, forest, scores), labels)
    return [label, ml.regressed(g, scores.cast(ElemKind.FLOAT32), post_transform).value]


def _binary_classifier(
    g: OnnxBuilder, x: Value, forest: Forest, base: Array, labels: Ints, transform: PostTransform
) -> list[Value]:
    """All votes are for one class. ONNX is silent on this, so ONNX Runtime's reading holds.

    The score is the second class's, and a probability unless some weight is negative.
    """
    votes, voted = forest.votes, int(forest.votes.targets.max(initial=0))
    alone = forest._replace(votes=votes._replace(targets=votes.targets - voted), target_count=1)
    own_base = base[voted : voted + 1] if base.size == 2 else base
    score = _with_base(g, _scores(g, x, alone, "SUM"), own_base)
    total = float(votes.weights.min(initial=0) >= 0)
    label, score = ml.binary_label(g, score > total / 2, labels), score.cast(ElemKind.FLOAT32)
    if voted == 0 and base.size < 2:
        return [label, ml.both_classes(g, score, total, transform).value]
    scores = Term(
        g, g.concat(*[score.value, g.full_like(score.value, 0)][:: -1 if voted else 1], axis=1)
    )
    return [label, ml.transformed(g, scores, transform).value]


def _contenders(g: OnnxBuilder, x: Value, forest: Forest, scores: Term) -> Term:
    """A class for which no leaf voted does not win, although its 0 may be the highest score."""
    leaves, targets, weights = forest.votes
    # Exporters give each tree's leaves the same classes, and then every row has them all.
    if weights.min(initial=1) > 0 or _always_voted(forest):
        return scores
    counting = forest._replace(votes=Votes(leaves, targets, np.ones_like(weights)))
    return scores.where(_scores(g, x, counting, "SUM") > 0, -np.inf)


def _always_voted(forest: Forest) -> bool:
    """Whether each class has a tree in which every leaf votes for it."""
    branches, (leaves, targets, _) = forest.branches, forest.votes
    is_sure = np.zeros((forest.leaf_count + branches.features.size, forest.target_count), bool)
    is_sure[~leaves, targets] = True
    inner = is_sure[: branches.features.size]
    while not np.array_equal(inner, both := is_sure[branches.if_true] & is_sure[branches.if_false]):
        inner[:] = both
    return bool(is_sure[forest.roots].any(axis=0).all())


def _scores(g: OnnxBuilder, x: Value, forest: Forest, aggregate: str) -> Term:
    if forest.target_count < 1 or not forest.roots.size:
        raise GlowError("it needs a tree, and a positive n_targets")
    is_double = ElemKind.FLOAT64.dtype in (x.type.dtype, forest.branches.thresholds.dtype)
    rows = ml.as_rows(g, x, ElemKind.FLOAT64 if is_double else ElemKind.FLOAT32)
    if aggregate == "AVERAGE":
        return scores_of(g, rows, forest, TreeAggregate.SUM) / forest.roots.size
    return scores_of(g, rows, forest, TreeAggregate[aggregate])


def _with_base(g: OnnxBuilder, scores: Term, base: Array) -> Term:
    type = scores.value.type
    if base.size not in (0, 1, type.shape[1]):
        raise GlowError(f"it has {base.size} base values for {type.shape[1]} scores")
    filled = np.pad(base, (0, dims.evaluate(type.shape[1], {}) - base.size))
    return scores + table(g, filled.astype(type.dtype)) if base.any() else scores


def _by_ids(
    integers: Sequence[Ints],
    mode_names: Strings,
    splits: Array,
    missing: Ints,
    votes: Sequence[Array],
    target_count: int,
) -> Forest:
    """Read the older operators' lists, which name a node by its tree and its id in that tree."""
    for name in set(mode_names).difference(_OLD_MODES):
        raise unknown("node mode", name, _OLD_MODES)
    trees, ids, if_true, if_false, features, modes, splits, tracks = _columns(
        "nodes",
        *integers,
        list(map(_OLD_MODES.__getitem__, mode_names)),
        splits,
        missing or (0,) * len(mode_names),
    )
    is_inner = modes != _LEAF
    places = np.where(is_inner, np.cumsum(is_inner) - 1, -np.cumsum(~is_inner))
    numbers = dict(
        zip(zip(trees.tolist(), ids.tolist(), strict=True), places.tolist(), strict=True)
    )
    if len(numbers) < trees.size:
        raise GlowError("two nodes of one tree have the same id")

    def numbered(trees: Array, ids: Array) -> Array:
        try:
            names = zip(trees.tolist(), ids.tolist(), strict=True)
            return np.array(list(map(numbers.__getitem__, names)), np.int64)
        except KeyError as error:
            raise GlowError("tree {} has no node {}".format(*error.args[0])) from None

    branches = Branches(
        features[is_inner],
        splits[is_inner],
        _passes(modes[is_inner], tracks[is_inner]),
        numbered(trees[is_inner], if_true[is_inner]),
        numbered(trees[is_inner], if_false[is_inner]),
    )
    roots = places[np.sort(np.unique(trees, return_index=True)[1])]
    leaves = ~numbered(*votes[:2])
    # Old exporters gave weights to inner nodes too.
    kept = np.flatnonzero(leaves >= 0)
    if target_count == 1:
        # ONNX Runtime then reads one vote of each leaf, and skl2onnx repeats them.
        kept = kept[np.unique(leaves[kept], return_index=True)[1]]
    counted = Votes(*(column[kept] for column in (leaves, *votes[2:])))
    return Forest(roots, int((~is_inner).sum()), branches, counted, target_count)


def _passes(modes: Array, missing_passes: Array) -> Array:
    passes: Array = np.array(list(_MODES.values()))[modes]
    passes[:, 0] |= missing_passes != 0
    return passes


def _sets(modes: Array, listed: Array | None) -> Mapping[int, Array]:
    """Each set ends with a NaN."""
    values = np.empty(0) if listed is None else listed.ravel().astype(np.float64)
    places, sets = (
        np.flatnonzero(modes == _MEMBER),
        np.split(values, np.flatnonzero(np.isnan(values)) + 1),
    )
    if len(sets) - (not sets[-1].size) != places.size:
        raise GlowError(f"membership_values needs a set for each of {places.size} nodes")
    return {int(place): each[~np.isnan(each)] for place, each in zip(places, sets, strict=False)}


def _columns(prefix: str, *lists: Sequence[int] | Array) -> list[Array]:
    columns = [
        each.ravel() if isinstance(each, np.ndarray) else np.array(each, np.int64) for each in lists
    ]
    if len(lengths := {column.size for column in columns}) > 1:
        raise GlowError(f"its attributes {prefix}_* differ in length: {sorted(lengths)}")
    return columns


def _reals(listed: Floats, tensor: Array | None) -> Array:
    return np.array(listed, np.float32) if tensor is None else tensor.ravel()


def _named(attribute: str, number: int, names: Sequence[str]) -> Any:
    if not 0 <= number < len(names):
        raise GlowError(f"{attribute} must be from 0 to {len(names) - 1}, not {number}")
    return names[number]
