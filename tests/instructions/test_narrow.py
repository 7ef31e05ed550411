import subprocess
import sys

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.testing.cases.conversion import NARROW, NARROW_FLOATS, every_value
from tests.instructions.single import build
from tests.instructions.test_conversion import convert

every_kind = pytest.mark.parametrize("kind", NARROW)


@pytest.mark.parametrize("kind", NARROW_FLOATS)
def test_a_float64_beside_a_tie_is_rounded_only_once(kind):
    values = every_value(kind).astype(np.float64)
    ladder = np.unique(values[np.isfinite(values)])
    ties = (ladder[:-1] + ladder[1:]) / 2
    for direction, expected in ((-np.inf, ladder[:-1]), (np.inf, ladder[1:])):
        rounded = convert(np.nextafter(ties, direction), kind)
        np.testing.assert_array_equal(rounded.astype(np.float64), expected)


@every_kind
def test_moving_and_filling_keep_the_bits(kind, backend):
    x = every_value(kind).reshape(2, -1)
    graph = glowpy.graph.Graph()
    g = glowpy.graph.Builder(graph)
    given = g.input("x", ir.TensorType(kind, x.shape))
    joined = g.concat(given, g.full_like(given, 1), axis=0)
    g.output("y", g.gather(g.transpose(joined, shuffle=(1, 0)), g.constant("i", [-1, 0])))
    y = glowpy.compile(graph, backend).run({"x": x})["y"]
    expected = np.concatenate([x, np.ones_like(x)]).T[[-1, 0]]
    assert (y.dtype, y.tobytes()) == (x.dtype, expected.tobytes())


@pytest.mark.parametrize("kind", NARROW)
def test_every_value_survives_the_text_form(kind):
    function = ir.Function("constants")
    for number, value in enumerate(every_value(kind)):
        ir.Builder(function).constant(f"c{number}", np.array([value]))
    parsed = ir.parse(str(function))
    assert b"".join(c.data.tobytes() for c in parsed.declared) == every_value(kind).tobytes()


@pytest.mark.parametrize(
    ("op", "inputs", "members", "problem"),
    [
        ("splat", {}, {"dest_type": ir.TensorType("int4", [1]), "value": 8}, "cannot hold 8"),
        ("element_neg", {"src": ir.TensorType("f8e5m2", [1])}, {}, "kind must be"),
        (
            "bit_cast",
            {"src": ir.TensorType("int4", [1])},
            {"dest_type": ir.TensorType("int8", [1])},
            "4 bits, but int8 has 8",
        ),
    ],
)
def test_what_a_narrow_kind_cannot_do_is_refused(op, inputs, members, problem):
    with pytest.raises(glowpy.GlowError, match=problem):
        build(op, inputs, **members)


def test_sizes_are_those_of_the_numpy_types():
    assert [k.itemsize for k in ir.ElemKind] == [k.dtype.itemsize for k in ir.ElemKind]


def test_sizes_are_known_without_importing_ml_dtypes():
    script = """
import sys
from glowpy.ir import ElemKind
assert all(kind.itemsize for kind in ElemKind) and "ml_dtypes" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
