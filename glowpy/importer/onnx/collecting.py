"""Lets a loop collect in a sequence what it would concatenate, and join that once at the end.

A part that lies behind all of a tensor's elements is appended in place. Any other would make each
round copy the whole.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glowpy.importer.staging.nodes import Node, SourceGraph
from glowpy.types.tensors import TensorType

_OPSET = 11


def with_parts_collected(node: Node) -> Iterator[Node]:
    """The node, between any that it now needs."""
    body = node.attributes.get("body")
    if node.op_type not in ("Loop", "Scan") or not isinstance(body, SourceGraph):
        yield node
        return
    body = body.without_last_copies().pruned()
    # A Loop takes two inputs before the carried values, and its body returns one.
    first, skipped = (2, 1) if node.op_type == "Loop" else (0, 0)
    count = len(node.inputs) - first - node.attributes.get("num_scan_inputs", 0)
    inputs, outputs, joins = list(node.inputs), list(node.outputs), []
    pairs = list(zip(list(body.inputs)[first:], body.outputs[skipped:], outputs, strict=False))
    for place, (whole, longer, result) in enumerate(pairs[: max(count, 0)]):
        if result and inputs[first + place] and (concat := _sole_concat(body, whole, longer)):
            start, inputs[first + place] = inputs[first + place], f"{result} (first part)"
            outputs[place] = f"{result} (parts)"
            yield Node("SequenceConstruct", _OPSET, node.name, [start], [inputs[first + place]], {})
            body = _inserting(body, concat, whole)
            operands = [outputs[place]], [result], concat.attributes
            joins.append(Node("ConcatFromSequence", _OPSET, concat.name, *operands))
    attributes = {**node.attributes, "body": body}
    yield replace(node, inputs=inputs, outputs=outputs, attributes=attributes)
    yield from joins


def _sole_concat(body: SourceGraph, whole: str, longer: str) -> Node | None:
    """The Concat that makes `longer` from `whole`, if it copies and is their only user."""
    reads = [*body.outputs, *(name for node in body.nodes for name in node.dependencies)]
    concat = next((node for node in body.nodes if longer in node.outputs), None)
    if not concat or concat.op_type != "Concat" or whole not in concat.inputs:
        return None
    if reads.count(whole) > 1 or reads.count(longer) > 1:
        return None
    axis, type = concat.attributes["axis"], body.inputs[whole]
    is_one_row = axis == 0 or (isinstance(type, TensorType) and set(type.shape[:axis]) <= {1})
    return None if is_one_row and concat.inputs[0] == whole else concat


def _inserting(body: SourceGraph, concat: Node, whole: str) -> SourceGraph:
    (longer,), place = concat.outputs, concat.inputs.index(whole)
    front = f"{longer} (front)"
    parts = [
        *([part, front] for part in reversed(concat.inputs[:place])),
        *([part] for part in concat.inputs[place + 1 :]),
    ]
    names = [whole, *(f"{longer} (with {n} parts)" for n in range(1, len(parts) + 1))]
    inserts = [
        Node("SequenceInsert", _OPSET, concat.name, [before, *part], [after], {})
        for before, part, after in zip(names, parts, names[1:], strict=False)
    ]
    return replace(
        body,
        constants={**body.constants, front: np.array(0, np.int64)},
        nodes=[*(node for node in body.nodes if node is not concat), *inserts],
        outputs=[names[-1] if name == longer else name for name in body.outputs],
    )
