import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from glowpy.testing.harness import Case, Draw


def fft_length(window_size):
    return int(2 ** np.ceil(np.log2(window_size)))


def spectrogram(samples, window, stride, squared=True):
    frames = sliding_window_view(samples.ravel(), window.size)[::stride]
    return np.abs(fft.rfft(frames * window, fft_length(window.size))) ** (2 if squared else 1)


def fft_tables(length):
    half = length // 2
    twiddles = np.exp(-2j * np.pi * np.arange(half) / half)
    reversed_bits = [int(f"{k:0{half.bit_length() - 1}b}"[::-1], 2) for k in range(half)]
    weights = (1 - 1j * np.exp(-2j * np.pi * np.arange(max(length // 4, 1)) / length)) / 2
    return {
        "twiddle_factors": Draw(values=twiddles.view(np.float64)),
        "bit_reverse_indices": np.array(reversed_bits, np.int32),
        "complex_to_real_weights": Draw(values=weights.view(np.float64)),
    }


def spectrogram_case(label, samples, size, stride, squared=True, tables=False):
    window = Draw(values=signal.get_window("hann", size)) if size > 3 else (size,)
    return Case(
        "AudioSpectrogram",
        {"input": samples, "window": window, **(fft_tables(fft_length(size)) if tables else {})},
        lambda samples, window, *tables: spectrogram(samples, window, stride, squared),
        {"window_size": size, "window_stride": stride, "magnitude_squared": squared},
        label=label,
    )


def mel_filters(bins, count, rate, lower, upper):
    """A dense matrix, with a triangle on the mel scale in each row."""

    def mel(hertz):
        return 1127 * np.log1p(hertz / 700)

    spacing, k = rate / (2 * (bins - 1)), np.arange(bins)
    edges = np.linspace(mel(lower), mel(upper), count + 2)
    filters = [np.interp(mel(k * spacing), edges[m : m + 3], [0, 1, 0]) for m in range(count)]
    usable = (k >= int(1.5 + lower / spacing)) & (k <= int(upper / spacing))
    return np.array(filters) * usable


def mfcc_case(label, powers, bins, filters, coefficients):
    bank = mel_filters(bins, filters, 16000, 20, 4000)
    ranges = [np.flatnonzero(row)[[0, -1]] if row.any() else (-1, -2) for row in bank]

    def cosines(log_energies):
        return fft.dct(log_energies)[:, :coefficients] / np.sqrt(2 * filters)

    def oracle(powers, *tables):
        energies = np.sqrt(powers) @ bank.T
        return cosines(np.log(np.where(energies == 0, 2.0**-126, energies)))

    inputs = {
        "spectrogram": powers,
        "mel_weights": Draw(values=bank[bank > 0]),
        "mel_ranges": np.array(ranges, np.int32).ravel(),
        "dct_mat": Draw(values=cosines(np.eye(filters)).T),
    }
    members = {"sample_rate": 16000, "filter_bank_count": filters, "num_coefficients": coefficients}
    return Case("MFCC", inputs, oracle, members, label=label)


CASES = [
    spectrogram_case("speech", (1, 2000), 400, 160, tables=True),
    spectrogram_case("magnitudes", (300,), 64, 17, squared=False),
    spectrogram_case("one-frame", (4096,), 4096, 1),
    spectrogram_case("gaps", (5, 20), 9, 30),
    spectrogram_case("nan", Draw(values=[1, 2, 3, 4, 5, np.nan, 7, 8, 9, 1, 2, 3]), 4, 4),
    *(spectrogram_case(f"window-{size}", (11,), size, 2, tables=True) for size in (1, 2, 3)),
    mfcc_case("speech", Draw((5, 257), low=0, high=90), 257, 40, 13),
    mfcc_case("empty-filters", Draw((3, 17), low=0), 17, 24, 24),
    mfcc_case("silence", Draw(values=np.zeros((2, 65))), 65, 8, 3),
    mfcc_case("no-frames", (0, 65), 65, 8, 3),
]
