import pytest

import glowpy
from glowpy.testing.cases.resampling import CASES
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
    ("op", "operand", "bad", "problem"),
    [
        ("WeightedGather", "indices", 5, "out of range"),
        ("WeightedGather", "indices", -6, "out of range"),
        ("ROIAlignLargestTerm", "batch_indices", 2, "out of range"),
        ("ROIAlignLargestTerm", "boxes", float("nan"), "holds a NaN"),
    ],
)
def test_bad_data_is_an_error(op, operand, bad, problem, backend):
    sample, name = sample_of(CASES, op), f"input.{operand}"
    model, spoilt = glowpy.compile(sample.function(), backend), sample.feeds[name].copy()
    spoilt.flat[1] = bad
    with pytest.raises(glowpy.GlowError, match=problem):
        model.run(sample.feeds | {name: spoilt})
    sample.check(model.run(sample.feeds))


@pytest.mark.parametrize(
    ("op", "members", "problem"),
    [
        ("WeightedGather", {"axis": 3}, "no axis 3"),
        ("SlidingMax", {"axis": -9}, "no axis -9"),
        ("SlidingMax", {"dilation": 0}, "Dilation must be from 1"),
        ("SlidingMax", {"pads": [1]}, "Pads needs 2 entries"),
        ("SlidingMax", {"kernel": 9}, "larger than the padded image"),
        ("ROIAlignLargestTerm", {"output_width": 0}, "must be at least 1"),
        ("ROIAlignLargestTerm", {"spatial_scale": 0.0}, "must be positive"),
    ],
)
def test_a_bad_member_is_refused(op, members, problem):
    assert_refused(sample_of(CASES, op, **members), problem)


@pytest.mark.parametrize("image", [-1, 2])
def test_a_box_of_pixels_must_name_an_image(image, backend):
    sample = sample_of(CASES, "BoxMax")
    boxes = sample.feeds["input.boxes"].copy()
    boxes[1, 0] = image
    with pytest.raises(glowpy.GlowError, match="image number is out of range"):
        glowpy.compile(sample.function(), backend).run(sample.feeds | {"input.boxes": boxes})
