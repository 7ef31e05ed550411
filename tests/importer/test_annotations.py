"""What the annotations of a user's importer mean, as types and as text."""

from collections.abc import Sequence  # noqa: F401
from functools import partial
from typing import Annotated, Any, Literal, Optional, Union  # noqa: F401

import numpy as np
import numpy.typing as npt  # noqa: F401
import pytest

import glowpy
from glowpy import GlowError, ir  # noqa: F401
from glowpy.importer import imports
from glowpy.importer.onnx import registry
from glowpy.ir import Value
from tests.importer.models import parse

Tensor = Value
X = np.array([1, 2], np.float32)


@pytest.fixture(params=["text", "type"])
def register(request, monkeypatch):
    """Makes a function the importer of Sum, with one parameter annotated so."""

    def register(function, parameter, annotation):
        written = annotation if request.param == "text" else eval(annotation, globals())
        getattr(function, "func", function).__annotations__ = {parameter: written}
        monkeypatch.setitem(registry._OPERATORS, "Sum", [])
        imports("Sum")(function)

    return register


def compiled(text):
    return glowpy.compile(parse(text), backend="interpreter")


@pytest.mark.parametrize(
    "annotation",
    [
        "Value",
        "ir.Value | None",
        "None | Value",
        "Optional[Value]",
        "Optional[ir.Value]",
        "Optional['Value']",
        "Union[Value, None]",
        "Tensor",
        "Any",
        "object",
    ],
)
def test_a_value_is_not_taken_to_decide_shapes(register, annotation):
    built = []

    def subtract(g, a, b=None):
        built.append(b)
        return g.subtract(a, b)

    register(subtract, "b", annotation)
    model = compiled("(float[2] a, float[2] b) => (y) { y = Sum(a, b) }")
    for factor in (2, 3, 4):
        assert model.run({"a": X, "b": factor * X})["y"].tolist() == [1 - factor, 2 - 2 * factor]
    assert len(built) == 1


@pytest.mark.parametrize("annotation", ["tuple[int, ...]", "Optional[Sequence[int]]"])
def test_an_input_of_integers_arrives_as_its_contents(register, annotation):
    register(lambda g, a, shape: g.reshape(a, shape), "shape", annotation)
    model = compiled("(float[2] a, int64[2] b) => (y) { y = Sum(a, b) }")
    for shape in ((1, 2), (2, 1)):
        assert model.run({"a": X, "b": np.array(shape)})["y"].shape == shape


@pytest.mark.parametrize(
    ("annotation", "good", "received", "bad"),
    [
        ("int | None", "3", 3, "0.5"),
        ("Optional[int]", "3", 3, "0.5"),
        ("Union[None, float]", "0.5", 0.5, "3"),
        ("Annotated[int, 'a count']", "3", 3, "0.5"),
        ("Optional[tuple[int, ...]]", "[1, 2]", (1, 2), "[0.5]"),
        ("Sequence[float]", "[0.5]", (0.5,), "[1]"),
        ("list[str]", '["a"]', ("a",), "[1]"),
        ("Annotated[str, ('up', 'down')]", '"up"', "up", '"left"'),
        ("Annotated[str, ('up', 'down')] | None", '"up"', "up", '"left"'),
        ("Optional[Literal['up', 'down']]", '"up"', "up", '"left"'),
        ("np.ndarray", "float[1] {2}", 2, "2"),
        ("Optional[npt.NDArray[np.float32]]", "float[1] {2}", 2, "2"),
    ],
)
def test_an_attribute_is_checked_against_its_type(register, annotation, good, received, bad):
    seen = []
    register(partial(lambda g, a, *, k=None: seen.append(k) or a), "k", annotation)
    compiled(f"(float[2] a) => (y) {{ y = Sum<k = {good}>(a) }}").run({"a": X})
    assert seen == [received]
    with pytest.raises(GlowError, match=r"k=.* is not of the type|unknown k 'left'"):
        compiled(f"(float[2] a) => (y) {{ y = Sum<k = {bad}>(a) }}")


def test_a_type_that_no_attribute_has_is_blamed_only_if_the_attribute_is_given(register):
    register(lambda g, a, *, k=None: a, "k", "dict[str, int]")
    assert compiled("(float[2] a) => (y) { y = Sum(a) }").run({"a": X})["y"].tolist() == [1, 2]
    with pytest.raises(GlowError, match=r"declares `k: .*dict.*`, a type that no attribute has"):
        compiled("(float[2] a) => (y) { y = Sum<k = 1>(a) }")
