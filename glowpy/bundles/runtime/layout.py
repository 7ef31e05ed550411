"""The records and codes that a bundle's code, its weights file and its header agree on."""

from __future__ import annotations

from glowpy.runtime.control.layout import LINK_WORDS, MACHINE_WORDS
from glowpy.runtime.dispatch import FIRST_QUEUE, LINE_WORDS
from glowpy.runtime.pool import MOST_QUEUES

OK, BAD_ARGUMENT, MISALIGNED, WRONG_WEIGHTS, UNSUPPORTED_PROCESSOR, NOT_OPEN = range(6)
BAD_SHAPE, BAD_VALUE, NOT_COMPILED, SHORT_WORKSPACE, SHORT_OUTPUT, OVERLAP = range(6, 12)
NO_THREADS = 12

STATUSES = (
    ("OK", "success"),
    ("BAD_ARGUMENT", "an argument is null or out of range"),
    ("MISALIGNED", "an address is not aligned"),
    ("WRONG_WEIGHTS", "the weights are truncated, damaged or another bundle's"),
    ("UNSUPPORTED_PROCESSOR", "this processor lacks a feature that the bundle needs"),
    ("NOT_OPEN", "the context has not been opened, or has been moved"),
    ("BAD_SHAPE", "the inputs do not fit what the bundle was compiled for"),
    ("BAD_VALUE", "an operator got a value that it cannot take, such as an index out of range"),
    ("NOT_COMPILED", "the call reached a part of the model that no sample input did"),
    ("SHORT_WORKSPACE", "the workspace is too small"),
    ("SHORT_OUTPUT", "an output does not fit its buffer"),
    ("OVERLAP", "memory that the call writes overlaps other memory that it was given"),
    ("NO_THREADS", "the system refused to start a thread"),
)
"""The name and the text of each, in order."""

# The weights file starts with these words. The last is the first of a list that ends with 0.
# Within the file, every address is an offset from its start.
MAGIC, VERSION, FIRST_VARIANT = range(3)

# A variant is the model compiled for one processor. Its image is what a context starts as, and the
# two lists that end with 0 name the image's words that are offsets, and from where.
IMAGE, IN_CONTEXT, IN_WEIGHTS, FIRST_NEED = range(4)

# A context is a machine with these further words.
SELF, WEIGHTS, MOST_AXES, FIRST_SLOTS, SLOT_BYTES = range(MACHINE_WORDS, MACHINE_WORDS + 5)
INPUT_PORTS, INPUT_COUNT, OUTPUT_PORTS, OUTPUT_COUNT = range(SLOT_BYTES + 1, SLOT_BYTES + 5)
STATES, STATE_BYTES, IS_MEASURABLE, CALLS, ROW_TEXTS = range(OUTPUT_COUNT + 1, OUTPUT_COUNT + 6)
GIVEN_OUTPUTS, EXPLANATION, LIKELY_WORKSPACE = range(ROW_TEXTS + 1, ROW_TEXTS + 4)
THREAD_COUNT, PARALLEL_FOR, USER_DATA = range(LIKELY_WORKSPACE + 1, LIKELY_WORKSPACE + 4)
OWN_BOARD, TICKETS, IS_OVER = range(USER_DATA + 1, USER_DATA + 4)
CARRIED, CONTEXT_BYTES = range(IS_OVER + 1, IS_OVER + 3)
CONTEXT_WORDS = CONTEXT_BYTES + 1

# A port. Its record, which lies in the context, describes the caller's buffer to the machine. An
# output's source is the slot that its value is first in.
PORT_SLOT, PORT_KIND, PORT_RECORD, PORT_SOURCE, PORT_TEXT = range(5)
DECIDES_SHAPES = PORT_SOURCE
PORT_WORDS = 5

# A piece of the state, and the word of the context that must point to it. A random generator is
# one word, and has another in the context for a backup. A row without a use ends the table.
STATE_USE, STATE_OFFSET, STATE_SIZE, STATE_INITIAL, TAKES_SEED, STATE_BACKUP = range(6)
STATE_WORDS = 6

# A carried tensor: the slot of its result, and the record of its place in the state. One that grows
# has an axis, a marker's record, and a word of the state for its length. A row without a slot ends
# the table.
CARRIED_SLOT, CARRIED_RECORD, CARRIED_TEXT, MAY_BE_OMITTED = range(4)
CARRIED_AXIS, CARRIED_MARKER, CARRIED_LENGTH = range(4, 7)
CARRIED_WORDS = 7
NO_AXIS = -1

# A link has one more word: a table of what its kernels' statuses mean, which ends with a status 0.
PROBLEMS = LINK_WORDS
PROBLEM_STATUS, PROBLEM_STEP, PROBLEM_TEXT = range(3)
PROBLEM_WORDS = 3

# A board starts at a cache line, which its room allows for.
BOARD_WORDS = FIRST_QUEUE + LINE_WORDS * (MOST_QUEUES + 1)

# A pool, and each of its workers.
POOL_SELF, POOL_THREADS, POOL_BOARD = range(3)
FIRST_WORKER = POOL_BOARD + BOARD_WORDS
WORKER_THREAD, WORKER_BOARD, WORKER_NUMBER = range(3)
WORKER_WORDS = 3
MOST_THREADS = 256
POOL_WORDS = FIRST_WORKER + WORKER_WORDS * MOST_THREADS
