"""A value does not become part of the code just because it decides a shape."""

import itertools

import numpy as np
import pytest

import glowpy
from glowpy import GlowError, ir
from tests.importer.models import assert_same, check, mnemonics, noise, parse, reference

FLOATS = {1: np.float32, 11: np.float64}
NUMBERS = {"half": 0.5, "two": 2, "seven": 7, "step": 32, "most": 0.7, "tenth": 0.1, "wide": 1.1}
SIDES = [*range(1, 72), 90, 100, 170, 180, 1000]


def f32(*numbers):
    return np.array(numbers, np.float32)


def sized_by(nodes, to=1):
    """`nodes` make `size` of the float `n`, which is the length of the input."""
    graph = f"""(float[N] x) => (y) {{
        shape = Shape(x) \n n = Cast<to={to}>(shape)
        {nodes}
        whole = Cast<to=7>(size) \n [fill] y = ConstantOfShape(whole)
    }}"""
    return parse(graph, **{name: FLOATS[to](number) for name, number in NUMBERS.items()})


def lengths(sizes):
    return [{"x": np.zeros(size, np.float32)} for size in sizes]


@pytest.mark.parametrize("to", FLOATS)
@pytest.mark.parametrize(
    "nodes",
    [
        "a = Div(n, step) \n b = Ceil(a) \n size = Mul(b, step)",
        "a = Div(n, seven) \n size = Mul(a, seven)",
        "a = Mul(n, most) \n size = Floor(a)",
        "a = Mul(n, wide) \n size = Ceil(a)",
        "size = Div(n, tenth)",
        "a = Mul(n, half) \n size = Round(a)",
        "a = Sub(seven, n) \n b = Div(a, two) \n size = Abs(b)",
        "size = Sqrt(n)",
        "a = Log(n) \n b = Log(two) \n c = Div(a, b) \n d = Ceil(c) \n size = Pow(two, d)",
        "a = Mul(n, tenth) \n b = Min(a, seven) \n size = Exp(b)",
        "a = Mul(n, most) \n size = Mod<fmod=1>(a, seven)",
        "a = Mul(n, most) \n size = Clip(a, two, step)",
        "a = Reciprocal(n) \n b = Mul(a, step) \n c = Concat<axis=0>(b, n) \n size = ReduceMin(c)",
    ],
)
def test_a_size_through_floats_rounds_as_the_model_does(nodes, to, compilations):
    model = sized_by(nodes, to)
    check(model, *lengths(SIDES))
    assert len(compilations) == 1


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Neg(n) \n size = Mod(a, seven)",
        "a = Sub(n, seven) \n size = Mod(a, n)",
        "a = Mod<fmod=1>(n, seven) \n fits = Equal(a, zero) \n size = Where(fits, n, a)",
        "a = Mod(n, seven) \n b = Less(a, two) \n c = Not(b) \n size = Cast<to=7>(c)",
        "a = Mod(n, seven) \n size = Pow(two, a)",
        "a = Less(buckets, n) \n b = Cast<to=7>(a) \n size = ReduceSum(b)",
        """a = Cast<to=1>(buckets) \n b = Cast<to=1>(n) \n c = Sqrt(b) \n d = GreaterOrEqual(c, a)
        e = Cast<to=7>(d) \n size = ReduceSum(e)""",
        # A division that floors, as PyTorch writes it.
        """q = Div(n, seven) \n r = Mod(n, seven) \n some = Cast<to=9>(r) \n below = Less(n, zero)
        both = And(below, some) \n fix = Cast<to=7>(both) \n size = Sub(q, fix)""",
    ],
)
def test_what_changes_from_size_to_size_leaves_no_guard(nodes, compilations):
    graph = f"(float[N] x) => (y) {{ n = Shape(x) \n {nodes} \n y = ConstantOfShape(size) }}"
    model = parse(graph, zero=[0], two=[2], seven=[7], buckets=np.arange(0, 40, 2))
    check(model, *lengths(range(1, 30)))
    assert len(compilations) == 1


def test_a_size_that_float32_cannot_hold(compilations):
    graph = """(bool[0,N] x) => (y) {
        shape = Shape(x) \n n = Cast<to=1>(shape) \n whole = Cast<to=7>(n)
        y = ConstantOfShape(whole)
    }"""
    sizes = 5, 2**24 - 1, 2**24 + 1, 2**24 + 3, 2**30 + 65
    check(parse(graph), *({"x": np.zeros((0, size), bool)} for size in sizes))
    assert len(compilations) == 2


def test_a_choice_between_floats_is_a_change_of_meaning(compilations):
    nodes = "a = Mul(n, most) \n few = Less(a, seven) \n size = Where(few, n, a)"
    check(sized_by(nodes), *lengths(range(1, 30)))
    assert len(compilations) == 2


def test_a_quotient_of_sizes_that_is_whole_stays_plain():
    compiled = check(sized_by("a = Mul(n, n) \n size = Div(a, n)"), *lengths([3, 5]))
    assert str(compiled.outputs["y"]) == "f32<(N)>"


def test_a_size_that_grows_too_intricate_is_compiled_in():
    nodes = " ".join(f"n{'_' * (k + 1)} = Mul(n{'_' * k}, wide)" for k in range(60))
    check(sized_by(f"{nodes} size = Sqrt(n{'_' * 60})"), *lengths([3, 5]))


def test_the_ir_of_such_a_size_reads_back(backend):
    compiled = check(model := sized_by("size = Mul(n, most)"), *lengths([10]), backend=backend)
    text = compiled.ir.dump()
    assert "trunc(float32(fmul(float(N), 0.699999988079071)))" in text
    (feeds,) = lengths([90])
    assert_same(glowpy.compile(ir.parse(text), backend).run(feeds), reference(model, feeds))


def test_padding_to_a_multiple_keeps_a_convolution_on_the_matrix_core(compilations):
    graph = """(float[1,8,h,w] x) => (y) {
        size = Shape<start=2>(x) \n real = Cast<to=1>(size) \n parts = Div(real, step)
        whole = Ceil(parts) \n rounded = Mul(whole, step) \n wanted = Cast<to=7>(rounded)
        extra = Sub(wanted, size) \n pads = Concat<axis=0>(zeros, extra)
        padded = Pad(x, pads) \n y = Conv(padded, filter)
    }"""
    model = parse(graph, step=f32(32), zeros=[0] * 6, filter=noise(48, 8, 3, 3))
    compiled = check(model, *({"x": noise(1, 8, n, 70 - n)} for n in range(26, 40)))
    assert len(compilations) == 1 and "cpu_convolution" in mnemonics(compiled)


@pytest.mark.parametrize("scale", [0.7, 1.3, 1 / 3, 0.123456])
def test_a_constant_scale_whose_product_rounds_down(scale, compilations):
    model = parse("(float[1,1,N] x) => (y) { y = Resize(x, , scales) }", scales=f32(1, 1, scale))
    check(model, *({"x": noise(1, 1, n)} for n in [*range(9, 32), 90, 170, 180]))
    assert len(compilations) == 1


@pytest.mark.parametrize(
    ("node", "opset"),
    [
        ("Resize(x, , scales)", 19),
        ('Resize<mode="linear">(x, , scales)', 19),
        ('Resize<mode="cubic", coordinate_transformation_mode="align_corners">(x, , scales)', 19),
        ('Resize<mode="linear", antialias=1>(x, , scales)', 19),
        ('Resize<coordinate_transformation_mode="half_pixel_symmetric">(x, , scales)', 19),
        ('Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(x, none, scales)', 11),
        ("Resize(x, scales)", 10),
    ],
)
def test_fed_scales(node, opset, compilations):
    model = parse(f"(float[1,2,H,W] x, float[4] scales) => (y) {{ y = {node} }}", opset, none=f32())
    pairs = (0.7, 2), (1.5, 0.45), (1, 3.3), (0.3, 1), (2.25, 1.9)
    calls = [{"x": noise(1, 2, h, 9), "scales": f32(1, 1, *p)} for p in pairs for h in (7, 10)]
    assert check(model, *calls).outputs["y"].shape[:2] == (1, 2)
    assert len(compilations) == 1


def test_scales_that_are_computed_from_the_shape(compilations, backend):
    graph = """(float[1,2,H,W] x) => (y) {
        size = Shape<start=2>(x) \n real = Cast<to=1>(size) \n longest = ReduceMax(real)
        scale = Div(wanted, longest) \n scales = Concat<axis=0>(ones, scale, scale)
        y = Resize<mode="linear">(x, , scales)
    }"""
    model = parse(graph, wanted=f32(20), ones=f32(1, 1))
    check(model, *({"x": noise(1, 2, n, 40 - n)} for n in range(5, 36, 2)), backend=backend)
    assert len(compilations) == 1


def test_sizes_that_are_computed_from_a_fed_scale(compilations):
    graph = """(float[1,2,H,W] x, float scale) => (y) {
        t = Relu(x) \n lead = Shape<end=2>(t) \n size = Shape<start=2>(t)
        real = Cast<to=1>(size) \n scaled = Mul(real, scale) \n whole = Cast<to=7>(scaled)
        sizes = Concat<axis=0>(lead, whole) \n y = Resize(t, , , sizes)
    }"""
    scales = np.linspace(0.3, 3, 12, dtype=np.float32)
    check(parse(graph), *({"x": noise(1, 2, 10, 7), "scale": np.array(s)} for s in scales))
    assert len(compilations) == 1


SLICE = parse(
    """(float[N,3] x, int64[1] start, int64[1] end, int64[1] step) => (y) {
        [cut] t = Slice(x, start, end, axis, step) \n y = Neg(t)
    }""",
    axis=[0],
)


def slicing(start, end, step, rows=6):
    bounds = {"start": start, "end": end, "step": step}
    return {"x": noise(rows, 3)} | {name: np.array([number]) for name, number in bounds.items()}


def test_fed_slices_compile_once_for_each_direction(compilations, backend):
    ends = -(2**40), -7, -6, -2, 0, 1, 5, 6, 2**40
    compiled = glowpy.compile(SLICE, backend)
    for start, end, step, rows in itertools.product(ends, ends, (1, 4, -1, -2), (0, 6)):
        feeds = slicing(start, end, step, rows)
        # Where numpy gives nothing, ONNX starts a backward slice at the first element.
        first = max(start, -rows) if step < 0 else start
        assert_same(compiled.run(feeds), {"y": -feeds["x"][first:end:step]})
    assert len(compilations) == 2


@pytest.mark.parametrize("kind", ["int32", "int64"])
def test_a_slice_from_a_fed_start_of_either_sign(kind, compilations):
    graph = f"(float[9,2] x, {kind}[1] start) => (y) {{ y = Slice(x, start, end) }}"
    model = parse(graph, end=np.array([np.iinfo(kind).max], kind))
    check(model, *({"x": noise(9, 2), "start": np.array([k], kind)} for k in range(-11, 12)))
    assert len(compilations) == 1


def test_a_window_that_moves_keeps_its_width(compilations):
    graph = "(float[9,2] x, int64[1] at) => (y) { end = Add(at, two) \n y = Slice(x, at, end) }"
    model = parse(graph, two=[2])
    calls = [{"x": noise(9, 2), "at": np.array([k])} for k in (*range(8), *range(-11, 12))]
    assert check(model, *calls[:8]).outputs["y"].shape == (2, 2)
    check(model, *calls)
    assert len(compilations) == 1 + 2


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
def test_fed_pads_of_either_sign(mode, compilations):
    model = parse(f'(float[8,7] x, int64[4] pads) => (y) {{ y = Pad<mode="{mode}">(x, pads) }}')
    every = itertools.product((-2, 0, 3), (-1, 2), (-1, 1), (-2, 0, 2))
    check(model, *({"x": noise(8, 7), "pads": np.array(pads)} for pads in every))
    assert len(compilations) == 1


def ranging(kind):
    return parse(f"({kind} a, {kind} b, {kind} c) => (y) {{ [count] y = Range(a, b, c) }}")


def bounds(dtype, *numbers):
    return {name: np.array(number, dtype) for name, number in zip("abc", numbers, strict=True)}


@pytest.mark.parametrize(
    ("kind", "dtype", "numbers", "count"),
    [
        ("int64", np.int64, (-7, -2, 3, 10), 1),
        ("int16", np.int16, (-7, -2, 3, 10), 1),
        ("float", np.float32, (-2.5, -0.3, 0.1, 3), 1),
        ("double", np.float64, (0.1, 0.3, 2.5, 7), 1),
    ],
)
def test_a_fed_range(kind, dtype, numbers, count, compilations):
    check(ranging(kind), *(bounds(dtype, *each) for each in itertools.product(numbers, repeat=3)))
    assert len(compilations) == count


def test_a_range_of_large_numbers(compilations):
    check(ranging("int64"), *(bounds(np.int64, 2**50 + n, 2**50 + 3 * n, 2) for n in range(12)))
    assert len(compilations) == 1


SUPPRESSION = parse(
    """(float[1,N,4] boxes, float[1,2,N] scores, int64[1] most, float[1] iou, float[1] least) => (y)
    { [prune] y = NonMaxSuppression(boxes, scores, most, iou, least) }"""
)


def suppressing(n, iou):
    tensors = {"boxes": noise(1, 20 + n, 4), "scores": noise(1, 2, 20 + n)}
    return tensors | {"most": np.array([3 + n]), "iou": f32(iou), "least": f32(n / 10 - 1)}


def test_fed_thresholds(compilations, backend):
    check(SUPPRESSION, *(suppressing(n, n / 11) for n in range(12)), backend=backend)
    assert len(compilations) == 2  # The second stage cuts the result to its length.


@pytest.mark.parametrize(
    ("inputs", "node", "feed"),
    [
        ("int64[1] k", "y, z = TopK(x, k)", lambda n: np.array([n])),
        ("int64[2] k", "y = Tile(x, k)", lambda n: np.array([n, 13 - n])),
        ("int64[3] k", "y = Expand(x, k)", lambda n: np.array([n + 1, 2, 12])),
        ("float k", "i = Cast<to=7>(x) \n y = OneHot(i, k, values)", lambda n: f32(n + 0.5)[0]),
    ],
)
def test_other_fed_sizes(inputs, node, feed, compilations):
    model = parse(f"(float[2,12] x, {inputs}) => (y) {{ {node} }}", values=f32(0, 1))
    check(model, *({"x": noise(2, 12), "k": np.asarray(feed(n))} for n in range(1, 13)))
    assert len(compilations) == 1


def test_a_long_list_of_parts(compilations):
    names = ", ".join(f"y{n}" for n in range(40))
    model = parse(f"(float[N] x, int64[40] parts) => ({names}) {{ {names} = Split(x, parts) }}")
    lists = np.random.default_rng(0).integers(0, 5, (10, 40))
    check(model, *({"x": noise(parts.sum()), "parts": parts} for parts in lists))
    assert len(compilations) == 1


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Atan(n) \n size = Mul(a, step)",
        "a = Cast<to=10>(n) \n b = Cast<to=1>(a) \n size = Mul(b, most)",
        "a = Squeeze(n) \n b = Range(half, a, two) \n size = ReduceSum(b)",
        "a = Expand(most, shape) \n b = Ceil(a) \n size = ReduceSum(b)",
    ],
)
def test_a_size_that_takes_kernels_has_a_stage_of_its_own(nodes, compilations):
    check(sized_by(nodes), *lengths(range(1, 20)))
    assert len(compilations) == 2


def test_no_stage_is_cut_for_a_size_that_cannot_vary():
    model = sized_by("a = Atan(n) \n size = Mul(a, step)")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 5
    assert len(check(model, *lengths([5])).functions) == 1


def test_no_stage_is_cut_for_axes_that_follow_from_a_rank():
    graph = """(float[N,3,4] x) => (y) {
        shape = Shape(x) \n rank = Size(shape) \n axes = Range(one, rank, one)
        y = ReduceSum(x, axes)
    }"""
    assert len(check(parse(graph, one=1), {"x": noise(2, 3, 4)}).functions) == 1


def test_a_fed_number_beside_one_that_is_compiled_in():
    """Such a power wraps around, which is left to the kernels."""
    graph = """(float[N] x, int64[1] k) => (y) {
        n = Shape(x) \n power = Pow(three, n) \n rest = Mod(power, three) \n size = Add(rest, k)
        y = ConstantOfShape(size)
    }"""
    compiled = glowpy.compile(parse(graph, three=[3]))
    for n, k in [(45, 9), (45, 20), (50, 20), (2, 5)]:
        wrapped = (3**n + 2**63) % 2**64 - 2**63
        assert compiled.run({"x": noise(n), "k": np.array([k])})["y"].size == wrapped % 3 + k


@pytest.mark.parametrize("node", ["Conv(t, w)", "ConvTranspose(t, w)", "MatMul(t, m)"])
def test_weights_tell_the_channels_of_a_fed_shape(node):
    graph = f"(float[N] x, int64[4] shape) => (y) {{ t = Reshape(x, shape) \n [layer] y = {node} }}"
    model = parse(graph, w=noise(4, 4, 3, 3), m=noise(4, 5))
    compiled = check(model, {"x": noise(96), "shape": np.array([2, 4, 3, 4])})
    axes = {"cpu_convolution": -1, "cpu_planar_convolution": 1, "cpu_mat_mul": -1}
    product = next(op for op in compiled.ir if op.mnemonic in axes)
    assert isinstance(product.reads[0].type.shape[axes[product.mnemonic]], int)
    with pytest.raises(GlowError, match=r"'layer' .* must have size 4"):
        compiled.run({"x": noise(96), "shape": np.array([1, 8, 4, 3])})


RESIZE = parse("(float[1,1,4] x, float[3] s) => (y) { [grow] y = Resize(x, , s) }")
PAD = parse("(float[4] x, int64[2] pads) => (y) { [frame] y = Pad(x, pads) }")
FILL = parse("(float[2] s) => (y) { n = Cast<to=7>(s) \n [fill] y = ConstantOfShape(n) }")


def scaling(scale):
    return {"x": noise(1, 1, 4), "s": f32(1, 1, scale)}


def padding(*pads):
    return {"x": noise(4), "pads": np.array(pads)}


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    ("model", "good", "bad", "message"),
    [
        *((RESIZE, scaling(2), scaling(s), "Resize 'grow' .* positive") for s in (0, -1, np.nan)),
        (RESIZE, scaling(2), scaling(np.inf), "Resize 'grow' .* finite"),
        (RESIZE, scaling(2), scaling(1e15), "Resize 'grow' .* too large"),
        (PAD, padding(1, -1), padding(-3, -2), "Pad 'frame' .* negative"),
        (PAD, padding(1, -1), padding(2**61, 2**61), "Pad 'frame' .* too large"),
        (FILL, {"s": f32(2, 3)}, {"s": f32(2, np.nan)}, "'fill' .* not finite"),
        (FILL, {"s": f32(2, 3)}, {"s": f32(2, -1)}, "'fill' .* negative"),
        (FILL, {"s": f32(2, 3)}, {"s": f32(1e12, 1e12)}, "'fill' .* too large"),
        (SLICE, slicing(0, 4, 1), slicing(0, 4, 0), "Slice 'cut' .* no step may be 0"),
        (SUPPRESSION, suppressing(1, 0.5), suppressing(1, 1.5), "'prune' .* from 0 to 1"),
        (SUPPRESSION, suppressing(1, 0.5), suppressing(1, np.nan), "'prune' .* from 0 to 1"),
        *(
            (ranging("float"), bounds("f", 0, 3, 1), bounds("f", *bad), f"Range 'count' .*{why}")
            for bad, why in [
                ((0, -3, 0), "be 0"),
                ((0, np.inf, 1), "finite"),
                ((0, 1e16, 1), "large"),
            ]
        ),
        (sized_by("a = Sub(n, two) \n size = Log(a)"), *lengths([9, 1]), "'fill' .* not finite"),
        (sized_by("size = Sub(n, seven)"), *lengths([9, 1]), "'fill' .* negative"),
    ],
)
def test_an_impossible_size_names_its_node(model, good, bad, message, is_first):
    compiled = glowpy.compile(model) if is_first else check(model, good)
    with pytest.raises(GlowError, match=message):
        compiled.run(bad)
    assert_same(compiled.run(good), reference(model, good))


def test_a_size_that_cannot_be_followed_warns_once():
    model = parse("(float[1,1,20] x, float[1,1,K] w) => (y) { [blur] y = Conv(x, w) }")
    calls = ({"x": noise(1, 1, 20), "w": noise(1, 1, k)} for k in range(1, 11))
    with pytest.warns(UserWarning, match=r"'blur' .* for K == 8, but now K = 9") as caught:
        check(model, *calls)
    assert len(caught) == 1


def test_a_meaning_that_keeps_changing_warns_once():
    model = parse("(float[1,1,1,2] x, int64[2] axes) => (y) { [lift] y = Unsqueeze(x, axes) }")
    every = itertools.combinations(range(5), 2)
    with pytest.warns(UserWarning, match=r"Unsqueeze 'lift' .* what 'axes' holds") as caught:
        check(model, *({"x": noise(1, 1, 1, 2), "axes": np.array(axes)} for axes in every))
    assert len(caught) == 1
