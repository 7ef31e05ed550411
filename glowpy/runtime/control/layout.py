"""The records and codes that the compiled control loop and its Python side agree on."""

from __future__ import annotations

from glowpy.codegen.primitives import WORD
from glowpy.types.kinds import ElemKind

# A machine: one call of a program, in progress.
ROWS, NEXT_ROW, SLOTS, LINKS, BOARD, SPENT = range(6)
LINK, ARENA = range(6, 8)  # Of the stage that is under way.
STATUS, CULPRIT, DETAIL = range(8, 11)  # Why it stopped, at which value, and a number.
BYTES_IN_USE, BYTE_LIMIT, DROPPED = range(11, 14)
PAIR = 14  # Room for a list of two values.
FREE_LISTS, SIZE_CLASSES = 16, 48  # The heap's, a word for each class.
MACHINE_WORDS = FREE_LISTS + SIZE_CLASSES

# A value, which slots and sequences hold by its address. An empty optional is the address 0.
# A sequence's data is the addresses of its items. Python keeps the memory of one that it has lent.
# Any other is a block of the heap, which keeps the first three words.
REFERENCES, FOOTPRINT, BELOW, IS_LENT, KIND, RANK, DATA, BYTES, EXTENTS = range(9)

# A tensor's kind has its element's bytes as the remainder by this. The other kinds are negative.
KIND_STEP = 32
KINDS = {kind: KIND_STEP * number + kind.itemsize for number, kind in enumerate(ElemKind)}
BOOL, INT32, INT64 = KINDS[ElemKind.BOOL], KINDS[ElemKind.INT32], KINDS[ElemKind.INT64]
TEXT = KIND_STEP * len(KINDS) + WORD
"""The kind of a string tensor. It holds addresses of `str`s, which Python keeps for the call."""
SEQUENCE, PYTHON_OBJECT = -1, -2

# A row. Its result and two operands are slots, of which the first is always empty.
OPCODE, RESULT, FIRST, SECOND, NUMBER, FLAG = range(6)
ROW_WORDS = 6
ABSENT = 0

# The opcodes. `machine` says what each does.
END, CALL_STAGE, CALL_PYTHON, COPY, RELEASE, JUMP, JUMP_IF = range(7)
START_LOOP, MEASURE, NEXT_ROUND, COUNTER, SLICE, STACK, UNSTACK, APPEND = range(7, 15)
NEW_SEQUENCE, INSERT, ERASE, ITEM_AT, LENGTH, JOIN, SPLIT, HAS_ELEMENT, GET_ELEMENT = range(15, 24)

# Why a machine stops. First come the requests, after which it goes on at the same row.
RUNNING, FINISHED, PAUSED, NEEDS_MEMORY, NEEDS_PLAN, NEEDS_OUTPUTS = range(6)
STAGE_STOPPED, NEEDS_PYTHON = range(6, 8)
OVER_LIMIT, NOT_A_TENSOR, NOT_A_SEQUENCE, NOT_A_CONDITION, NOT_A_COUNT = range(8, 13)
NOT_A_POSITION, NO_SUCH_POSITION, NO_SUCH_AXIS, NO_ELEMENT, NO_ROUND = range(13, 18)
MIXED_KINDS, MIXED_SHAPES, MIXED_LENGTHS, MIXED_ROUNDS, NOTHING_TO_JOIN, BAD_SPLIT = range(18, 24)

# A link: one specialisation of a stage, as a machine runs it. Each stage has a list of them, with
# the one that ran last in front. Its tables each end with a row whose slot is `ABSENT`.
NEXT_LINK, FRAME, IS_BOUND, ARENA_LIMIT, FIRST_OUTPUT_BASE = range(5)
CHECKS, INPUTS, ELEMENTS, OUTPUTS = range(5, 9)
LINK_WORDS = 9
SLOT = 0

# A check holds a word of an input's record to what the plan was compiled for.
FIELD, EXPECTED = range(1, 3)
CHECK_WORDS = 3

# An element of an input that decides shapes must lie in a range. Unless the register is 0, the
# element is a symbol, and goes there.
INDEX, LOWEST, HIGHEST, REGISTER = range(1, 5)
ELEMENT_WORDS = 5

# An output. One that escapes may be returned to the caller, so Python provides it if it is large.
OUTPUT_KIND, OUTPUT_RANK, SHAPE_REGISTERS, ESCAPES = range(1, 5)
OUTPUT_WORDS = 5
