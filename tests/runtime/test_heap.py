"""The machine's heap, against a list of the blocks that are in use."""

import ctypes
import random
from itertools import pairwise

import numpy as np

from glowpy.codegen.kernel_cache import cached_code
from glowpy.codegen.machines import host_machine
from glowpy.codegen.word_compiler import translate
from glowpy.runtime.control import heap, layout
from glowpy.support.arrays import ALIGNMENT, aligned_empty

ROUTINES = heap.add_region, heap.remove_region, heap.allocate, heap.enlarge, heap.free
REGION_BYTES = 2**16


def test_blocks_never_overlap_and_all_merge_again():
    text, names = translate(ROUTINES), [routine.__name__ for routine in ROUTINES]
    code = cached_code(text, lambda: text, host_machine(), names).linked()
    add_region, remove_region, allocate, enlarge, free = map(code.function, names)
    words = (ctypes.c_int64 * layout.MACHINE_WORDS)()
    words[layout.BYTE_LIMIT], machine = 2**62, ctypes.addressof(words)
    memory = aligned_empty([2, REGION_BYTES], np.uint8)
    starts = [region.ctypes.data for region in memory]
    for start in starts:
        add_region(machine, start, REGION_BYTES, 0)

    draw, sizes, ever = random.Random(0), {}, 0
    for _ in range(3000):
        size, action = ALIGNMENT * draw.choice((1, 1, 2, 3, 5, 30, 100)), draw.random()
        if action < 0.5 or not sizes:
            if block := allocate(machine, size, 0, 0):
                sizes[block] = size
        elif action < 0.6:
            if enlarge(machine, block := draw.choice(list(sizes)), size, size):
                sizes[block] += size
        else:
            del sizes[block := draw.choice(list(sizes))]
            free(machine, block, 0, 0)
        spans = [*sizes.items(), *((start + REGION_BYTES - ALIGNMENT, 1) for start in starts)]
        assert all(a + size <= b for (a, size), (b, _) in pairwise(sorted(spans)))
        ever = max(ever, sum(sizes.values()))
    assert ever > 1.5 * REGION_BYTES

    assert not remove_region(machine, starts[min(sizes) >= starts[1]], REGION_BYTES, 0)
    for block in sizes:
        free(machine, block, 0, 0)
    assert all(remove_region(machine, start, REGION_BYTES, 0) for start in starts)
    assert not allocate(machine, ALIGNMENT, 0, 0)
