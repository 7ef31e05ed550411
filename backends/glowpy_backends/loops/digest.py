"""A structural hash of a node, which is the same in every process. It keys the kernel cache."""

from __future__ import annotations

from typing import Any

from xxhash import xxh3_128_hexdigest

from glowpy_backends.loops.nodes import Node, post_order
from glowpy_backends.loops.types import Type


def digest(root: Node) -> str:
    """Each distinct node is one line, which refers to its children by their line numbers."""
    lines: dict[str, str] = {}
    spellings: dict[Node | Type, str] = {}

    def spelled(field: Any) -> str:
        if isinstance(field, Node):
            return spellings[field]
        if type(field) is Type:
            return spellings.get(field) or spellings.setdefault(field, repr(field))
        return f"({','.join(map(spelled, field))})" if type(field) is tuple else repr(field)

    for node in post_order(root):
        line = f"{type(node).__name__} {','.join(map(spelled, node.fields))}"
        spellings[node] = lines.setdefault(line, f"#{len(lines)}")
    return xxh3_128_hexdigest("\n".join(lines).encode())
