"""Operators that look categories and words up in tables. Strings arrive as their codes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import shape_of_rank, sole
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.searching import mapped, table
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.ml import sole_list
from glowpy.importer.onnx.registry import Floats, Ints, imports
from glowpy.importer.staging.forms import Code, Codes
from glowpy.ir.value import Value
from glowpy.runtime.python_steps.string_codes import UNUSED
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


@imports("ai.onnx.ml.CategoryMapper")
def category_mapper(
    g: OnnxBuilder,
    x: Value,
    *,
    cats_int64s: Ints,
    cats_strings: Codes,
    default_int64: int = -1,
    default_string: Code = UNUSED,
    reads_strings: bool = False,
) -> Value:
    """From strings to integers, or the other way."""
    numbers, codes = (np.array(cats, np.int64) for cats in (cats_int64s, cats_strings))
    if reads_strings:
        return _translated(g, x, codes, numbers, default_int64)
    return _translated(g, x, numbers, codes, default_string)


@imports("ai.onnx.ml.LabelEncoder")
def label_encoder_by_position(
    g: OnnxBuilder,
    x: Value,
    *,
    classes_strings: Codes,
    default_int64: int = -1,
    default_string: Code = UNUSED,
    reads_strings: bool = False,
) -> Value:
    return category_mapper(
        g,
        x,
        cats_int64s=tuple(range(len(classes_strings))),
        cats_strings=classes_strings,
        default_int64=default_int64,
        default_string=default_string,
        reads_strings=reads_strings,
    )


@imports("ai.onnx.ml.LabelEncoder", since=2)
def label_encoder(
    g: OnnxBuilder,
    x: Value,
    *,
    keys_floats: Floats = (),
    keys_int64s: Ints = (),
    keys_strings: Codes = (),
    keys_tensor: Array | None = None,
    values_floats: Floats = (),
    values_int64s: Ints = (),
    values_strings: Codes = (),
    values_tensor: Array | None = None,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_string: Code = UNUSED,
    default_tensor: Array | None = None,
    reads_strings: bool = False,
) -> Value:
    _check_strings(reads_strings, keys_strings)
    keys = sole_list(
        keys_floats=np.array(keys_floats, np.float32),
        keys_int64s=np.array(keys_int64s, np.int64),
        keys_strings=np.array(keys_strings, np.int64),
        keys_tensor=keys_tensor,
    )
    values = sole_list(
        values_floats=np.array(values_floats, np.float32),
        values_int64s=np.array(values_int64s, np.int64),
        values_strings=np.array(values_strings, np.int64),
        values_tensor=values_tensor,
    )
    default: Any = default_float if values.dtype.kind == "f" else default_int64
    if values_strings:
        default = default_string
    elif default_tensor is not None:
        default = sole("default_tensor", default_tensor.ravel().tolist())
    return _translated(g, x, keys.ravel(), values.ravel(), np.array(default).astype(values.dtype))


@imports("ai.onnx.ml.OneHotEncoder")
def one_hot_encoder(
    g: OnnxBuilder,
    x: Value,
    *,
    cats_int64s: Ints = (),
    cats_strings: Codes = (),
    zeros: bool = True,
    reads_strings: bool = False,
) -> Value:
    """Without `zeros`, a category that is not listed is an error."""
    _check_strings(reads_strings, cats_strings)
    categories = np.array(sole_list(cats_int64s=cats_int64s, cats_strings=cats_strings), np.int64)
    columns, given = np.arange(categories.size), Term(g, x).cast(ElemKind.INT64)
    places = mapped(g, given, categories, columns, categories.size)
    if not zeros:
        name = f"{g.origin} (an unknown category)"
        places = Term(g, g.gather(table(g, columns).value, places.value, name=name))
    is_hot = places.reshape(*x.type.shape, 1).equals(Term(g, positions(g, categories.size)))
    return is_hot.cast(ElemKind.FLOAT32).value


@imports("TfIdfVectorizer", since=9)
def tf_idf_vectorizer(
    g: OnnxBuilder,
    x: Value,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: Literal["TF", "IDF", "TFIDF"],
    ngram_counts: Ints,
    ngram_indexes: Ints,
    pool_int64s: Ints = (),
    pool_strings: Codes = (),
    weights: Floats = (),
    reads_strings: bool = False,
) -> Value:
    _check_strings(reads_strings, pool_strings)
    pool = np.array(sole_list(pool_int64s=pool_int64s, pool_strings=pool_strings), np.int64)
    if not 1 <= min_gram_length <= max_gram_length or max_skip_count < 0:
        raise GlowError("it needs 1 <= min_gram_length <= max_gram_length, and no negative skip")
    if min(ngram_indexes, default=-1) < 0:
        raise GlowError("ngram_indexes needs a column for each n-gram, and none that is negative")
    if not x.type.kind.is_integer:
        raise GlowError(f"it takes integers or strings, not {x.type.kind}")
    *samples, length = shape_of_rank(x, 1, 2)
    rows = Term(g, x).cast(ElemKind.INT64).reshape(dims.product(samples), length)
    vocabulary, words = np.unique(pool, return_inverse=True)
    numbered = mapped(g, rows, vocabulary, np.arange(vocabulary.size), -1)
    width = max(ngram_indexes) + 1
    counts = g.splat(TensorType("float32", (dims.product(samples), width)), value=0)
    for ngrams, columns in _ngrams(words, ngram_counts, ngram_indexes):
        if min_gram_length <= ngrams.shape[1] <= max_gram_length:
            # A stride as long as the row finds nothing.
            strides = 1 if ngrams.shape[1] == 1 else dims.minimum(max_skip_count, length) + 1
            found = _columns_found(g, numbered, vocabulary.size, ngrams, columns, strides)
            ones = (found >= 0).cast(ElemKind.FLOAT32).value
            counts = g.scatter_elements(
                counts, found.at_least(0).value, ones, dim=1, reduction="ADD"
            )
    result = Term(g, counts).clamp(0, 1) if mode == "IDF" else Term(g, counts)
    if weights and mode != "TF":
        result *= table(g, _by_column(weights, ngram_indexes, width))
    return result.reshape(*samples, width).value


def _ngrams(words: Array, starts: Ints, columns: Ints) -> Iterator[tuple[Array, Array]]:
    """For each length that the pool has, its n-grams as rows, and the column of each."""
    first = 0
    for length, (start, end) in enumerate(pairwise((*starts, words.size)), start=1):
        count, rest = divmod(end - start, length)
        own = np.array(columns[first : first + count], np.int64)
        if rest or not 0 <= start <= end <= words.size or own.size < count:
            raise GlowError("ngram_counts and ngram_indexes do not describe its pool")
        if count:
            yield words[start:end].reshape(count, length), own
        first += count


def _by_column(weights: Floats, columns: Ints, width: int) -> Array:
    """The weights are listed in the order of the pool."""
    if len(weights) != len(columns) or len(set(zip(columns, weights, strict=True))) > len(
        set(columns)
    ):
        raise GlowError("it needs a weight for each n-gram, and the same for those of one column")
    placed = np.zeros(width, np.float32)
    placed[list(columns)] = weights
    return placed


def _columns_found(
    g: OnnxBuilder, rows: Term, words: int, ngrams: Array, columns: Array, strides: Dim
) -> Term:
    """The column of the n-gram at each position and stride, or -1, which is also an unknown word.

    It walks a trie a level at a time, in which each distinct prefix has a number.
    """
    count, length = rows.value.type.shape
    beyond = g.splat(TensorType("int64", (count, (ngrams.shape[1] - 1) * strides)), value=-1)
    padded = g.concat(rows.value, beyond, axis=1) if ngrams.shape[1] > 1 else rows.value

    def words_at(level: int) -> Term:
        shifts = (Term(g, positions(g, strides, axes_after=1)) + 1) * level
        places = (shifts + Term(g, positions(g, length))).reshape(strides * length)
        return Term(g, g.gather(padded, places.value, batch_dims=1))

    # The spare number keeps an unknown word from passing for the last word after another prefix.
    base, keys, found = words + 1, ngrams[:, 0], words_at(0)
    for level in range(1, ngrams.shape[1]):
        if level > 1:
            prefixes, keys = np.unique(keys, return_inverse=True)
            found = mapped(g, found, prefixes, np.arange(prefixes.size), -1)
        keys, found = keys * base + ngrams[:, level], found * base + words_at(level)
    return mapped(g, found, keys, columns, -1)


def _check_strings(reads_strings: bool, keys: Codes) -> None:
    if reads_strings != bool(keys):
        ours, given = ("numbers", "strings") if reads_strings else ("strings", "numbers")
        raise GlowError(f"it looks up {ours}, but its input holds {given}")


def _translated(
    g: OnnxBuilder, x: Value, keys: Array, values: Array, default: Array | int
) -> Value:
    if keys.size != values.size:
        raise GlowError(f"it has {keys.size} keys, but {values.size} values")
    if x.type.dtype != keys.dtype:
        raise GlowError(f"its keys are {keys.dtype}, but its input is {x.type.kind}")
    return mapped(g, Term(g, x), keys, values, default).value
