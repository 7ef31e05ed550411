"""The makers' schema, and a file's flatbuffer as the objects that it defines."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cache
from typing import Any

from glowpy.errors import GlowError
from glowpy.support.arrays import Array

_VERSION = 3


@cache
def _schema() -> Any:
    try:
        from ai_edge_litert import schema_py_generated
    except ImportError as error:
        problem = f"reading a TensorFlow Lite file needs its schema: {error}"
        raise GlowError(problem, hint="pip install 'glowpy[tflite]'") from None
    return schema_py_generated


def unpack(data: Array) -> Any:
    """The file's `ModelT`. Its vectors are views of `data`."""
    if not _schema().Model.ModelBufferHasIdentifier(data[:8].tobytes(), 0):
        raise GlowError("this is not a TensorFlow Lite file, or it is truncated or damaged")
    with _parsing("it is truncated or damaged"):
        file = _schema().ModelT.InitFromPackedBuf(data)
    if file.version != _VERSION:
        raise GlowError(f"its schema has version {file.version}, and only {_VERSION} is supported")
    return file


def pack(file: Any) -> bytes:
    import flatbuffers

    builder = flatbuffers.Builder()
    builder.Finish(file.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def new(table: str, /, **fields: Any) -> Any:
    return changed(getattr(_schema(), f"{table}T")(), **fields)


def changed(table: Any, /, **fields: Any) -> Any:
    vars(twin := copy(table)).update(fields)
    return twin


def flexbuffer_map(data: bytes) -> dict[str, Any]:
    from flatbuffers import flexbuffers

    with _parsing("its custom options are damaged"):
        options = flexbuffers.GetRoot(data).AsMap
        # Only scalars are unpacked, since a damaged vector may contain itself.
        entries = ((key.AsKey, options[key.AsKey]) for key in options.Keys)
        return {
            name: entry.Value if entry.IsNumeric or entry.IsBool else None
            for name, entry in entries
        }


@contextmanager
def _parsing(problem: str) -> Iterator[None]:
    """In Python, flatbuffers has no verifier. It raises whatever a wild offset leads to."""
    try:
        yield
    except (struct.error, ValueError, TypeError, LookupError, OverflowError) as error:
        raise GlowError(f"{problem}: {error}") from None


def name_in(enum: str, number: int) -> str:
    """A number that the schema lacks stands for itself."""
    return _names(enum).get(number, str(number))


@cache
def _names(enum: str) -> dict[int, str]:
    return {n: name for name, n in vars(getattr(_schema(), enum)).items() if isinstance(n, int)}


def numbers(vector: Any) -> tuple[int, ...]:
    return () if vector is None else tuple(map(int, vector))


def text(string: bytes | None) -> str:
    return (string or b"").decode(errors="replace")


def entry(table: Sequence[Any] | None, index: int, what: str) -> Any:
    if table is None or not 0 <= index < len(table):
        raise GlowError(f"the file has no {what} {index}, and so is damaged")
    return table[index]
