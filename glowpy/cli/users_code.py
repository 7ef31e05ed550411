"""Lets the commands see users' instructions, operators, kernels and back ends."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Option

from glowpy.errors import GlowError


@dataclass(frozen=True)
class Importing:
    imports: Annotated[
        list[str] | None,
        Option(
            "--import",
            metavar="MODULE",
            help="A module or a .py file that registers your operators. Repeat it for more.",
        ),
    ] = None


def import_users_code(names: Sequence[str]) -> None:
    """Installed packages come first, so that what is named here is registered last, and wins."""
    from glowpy.ir.registry import import_installed_by_users

    import_installed_by_users()
    for name in names:
        _import(name)


def _import(name: str) -> None:
    """As for a script, its neighbours can be imported too."""
    path, where = Path(name).absolute(), f"--import {name}"
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise GlowError("there is no such file", where)
    sys.path.insert(0, str(path.parent if is_file else Path.cwd()))
    try:
        module = import_module(path.stem if is_file else name)
    except Exception as error:
        raise GlowError(f"{type(error).__name__}: {error}{_place_of(error)}", where) from error
    if is_file and Path(getattr(module, "__file__", None) or "").resolve() != path.resolve():
        raise GlowError(f"another module is already called {path.stem}", where, "rename the file")


def _place_of(error: Exception) -> str:
    """The statement of a module at which importing stopped."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
    return f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
