"""Rows of the tables, varied: with other members, with symbolic sizes, or as graph nodes."""

from dataclasses import replace
from itertools import count

import pytest

import glowpy
from glowpy import ir
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.testing.harness import Sample


def first_rows(*tables):
    """Parametrizes a test with the first row of each instruction in each table."""
    rows = [row for t in tables for row in {case.op: case for case in reversed(t)}.values()]
    return pytest.mark.parametrize("case", rows, ids=lambda case: f"{case.op}-{case.kinds[0]}")


def sample_of(table, op, label="", **members):
    case = next(case for case in table if (case.op, case.label) == (op, label))
    return Sample(replace(case, members=case.members | members), case.kinds[0])


def assert_refused(sample, problem, **shapes):
    altered = {name: lambda type, s=shape: type.with_shape(s) for name, shape in shapes.items()}
    with pytest.raises(glowpy.GlowError, match=problem):
        sample.function(altered).verify()


def check_with_symbolic_sizes(case, backend):
    """Every size of every input is a symbol of its own, so only requirements tie them together."""
    sample, numbers = Sample(case, case.kinds[0]), count()

    def symbolic(type):
        return type.with_shape(f"n{next(numbers)}" for _ in type.shape)

    function = sample.function(dict.fromkeys(sample.inputs, symbolic))
    sample.check(glowpy.compile(function, backend).run(sample.feeds))


def check_as_node(case, backend):
    """The first input is fed and the others are constants. Plain results get their own types."""
    sample, g = Sample(case, case.kinds[0]), Builder(Graph("node"))
    (first, fed), *others = sample.inputs.items()
    inputs = [g.input(first, fed.type), *(g.constant(n, t.data, t.type) for n, t in others)]
    given = {
        f"{name}_type": type
        for name, type in sample.result_types.items()
        if type.kind.is_quantized or case.op.startswith("Adaptive")
    }
    results = getattr(g, sample.op.mnemonic)(*inputs, **given, **case.members)
    results = [results] if isinstance(results, ir.Value) else results
    for name, value in zip(sample.answers, results, strict=True):
        g.output(f"output.{name}", value)
    sample.check(glowpy.compile(g.graph, backend).run({first: fed.data}))
