"""Random inputs, for running a model without data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from glowpy.errors import GlowError
from glowpy.runtime.feeds import check_known, solve_sizes
from glowpy.runtime.lenient_types import loosened
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.ports import AnyRank, OptionalOf, PortType, StringTensor
from glowpy.types.tensors import TensorType

# For the symbols that no shape settles: a batch, and a length that image and text models both take.
_BATCH, _LENGTH = 1, 64


def random_feeds(
    inputs: Mapping[str, PortType | None], shapes: Mapping[str, Sequence[int]] | None
) -> dict[str, Array]:
    """Seeded random feeds. Integers and strings are 0 or 1, since most are indices or masks."""
    shapes = shapes or {}
    check_known(inputs, shapes)
    needed = {name: type for name, type in inputs.items() if not isinstance(type, OptionalOf)}
    types = {name: _tensor_type(name, type, shapes) for name, type in needed.items()}
    types = loosened(types, shapes)  # If the model is not so lenient, running it says so.
    sizes = _sizes(types, shapes)
    generator, feeds = np.random.default_rng(0), {}
    for name, type in types.items():
        shape = type.shape_at(sizes)
        try:
            is_float = type.kind.is_float
            drawn = (
                generator.standard_normal(shape) if is_float else generator.integers(0, 2, shape)
            )
            feeds[name] = np.asarray(drawn).astype(type.dtype)
            if isinstance(needed[name], StringTensor):
                feeds[name] = feeds[name].astype(str).astype(object)
        except (MemoryError, ValueError):
            raise GlowError(f"the shape {shape} is too large", f"input {name!r}") from None
    return feeds


def _tensor_type(
    name: str, type: PortType | None, shapes: Mapping[str, Sequence[int]]
) -> TensorType:
    if isinstance(type, TensorType):
        return type
    if isinstance(type, StringTensor) and type.shape is not None:
        return TensorType("int64", type.shape)
    is_tensor = isinstance(type, AnyRank | StringTensor)
    if is_tensor and name in shapes:
        return TensorType(type.kind if isinstance(type, AnyRank) else "int64", shapes[name])
    hint = "give its shape, or its data" if is_tensor else "give its data"
    raise GlowError(f"it is {type}, which cannot be made up", f"input {name!r}", hint)


def _sizes(types: Mapping[str, TensorType], shapes: Mapping[str, Sequence[int]]) -> dict[str, int]:
    """A size for each symbol. ONNX has no arithmetic, so a name such as "past + 1" is parsed."""
    sizes = solve_sizes(types, {name: shapes[name] for name in types if name in shapes})
    usual: dict[str, int] = {}
    for type in types.values():
        for axis, size in enumerate(type.shape):
            for symbol in sorted(dims.free_symbols(size)):
                usual.setdefault(symbol, _LENGTH if axis else _BATCH)
    sums = {s: terms for s in usual if len(terms := [t.strip() for t in s.split("+")]) > 1}

    def size_of(term: str) -> int:
        return int(term) if term.isdecimal() else sizes.get(term, usual.get(term, _LENGTH))

    for total, terms in sums.items():
        if total in sizes and (free := [t for t in terms if t in usual and t not in sizes]):
            others = sum(size_of(term) for term in terms if term != free[0])
            sizes[free[0]] = max(sizes[total] - others, 0)
    return usual | {total: sum(map(size_of, terms)) for total, terms in sums.items()} | sizes
