"""An atan2 that an exporter spelled out is read as one, if it takes the phase of a spectrum."""

import numpy as np
import pytest

import glowpy
from tests.importer.models import check, mnemonics, noise, parse


def phase_of(spectrum, above="Greater", half_turn=np.pi, **constants):
    return parse(
        f"""(float[1,N,2] pairs, float[1,T] x) => (phase)
            <int64 first = {{0}}, int64 second = {{1}}, float zero = {{0}}> {{
            spectrum = {spectrum}
            real = Gather<axis=-1>(spectrum, first)
            imaginary = Gather<axis=-1>(spectrum, second)
            slope = Div(imaginary, real)
            angle = Atan(slope)
            is_above = {above}(imaginary, zero)
            more = Add(angle, pi)
            less = Sub(angle, pi)
            turned = Where(is_above, more, less)
            is_left = Less(real, zero)
            phase = Where(is_left, turned, angle)
        }}""",
        pi=np.float32(half_turn),
        **constants,
    )


FEEDS = {"pairs": np.float32([[[-1, 0], [-1, 2], [3, -1]]]), "x": noise(1, 200)}


@pytest.mark.parametrize("above", ["Greater", "GreaterOrEqual"])
@pytest.mark.parametrize("length", [14, 15, 16, 20, 74])
def test_bins_without_an_imaginary_part_have_the_phase_0_or_pi(length, above, backend):
    model = phase_of('STFT(x, step, "", length)', above, step=np.array(5), length=np.array(length))
    x = FEEDS["x"].copy()
    x[:, :length] = 0
    frames = np.lib.stride_tricks.sliding_window_view(x.astype(float), length, axis=1)[:, ::5]
    phase = glowpy.compile(model, backend).run(FEEDS | {"x": x})["phase"]
    np.testing.assert_allclose(phase, np.angle(np.fft.rfft(frames) + 0j), atol=1e-4)


def test_a_bin_that_holds_only_rounding_noise_has_the_phase_0(backend):
    """A constant under a Hann window fills two bins, and the second has the other sign."""
    window = np.float32(np.hanning(21)[:-1])
    model = phase_of("STFT(x, step, window)", step=np.array(20), window=window)
    x = np.repeat(np.float32([[-0.03, 7]]), 20, axis=1)
    phase = glowpy.compile(model, backend).run(FEEDS | {"x": x})["phase"]
    np.testing.assert_array_equal(phase[0], np.eye(2, 11, dtype=np.float32) * np.float32(np.pi))


def test_other_operands_keep_the_spelled_branch():
    compiled = check(phase_of("Identity(pairs)"), FEEDS)
    assert compiled.run(FEEDS)["phase"][0, 0] == np.float32(-np.pi)


def test_another_constant_is_no_atan2():
    compiled = check(phase_of("DFT(pairs)", half_turn=3), FEEDS, backend="interpreter")
    assert "element_atan2" not in mnemonics(compiled)
