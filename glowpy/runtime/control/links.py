"""Links: the records by which the compiled control loop picks and binds a stage's plans."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import chain

import numpy as np

from glowpy.runtime import dispatch
from glowpy.runtime.binder import Address
from glowpy.runtime.control import layout
from glowpy.runtime.control.assembler import Call
from glowpy.runtime.control.borrowing import Borrower
from glowpy.runtime.control.memory import kind_code
from glowpy.runtime.plan import FIRST_EXTENT, Plan
from glowpy.runtime.program import Stage
from glowpy.runtime.specialisations import SpecialisationKey
from glowpy.runtime.stages import Bound, CompiledStage
from glowpy.support.arrays import Array

NO_LIMIT = 2**62


class Link:
    """One specialisation in one machine, with a frame and registers of its own."""

    def __init__(self, call: Call, stage: CompiledStage, bound: Bound, arena_limit: int) -> None:
        assert isinstance(call.step, Stage) and bound.binding is not None
        self.specialisation, self._carriers = bound.specialisation, bound.carriers
        key, executable = self.specialisation.key, self.specialisation.executable
        plan, self._seeds = executable.plan, stage.seeds_for_a_frame(self.specialisation)
        self.frame = frame = executable.new_frame([*plan.constants, *self._seeds])
        self.registers = copy(bound.binding.registers)
        frame.words[dispatch.REGISTERS] = ctypes.addressof(self.registers)
        frame.words[dispatch.PASSED] = 0  # The machine gives it addresses, and no objects.
        self._tables: list[Array] = []
        places = [n for n, name in enumerate(call.step.outputs) if name in call.escaping]
        self.escaping = [call.outputs[n] for n in places], [plan.outputs[n] for n in places]
        """The slots and the types of the outputs that the program may return as they are."""
        self.borrower: Borrower | None = None
        self._memories = {n: executable.output_memory[n] for n in places}
        outputs = output_table(call, plan, self._place, call.escaping.__contains__)
        tables = {**input_tables(call, key), layout.OUTPUTS: outputs}
        self.words = words = (ctypes.c_int64 * layout.LINK_WORDS)()
        words[layout.FRAME], words[layout.FIRST_OUTPUT_BASE] = frame.address, frame.layout.outputs
        words[layout.IS_BOUND], words[layout.ARENA_LIMIT] = True, arena_limit
        for field, table in tables.items():
            words[field] = self._place(table)
        self.address = ctypes.addressof(self.words)

    def _place(self, words: Sequence[int]) -> int:
        """The address of a copy that lives as long as the link."""
        self._tables.append(table := np.array(words, np.int64))
        return table.ctypes.data

    def new_outputs(self) -> list[Array]:
        """New arrays for the escaping outputs, at the currently bound sizes."""
        shapes = self.specialisation.executable.binder.binding_of(self.registers).output_shapes
        return [memory.empty(shapes[place]) for place, memory in self._memories.items()]

    def follow(self, bound: Bound) -> None:
        """Take over a binding that Python has made."""
        assert bound.binding is not None
        ctypes.memmove(self.registers, bound.binding.registers, ctypes.sizeof(self.registers))
        self.words[layout.IS_BOUND] = True

    @property
    def bound(self) -> Bound | None:
        """Its latest binding. None if it has since been tried at sizes that it does not fit."""
        if not self.words[layout.IS_BOUND]:
            return None
        binding = self.specialisation.executable.binder.binding_of(copy(self.registers))
        return Bound(self.specialisation, binding, self._carriers)


class StageLinks:
    """The list of a stage's links in one machine."""

    def __init__(self, call: Call, stage: CompiledStage, head: int, arena_limit: int) -> None:
        """`head` is the address of the word that points to the first."""
        self._call, self._stage, self._arena_limit = call, stage, arena_limit
        self._head = ctypes.c_int64.from_address(head)
        self.by_address: dict[int, Link] = {}

    def link_for(self, bound: Bound) -> Link:
        """The link for this binding, moved to the front. Links to evicted plans are dropped."""
        kept = [
            link for link in self._in_order() if link.specialisation in self._stage.specialisations
        ]
        link = next((link for link in kept if link.specialisation is bound.specialisation), None)
        link = link or Link(self._call, self._stage, bound, self._arena_limit)
        link.follow(bound)
        self.relink([link, *(other for other in kept if other is not link)])
        return link

    def relink(self, links: Sequence[Link]) -> None:
        self._head.value = 0
        self.by_address = {link.address: link for link in links}
        for link in reversed(links):
            link.words[layout.NEXT_LINK], self._head.value = self._head.value, link.address

    def report_uses(self) -> None:
        """Tell the stage in which order they were last used."""
        for link in reversed(self._in_order()):
            self._stage.note_use(link.bound or Bound(link.specialisation, None))

    def _in_order(self) -> list[Link]:
        links, address = [], self._head.value
        while address:
            links.append(link := self.by_address[address])
            address = link.words[layout.NEXT_LINK]
        return links


def input_tables(call: Call, key: SpecialisationKey) -> dict[int, list[int]]:
    """The tables by which a machine tests and binds a stage's inputs, by the link's field."""
    assert isinstance(call.step, Stage)
    slots = dict(zip(call.step.inputs, call.inputs, strict=True))
    return {
        layout.CHECKS: [*chain(*_check_rows(key, slots)), layout.ABSENT],
        layout.INPUTS: [*call.inputs, layout.ABSENT],
        layout.ELEMENTS: [*chain(*_element_rows(key, slots)), layout.ABSENT],
    }


def output_table(
    call: Call, plan: Plan, place: Callable[[Sequence[int]], Address], escapes: Callable[[str], int]
) -> list[Address | int]:
    """`place` gives the address of a list of registers, and `escapes` an output's `ESCAPES`."""
    assert isinstance(call.step, Stage)
    words: list[Address | int] = []
    for name, slot, type, shape in zip(
        call.step.outputs, call.outputs, plan.outputs, plan.output_shapes, strict=True
    ):
        words += slot, kind_code(type.dtype), type.rank, place(shape), escapes(name)
    return [*words, layout.ABSENT]


def _check_rows(key: SpecialisationKey, slots: dict[str, int]) -> Iterator[tuple[int, ...]]:
    for name, slot in slots.items():
        yield slot, layout.KIND, kind_code(key.types[name].dtype)
        yield slot, layout.RANK, key.types[name].rank
        for axis, extent in enumerate(key.contents[name].shape if name in key.contents else ()):
            yield slot, layout.EXTENTS + axis, extent


def _element_rows(key: SpecialisationKey, slots: dict[str, int]) -> Iterator[tuple[int, ...]]:
    # A carrier has the shape (0, symbol), and the carriers' extents follow the inputs'.
    first = FIRST_EXTENT + sum(key.types[name].rank for name in slots) + 1
    carried = {(each.input, each.place): n for n, each in enumerate(key.carriers)}
    for name, contents in key.contents.items():
        flat = contents.reshape(-1)
        words = flat if flat.dtype.hasobject else flat.view(f"i{min(flat.itemsize, 8)}")
        for place, word in enumerate(words.tolist()):
            if (number := carried.get((name, place))) is None:
                yield slots[name], place, word, word, 0
            else:
                span = key.carriers[number].words
                yield slots[name], place, span.start, span.stop - 1, first + 2 * number
