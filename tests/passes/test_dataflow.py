"""Which writes a read sees, against sets of elements."""

import random

import pytest

from glowpy import ir
from glowpy.ir.passes.dataflow import Dataflow

PARTS = 12


@pytest.mark.parametrize("unit", [2, ir.symbol("n")], ids=str)
@pytest.mark.parametrize("seed", range(10))
def test_a_read_sees_the_parts_that_it_overlaps(seed, unit):
    choose, function = random.Random(seed), ir.Function()
    b = ir.Builder(function)
    whole = b.output("y", ir.TensorType("float32", [PARTS * unit]))
    writes, expected = {}, {}
    for _ in range(30):
        start = choose.randrange(PARTS - 2)
        span = set(range(start, start + choose.choice([1, 1, 2, 3])))
        part = b.tensor_view(whole, whole.type.with_shape([len(span) * unit]), [start * unit])
        position = len(function.instructions)
        if choose.random() < 0.5:
            b.splat(part, value=0)
            writes[position], expected[position] = span, set()
            continue
        b.check_finite(part)
        for writer, written in writes.items():
            expected[writer] |= {position} if written & span else set()
    flow = Dataflow(function)
    assert {writer: flow.readers[writer] - {flow.end} for writer in writes} == expected
