"""A structural hash of a kernel, which is the same in every process. It keys the kernel cache.

Names do not count, so kernels that differ only in what their sizes are called share their code.
"""

from __future__ import annotations

from typing import Any

from xxhash import xxh3_128_hexdigest

from glowpy.types import dims
from glowpy_backends.loops.nodes import Kernel, Node, Variable, post_order
from glowpy_backends.loops.types import Type


def digest(kernel: Kernel) -> str:
    """Each distinct node is one line, which refers to its children by their line numbers."""
    lines: dict[str, str] = {}
    references: dict[Node, str] = {}
    types: dict[Type, str] = {}
    numbers: dict[str, str] = {}

    def renamed(name: str) -> str:
        return numbers.get(name) or numbers.setdefault(name, f"${len(numbers)}")

    def spelled_atom(atom: dims.Atom) -> str:
        if isinstance(atom, dims.Symbol):
            return renamed(atom.name)
        assert isinstance(atom, dims.Operation)
        return f"{atom.operator}({spelled(atom.lhs)},{spelled(atom.rhs)})"

    def spelled(field: Any) -> str:
        if isinstance(field, Node):
            return references[field]
        if (kind := type(field)) is Type:
            return types.get(field) or types.setdefault(field, repr(field))
        if kind is dims.Expr:
            return "".join([f"{n:+}{''.join(map(spelled_atom, term))}" for term, n in field.terms])
        return f"({','.join(map(spelled, field))})" if kind is tuple else repr(field)

    *below, _ = post_order(kernel)
    for node in below:
        if isinstance(node, Variable):
            line = spelled(node.type) + renamed(node.name)
        else:
            line = f"{type(node).__name__} {','.join(map(spelled, node.fields))}"
        references[node] = lines.get(line) or lines.setdefault(line, f"#{len(lines)}")
    signature = spelled((kernel.parameters, kernel.begin, kernel.end, kernel.worker, kernel.body))
    return xxh3_128_hexdigest("\n".join((*lines, signature)).encode())
