"""Bad data, bad members, symbolic sizes and the graph form of the detection instructions."""

from dataclasses import replace

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy.testing.cases import detection, regions
from glowpy.testing.harness import Sample

CASES = {f"{case.op}-{case.label}": case for case in detection.CASES + regions.CASES}


def sample_of(name, kind=None):
    return Sample(CASES[name], kind or CASES[name].kinds[0])


def run_with(name, backend, operand, position, number):
    sample = sample_of(name)
    data = sample.inputs[operand].data.copy()
    data[position] = number
    return glowpy.compile(sample.function(), backend).run(sample.feeds | {f"input.{operand}": data})


def graph_input(g, name, kind, *shape):
    return g.input(name, ir.TensorType(kind, shape))


@pytest.mark.parametrize(
    ("name", "member", "value", "message"),
    [
        ("NonMaxSuppression-tf", "max_output_boxes_per_class", 0, "must be at least 1"),
        ("NonMaxSuppression-tf", "center_point_box", 2, "must be 0 or 1"),
        ("NonMaxSuppression-tf", "is_tf_version4", False, "rank must be 3"),
        *(
            ("TFLiteDetectionPostProcess-background-fast", *row)
            for row in [
                ("num_classes", 0, "NumClasses must be at least 1"),
                ("num_classes", 7, "fewer columns than NumClasses"),
                ("max_detections", -1, "MaxDetections must be"),
                ("max_classes_per_detection", 0, "MaxClassesPerDetection must be"),
                ("max_classes_per_detection", 2, "shape must be"),
                ("max_detections_per_class", 0, "MaxDetectionsPerClass must be"),
                ("iou_threshold", 1.5, "IouThreshold must be in"),
                ("score_threshold", np.nan, "ScoreThreshold must be in"),
                ("h_scale", 0, "scale must be positive"),
            ]
        ),
        ("ROIAlign-upright", "output_width", -3, "OutputWidth must be at least 1"),
        ("ROIAlign-upright", "spatial_scale", np.inf, "positive and finite"),
        ("ROIAlign-upright", "rotated", True, "needs 5 columns"),
        ("ROIAlign-inverted", "rotated", True, "BatchIndices must be given"),
        ("BBoxTransform-unsorted", "weights", [1, 1, 1], "Weights needs 4 entries"),
        ("BBoxTransform-unsorted", "weights", [1, 0, 1, 1], "Weights must be positive"),
        ("BBoxTransform-unsorted", "rotated", True, "5 columns for each class"),
        ("BBoxTransform-rotated", "angle_bound_hi", 45, "multiple of 180"),
        ("BBoxTransform-rotated", "angle_bound_hi", -270, "multiple of 180"),
        ("CollectRpnProposals-ties", "rpn_max_level", 1, "below RpnMinLevel"),
        ("CollectRpnProposals-ties", "rpn_max_level", 4, "Boxes needs 3 entries"),
        ("CollectRpnProposals-ties", "rpn_post_nms_top_n", -1, "is negative"),
    ],
)
def test_a_bad_member_is_refused(name, member, value, message):
    sample = sample_of(name)
    sample.case = replace(sample.case, members=sample.case.members | {member: value})
    with pytest.raises(glowpy.GlowError, match=message):
        sample.function().verify()


@pytest.mark.parametrize(
    ("name", "operand", "shape", "message"),
    [
        ("TFLiteDetectionPostProcess-background-fast", "scores", (2, 50, 6), "one entry"),
        ("ROIAlign-upright", "feature_map", (2, 0, 9, 3), "no pixels"),
        ("ROIAlign-upright", "batch_indices", (5,), "shape must be"),
        ("ROIAlign-upright", "boxes", (6, "columns"), "needs 4 columns"),
        ("BBoxTransform-one-image", "im_info", (0, 3), "just one"),
        ("BBoxTransform-unsorted", "deltas", (3, 12), "shape must be"),
        ("CollectRpnProposals-ties", "scores", (4,), "shape must be"),
    ],
)
def test_a_bad_size_is_refused(name, operand, shape, message):
    with pytest.raises(glowpy.GlowError, match=message):
        sample_of(name).function({operand: lambda type: type.with_shape(shape)}).verify()


@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_16_bit_floats_cannot_count_many_boxes(kind):
    with pytest.raises(glowpy.GlowError, match="cannot count"):
        sample_of("BBoxTransform-many", kind).function().verify()


@pytest.mark.parametrize("image", [-1, 3, 0.5, np.nan, np.inf, 1e30])
@pytest.mark.parametrize(
    ("name", "operand"), [("ROIAlign-rotated", "boxes"), ("BBoxTransform-unsorted", "rois")]
)
def test_a_box_must_name_an_image(name, operand, image, backend):
    with pytest.raises(glowpy.GlowError, match="image number"):
        run_with(name, backend, operand, (1, 0), image)


@pytest.mark.parametrize("image", [-1, 2, 2**62])
def test_a_batch_index_must_name_an_image(image, backend):
    with pytest.raises(glowpy.GlowError, match="image number"):
        run_with("ROIAlign-upright", backend, "batch_indices", 1, image)


@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf, 3e38])
@pytest.mark.parametrize("column", range(5))
def test_roi_align_refuses_a_box_that_it_cannot_place(column, number):
    with pytest.raises(glowpy.GlowError, match="a NaN, an infinity or"):
        run_with("ROIAlign-rotated-by-index", "interpreter", "boxes", (1, column), number)


def test_an_aligned_box_cannot_be_inverted(backend):
    with pytest.raises(glowpy.GlowError, match="negative width or height"):
        run_with("ROIAlign-aligned", backend, "boxes", (0, 2), -1)


@pytest.mark.parametrize("degrees", [0, 90])
def test_a_huge_box_takes_no_longer_than_the_image(degrees, backend):
    g = Builder(graph := Graph("huge"))
    side = 2.0**39
    ones = graph_input(g, "ones", "float32", 1, 4, 6, 1)
    box = g.constant("box", np.float32([[0, 2, 2, side, side, degrees]]))
    g.output("mean", g.roi_align(ones, box, output_height=1, output_width=1, rotated=True))
    mean = glowpy.compile(graph, backend).run({"ones": np.ones((1, 4, 6, 1), np.float32)})["mean"]
    # The samples are a pixel apart, and those from -0.5 to half a pixel short of the size count.
    np.testing.assert_allclose(mean, 5 * 7 / side**2, rtol=1e-6)


def test_one_suppression_takes_any_sizes(backend):
    g = Builder(graph := Graph("suppress"))
    boxes = graph_input(g, "boxes", "float32", "batch", "n", 4)
    scores = graph_input(g, "scores", "float32", "batch", "classes", "n")
    indices, counts = g.non_max_suppression(boxes, scores, max_output_boxes_per_class="n")
    g.output("indices", indices)
    g.output("counts", counts)
    model, random = glowpy.compile(graph, backend), np.random.default_rng(0)
    for batch, classes, n in [(1, 1, 3), (3, 2, 70)]:
        boxes = random.random((batch, n, 4), np.float32)
        scores = random.random((batch, classes, n), np.float32)
        outputs = model.run({"boxes": boxes, "scores": scores})
        np.testing.assert_equal(tuple(outputs.values()), detection.suppress(boxes, scores, n))


def with_symbols(symbols):
    """For `Sample.function`: each of these sizes becomes its symbol, wherever it appears."""
    return lambda type: type.with_shape(symbols.get(size, size) for size in type.shape)


N, K = ir.symbol("n"), ir.symbol("k")


@pytest.mark.parametrize(
    ("name", "symbols"),
    [
        ("TFLiteDetectionPostProcess-background-regular", {50: N, 6: K}),
        ("TFLiteDetectionPostProcess-background-fast", {50: N, 6: K}),
        ("ROIAlign-upright", {6: N, 9: K}),
        ("BBoxTransform-unsorted", {4: N, 12: K}),
        ("CollectRpnProposals-levels", {50: N, 27: K}),
    ],
)
def test_sizes_may_be_symbolic(name, symbols, backend):
    sample = sample_of(name)
    altered = dict.fromkeys([*sample.inputs, *sample.answers], with_symbols(symbols))
    sample.check(glowpy.compile(sample.function(altered), backend).run(sample.feeds))
