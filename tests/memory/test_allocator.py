import itertools

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.compiler.allocator import search
from glowpy.compiler.allocator.search import Allocator
from glowpy.ir.regions import Regions, is_bookkeeping
from tests.random_programs import RandomProgram

HEIGHTS = (4, 12, 20, 48, 100, 256)


def plan_of(function, **sizes):
    return Allocator(function, sizes).plan(sizes)


def chain(*methods, shape=(64, 64)):
    function = ir.Function("chain")
    b = ir.Builder(function)
    value = b.input("x", ir.TensorType("float32", shape))
    # Allocated early and freed late, since only the uses should count.
    buffers = [b.alloc_activation(value.type) for _ in methods[1:]]
    for method, dest in zip(methods, [*buffers, b.output("y", value.type)], strict=True):
        getattr(b, method)(dest, value)
        value = dest
    for buffer in buffers:
        b.dealloc_activation(buffer)
    return function


def assert_sound(function, plan):
    """Checks lifetimes that it works out for itself, buffer by buffer."""
    regions, uses = Regions(function), {}
    for position, op in enumerate(function):
        for value in () if is_bookkeeping(op) else op.operands:
            uses.setdefault(regions[value].buffer, []).append(position)
    placed = [(buffer, p.offset) for p in plan.placements for buffer in p.buffers]
    assert {buffer for buffer, _ in placed} == {
        v for v in uses if v.storage is ir.Storage.ACTIVATION
    }
    assert all(offset % 64 == 0 and offset + v.type.nbytes <= plan.size for v, offset in placed)
    for (a, at), (b, bt) in itertools.combinations(sorted(placed, key=lambda p: uses[p[0]]), 2):
        if at < bt + b.type.nbytes and bt < at + a.type.nbytes and uses[b][0] <= uses[a][-1]:
            op = function.instructions[uses[b][0]]
            assert uses[b][0] == uses[a][-1] and at == bt and op.inplace_pairs, f"{a} overlaps {b}"


def test_a_chain_of_in_place_instructions_takes_one_buffer():
    plan = plan_of(chain("relu", "tanh", "sigmoid", "relu"))
    assert plan.size == plan.lower_bound == 64 * 64 * 4


def test_other_chains_take_two():
    plan = plan_of(chain(*["soft_max"] * 5))
    assert plan.size == plan.lower_bound == 2 * 64 * 64 * 4


def test_a_plan_prints_as_a_table():
    assert str(plan_of(chain("relu", "tanh", "soft_max", "relu", shape=(500,)))).splitlines() == [
        "offset  bytes  live  buffers",
        "     0  2,048   3-5  %t: f32<500> -> %t.1: f32<500>",
        " 2,048  2,048   5-6  %t.2: f32<500>",
        "arena: 4,096 bytes, lower bound: 4,096",
    ]


def test_the_plan_follows_the_shapes_of_the_latest_call():
    model = glowpy.compile(chain(*["soft_max"] * 3, shape=("n", 16)), shapes={"x": (10, 16)})
    assert model.memory_plan.size == 2 * 10 * 64
    model.run({"x": np.ones((3, 16), np.float32)})
    assert model.memory_plan.size == 2 * 3 * 64


def test_random_programs_are_sound_and_near_the_lower_bound():
    excess = []
    for seed in range(40):
        function = RandomProgram(seed, length=200, heights=HEIGHTS, pool=4 + seed % 20).function
        plan = plan_of(function)
        assert_sound(function, plan)
        excess.append(plan.size / plan.lower_bound - 1)
    assert min(excess) >= 0
    assert np.mean(excess) <= 0.03


@pytest.mark.parametrize("seed", range(10))
def test_a_program_too_crowded_to_search_is_still_sound(seed, monkeypatch):
    monkeypatch.setattr(search, "_MOST_VISITS", 10)
    function = RandomProgram(seed, length=300, heights=HEIGHTS, pool=20).function
    plan = plan_of(function)
    assert_sound(function, plan)
    assert plan.size < 2 * plan.lower_bound


def test_a_memory_limit_says_what_is_needed_and_what_is_live():
    function = chain(*["soft_max"] * 3)
    glowpy.compile(function, memory_limit=32768)
    message = r"soft_max out %t.1, %t: .*needs 32,768 bytes.*limit of 32,767.*%t \(16,384\), %t.1"
    with pytest.raises(glowpy.GlowError, match=message):
        glowpy.compile(function, memory_limit=32767)


def test_a_call_over_the_limit_leaves_the_model_usable():
    model = glowpy.compile(chain(*["soft_max"] * 3, shape=("n", 16)), memory_limit=1024)
    with pytest.raises(glowpy.GlowError, match="needs 1,152 bytes"):
        model.run({"x": np.ones((9, 16), np.float32)})
    np.testing.assert_allclose(model.run({"x": np.ones((8, 16), np.float32)})["y"], 1 / 16)
