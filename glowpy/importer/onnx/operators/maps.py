"""Operators that take or give maps, and so run in Python."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Literal

import numpy as np

from glowpy.errors import GlowError
from glowpy.importer.onnx.ml import sole_list
from glowpy.importer.onnx.python_steps import Run, python_step
from glowpy.importer.onnx.registry import Ints, Strings
from glowpy.importer.staging.nodes import Node
from glowpy.runtime.python_steps import maps

_CASTS = {"TO_FLOAT": "float32", "TO_INT64": "int64", "TO_STRING": "object"}


@python_step("ai.onnx.ml.ZipMap", gives_maps=True)
def zip_map(
    node: Node, x: str, *, classlabels_int64s: Ints = (), classlabels_strings: Strings = ()
) -> Run:
    """As in ONNX Runtime, the keys are in sorted order."""
    labels = sole_list(
        classlabels_int64s=classlabels_int64s, classlabels_strings=classlabels_strings
    )
    order = sorted(range(len(labels)), key=labels.__getitem__)
    return partial(
        maps.zip_map, sorted(labels), None if order == sorted(order) else np.array(order)
    )


@python_step("ai.onnx.ml.DictVectorizer", takes_maps=True)
def dict_vectorizer(
    node: Node, x: str, *, int64_vocabulary: Ints = (), string_vocabulary: Strings = ()
) -> Run:
    keys = sole_list(int64_vocabulary=int64_vocabulary, string_vocabulary=string_vocabulary)
    columns: dict[int | str, list[int]] = {}
    for column, key in enumerate(keys):
        columns.setdefault(key, []).append(column)
    return partial(maps.vectorize, columns, len(keys))


@python_step("ai.onnx.ml.CastMap", takes_maps=True)
def cast_map(
    node: Node,
    x: str,
    *,
    cast_to: Annotated[str, _CASTS] = "TO_FLOAT",
    map_form: Literal["DENSE", "SPARSE"] = "DENSE",
    max_map: int = 1,
) -> Run:
    if map_form == "SPARSE" and max_map < 1:
        raise GlowError(f"max_map must be positive, not {max_map}")
    width = max_map if map_form == "SPARSE" else None
    return partial(maps.cast_map, np.dtype(_CASTS[cast_to]), width)
