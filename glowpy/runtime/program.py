"""A program's steps. Each reads named values and defines others. An empty name means "absent"."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from glowpy.compiler.guards import ShapeEnv
from glowpy.graph.graph import Graph
from glowpy.ir.function import Function
from glowpy.saving.snapshot import Contents, Snapshot
from glowpy.support.arrays import Array
from glowpy.types.ports import PortType
from glowpy.types.tensors import TensorType


@dataclass(frozen=True)
class Stage:
    """One function."""

    inputs: Mapping[str, TensorType | None]
    """None stands for a type that only the tensor itself will tell."""
    outputs: Sequence[str]
    source: Callable[[ShapeEnv], Graph | Function]
    """Builds the stage afresh, with the inputs of the facts and the outputs above, in order."""
    fixed: Sequence[str] = ()
    """The inputs whose contents decide shapes, and so are part of the facts."""


@dataclass(frozen=True)
class Regrouping:
    """Puts tensors into a sequence or an optional, or takes them out. It does no arithmetic."""

    where: str
    function: Callable[..., Any]
    inputs: Sequence[str]
    output: str


@dataclass(frozen=True)
class Branch:
    """Runs one of two programs. Like the body of a loop, they see every value so far."""

    where: str
    condition: str
    if_true: Program
    if_false: Program
    outputs: Sequence[str]


@dataclass(frozen=True)
class Stacking:
    """How one result of each iteration joins the others."""

    declared: PortType | None
    """Gives the shape and kind if there is no iteration."""
    axis: int = 0
    is_reversed: bool = False


@dataclass(frozen=True)
class Loop:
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


@dataclass(frozen=True)
class Slicing:
    tensor: str
    axis: int
    is_reversed: bool


@dataclass(frozen=True)
class Scan:
    """The body takes the carried values and a slice of each scanned tensor.

    It returns the carried values and the values to stack.
    """

    where: str
    carried: Sequence[str]
    scanned: Sequence[Slicing]
    body: Program
    stacked: Sequence[Stacking]
    outputs: Sequence[str]


Step: TypeAlias = Stage | Regrouping | Branch | Loop | Scan


@dataclass(frozen=True)
class Program:
    inputs: Mapping[str, PortType | None]
    steps: Sequence[Step]
    outputs: Sequence[str]
    constants: Mapping[str, Array] = field(default_factory=dict)
    """Those that are read outside the stages, which hold their own."""


@dataclass(frozen=True)
class Source:
    """A model before it is compiled."""

    program: Callable[[Collection[str]], Program]
    """Given the names among `overridable` that a call feeds."""
    snapshot: Callable[[Contents], Snapshot]
    overridable: Collection[str] = ()
    """Inputs that have a default, and are compiled in as constants unless they are fed."""
    unneeded: Collection[str] = ()
    """Inputs that the chosen outputs do not depend on. A call may still feed them."""
