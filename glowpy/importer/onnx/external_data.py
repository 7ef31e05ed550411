"""Weights that lie in files beside the model, or that were detached from its protobuf."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from glowpy.errors import GlowError
from glowpy.importer.onnx.detaching import DETACHED
from glowpy.support.arrays import Array, bytes_of
from glowpy.support.mapped_files import check_unchanged, file_contents


class ExternalData:
    def __init__(self, model_path: Path | None, detached: Mapping[str, Array] = {}) -> None:
        self._model_path = model_path
        self._detached = detached
        self._files: dict[str, Array] = {}

    def read(self, entries: Mapping[str, str], nbytes: int) -> Array:
        if DETACHED in entries and entries[DETACHED] in self._detached:
            return bytes_of(self._detached[entries[DETACHED]])
        data = self._file(location := entries.get("location", ""))
        try:
            offset, length = int(entries.get("offset") or 0), int(entries.get("length") or nbytes)
        except ValueError:
            raise GlowError("the offset or length of its external data is not a number") from None
        if length != nbytes:
            raise GlowError(f"its shape needs {nbytes} bytes, but its external data has {length}")
        if not 0 <= offset <= data.size - length:
            problem = f"it needs bytes {offset} to {offset + length} of {self._locate(location)}"
            raise GlowError(f"{problem}, which has {data.size}", hint="the file may be truncated")
        return data[offset : offset + length]

    def check_unchanged(self) -> None:
        """Compiled code holds its own copies, but compiling again reads the files."""
        check_unchanged([*self._files.values(), *self._detached.values()])

    def _file(self, location: str) -> Array:
        if location not in self._files:
            try:
                self._files[location] = file_contents(self._locate(location))
            except OSError as error:
                problem = f"cannot read the external data {error.filename or location}"
                raise GlowError(f"{problem}: {error.strerror}") from error
        return self._files[location]

    def _locate(self, location: str) -> Path:
        if self._model_path is None:
            problem = f"its data is in the external file {location!r}, whose folder is not known"
            raise GlowError(problem, hint="pass the model's path instead of its contents")
        relative = PureWindowsPath(location)  # Understands both kinds of separator.
        path = self._model_path.parent.joinpath(*relative.parts)
        # A download cache links the model and its data into one store, so that folder counts too.
        folders = (self._model_path.parent.resolve(), self._model_path.resolve().parent)
        if (
            "\0" in location
            or relative.anchor
            or not any(Path(os.path.realpath(path)).is_relative_to(f) for f in folders)
        ):
            raise GlowError(f"the external data path {location!r} leaves the model's folder")
        if not path.is_file():
            hint = "keep it beside the model, under the name that the exporter gave it"
            raise GlowError(f"the external data file {path} is missing", hint=hint)
        return path
