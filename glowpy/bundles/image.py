"""Lays out what a context starts as: a machine, with a link and a frame for each plan.

It is what `runtime.control` builds in Python's memory, with offsets for addresses. Whatever is only
read stays in the weights file, so that a microcontroller keeps it in flash.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from glowpy.bundles.carrying import Held
from glowpy.bundles.kernels import Kernels
from glowpy.bundles.ports import Ports
from glowpy.bundles.runtime import layout
from glowpy.bundles.runtime.calls import NO_TEXT
from glowpy.bundles.runtime.processors import needs_of
from glowpy.bundles.variants import StagePlan, Variant
from glowpy.bundles.weights_file import InWeights, WeightsFile
from glowpy.codegen.primitives import WORD
from glowpy.runtime import dispatch, plan
from glowpy.runtime.binder import plan_header
from glowpy.runtime.control import layout as control
from glowpy.runtime.control.assembler import Call, assemble
from glowpy.runtime.control.links import NO_LIMIT, input_tables, output_table
from glowpy.runtime.control.memory import kind_code, permanent_record
from glowpy.runtime.frames import FrameLayout
from glowpy.runtime.plan import Plan
from glowpy.runtime.program import Program, Stage
from glowpy.support.arrays import ALIGNMENT, Array, aligned_size, bytes_of
from glowpy.types import dims

# The first guess at the workspace's size, where that depends on data.
_FIRST_GUESS = 64 * 1024
_ZEROS, _NO_GENERATOR = np.zeros(1, np.uint8), object()


class InContext(NamedTuple):
    offset: int

    def word(self, index: int) -> InContext:
        return InContext(self.offset + WORD * index)


Word = int | InContext | InWeights


class Image(NamedTuple):
    record: InWeights
    context_bytes: int
    state_bytes: int


def is_measurable(program: Program, held: Sequence[Held]) -> bool:
    """Whether every size follows from the inputs, without the state and before any kernel."""
    is_flat = len(program.steps) <= 1 and all(isinstance(step, Stage) for step in program.steps)
    return is_flat and not any(each.carried.is_growable for each in held)


class ImageWriter:
    def __init__(
        self,
        program: Program,
        ports: Ports,
        held: Sequence[Held],
        file: WeightsFile,
        kernels: Kernels,
        variant: Variant,
    ) -> None:
        self._program, self._ports, self._assembly = program, ports, assemble(program)
        self._file, self._kernels, self._variant = file, kernels, variant
        self._held, self._is_measurable = held, is_measurable(program, held)
        self._inputs = dict(zip(program.inputs, self._assembly.inputs, strict=True))
        self._outputs = dict(zip(program.outputs, self._assembly.outputs, strict=True))
        """The slots of the inputs and of the outputs, by name."""
        self._words: list[Word] = [0] * layout.CONTEXT_WORDS
        self._states: list[int] = []
        self._state_bytes = 0

    def write(self, has_threads: bool) -> Image:
        file, assembly = self._file, self._assembly
        slots: list[Word] = [0] * assembly.slot_count
        for slot, data in assembly.constants.items():
            slots[slot] = self._value(
                kind_code(data.dtype), data.shape, file.add(data), data.nbytes
            )
        inputs, outputs = self._input_ports(slots), self._output_ports()
        carried = [word for each in self._held for word in self._carried(each, slots)]
        heads = list(map(self._links_of, assembly.calls))
        texts = (file.add_text(place) if place else NO_TEXT for place in assembly.places)
        fields: dict[int, Word] = {
            control.ROWS: file.add_words(assembly.rows),
            control.SLOTS: self._add([0] * len(slots)),
            control.LINKS: self._add(heads),
            layout.SELF: InContext(0),
            layout.WEIGHTS: InWeights(0),
            layout.MOST_AXES: self._ports.most_axes,
            layout.FIRST_SLOTS: self._add(slots),
            layout.SLOT_BYTES: WORD * len(slots),
            layout.INPUT_PORTS: file.add_words(inputs),
            layout.INPUT_COUNT: len(self._ports.inputs),
            layout.OUTPUT_PORTS: file.add_words(outputs),
            layout.OUTPUT_COUNT: len(self._ports.outputs),
            layout.STATES: file.add_words([*self._states, 0]),
            layout.STATE_BYTES: self._state_bytes,
            layout.IS_MEASURABLE: self._is_measurable,
            layout.CARRIED: file.add_words([*carried, control.ABSENT]),
            layout.CALLS: file.add_words([*map(self._what_fits, assembly.calls), 0]),
            layout.ROW_TEXTS: file.add_words(texts),
            layout.EXPLANATION: NO_TEXT,
            layout.LIKELY_WORKSPACE: _FIRST_GUESS,
            layout.OWN_BOARD: self._add([0] * layout.BOARD_WORDS * has_threads),
        }
        fields[layout.CONTEXT_BYTES] = WORD * len(self._words)
        for index, word in fields.items():
            self._words[index] = word
        return Image(self._variant_record(), WORD * len(self._words), self._state_bytes)

    def _variant_record(self) -> InWeights:
        def listed(base: type) -> int:
            positions = (n for n, word in enumerate(self._words, 1) if isinstance(word, base))
            return self._file.add_words([*positions, 0]).offset

        image = self._file.add_words(w if isinstance(w, int) else w.offset for w in self._words)
        record = image.offset, listed(InContext), listed(InWeights)
        return self._file.add_words([*record, *needs_of(self._variant.machine)])

    def _input_ports(self, slots: list[Word]) -> list[int]:
        fixed = {name for step in self._program.steps for name in getattr(step, "fixed", ())}
        rows: list[int] = []
        for port in self._ports.inputs:
            slot = self._inputs[port.name]
            kind, text = kind_code(port.kind.dtype), self._file.add_text(f"input {port}")
            slots[slot] = record = self._value(kind, [0] * self._ports.most_axes)
            decides_shapes = port.name in fixed and self._is_measurable
            rows += slot, kind, record.offset, decides_shapes, text
        return rows

    def _output_ports(self) -> list[int]:
        sources = {
            row[control.RESULT]: row[control.FIRST]
            for row in self._assembly.rows.tolist()
            if row[control.OPCODE] == control.COPY
        }
        rows: list[int] = []
        for port in self._ports.outputs:
            slot = self._outputs[port.name]
            kind, text = kind_code(port.kind.dtype), self._file.add_text(f"output {port}")
            record = self._value(kind, [0] * self._ports.most_axes)
            rows += slot, kind, record.offset, sources[slot], text
        return rows

    def _carried(self, held: Held, slots: list[Word]) -> Sequence[int]:
        each, type = held
        size = dims.evaluate(type.nbytes, {})
        record = self._value(kind_code(type.dtype), type.shape_at({}), size=size)
        slots[self._inputs[each.input]] = record
        self._add_state(record.word(control.DATA), size)
        text = self._file.add_text(f"output {each.output} does not fit the state's {type}")
        row = self._outputs[each.output], record.offset, text, each.handover.may_be_omitted
        if not each.is_growable:
            return *row, layout.NO_AXIS, 0, 0
        slots[self._inputs[each.marker]] = marker = self._value(control.BOOL, (0, 0))
        length, self._state_bytes = self._state_bytes, self._state_bytes + ALIGNMENT
        return *row, each.axis, marker.offset, length

    def _value(self, kind: int, shape: Sequence[int], data: Word = 0, size: int = 0) -> InContext:
        return self._add(permanent_record(kind, shape, data, size))

    def _links_of(self, call: Call) -> Word:
        """Lay out the stage's list of links, and return its head."""
        first: Word = 0
        for each in reversed(self._plans_of(call)):
            first = self._link(call, each, first)
        return first

    def _link(self, call: Call, stage_plan: StagePlan, following: Word) -> InContext:
        add, its_plan = self._file.add_words, stage_plan.plan
        is_outermost = any(call.step is step for step in self._program.steps)
        # An output that escapes is marked with its port's number, counted from 1.
        ports = {port.name: n for n, port in enumerate(self._ports.outputs, 1) if is_outermost}
        outputs = output_table(call, its_plan, add, lambda name: ports.get(name, 0))
        words = FrameLayout.of(its_plan)
        return self._record(
            {
                control.NEXT_LINK: following,
                control.FRAME: self._frame(stage_plan, words),
                control.ARENA_LIMIT: NO_LIMIT,
                control.FIRST_OUTPUT_BASE: words.outputs,
                **{field: add(rows) for field, rows in input_tables(call, stage_plan.key).items()},
                control.OUTPUTS: self._add(outputs),
                layout.PROBLEMS: add([*self._problems(its_plan), 0]),
            }
        )

    def _frame(self, stage_plan: StagePlan, words: FrameLayout) -> InContext:
        its_plan = stage_plan.plan
        registers = np.frombuffer(its_plan.sizes.registers, np.int64).tolist()
        frame = self._record(
            {
                dispatch.PLAN: self._plan_header(its_plan),
                dispatch.REGISTERS: self._add(registers),
                dispatch.FIRST_PASSED: words.inputs,
                dispatch.BASES + plan.ARGUMENTS_BASE: self._add([0] * words.argument_words),
                **dict(enumerate(map(self._file.add, its_plan.constants), words.constants)),
                words.end: 0,
            }
        )
        for number, state in enumerate(stage_plan.states):
            use = frame.word(words.states + number)
            self._add_state(use, state.nbytes, state, its_plan.seeds.get(number, _NO_GENERATOR))
        return frame

    def _plan_header(self, its_plan: Plan) -> InContext:
        steps, machine = its_plan.steps.copy(), self._variant.machine
        steps[:, plan.KERNEL] = [self._kernels.number(each, machine) for each in its_plan.kernels]
        header = plan_header(its_plan, steps, self._file.add_words, last_pause=-1, threads=1)
        return self._add(header)

    def _add_state(
        self, use: InContext, size: int, initial: Array = _ZEROS, seed: object = _NO_GENERATOR
    ) -> None:
        """Add a row to the table of states. A reset clears all, so trailing zeros are dropped."""
        stored = np.trim_zeros(bytes_of(initial), "b")
        backup = 0 if seed is _NO_GENERATOR else self._add([0]).offset
        self._states += use.offset, self._state_bytes, stored.size, self._file.add(stored).offset
        self._states += seed is None, backup
        self._state_bytes += aligned_size(size)

    def _problems(self, its_plan: Plan) -> Iterable[int]:
        for step, (code, origin) in enumerate(zip(its_plan.kernels, its_plan.origins, strict=True)):
            problems = self._kernels.problems(code, self._variant.machine, origin.explain)
            for status, problem in enumerate(problems, 1):
                text = f"{its_plan.instructions[origin.position]}: {problem}"
                yield from (status, step, self._file.add_text(text))

    def _what_fits(self, call: Call) -> int:
        fitting = "; or ".join(each.conditions for each in self._plans_of(call))
        text = f"it takes {fitting}" if fitting else "bundle it with a sample that gets there"
        return self._file.add_text(text)

    def _plans_of(self, call: Call) -> list[StagePlan]:
        assert isinstance(call.step, Stage)
        return [each for each in self._variant.plans if each.stage == call.step.number]

    def _record(self, fields: Mapping[int, Word]) -> InContext:
        return self._add(fields.get(index, 0) for index in range(max(fields) + 1))

    def _add(self, words: Iterable[Word]) -> InContext:
        start = InContext(WORD * len(self._words))
        self._words += words
        return start
