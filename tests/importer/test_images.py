"""Operators on images in small networks: what they compile to, and how often."""

import numpy as np
import pytest

from tests.importer.models import check, mnemonics, noise, parse

SIZES = [(6, 7), (9, 4), (11, 13), (5, 20)]


@pytest.mark.parametrize(
    "body",
    [
        "y = Resize(x, , scales)",
        'y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , scales)',
        'y = Resize<mode="cubic", antialias=1>(x, , scales)',
        'y = Resize<mode="linear", antialias=1>(x, , , sizes)',
        "y = ConvTranspose<strides=[2, 2], pads=[1, 1, 0, 0]>(x, w)",
        "y = MaxPool<kernel_shape=[2, 2], dilations=[2, 2], strides=[2, 2], ceil_mode=1>(x)",
    ],
)
def test_one_compilation_serves_every_image_size(body, compilations):
    model = parse(
        f"(float[1, 2, H, W] x) => (y) {{ {body} }}",
        opset=19,
        scales=np.float32([1, 1, 1.5, 0.75]),
        sizes=[1, 2, 4, 8],
        w=noise(2, 3, 3, 3),
    )
    check(model, *({"x": noise(1, 2, *size)} for size in SIZES))
    assert len(compilations) == 1


@pytest.mark.parametrize("image", [(12,), (6, 5)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_decoder_stays_channels_last_and_on_the_matrix_core(mode, image):
    rank = len(image)
    model = parse(
        f"""(float[N, 17, {", ".join("HW"[:rank])}] x) => (y) {{
            a = Conv(x, w)
            b = Relu(a)
            c = Resize<mode="{mode}">(b, , scales)
            d = ConvTranspose<strides={[2] * rank}>(c, w)
            e = Relu(d)
            y = Conv(e, w)
        }}""",
        w=noise(17, 17, *[3] * rank) / 16,
        scales=np.float32([1, 1, *[2] * rank]),
    )
    used = mnemonics(check(model, {"x": noise(2, 17, *image)}))
    assert used.count("cpu_convolution") == 2 + 2**rank  # Phases of two taps, and of one.
    # One on the way in and one on the way out. In a plane, interleaving the phases takes another.
    assert used.count("transpose") == 1 + rank
