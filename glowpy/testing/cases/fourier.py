"""The Fourier transform, against numpy's."""

import numpy as np

from glowpy.testing.harness import FLOATS, Case


def transform(src, axis, length, inverse=False, onesided=False):
    points = src @ np.array([1, 1j])[: src.shape[-1]]
    if inverse and onesided:
        return np.fft.irfft(points, length, axis)[..., None]
    result = (np.fft.ifft if inverse else np.fft.fft)(points, length, axis)
    result = result.take(range(length // 2 + 1), axis) if onesided else result
    return np.stack([result.real, result.imag], axis=-1)


def dft(label, shape, kinds=("float64",), **members):
    return Case(
        "DFT", {"src": shape}, lambda x: transform(x, **members), members, kinds, label=label
    )


CASES = [
    dft("", (2, 12, 3, 2), FLOATS, axis=1, length=12),
    *(dft(f"length{n}", (n, 2), axis=0, length=n) for n in (1, 2, 3, 17, 64, 10007)),
    dft("cut", (9, 2, 1), axis=0, length=5, onesided=True),
    dft("padded", (2, 5, 1), axis=1, length=8, onesided=True),
    dft("inverse", (7, 2), axis=0, length=7, inverse=True),
    *(
        dft(f"real{n}", (4, 2), axis=0, length=n, inverse=True, onesided=True)
        for n in (4, 6, 7, 11)
    ),
    dft("no-samples", (0, 1), axis=0, length=3),
    dft("no-batch", (0, 3, 1), axis=1, length=3),
]
