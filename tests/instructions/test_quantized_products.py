import pytest

from glowpy.testing.cases.quantized_products import CASES
from tests.instructions.variations import (
    assert_refused,
    check_as_node,
    check_with_symbolic_sizes,
    first_rows,
    sample_of,
)


@first_rows(CASES)
def test_sizes_may_be_symbolic(case, backend):
    check_with_symbolic_sizes(case, backend)


@first_rows(CASES)
def test_works_as_a_node(case, backend):
    check_as_node(case, backend)


@pytest.mark.parametrize(
    "op", ["DynamicQuantizedFullyConnected", "DynamicRowwiseQuantizedFullyConnected"]
)
@pytest.mark.parametrize("flag", ["is_symmetric", "is_per_batch_element"])
def test_other_dynamic_schemes_are_refused(op, flag):
    assert_refused(sample_of(CASES, op, **{flag: False}), "must be true")


def test_a_volume_cannot_be_dilated():
    sample = sample_of(CASES, "ChannelwiseQuantizedConvolution", "quantized-3D", dilation=[1, 2, 1])
    assert_refused(sample, "Dilation must be all 1")
