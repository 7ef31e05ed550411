"""A program: the steps above the flat functions, as data.

Within a stage every shape follows from the shapes of its inputs. Where a shape or a branch depends
on data, one stage ends, and the next is bound or specialised once the data is there. The simplest
model is a program of one stage.

Each step reads named values and defines others. An empty name means "absent".
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

from glowpy.runtime.carried import Carried
from glowpy.support.arrays import Array
from glowpy.types.ports import PortType
from glowpy.types.tensors import TensorType


class Role(IntEnum):
    """How a node's result depends on an input's values. Of several roles, the highest counts."""

    OFFSET = 0
    """The values become symbols, of either sign."""
    SIZE = 1
    """The values become symbols, and a change of sign needs another specialisation."""
    MEANING = 2
    """The values are compiled in, as axes must be."""


class Use(NamedTuple):
    role: Role
    where: str


class Stage(NamedTuple):
    """A step that compiles to one function."""

    number: int
    """Identifies it to the compiler and the plan cache."""
    inputs: Mapping[str, TensorType | None]
    """None stands for a type that only the tensor itself will tell."""
    outputs: Sequence[str]
    fixed: Sequence[str] = ()
    """The inputs whose contents decide shapes, and so are part of the specialisation key."""
    is_lenient: bool = False
    """Whether an exporter declared the types, so that a call may depart from them a little."""
    is_conditional: bool = False
    """Whether it lies in a branch or a loop. It may never run, so it need not be valid."""
    uses: Mapping[str, Use] = {}
    """How each of the `fixed` inputs is used."""


class Regrouping(NamedTuple):
    """Joins or cuts tensors, or moves them in and out of sequences and optionals."""

    where: str
    opcode: int
    """An opcode of `control.layout`. One that changes a value takes it as the first input."""
    inputs: Sequence[str]
    output: str
    axis: int = 0
    flag: bool = False


class PythonStep(NamedTuple):
    """Works on what compiled code cannot read: maps, and the text of strings."""

    where: str
    function: Callable[..., Any]
    """It must pickle by name, as the functions in `python_steps` do."""
    inputs: Sequence[str]
    output: str
    is_fresh: bool = False
    """Whether the result shares nothing with another value, so that a caller may have it."""


class Branch(NamedTuple):
    """Runs one of two programs. Like the body of a loop, they see every value so far."""

    where: str
    condition: str
    if_true: Program
    if_false: Program
    outputs: Sequence[str]
    declared: Sequence[Sequence[PortType | None]] = ()
    """The output types that each branch declares."""


class Stacking(NamedTuple):
    """How one result of each iteration joins the others."""

    declared: PortType | None
    """Gives the shape and kind if there is no iteration."""
    axis: int = 0
    is_reversed: bool = False


class Loop(NamedTuple):
    """The body takes the iteration's number, the condition and the carried values.

    It returns the condition, the carried values and the values to stack.
    """

    where: str
    trip_count: str
    condition: str
    carried: Sequence[str]
    body: Program
    stacked: Sequence[Stacking]
    outputs: Sequence[str]

    @property
    def carried_in(self) -> list[str]:
        """The body's names for the carried values, as it takes them."""
        return list(self.body.inputs)[2:]

    @property
    def carried_out(self) -> Sequence[str]:
        return self.body.outputs[1 : 1 + len(self.carried)]


class Slicing(NamedTuple):
    tensor: str
    axis: int
    is_reversed: bool


class Scan(NamedTuple):
    """The body takes the carried values and a slice of each scanned tensor.

    It returns the carried values and the values to stack.
    """

    where: str
    carried: Sequence[str]
    scanned: Sequence[Slicing]
    body: Program
    stacked: Sequence[Stacking]
    outputs: Sequence[str]

    @property
    def carried_in(self) -> list[str]:
        return list(self.body.inputs)[: len(self.carried)]

    @property
    def carried_out(self) -> Sequence[str]:
        return self.body.outputs[: len(self.carried)]


Step: TypeAlias = Stage | Regrouping | PythonStep | Branch | Loop | Scan


class Program(NamedTuple):
    inputs: Mapping[str, PortType | None]
    steps: Sequence[Step]
    outputs: Sequence[str]
    constants: Mapping[str, Array] = {}
    """The constants that are read outside the stages. A stage holds its own."""
    declared: Mapping[str, PortType] = {}
    """The types of the outputs that hold strings or maps, which no stage can tell."""


class Outline(NamedTuple):
    """All that is known of a model before any of its stages is compiled."""

    program: Program
    overridable: Collection[str]
    """Inputs that have a default, and are compiled in as constants unless they are fed."""
    unneeded: Collection[str]
    """Inputs that the chosen outputs do not depend on. A call may still feed them."""
    description: Mapping[str, Any] | None
    """What an ONNX model declares about itself."""
    carried: Sequence[Carried] = ()


def steps_in(program: Program) -> Iterator[Step]:
    """Every step, including those inside branches and loops."""
    for step in program.steps:
        yield step
        for inner in step:
            yield from steps_in(inner) if isinstance(inner, Program) else ()


def stages_in(program: Program) -> Iterator[Stage]:
    return (step for step in steps_in(program) if isinstance(step, Stage))


def read_by(step: Step) -> set[str]:
    match step:
        case Branch():
            return {step.condition, *captured_by(step.if_true), *captured_by(step.if_false)}
        case Loop():
            return {step.trip_count, step.condition, *step.carried, *captured_by(step.body)}
        case Scan():
            return {*(each.tensor for each in step.scanned), *step.carried, *captured_by(step.body)}
    return set(step.inputs)


def defined_by(step: Step) -> Sequence[str]:
    return [step.output] if isinstance(step, Regrouping | PythonStep) else step.outputs


def captured_by(program: Program) -> set[str]:
    """The program's free variables: the names that it reads and does not define."""
    names = set(program.outputs)
    for step in reversed(program.steps):
        names.difference_update(defined_by(step))
        names.update(read_by(step))
    return names.difference(program.inputs, program.constants)
