"""Bad data, bad members and symbolic sizes for the audio instructions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy.testing.cases import audio
from glowpy.testing.harness import Sample, assert_matches

CASES = {f"{case.op}-{case.label}": case for case in audio.CASES}


@pytest.mark.parametrize(
    ("name", "member", "value", "message"),
    [
        ("AudioSpectrogram-speech", "window_size", 0, "WindowSize must be at least 1"),
        ("AudioSpectrogram-speech", "window_size", 401, "shape must be"),
        ("AudioSpectrogram-speech", "window_stride", 0, "WindowStride must be at least 1"),
        ("MFCC-speech", "num_coefficients", 0, "must be at least 1"),
        ("MFCC-speech", "num_coefficients", 41, "exceeds FilterBankCount"),
        ("MFCC-speech", "filter_bank_count", 41, "shape must be"),
        ("MFCC-speech", "lower_frequency", 0, "frequencies must obey"),
        ("MFCC-speech", "upper_frequency", 8000, "frequencies must obey"),
    ],
)
def test_a_bad_member_is_refused(name, member, value, message):
    sample = Sample(CASES[name], "float32")
    sample.case = replace(sample.case, members=sample.case.members | {member: value})
    with pytest.raises(glowpy.GlowError, match=message):
        sample.function().verify()


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        *((bins, "no range") for bins in [(-1, 3), (250, 257), (5, 4), (-(2**31), 2**31 - 1)]),
        ((0, 256), "more bins than MelWeights"),
    ],
)
def test_a_filter_must_fit_its_tables(bins, message, backend):
    sample = Sample(CASES["MFCC-speech"], "float32")
    ranges = sample.inputs["mel_ranges"].data.copy()
    ranges[-2:] = bins
    with pytest.raises(glowpy.GlowError, match=message):
        glowpy.compile(sample.function(), backend).run(sample.feeds | {"input.mel_ranges": ranges})


def test_one_spectrogram_takes_any_length_that_fills_a_window(backend):
    g = Builder(graph := Graph("spectrogram"))
    window = signal.get_window("hann", 48).astype(np.float32)
    sound = g.input("sound", ir.TensorType("float32", ["n"]))
    g.output(
        "powers",
        g.audio_spectrogram(sound, g.constant("window", window), window_size=48, window_stride=20),
    )
    model = glowpy.compile(graph, backend)
    for length in (48, 67, 68, 1000):
        samples = np.random.default_rng(length).standard_normal(length, np.float32)
        expected = audio.spectrogram(samples.astype(np.float64), window, 20)
        actual = model.run({"sound": samples})["powers"]
        assert_matches(actual, expected, ir.TensorType("float32", expected.shape))
    with pytest.raises(glowpy.GlowError, match="shorter than the window"):
        model.run({"sound": np.zeros(47, np.float32)})
