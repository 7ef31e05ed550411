"""Opens a context, and fills a state."""

from __future__ import annotations

from glowpy.bundles.runtime.layout import (
    BAD_ARGUMENT,
    CONTEXT_BYTES,
    EXPLANATION,
    FIRST_NEED,
    FIRST_VARIANT,
    IMAGE,
    IN_CONTEXT,
    IN_WEIGHTS,
    MISALIGNED,
    NOT_OPEN,
    OK,
    SELF,
    STATE_BYTES,
    STATE_INITIAL,
    STATE_OFFSET,
    STATE_SIZE,
    STATE_USE,
    STATE_WORDS,
    STATES,
    TAKES_SEED,
    UNSUPPORTED_PROCESSOR,
    WEIGHTS,
    WRONG_WEIGHTS,
)
from glowpy.bundles.runtime.linkage import feature_word, file_bytes, file_checksum, status_text
from glowpy.bundles.runtime.processors import FEATURE_WORDS
from glowpy.codegen.primitives import WORD, get, move_bytes, put
from glowpy.support.arrays import ALIGNMENT

CHECKSUM_FACTOR = 0x2545F4914F6CDD1E
"""It is even, so each word has an odd weight in the sum, and no change to one word is missed."""

# A generator counts, so seeds are spread out to keep their streams apart.
_SEED_STEP = 0x5851F42D4C957F2D


def open_context(context: int, weights: int, size: int) -> int:
    if context == 0 or weights == 0:
        return BAD_ARGUMENT
    if context % WORD != 0:
        return MISALIGNED
    put(context, SELF, 0)
    if weights % ALIGNMENT != 0:
        return MISALIGNED
    if size != file_bytes() or _checksum(weights, size // WORD) != file_checksum():
        return WRONG_WEIGHTS
    index = FIRST_VARIANT
    while not _runs(weights + get(weights, index), context):
        index += 1
        if get(weights, index) == 0:
            return UNSUPPORTED_PROCESSOR
    variant = weights + get(weights, index)
    image = weights + get(variant, IMAGE)
    move_bytes(context, image, get(image, CONTEXT_BYTES))
    _relocate(context, weights + get(variant, IN_CONTEXT), context)
    _relocate(context, weights + get(variant, IN_WEIGHTS), weights)
    return OK


def is_open(context: int) -> int:
    """Whether the context is open. It points into itself, so a copy of one is not."""
    return context != 0 and context % WORD == 0 and get(context, SELF) == context


def check_state(context: int, state: int) -> int:
    if get(context, STATE_BYTES) == 0:
        return OK
    if state == 0:
        return BAD_ARGUMENT
    return MISALIGNED * (state % ALIGNMENT != 0)


def reset(context: int, state: int, seed: int) -> int:
    if not is_open(context):
        return NOT_OPEN
    status = check_state(context, state)
    if status != OK:
        return status
    for index in range(get(context, STATE_BYTES) // WORD):
        put(state, index, 0)
    row = get(context, STATES)
    while get(row, STATE_USE) != 0:
        piece = state + get(row, STATE_OFFSET)
        move_bytes(piece, get(context, WEIGHTS) + get(row, STATE_INITIAL), get(row, STATE_SIZE))
        if get(row, TAKES_SEED):
            put(piece, 0, get(piece, 0) + seed * _SEED_STEP)
        row += WORD * STATE_WORDS
    return OK


def explain(context: int) -> int:
    if not is_open(context):
        return status_text(NOT_OPEN)
    return get(context, WEIGHTS) + get(context, EXPLANATION)


def _checksum(words: int, count: int) -> int:
    """Fletcher's checksum, in 64 bits."""
    total, total_of_totals = 0, 0
    for index in range(count):
        total += get(words, index)
        total_of_totals += total
    return total + CHECKSUM_FACTOR * total_of_totals


def _runs(variant: int, scratch: int) -> int:
    for number in range(FEATURE_WORDS):
        needed = get(variant, FIRST_NEED + number)
        if needed != 0 and feature_word(number, scratch) & needed != needed:
            return 0
    return 1


def _relocate(context: int, positions: int, base: int) -> None:
    while get(positions, 0) != 0:
        place = context + WORD * (get(positions, 0) - 1)
        put(place, 0, get(place, 0) + base)
        positions += WORD
