"""A convolution of very many taps, such as an exported STFT, still runs on the matrix core."""

import pytest

from tests.importer.models import check, mnemonics, noise, parse


@pytest.mark.parametrize(
    ("image", "filter", "attributes"),
    [
        ((1, 1, 5000), (20, 1, 2500), "strides = [512], pads = [7, 100]"),
        ((2, 2, 2200), (4, 1, 1025), "group = 2, dilations = [2], strides = [31]"),
        ((1, 3, 40, 45), (3, 1, 35, 33), "group = 3, strides = [2, 3], pads = [1, 2, 0, 3]"),
    ],
)
@pytest.mark.parametrize("is_fed", [False, True])
def test_it_is_a_sum_of_shorter_ones(image, filter, attributes, is_fed):
    x, w = noise(*image), noise(*filter) / 64
    inputs = f"float[{','.join(map(str, image[:-1]))}, n] x" + f", float{[*filter]} w" * is_fed
    graph = f"({inputs}) => (y) {{ y = Conv<{attributes}>(x, w) }}"
    fed, constant = ({"w": w}, {}) if is_fed else ({}, {"w": w})
    compiled = check(parse(graph, **constant), {"x": x, **fed}, {"x": x[..., 9:], **fed})
    assert "convolution" not in mnemonics(compiled)
