"""The judge must catch faults that are planted beside, or instead of, what it may excuse."""

import numpy as np
import onnx
import pytest

from tests.fuzzing.judging import EXCUSED, judge
from tests.fuzzing.sandbox import Fault
from tests.importer.models import parse, reference

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:onnx")

X = np.float32([1, -2, 3, 4, 5, 6, 7, 8])
HUGE = np.float32([1e30, *X[1:]])
BOXES = np.float32([[[0, 0, 1, 1], [0, 0.1, 1, 1], [5, 5, 1, 1]]])
SCORES = np.float32([[[0.9, 0.8, 0.7]]])

UNUSED = "(float[8] x) => (float[8] y) <float unused = {1e9}> { y = Relu(x) }"
BESIDE = "(float[8] x) => (float[8] y, float z) <float k = {1e9}> { y = Relu(x) z = Sin(k) }"
SINE = "(float[8] x) => (float[8] y) { s = Sin(x) y = Neg(s) }"
COPY = "(float[8] x) => (float[8] y) { y = Transpose(x) }"
SUM = "(float[8] x) => (float[8] y) <int64 axis = {0}> { s = Sin(x) y = CumSum(s, axis) }"
SIZE = "(float[8] x) => (int64[1] y) { s = Sin(x) y = Shape(s) }"
OVERFLOW = "(float[8] x) => (float[8] y) { a = Exp(x) b = Exp(a) y = Sin(b) }"
NAMED_RANDOM = "(float[8] Random) => (float[8] y) { y = Relu(Random) }"
RANDOM = "(float[8] x) => (float[8] y, float[8] z) { y = RandomNormalLike(x) z = Relu(x) }"
PICKED = "(float[8] x) => (int64[1, n] y) { r = RandomNormalLike(x) y = NonZero(r) }"
BRANCH = """(float[8] x) => (float[8] y, float[8] z) <bool c = {1}> {
    y = If<then_branch = a () => (float[8] s) { s = Sin(x) },
           else_branch = b () => (float[8] t) { t = Cos(x) }>(c)
    z = Transpose(x)
}"""
ROUNDED = "(float[8] x) => (uint8[8] y) <float scale = {0.5}> { y = QuantizeLinear(x, scale) }"
SUPPRESSED = """(float[1, 3, 4] x, float[1, 1, 3] scores) => (int64[n, 3] y)
    <int64 most = {3}, float overlap = {0.5}> {
    y = NonMaxSuppression<center_point_box = 1>(x, scores, most, overlap)
}"""


def added(place, amount=1):
    def plant(y):
        y[place] += amount
        return y

    return plant


def shorter(y):
    return y[..., :-1]


def fewer_rows(y):
    return y[:-1]


def in_this_process(oracle, *arguments):
    try:
        return oracle(*arguments)
    except Exception as error:
        raise Fault from error


@pytest.fixture
def verdict(tmp_path):
    def verdict(text, x, output, plant):
        onnx.save(model := parse(text), path := tmp_path / "model.onnx")
        feeds = dict(zip((each.name for each in model.graph.input), (x, SCORES), strict=False))
        outputs = reference(model, feeds)
        outputs[output] = plant(outputs[output])
        return judge(path, feeds, outputs, in_this_process)

    return verdict


@pytest.mark.parametrize(
    ("text", "x", "output", "plant"),
    [
        (UNUSED, X, "y", added(0)),
        (UNUSED, X, "y", shorter),
        (BESIDE, X, "y", added(0)),
        (SINE, HUGE, "y", added(1)),
        (SINE, HUGE, "y", added(slice(2))),
        (SINE, HUGE, "y", shorter),
        (SINE, HUGE, "y", np.float64),
        (COPY, HUGE, "y", added(0, 1e30)),
        (SIZE, HUGE, "y", added(0)),
        (OVERFLOW, X, "y", added(0)),
        (NAMED_RANDOM, X, "y", added(0)),
        (RANDOM, X, "z", added(0)),
        (RANDOM, X, "y", shorter),
        (PICKED, X, "y", np.ravel),
        (PICKED, X, "y", np.int32),
        (BRANCH, X, "y", added(0)),
        (BRANCH, HUGE, "y", shorter),
        (BRANCH, HUGE, "z", added(1)),
        (ROUNDED, X, "y", added(0, 2)),
        (ROUNDED, X, "y", added(slice(None))),
        (SUPPRESSED, BOXES, "y", fewer_rows),
        (SUPPRESSED, -BOXES, "y", fewer_rows),
        (SUPPRESSED, BOXES, "y", added((1, 2), -1)),
    ],
)
def test_a_planted_fault_is_caught(verdict, text, x, output, plant):
    with pytest.raises(AssertionError, match=rf"\] {output}\b.* not "):
        verdict(text, x, output, plant)


@pytest.mark.parametrize(
    ("text", "x", "output", "plant", "expected"),
    [
        (UNUSED, X, "y", np.copy, "agreed"),
        (BESIDE, X, "z", added(()), EXCUSED + "extreme_floats"),
        (SINE, HUGE, "y", added(0), EXCUSED + "extreme_floats"),
        (SUM, HUGE, "y", added(5), EXCUSED + "extreme_floats"),
        (OVERFLOW, X, "y", added(2), EXCUSED + "extreme_floats"),
        (BRANCH, HUGE, "y", added(0), EXCUSED + "extreme_floats"),
        (RANDOM, X, "y", added(0), "ran"),
        (PICKED, X, "y", shorter, "ran"),
        (ROUNDED, X, "y", added(0), EXCUSED + "rounded_tie"),
    ],
)
def test_what_lies_downstream_of_a_cause_is_excused(verdict, text, x, output, plant, expected):
    assert verdict(text, x, output, plant) == expected
