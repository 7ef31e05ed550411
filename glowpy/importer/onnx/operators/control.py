"""Branches and loops, which become steps of the program. Their inputs arrive by name."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.importer.decompositions.checks import sole
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Dims, Ints, imports
from glowpy.importer.onnx.staging import OnnxStager, imports_step
from glowpy.importer.staging.nodes import Node, SourceGraph
from glowpy.ir.value import Value
from glowpy.runtime.program import Branch, Loop, Program, Scan, Slicing, Stacking, Step


@imports_step("If")
def branch(
    place: tuple[OnnxStager, Node],
    condition: str,
    *,
    then_branch: SourceGraph,
    else_branch: SourceGraph,
) -> Step:
    stager, node = place
    if any(
        arm.inputs or len(arm.outputs) != len(node.outputs) for arm in (then_branch, else_branch)
    ):
        raise GlowError(f"each branch needs no inputs and {len(node.outputs)} outputs")
    if_true, if_false = stager.program(then_branch), stager.program(else_branch)
    for arm in (then_branch, else_branch):
        _pass_on_containers(stager, arm.outputs, node.outputs)
    declared = [then_branch.output_types, else_branch.output_types]
    return Branch(str(node), condition, if_true, if_false, node.outputs, declared)


@imports_step("Loop")
def loop(
    place: tuple[OnnxStager, Node],
    trip_count: str = "",
    condition: str = "",
    *carried: str,
    body: SourceGraph,
) -> Step:
    stager, node = place
    program = _body(stager, node, body, carried, leading_inputs=2, leading_outputs=1)
    stacked = [Stacking(declared) for declared in body.output_types[1 + len(carried) :]]
    return Loop(str(node), trip_count, condition, carried, program, stacked, node.outputs)


@imports_step("Scan", since=9)
def scan(
    place: tuple[OnnxStager, Node],
    *inputs: str,
    body: SourceGraph,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> Step:
    stager, node = place
    if not 1 <= num_scan_inputs <= len(inputs):
        raise GlowError(f"num_scan_inputs must be from 1 to {len(inputs)}, not {num_scan_inputs}")
    carried, tensors = inputs[:-num_scan_inputs], inputs[-num_scan_inputs:]
    program = _body(stager, node, body, carried, trailing_inputs=num_scan_inputs)
    declared = body.output_types[len(carried) :]
    scanned = list(
        map(Slicing, tensors, *_orientations(scan_input_axes, scan_input_directions, len(tensors)))
    )
    stacked = list(
        map(
            Stacking,
            declared,
            *_orientations(scan_output_axes, scan_output_directions, len(declared)),
        )
    )
    return Scan(str(node), carried, scanned, program, stacked, node.outputs)


@imports("glowpy.Trim")
def trim(g: OnnxBuilder, padded: Value, count: Dims, *, axis: int) -> Value:
    """What staging puts after an operator that `trims`."""
    return take(g, padded, {g.axis(axis, padded.type.rank): (0, sole("the count", count), 1)})


def _body(
    stager: OnnxStager,
    node: Node,
    body: SourceGraph,
    carried: Sequence[str],
    leading_inputs: int = 0,
    leading_outputs: int = 0,
    trailing_inputs: int = 0,
) -> Program:
    inputs, results = (
        leading_inputs + len(carried) + trailing_inputs,
        body.outputs[leading_outputs:],
    )
    least = max(len(carried), len(node.outputs)) + leading_outputs
    if (
        len(body.inputs) != inputs
        or len(body.outputs) < least
        or not all(node.inputs[leading_inputs:])
    ):
        raise GlowError(
            f"its body needs {inputs} inputs and {least} outputs, and a value for each input"
        )
    _pass_on_containers(stager, carried, list(body.inputs)[leading_inputs:])
    stager.growing.update(list(body.inputs)[leading_inputs:][: len(carried)])
    program = stager.program(body)
    _pass_on_containers(stager, results, node.outputs)
    return program


def _pass_on_containers(stager: OnnxStager, sources: Sequence[str], names: Sequence[str]) -> None:
    pairs = zip(sources, names, strict=False)
    stager.containers.update([name for source, name in pairs if source in stager.containers])


def _orientations(axes: Ints, directions: Ints, count: int) -> tuple[Ints, list[bool]]:
    axes, directions = axes or (0,) * count, directions or (0,) * count
    if not len(axes) == len(directions) == count or set(directions) - {0, 1}:
        raise GlowError(f"it needs {count} axes and {count} directions, each of them 0 or 1")
    return axes, [bool(direction) for direction in directions]
