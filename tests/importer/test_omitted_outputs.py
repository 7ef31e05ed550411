"""An output whose name is empty is not asked for."""

import pytest

import glowpy
from tests.importer.models import assert_same, noise, reference
from tests.importer.rows import Row

X = noise(2, 3, 4)
STATISTICS = (*noise(3, 3), abs(noise(3)))


@pytest.mark.parametrize(
    ("row", "omitted"),
    [
        (Row("BatchNormalization", X, *STATISTICS, opset=7), 4),
        (Row("BatchNormalization", X, *STATISTICS, opset=9), 4),
        (Row("BatchNormalization", X, *STATISTICS, opset=15), 2),
        (Row("LayerNormalization", X, noise(4)), 2),
        (Row("MaxPool", X, kernel_shape=[2]), 1),
        (Row("Dropout", X), 1),
    ],
    ids=str,
)
def test_it_changes_nothing(row, omitted):
    model = row.model("static")
    expected = reference(model, row.feeds)
    model.graph.node[0].output.extend([""] * omitted)
    assert_same(glowpy.compile(model).run(row.feeds), expected)
