"""Branches, loops, sequences and lengths that depend on data, inside one another.

Every step here keeps the rank of its float tensor.
"""

from dataclasses import replace

import numpy as np
from onnx import TensorProto

from tests.differential.motifs import steps
from tests.differential.sketch import Tensor, between

_SIZES = (1, 2, 3, 4, 5, 8, 17, 33)
_MOST_ROUNDS, _DEEPEST = 6, 2
_COUNT, _FLAG = Tensor("", (), np.dtype(np.int64)), Tensor("", (), np.dtype(bool))


def program(g):
    g.plan_many_calls()
    x = g.input([g.size(_SIZES) for _ in range(g.randint(1, 3))])
    for _ in range(g.choice((1, 1, 2))):
        x = g.choice(_CONTROL)(g, x)
    return x


def _anything(g, x):
    nested = _CONTROL if g.depth < _DEEPEST and g.chance(0.4) else ()
    return g.choice(nested or (_same_shape, _same_shape, steps.cut, steps.concat))(g, x)


def _same_shape(g, x):
    nested = (_branch_of_one_shape,) if g.depth < _DEEPEST else ()
    step = g.choice((_unchanged, steps.unary, steps.binary, _normalised, _mixed, *nested))
    return replace(step(g, x), shape=x.shape)


def _unchanged(g, x):
    return x


def _normalised(g, x):
    return g.op("Sub", x, g.op("ReduceSum", x, g.integers([g.randrange(x.rank)])))


def _mixed(g, x):
    if not isinstance(width := x.shape[-1], int):
        return g.op("Softmax", x)
    return g.op("Tanh", g.op("MatMul", x, g.operand((width, width), constant=0.9)))


def _condition(g, x):
    if g.chance(0.5):
        return g.input((), bool, between(0, 1))
    if g.chance(0.4):
        return g.op("Less", g.op("Size", x), g.integers(g.choice((3, 10, 50))))
    return g.op("Greater", g.op("ReduceSum", x, keepdims=0), g.constant(0.123))


def _perhaps_outputs(g, *tensors):
    g.outputs += [each for each in tensors if not g.depth and g.chance(0.5)]


def _opened(x, axis):
    return replace(x, shape=tuple(None if n == axis else size for n, size in enumerate(x.shape)))


def _branch(g, x, step=_anything):
    arms, results = zip(*(g.subgraph([], lambda: [step(g, x)]) for _ in range(2)), strict=True)
    sizes = zip(*(result.shape for (result,) in results), strict=True)
    merged = replace(x, shape=tuple(a if a == b else None for a, b in sizes))
    return g.step("If", [_condition(g, x)], [merged], then_branch=arms[0], else_branch=arms[1])[0]


def _branch_of_one_shape(g, x):
    return _branch(g, x, _same_shape)


def _loop(g, carried, draw, least_rounds=0):
    """`draw` takes the counter and the carried values, and gives the next ones and any to stack."""

    def body(counter, condition, *values):
        results = draw(counter, *values)
        if g.chance(0.3):
            limit = g.input((), np.int64, between(0, _MOST_ROUNDS))
            condition = g.op("Less", counter, limit) if g.chance(0.5) else _condition(g, results[0])
        return [condition, *results]

    graph, (_, *results) = g.subgraph(list(map(g.like, (_COUNT, _FLAG, *carried))), body)
    rounds = g.input((), np.int64, between(least_rounds, _MOST_ROUNDS))
    stacks = [replace(each, shape=(None, *each.shape)) for each in results[len(carried) :]]
    operands = [rounds, g.constant(True, bool), *carried]
    return g.step("Loop", operands, [*carried, *stacks], body=graph)


def _at_counter(g, x, counter):
    """It is changed by the part of a table that the counter picks."""
    table = g.operand((_MOST_ROUNDS + 2, *g.repeating(x.shape)))
    if g.chance(0.4):
        part = g.op("Gather", table, counter)
    else:
        at = g.op("Unsqueeze", counter, g.integers([0]))
        begin = g.choice((at, at, g.integers([0]), g.op("Sub", g.integers([-1]), at)))
        end = g.op("Add", at, g.integers([g.randint(1, 2)]))
        rows = g.op("Slice", table, begin, end, g.integers([0]), shape=(None, *table.shape[1:]))
        part = g.op("ReduceSum", rows, g.integers([0]), keepdims=0)
    return _same_shape(g, g.op("Add", x, part, shape=x.shape))


def _recurrence(g, x):
    """Two values change places, and one is stacked."""

    def draw(counter, one, other):
        new = g.op("Tanh", _at_counter(g, one, counter))
        return [*g.sample((new, g.choice((one, other))), 2), g.choice((new, one, other))]

    first, *others = _loop(g, [x, _same_shape(g, x)], draw, least_rounds=1)
    _perhaps_outputs(g, *others)
    return first


def _growth(g, x):
    axis = g.randrange(x.rank)

    def longer(g, whole, part):
        parts = g.choice(((whole, part), (whole, part), (part, whole), (whole, part, x)))
        return g.op("Concat", *parts, axis=g.choice((axis, axis - x.rank)), shape=whole.shape)

    def draw(counter, whole, older):
        part = _at_counter(g, x, counter)
        if g.chance(0.3):  # What has been collected is read again.
            total = g.op("ReduceSum", g.op("Tanh", whole), g.integers([axis]))
            # Undamped, each round would multiply the rounding errors by the number of rows.
            part = g.op("Add", part, g.op("Mul", total, g.constant(1 / 16)))
        if g.chance(0.3):
            grown = _branch(g, whole, lambda g, y: longer(g, y, part) if g.chance(0.7) else y)
        else:
            grown = longer(g, whole, part)
        return [grown, g.choice((older, older, whole))]

    whole, older = _loop(g, [_opened(x, axis)] * 2, draw)
    _perhaps_outputs(g, older)
    return whole


def _reshaping_loop(g, x):
    """The carried value may have another shape in each round."""
    open = replace(x, shape=(None,) * x.rank)
    step = g.choice((steps.transpose, steps.cut, _selection))
    return _loop(g, [open], lambda counter, y: [step(g, _at_counter(g, y, counter))])[0]


def _scan(g, x):
    axis, out = g.randrange(x.rank), g.randrange(x.rank)
    start = g.op("ReduceSum", x, g.integers([axis]), keepdims=0)

    def draw(state, row):
        state = g.op("Tanh", g.op("Add", state, row))
        return [state, g.choice((row, state, _same_shape(g, state) if state.rank else state))]

    body, _ = g.subgraph([g.like(start), g.like(start)], draw)
    stack = replace(x, shape=(*start.shape[:out], x.shape[axis], *start.shape[out:]))
    last, stack = g.step(
        "Scan",
        [start, x],
        [start, stack],
        body=body,
        num_scan_inputs=1,
        scan_input_axes=[g.choice((axis, axis - x.rank))],
        scan_input_directions=[g.randint(0, 1)],
        scan_output_axes=[g.choice((out, out - x.rank))],
        scan_output_directions=[g.randint(0, 1)],
    )
    _perhaps_outputs(g, last)
    return stack


def _sequence(g, x):
    axis = g.randrange(x.rank)
    item = _opened(x, axis)
    items = [replace(item, is_sequence=True)]
    if g.chance(0.5):
        (parts,) = g.step("SplitToSequence", [x, g.integers(g.randint(1, 3))], items, axis=axis)
    else:
        (parts,) = g.step("SequenceConstruct", [x, _same_shape(g, x)], items)

    def draw(counter, _, parts):
        (taken,) = g.step("SequenceAt", [parts, g.choice((counter, g.integers(-1)))], [item])
        new, position = _at_counter(g, taken, counter), g.choice((None, counter, g.integers(0)))
        (longer,) = g.step("SequenceInsert", [parts, new, position], items)
        if g.chance(0.3):
            (longer,) = g.step("SequenceInsert", [longer, taken], items)
            (longer,) = g.step("SequenceErase", [longer, g.choice((None, counter))], items)
        return [new, longer]

    _, parts = _loop(g, [item, parts], draw)
    return g.step("ConcatFromSequence", [parts], [item], axis=axis)[0]


def _selection(g, x):
    """The length of an axis depends on the data."""
    axis = g.randrange(x.rank)
    others = g.integers([n for n in range(x.rank) if n != axis])
    scores = g.op("ReduceSum", x, others, keepdims=0, noop_with_empty_axes=1, shape=[None])
    kept, shape = g.op("Greater", scores, g.constant(-0.456)), _opened(x, axis).shape
    how = g.choice(("compress", "gather", "count"))
    if how == "compress":
        return g.op("Compress", x, kept, axis=axis, shape=shape)
    if how == "gather":
        places = g.op("Squeeze", g.op("NonZero", kept), g.integers([0]), shape=[None])
        return g.op("Gather", x, places, axis=axis, shape=shape)
    count = g.op("ReduceSum", g.op("Cast", kept, to=TensorProto.INT64))
    return g.op("Slice", x, g.integers([0]), count, g.integers([axis]), shape=shape)


_CONTROL = (_branch, _branch, _recurrence, _growth, _reshaping_loop, _scan, _sequence, _selection)
