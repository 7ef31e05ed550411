"""The names of the built-in shape rules."""

from __future__ import annotations

import ast
from functools import cache
from pathlib import Path

from glowpy.ir import shapes


@cache
def builtin_shape_rules() -> list[str]:
    """Found by parsing the modules, since they import classes that may not be generated yet."""
    return [
        f"{path.stem}.{node.name}"
        for path in sorted(Path(shapes.__file__).parent.glob("*.py"))
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.FunctionDef)
        and [argument.arg for argument in node.args.args] == ["op", "check"]
    ]
