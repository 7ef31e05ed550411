"""A snapshot as a safetensors file. docs/saving.md gives the layout.

The safetensors package can neither map a file for numpy nor write a checksum of what it has
written, and the container is only a length, a JSON table and the tensors' bytes.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128

from glowpy.errors import GlowError, located
from glowpy.saving import NOT_SAVED, is_safetensors
from glowpy.saving.snapshot import Snapshot, damaged
from glowpy.support.arrays import Array
from glowpy.support.files import replacing
from glowpy.support.mapped_files import (
    contents_digest,
    in_pieces,
)
from glowpy.types.kinds import ElemKind

FORMAT_VERSION = 3
_VERSION_BY_KIND = {"nested_graph": 2, "tflite": 3}
"""The format version that each kind needs. Any other is version 1, which all releases read."""
_FORMAT = "glowpy"
_METADATA, _WEIGHT, _STRUCTURE, _CHECKSUMS = "__metadata__", "weights/", "structure", "checksums"
_LENGTH_BYTES = 8
_ALIGNMENT = 64
_DIGEST_BYTES = 16
# What comes of reading a header that is no JSON, or has an entry missing or of another type.
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)
# Any other kind is stored as its bytes.
_DTYPES = {
    kind.storage: kind.text.upper()
    for kind in ElemKind
    if kind.group in ("float", "integer", "bool")
}


def write_snapshot(snapshot: Snapshot, path: Path) -> None:
    # The container allows no gaps. With the widest elements first, every tensor is aligned anyway.
    ordered = sorted(snapshot.weights.items(), key=lambda item: -item[1].itemsize)
    weights = {_WEIGHT + name: array for name, array in ordered}
    trailer = {
        _STRUCTURE: np.frombuffer(snapshot.structure, np.uint8),
        _CHECKSUMS: np.empty((2, _DIGEST_BYTES), np.uint8),
    }
    header = _header(snapshot, weights | trailer)
    weights_digest = xxh3_128()
    with replacing(path, durable=True) as file:
        file.write(header)
        for piece in (piece for array in weights.values() for piece in in_pieces(array)):
            file.write(piece.data)
            weights_digest.update(piece.data)
        file.write(snapshot.structure)
        file.write(xxh3_128(header + snapshot.structure).digest() + weights_digest.digest())


def read_snapshot(data: Array, where: str) -> tuple[Snapshot, Callable[[], None]]:
    """The snapshot in a file's bytes, and a function that verifies its weights, which is slow."""
    with located(where):
        table, header_size = _table(data)
        metadata = table.pop(_METADATA)
        header, body = data[:header_size], data[header_size:]
        try:
            spans = {name: _span(*entry["data_offsets"]) for name, entry in table.items()}
            if body.size < (size := spans[_CHECKSUMS].stop):
                problem = f"it has {data.size} of its {header_size + size} bytes"
                raise damaged(f"it is truncated or damaged: {problem}")
            structure = body[spans[_STRUCTURE]].tobytes()
            checksums = body[spans[_CHECKSUMS].start :].tobytes()
            weights = {
                name.removeprefix(_WEIGHT): body[span]
                for name, span in spans.items()
                if name.startswith(_WEIGHT)
            }
            notes, options = json.loads(metadata["notes"]), json.loads(metadata["options"])
            snapshot = Snapshot(metadata["kind"], structure, weights, notes, options)
        except _MALFORMED:
            raise damaged("its header is damaged") from None
        if xxh3_128(header.tobytes() + structure).digest() != checksums[:_DIGEST_BYTES]:
            raise damaged("it is damaged: its header and structure do not match their checksum")
        if not snapshot.is_well_formed:
            raise damaged("its header is damaged: its kind, notes and options do not fit together")

    def verify() -> None:
        if contents_digest(body[: spans[_STRUCTURE].start]) != checksums[_DIGEST_BYTES:].hex():
            raise damaged("it is damaged: its weights do not match their checksum", where)

    return snapshot, verify


def _span(start: int, end: int) -> slice:
    """Unlike `slice`, it takes no more or fewer than two offsets."""
    return slice(start, end)


def _header(snapshot: Snapshot, tensors: Mapping[str, Array]) -> bytes:
    metadata = {
        "format": _FORMAT,
        "version": str(_VERSION_BY_KIND.get(snapshot.kind, 1)),
        "kind": snapshot.kind,
        "notes": json.dumps(snapshot.notes),
        "options": json.dumps(snapshot.options),
    }
    table: dict[str, Any] = {_METADATA: metadata}
    end = 0
    for name, array in tensors.items():
        dtype = _DTYPES.get(array.dtype.name)
        start, end = end, end + array.nbytes
        shape = array.shape if dtype else [array.nbytes]
        table[name] = {"dtype": dtype or "U8", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(table, separators=(",", ":")).encode()
    text += b" " * (-(_LENGTH_BYTES + len(text)) % _ALIGNMENT)
    return len(text).to_bytes(_LENGTH_BYTES, "little") + text


def _table(data: Array) -> tuple[dict[str, Any], int]:
    """The header's JSON, if it is of a version that can be read, and where the header ends."""
    if not is_safetensors(data):
        raise GlowError(NOT_SAVED)
    end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES].tobytes(), "little")
    if end > data.size:
        raise damaged("it is truncated or damaged: it ends within its header")
    try:
        table = json.loads(data[_LENGTH_BYTES:end].tobytes())
        metadata = table.get(_METADATA, {})
        if metadata.get("format") != _FORMAT:
            raise GlowError("this is a safetensors file, but not a saved glowpy model, or damaged")
        version = int(metadata["version"])
    except _MALFORMED:
        raise damaged("its header is damaged") from None
    if version > FORMAT_VERSION:
        problem = f"it was saved by a newer glowpy, in format version {version}"
        raise GlowError(f"{problem}; upgrade this one, which reads up to {FORMAT_VERSION}")
    return table, end
