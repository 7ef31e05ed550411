"""From the shared options to what the tools take."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import typer

from glowpy.cli.inputs import listed_files, read_feeds
from glowpy.cli.options import Compiling, Feeding
from glowpy.cli.shapes import parse_shapes
from glowpy.errors import GlowError
from glowpy.importer.onnx.attaching import external_files
from glowpy.importer.onnx.loading import LoadedModel
from glowpy.runtime.random_inputs import random_feeds
from glowpy.subject import open_subject
from glowpy.support.arrays import Array


class Request:
    """A model that has been read, how to compile it, and what to feed it."""

    def __init__(self, path: Path, compiling: Compiling, feeding: Feeding) -> None:
        subject = open_subject(path, compiling.options)
        self._path = path
        self._inputs = subject.inputs
        self._files = list(listed_files(feeding.inputs or ()))
        self._shapes = parse_shapes(feeding.shape or (), self._inputs)
        self.subject = open_subject(subject, {"shapes": self._shapes} if self._shapes else {})

    @cached_property
    def given_feeds(self) -> dict[str, Array] | None:
        if not self._files:
            return None
        feeds = read_feeds(self._files, self._inputs)
        for name, shape in self._shapes.items():
            if name in feeds and (fed := np.shape(feeds[name])) != shape:
                raise GlowError(f"--shape says {shape}, but its data has {fed}", f"input {name!r}")
        return feeds

    @cached_property
    def feeds(self) -> dict[str, Array]:
        if self.given_feeds is not None:
            return self.given_feeds
        feeds = random_feeds(self._inputs, self.subject.options.get("shapes"))
        if listed := ", ".join(f"{name} {array.shape}" for name, array in feeds.items()):
            typer.echo(f"No --inputs were given, so these are random: {listed}", err=True)
        return feeds

    def sample(self, path: Path) -> dict[str, Array]:
        """The feeds of one more call."""
        return read_feeds(list(listed_files([str(path)])), self._inputs)

    def check_destination(self, path: Path | None) -> None:
        """Refuse before the work is done, and never write over what the command reads."""
        if path is None:
            return
        if not os.path.isdir(path.parent):  # noqa: PTH112 - `Path.is_dir` can raise.
            raise GlowError("cannot write the file: its folder does not exist", path)
        if os.path.isdir(path):  # noqa: PTH112
            raise GlowError("cannot write the file: this is a folder", path)
        if not os.path.lexists(path) and not os.access(path.parent, os.W_OK):
            raise GlowError("cannot write the file: its folder is not writable", path)
        if os.path.realpath(path) in map(os.path.realpath, self._files_read()):
            raise GlowError("it would overwrite a file that this command reads", path)

    def check_model_destination(self, path: Path) -> None:
        self.check_destination(path)
        if format := {".onnx": "ONNX", ".tflite": "TFLite"}.get(path.suffix.lower()):
            hint = f"call it {path.stem}.glow"
            raise GlowError(f"a saved model is not {format}, and only glowpy opens it", path, hint)

    def _files_read(self) -> Iterator[Path]:
        yield self._path
        if isinstance(self.subject.source, LoadedModel):
            yield from external_files(self.subject.source)
        yield from (path for _, path in self._files)
