"""A name for a node that is the same in every process, and far cheaper than its text."""

from __future__ import annotations

import hashlib
from typing import Any

from glowpy_backends.loops.nodes import Node


def digest(node: Node) -> str:
    return _spelled(node, {})


def _spelled(field: Any, known: dict[Node, str]) -> str:
    if type(field) is tuple:
        return f"({','.join([_spelled(item, known) for item in field])})"
    if not isinstance(field, Node):
        return repr(field)
    if field not in known:
        text = type(field).__name__ + _spelled(tuple(vars(field).values()), known)
        known[field] = hashlib.sha256(text.encode()).hexdigest()
    return known[field]
