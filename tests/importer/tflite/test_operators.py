import pytest

from glowpy.importer.tflite.operators import OPERATORS
from tests.importer.tflite.litert import assert_matches
from tests.importer.tflite.rows import ROWS


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_an_operator_answers_as_litert_does_twice_in_a_row(row):
    file, feeds = row.file()
    assert_matches(file.serialized(), [feeds] * 2, row.kernels, row.steps, row.tolerance)


def test_each_operator_has_a_row():
    names = {name.removeprefix("custom.") for name in OPERATORS if not name.startswith("glowpy.")}
    assert names - {row.op_type for row in ROWS} == {"IF", "WHILE", "DENSIFY"}  # See test_models.
