"""The operators of `ai.onnx.ml` that prepare numeric features."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import max_over
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.searching import table
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.ml import as_rows, sole_list
from glowpy.importer.onnx.registry import Floats, Ints, imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


@imports("ai.onnx.ml.ArrayFeatureExtractor")
def array_feature_extractor(g: OnnxBuilder, x: Value, indices: Value) -> Value:
    """As in ONNX Runtime, a vector gives a matrix of one row."""
    x = g.reshape(x, (1, *x.type.shape)) if x.type.rank == 1 else x
    return g.gather(x, g.reshape(indices, [indices.type.size]), batch_dims=g.axis(-1, x.type.rank))


@imports("ai.onnx.ml.Binarizer")
def binarizer(g: OnnxBuilder, x: Value, *, threshold: float = 0.0) -> Value:
    real = Term(g, x if x.type.kind.is_float else g.cast(x, ElemKind.FLOAT64))
    return (real > threshold).cast(x.type.kind).value


@imports("ai.onnx.ml.FeatureVectorizer")
def feature_vectorizer(g: OnnxBuilder, *inputs: Value, inputdimensions: Ints) -> Value:
    """Each input is cut to its width, or filled up with zeros."""
    if len(inputdimensions) != len(inputs) or min(inputdimensions) < 0:
        raise GlowError(f"inputdimensions needs a width for each of the {len(inputs)} inputs")
    parts = []
    for x, width in zip(inputs, inputdimensions, strict=True):
        x = (
            g.reshape(x, (x.type.shape[0], dims.product(x.type.shape[1:])))
            if x.type.rank > 2
            else x
        )
        rows = as_rows(g, x).value
        count, features = rows.type.shape
        kept = width if g.holds(width, "<=", features) else features
        parts.append(take(g, rows, {1: (0, kept, 1)}))
        if kept != width:
            parts.append(g.splat(TensorType("float32", (count, width - kept)), value=0))
    return g.concat(*parts, axis=1)


@imports("ai.onnx.ml.Imputer")
def imputer(
    g: OnnxBuilder,
    x: Value,
    *,
    imputed_value_floats: Floats = (),
    imputed_value_int64s: Ints = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Value:
    values = sole_list(
        imputed_value_floats=imputed_value_floats, imputed_value_int64s=imputed_value_int64s
    )
    if x.type.kind.is_float != bool(imputed_value_floats):
        raise GlowError(f"its imputed values are not of the type of its input, {x.type.kind}")
    missing = replaced_value_float if imputed_value_floats else replaced_value_int64
    given = Term(g, x)
    is_missing = given.apply(g.element_is_nan) if math.isnan(missing) else given.equals(missing)
    return _per_feature(g, given, "imputed values", values).where(is_missing, given).value


@imports("ai.onnx.ml.Normalizer")
def normalizer(g: OnnxBuilder, x: Value, *, norm: Literal["MAX", "L1", "L2"] = "MAX") -> Value:
    """A row whose norm is zero stays as it is."""
    rows = as_rows(g, x)
    if norm == "MAX":
        size = Term(g, max_over(g, rows.value, [1]))
    else:
        size = abs(rows).sum(1) if norm == "L1" else (rows * rows).sum(1).apply(g.element_sqrt)
    return rows.where(size.equals(0), rows / size).reshape(*x.type.shape).value


@imports("ai.onnx.ml.Scaler")
def scaler(g: OnnxBuilder, x: Value, *, offset: Floats = (0.0,), scale: Floats = (1.0,)) -> Value:
    real = Term(g, x if x.type.kind is ElemKind.FLOAT64 else g.cast(x, ElemKind.FLOAT32))
    centred = real - _per_feature(g, real, "offsets", offset)
    return (centred * _per_feature(g, real, "scales", scale)).cast(ElemKind.FLOAT32).value


def _per_feature(g: OnnxBuilder, x: Term, what: str, values: Sequence[float]) -> Term:
    """One value for all of the features, or one for each."""
    type = x.value.type
    if len(values) == 1:
        return Term(g, g.full_like(x.value, values[0]))
    problem = f"it has {len(values)} {what} for the features of {type}"
    g.require(Condition(dims.product(type.shape[-1:]), "==", len(values)), problem)
    return table(g, np.array(values, type.dtype))
