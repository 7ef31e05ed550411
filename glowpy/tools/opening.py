"""What the tools take as a model, and the feeds that they make up for it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from glowpy.compiler import compile
from glowpy.graph.graph import Graph
from glowpy.importer.loading import LoadedModel, OnnxSource, load_model
from glowpy.importer.ports import declared_inputs
from glowpy.ir.function import Function
from glowpy.ir.text.parser import is_ir_text, parse_file
from glowpy.model import Model
from glowpy.program.ports import PortType
from glowpy.tools.made_up import random_feeds

Source: TypeAlias = OnnxSource | Graph | Function
"""Whatever `glowpy.compile` takes, or the path of IR text."""
Opened: TypeAlias = LoadedModel | Graph | Function
Feeds: TypeAlias = Mapping[str, Any]
Shapes: TypeAlias = Mapping[str, Sequence[int]]


def open_source(source: Source) -> Opened:
    if isinstance(source, Graph | Function):
        return source
    if isinstance(source, str | os.PathLike) and is_ir_text(Path(source)):
        return parse_file(Path(source))
    return load_model(source)


def input_types(opened: Opened) -> Mapping[str, PortType | None]:
    if isinstance(opened, LoadedModel):
        return declared_inputs(opened.proto.graph)
    values = opened.inputs.values() if isinstance(opened, Graph) else opened.inputs
    return {value.name: value.type for value in values}


def ready(source: Source, feeds: Feeds | None, options: Mapping[str, Any]) -> tuple[Model, Feeds]:
    """The model compiled with these options, and something to feed it."""
    model = compile(open_source(source), **options)
    return model, random_feeds(model.inputs, options.get("shapes")) if feeds is None else feeds
