import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from glowpy import GlowError
from tests.instructions.nodes import compile_node, node_graph

COUNT = 50_000


def samples(backend, count=COUNT, **members):
    fill = compile_node(backend, "gaussian_fill", ["bool n"], **members)
    return fill(np.zeros(count, bool))


def test_samples_are_normal_and_independent(backend):
    drawn = samples(backend, mean=3, scale=2, seed=7)
    assert drawn.dtype == np.float16
    x, four_sigmas = (drawn.astype(np.float64) - 3) / 2, 4 / np.sqrt(COUNT)
    assert abs(x.mean()) < four_sigmas
    assert abs(x.std() - 1) < four_sigmas
    assert stats.kstest(x, "norm").pvalue > 0.001
    for other in (np.roll(x, 1), np.roll(x, 2), samples(backend, seed=8)):
        assert abs(np.corrcoef(x, other)[0, 1]) < four_sigmas


def test_only_the_integer_part_of_the_seed_decides():
    first = samples("interpreter", 64, seed=-5.0)
    assert_array_equal(samples("cpu", 100, seed=-5.9)[:64], first)
    assert not np.array_equal(samples("cpu", 64, seed=5.0), first)


@pytest.mark.parametrize(
    ("method", "types", "members", "message"),
    [
        ("gaussian_fill", ["f32 3"], {"seed": np.nan}, "finite"),
        ("gaussian_fill", ["f32 3"], {"scale": -1}, "0 or more"),
    ],
)
def test_bad_operands_and_members_are_refused(method, types, members, message):
    with pytest.raises(GlowError, match=message):
        node_graph(method, types, **members)
