"""Lets commands share a group of options, by taking it as one dataclass."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

from glowpy.cli.options import ModelPath
from glowpy.cli.users_code import Importing, import_users_code


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer wants it: with the fields of each dataclass as parameters.

    One that takes a model first imports users' code, which the model may need.
    """
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in _parameters(command):
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[parameter.name] = group
            parameters += _parameters(group)
        else:
            parameters.append(parameter)
    takes_model = any(parameter.annotation == ModelPath for parameter in parameters)
    parameters += _parameters(Importing) if takes_model else []

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        if takes_model:
            import_users_code(given.pop("imports") or ())
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    listed = inspect.signature(function, eval_str=True).parameters.values()
    return [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in listed]
