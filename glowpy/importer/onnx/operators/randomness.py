"""Operators that draw random numbers. Each transforms uniform draws from a generator of its own."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.constant_views import constant_data
from glowpy.importer.decompositions.randomness import standard_normal, uniform_draws
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Dims, imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.dims import Dim
from glowpy.types.kinds import KIND_SETS, ElemKind
from glowpy.types.tensors import TensorType


def _draws(g: OnnxBuilder, shape: Sequence[Dim], seed: float | None) -> Value:
    """Uniform between 0 and 1, in float64, and new in every call."""
    node = g.node
    # With the node's names in it, one seed gives different nodes different draws.
    key = None if seed is None else repr((seed, node.name, list(node.outputs)))
    return uniform_draws(g, shape, key)


def _result_kind(kind: ElemKind, group: str) -> ElemKind:
    if kind not in KIND_SETS[group]:
        raise GlowError(f"it cannot draw {kind}", hint=f"set dtype to a kind of {group}")
    return kind


def _affine(g: OnnxBuilder, x: Value, scale: float, offset: float) -> Value:
    return g.element_add(g.element_mul(x, g.full_like(x, scale)), g.full_like(x, offset))


def _uniform(
    g: OnnxBuilder, type: TensorType, low: float, high: float, seed: float | None
) -> Value:
    kind = _result_kind(type.kind, "float")
    if not -math.inf < low <= high < math.inf:
        raise GlowError(f"low={low} and high={high} do not bound a finite range")
    spread = _affine(g, _draws(g, type.shape, seed), high - low, low)
    # Rounding to a narrower kind must not reach `high`.
    with np.errstate(over="ignore"):
        highest = float(np.nextafter(kind.dtype.type(high), kind.dtype.type(low)))
    return g.cast(g.clip(spread, min=low, max=highest), kind)


def _normal(
    g: OnnxBuilder, type: TensorType, mean: float, scale: float, seed: float | None
) -> Value:
    standard = standard_normal(g, _draws(g, (2, type.size), seed), type.shape)
    return g.cast(_affine(g, standard, scale, mean), _result_kind(type.kind, "float"))


def _like(x: Value, dtype: int | None) -> TensorType:
    return x.type if dtype is None else x.type.with_kind(element_kind(dtype))


@imports("RandomUniform", is_random=True)
def random_uniform(
    g: OnnxBuilder,
    *,
    shape: Dims,
    dtype: int = 1,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
) -> Value:
    return _uniform(g, TensorType(element_kind(dtype), shape), low, high, seed)


@imports("RandomUniformLike", is_random=True)
def random_uniform_like(
    g: OnnxBuilder,
    x: Value,
    *,
    dtype: int | None = None,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
) -> Value:
    return _uniform(g, _like(x, dtype), low, high, seed)


@imports("RandomNormal", is_random=True)
def random_normal(
    g: OnnxBuilder,
    *,
    shape: Dims,
    dtype: int = 1,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
) -> Value:
    return _normal(g, TensorType(element_kind(dtype), shape), mean, scale, seed)


@imports("RandomNormalLike", is_random=True)
def random_normal_like(
    g: OnnxBuilder,
    x: Value,
    *,
    dtype: int | None = None,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
) -> Value:
    return _normal(g, _like(x, dtype), mean, scale, seed)


@imports("Bernoulli", since=15, is_random=True)
def bernoulli(
    g: OnnxBuilder, x: Value, *, dtype: int | None = None, seed: float | None = None
) -> Value:
    is_one = g.element_cmp_lt(_draws(g, x.type.shape, seed), g.cast(x, ElemKind.FLOAT64))
    return g.cast(is_one, _like(x, dtype).kind)


@imports("Multinomial", since=7, is_random=True)
def multinomial(
    g: OnnxBuilder, x: Value, *, dtype: int = 6, sample_size: int = 1, seed: float | None = None
) -> Value:
    classes = g.multinomial(x, _draws(g, (*x.type.shape[:1], sample_size), seed))
    return g.cast(classes, _result_kind(element_kind(dtype), "index"))


@imports("Dropout")
def dropout_with_float_mask(g: OnnxBuilder, x: Value, *, ratio: float = 0.5) -> list[Value]:
    return [x, g.full_like(x, 1)]


@imports("Dropout", since=10, is_random=True)
def dropout(
    g: OnnxBuilder,
    x: Value,
    probability: Value | None = None,
    training_mode: Array | None = None,
    *,
    ratio: float = 0.5,
    seed: int | None = None,
) -> list[Value]:
    """`training_mode` comes by its contents, so that inference pays nothing."""
    if training_mode is None or not training_mode.any():
        return [x, g.splat(x.type.with_kind("bool"), value=1)]
    probability = g.reshape(probability or g.constant("ratio", ratio), ())
    if (known := constant_data(probability)) is not None and not 0 <= known < 1:
        raise GlowError(f"the ratio must be at least 0 and below 1, not {known}")
    dropped = g.cast(probability, ElemKind.FLOAT64)
    mask = g.compare(_draws(g, x.type.shape, seed), dropped, direction="GE")
    wide = widened(g, x)
    share = g.cast(g.element_sub(g.full_like(dropped, 1), dropped), wide.type.kind)
    scaled = g.divide(g.element_mul(wide, g.cast(mask, wide.type.kind)), share)
    return [g.cast(scaled, x.type.kind), mask]
