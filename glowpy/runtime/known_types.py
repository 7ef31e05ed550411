"""What is known of the types of a program's values, as its stages come to be compiled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from glowpy.runtime.control import layout
from glowpy.runtime.program import Branch, Loop, Program, Regrouping, Scan, Step, steps_in
from glowpy.types.dims import Expr
from glowpy.types.ports import SequenceOf
from glowpy.types.tensors import TensorType

_KEEPING_SHAPES = (layout.COPY, layout.APPEND, layout.GET_ELEMENT, layout.ITEM_AT, layout.INSERT)


class KnownTypes:
    def __init__(self, program: Program | None = None) -> None:
        self.produced: dict[str, TensorType] = {}
        """Those of the stages' outputs."""
        self._fed: dict[str, TensorType] = {}
        self._sources = defaultdict[str, list[str]](list)
        self._grown: dict[str, int] = {}
        for name, type in program.inputs.items() if program else ():
            if isinstance(
                item := type.element if isinstance(type, SequenceOf) else type, TensorType
            ):
                self._fed[name] = item
        for step in steps_in(program) if program else ():
            for name, source in _handed_on(step):
                self._sources[name].append(source)
            self._grown.update(_grown_by(step))

    def open_axes(self, name: str, rank: int) -> set[int]:
        """Those that are symbolic, or that grow, in any value that this one may stand for."""
        axes, seen, pending = set[int](), {name}, [name]
        while pending:
            name = pending.pop()
            if (type := self.produced.get(name) or self._fed.get(name)) and type.rank == rank:
                axes.update(axis for axis, size in enumerate(type.shape) if isinstance(size, Expr))
            if name in self._grown and rank:
                axes.add(self._grown[name] % rank)
            pending += set(self._sources.get(name, ())) - seen
            seen.update(pending)
        return axes


def _handed_on(step: Step) -> Iterator[tuple[str, str]]:
    """Pairs of a name and one whose value it may get. A sequence stands for its items."""
    match step:
        case Branch():
            for arm in (step.if_true, step.if_false):
                yield from zip(step.outputs, arm.outputs, strict=False)
        case Loop() | Scan():
            for names in (step.carried, step.carried_out):
                yield from zip(step.carried_in, names, strict=True)
            yield from zip(step.outputs, step.carried_in, strict=False)
        case Regrouping() if step.opcode in _KEEPING_SHAPES:
            yield from ((step.output, name) for name in step.inputs[:2])


def _grown_by(step: Step) -> Iterable[tuple[str, int]]:
    """The names of the results whose length the step decides, each with that axis."""
    match step:
        case Loop() | Scan():
            stacks = zip(step.outputs[len(step.carried) :], step.stacked, strict=False)
            return [(name, stacking.axis) for name, stacking in stacks]
        case Regrouping(opcode=layout.APPEND | layout.JOIN):
            return [(step.output, step.axis)]
    return []
