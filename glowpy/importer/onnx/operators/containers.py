"""Sequences and optionals, which lie between stages. Each operator becomes a step."""

from __future__ import annotations

from typing import Any

from glowpy.errors import GlowError
from glowpy.importer.onnx.staging import OnnxStager, imports_step
from glowpy.importer.staging.nodes import Node
from glowpy.runtime.control import layout
from glowpy.runtime.program import Regrouping, Step

Place = tuple[OnnxStager, Node]

_GIVING_TENSORS = (layout.ITEM_AT, layout.LENGTH, layout.JOIN, layout.HAS_ELEMENT)


def _regrouping(place: Place, opcode: int, axis: int = 0, flag: bool = False) -> Step:
    stager, node = place
    if len(node.outputs) != 1:
        raise GlowError(f"it has one output, not {len(node.outputs)}")
    if opcode not in _GIVING_TENSORS:
        stager.containers.update(node.outputs)
    return Regrouping(str(node), opcode, node.inputs, node.outputs[0], axis, flag)


@imports_step("SequenceEmpty")
def sequence_empty(place: Place, *, dtype: int = 1) -> Step:
    return _regrouping(place, layout.NEW_SEQUENCE)


@imports_step("SequenceConstruct")
def sequence_construct(place: Place, *tensors: str) -> Step:
    return _regrouping(place, layout.NEW_SEQUENCE)


@imports_step("SequenceInsert")
def sequence_insert(place: Place, sequence: str, tensor: str, position: str = "") -> Step:
    return _regrouping(place, layout.INSERT)


@imports_step("SequenceErase")
def sequence_erase(place: Place, sequence: str, position: str = "") -> Step:
    return _regrouping(place, layout.ERASE)


@imports_step("SequenceAt")
def sequence_at(place: Place, sequence: str, position: str) -> Step:
    return _regrouping(place, layout.ITEM_AT)


@imports_step("SequenceLength")
def sequence_length(place: Place, sequence: str) -> Step:
    return _regrouping(place, layout.LENGTH)


@imports_step("ConcatFromSequence")
def concat_from_sequence(place: Place, sequence: str, *, axis: int, new_axis: bool = False) -> Step:
    return _regrouping(place, layout.JOIN, axis, bool(new_axis))


@imports_step("SplitToSequence")
def split_to_sequence(
    place: Place, tensor: str, split: str = "", *, axis: int = 0, keepdims: bool = True
) -> Step:
    return _regrouping(place, layout.SPLIT, axis, bool(keepdims))


@imports_step("Optional", "glowpy.Identity")
def optional(place: Place, element: str = "", *, type: Any = None) -> Step:
    return _regrouping(place, layout.COPY)


@imports_step("OptionalHasElement")
def optional_has_element(place: Place, element: str = "") -> Step:
    return _regrouping(place, layout.HAS_ELEMENT)


@imports_step("OptionalGetElement")
def optional_get_element(place: Place, element: str) -> Step:
    return _regrouping(place, layout.GET_ELEMENT)
