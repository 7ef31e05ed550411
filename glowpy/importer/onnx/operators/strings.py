"""Operators that work on the text of strings, and so run in Python."""

from __future__ import annotations

from functools import partial
from typing import Literal

import numpy as np

from glowpy.errors import GlowError
from glowpy.importer.onnx.protos import TensorProto
from glowpy.importer.onnx.python_steps import Run, python_step
from glowpy.importer.onnx.registry import Strings
from glowpy.importer.onnx.tensors import element_kind
from glowpy.importer.staging.nodes import Node
from glowpy.runtime.python_steps import hashing, patterns, strings
from glowpy.runtime.python_steps.string_codes import Vocabulary


@python_step("StringConcat", since=20)
def string_concat(node: Node, x: str, y: str) -> Run:
    return strings.concat


@python_step("RegexFullMatch", since=20)
def regex_full_match(node: Node, x: str, *, pattern: str) -> Run:
    patterns.compiled(pattern)
    return partial(strings.full_match, pattern=pattern)


@python_step("StringSplit", since=20)
def string_split(node: Node, x: str, *, delimiter: str = "", maxsplit: int = -1) -> Run:
    return partial(strings.split, delimiter=delimiter, most_splits=maxsplit)


@python_step("glowpy.CountPieces")
def count_pieces(node: Node, x: str, *, delimiter: str = "", maxsplit: int = -1) -> Run:
    """The second output of StringSplit."""
    return partial(strings.count_pieces, delimiter=delimiter, most_splits=maxsplit)


@python_step("StringNormalizer", since=10)
def string_normalizer(
    node: Node,
    x: str,
    *,
    case_change_action: Literal["NONE", "LOWER", "UPPER"] = "NONE",
    is_case_sensitive: bool = False,
    locale: str = "",
    stopwords: Strings = (),
) -> Run:
    """Cases are Unicode's own, whatever the locale."""
    return partial(
        strings.normalize,
        stop_words=frozenset(stopwords if is_case_sensitive else map(strings.lower, stopwords)),
        ignores_case=not is_case_sensitive,
        case=case_change_action,
    )


@python_step("com.microsoft.Tokenizer")
def tokenizer(
    node: Node,
    x: str,
    *,
    mark: bool,
    mincharnum: int,
    pad_value: str,
    separators: Strings = (),
    tokenexp: str = "",
) -> Run:
    if mincharnum < 1 or not (separators or tokenexp):
        raise GlowError("it needs separators or a tokenexp, and a positive mincharnum")
    # An empty separator, or a token of any one character, stands for every character.
    token = "" if separators or tokenexp == "." else tokenexp
    separators = () if separators == ("",) else separators
    for pattern in (token, *separators):
        patterns.compiled(pattern)
    return partial(
        strings.tokenize,
        token=token,
        separators=separators,
        shortest=mincharnum,
        mark=mark,
        pad=pad_value,
    )


@python_step("com.microsoft.MurmurHash3")
def murmur_hash(node: Node, x: str, *, positive: bool = True, seed: int = 0) -> Run:
    return partial(hashing.murmur_hash, seed=seed, is_unsigned=positive)


@python_step("glowpy.StringCast")
def string_cast(node: Node, x: str, *, to: int) -> Run:
    dtype = np.dtype(object) if to == TensorProto.STRING else element_kind(to).dtype
    return partial(strings.cast, dtype=dtype)


@python_step("glowpy.StringCastLike")
def string_cast_like(node: Node, x: str, like: str) -> Run:
    return strings.cast_like


@python_step("glowpy.Encode")
def encode(node: Node, text: str, novel: str, *, vocabulary: Vocabulary) -> Run:
    return vocabulary.encode


@python_step("glowpy.Decode")
def decode(node: Node, codes: str, novel: str = "", *, vocabulary: Vocabulary) -> Run:
    return vocabulary.decode
