import numpy as np
import pytest

import glowpy
from glowpy.testing.cases.loss import CASES
from tests.instructions.variations import (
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


@pytest.mark.parametrize("op", ["CrossEntropyLoss", "CrossEntropyLossGrad"])
@pytest.mark.parametrize("label", [-1, 5, 2**32])
def test_a_label_out_of_range_is_an_error(op, label, backend):
    sample = sample_of(CASES, op)
    model = glowpy.compile(sample.function(), backend)
    with pytest.raises(glowpy.GlowError, match="a label is out of range"):
        model.run(sample.feeds | {"input.labels": np.array([0, 1, 2, label])})
    sample.check(model.run(sample.feeds))
