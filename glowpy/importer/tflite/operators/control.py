"""Branches and loops, which become steps of the program, and variables."""

from __future__ import annotations

from glowpy.importer.staging.nodes import Node, SourceGraph
from glowpy.importer.staging.stager import Stager
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.registry import imports, imports_step
from glowpy.ir.value import Storage, Value
from glowpy.runtime.program import Branch, Loop, Step
from glowpy.types.tensors import TensorType


@imports_step("IF")
def branch(
    place: tuple[Stager, Node], condition: str, *, if_true: SourceGraph, if_false: SourceGraph
) -> Step:
    stager, node = place
    arms = stager.program(if_true), stager.program(if_false)
    declared = [if_true.output_types, if_false.output_types]
    return Branch(str(node), condition, *arms, node.outputs, declared)


@imports_step("WHILE")
def loop(place: tuple[Stager, Node], enters: str, *carried: str, body: SourceGraph) -> Step:
    stager, node = place
    return Loop(str(node), "", enters, carried, stager.program(body), [], node.outputs)


@imports("glowpy.State", is_random=True)
def state(g: TfliteBuilder, *, variable: str) -> list[Value]:
    """The state, and a copy for operators to read, since what they make of a state would last.

    It starts as the very array that the model holds, by which saving finds it again.
    """
    data = g.variables[variable]
    value = Value(variable, TensorType(data.dtype, data.shape), Storage.STATE, data)
    return [value, g.copy(value)]


@imports("glowpy.Update", as_stored=True)
def update(g: TfliteBuilder, state: Value, new: Value) -> Value:
    new = g.fitted(new, state.type, f"a variable that is {state.type} cannot become {new.type}")
    return g.insert_tensor(state, new, offsets=[0] * state.ndim)
