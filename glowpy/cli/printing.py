"""A command's result, as text or as JSON."""

from __future__ import annotations

import json
import math
from dataclasses import fields, is_dataclass

import typer


def show(result: object, as_json: bool) -> None:
    typer.echo(json.dumps(_plain(result), indent=2) if as_json else str(result).rstrip("\n"))


def _plain(item: object) -> object:
    match item:
        case float() if not math.isfinite(item):
            return json.dumps(item)  # JSON has no such numbers, so they are "NaN" and "Infinity".
        case dict():
            return {key: _plain(value) for key, value in item.items()}
        case list() | tuple():
            return list(map(_plain, item))
    if is_dataclass(item):
        return {f.name: _plain(getattr(item, f.name)) for f in fields(item) if f.repr}
    return item
