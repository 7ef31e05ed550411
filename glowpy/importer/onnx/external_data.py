"""Weights that lie in files beside the model, or that were detached from its protobuf."""

from __future__ import annotations

from collections.abc import Mapping

from glowpy.importer.onnx.detaching import DETACHED
from glowpy.support.arrays import Array, bytes_of
from glowpy.support.external_files import ExternalDataError, ExternalFiles
from glowpy.support.mapped_files import check_unchanged


class ExternalData:
    def __init__(self, files: ExternalFiles, detached: Mapping[str, Array] = {}) -> None:
        self._files = files
        self._detached = detached

    def read(self, entries: Mapping[str, str], nbytes: int) -> Array:
        if DETACHED in entries and entries[DETACHED] in self._detached:
            return bytes_of(self._detached[entries[DETACHED]])
        data = self._files.contents(location := entries.get("location", ""))
        try:
            offset, length = int(entries.get("offset") or 0), int(entries.get("length") or nbytes)
        except ValueError:
            raise ExternalDataError(
                "the offset or length of its external data is not a number"
            ) from None
        if length != nbytes:
            raise ExternalDataError(
                f"its shape needs {nbytes} bytes, but its external data has {length}"
            )
        if not 0 <= offset <= data.size - length:
            problem = (
                f"it needs bytes {offset} to {offset + length} of {self._files.locate(location)}"
            )
            raise ExternalDataError(
                f"{problem}, which has {data.size}", hint="the file may be truncated"
            )
        return data[offset : offset + length]

    def check_unchanged(self) -> None:
        """Compiled code holds its own copies, but compiling again reads the files."""
        check_unchanged([*self._files.opened.values(), *self._detached.values()])
