"""The hash of scikit-learn's FeatureHasher, which is the 32-bit MurmurHash3."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from glowpy.support.arrays import Array


def murmur_hash(keys: Array, *, seed: int, is_unsigned: bool) -> Array:
    """The hash of each string's UTF-8, or of each number's bytes."""
    if keys.dtype.hasobject:
        hashes = _of_strings([key.encode(errors="surrogatepass") for key in keys.flat], seed)
    else:
        hashes = _of_rows(np.ascontiguousarray(keys).reshape(-1, 1).view(np.uint8), seed)
    return hashes.reshape(keys.shape).view(np.uint32 if is_unsigned else np.int32)


def _of_strings(strings: list[bytes], seed: int) -> Array:
    """Hash the strings in batches of equal length."""
    by_length = defaultdict(list)
    for place, string in enumerate(strings):
        by_length[len(string)].append(place)
    hashes = np.empty(len(strings), np.uint32)
    for length, places in by_length.items():
        joined = np.frombuffer(b"".join(map(strings.__getitem__, places)), np.uint8)
        hashes[places] = _of_rows(joined.reshape(len(places), length), seed)
    return hashes


def _of_rows(data: Array, seed: int) -> Array:
    count, length = data.shape
    words = (np.pad(data, [(0, 0), (0, -length % 4)]) if length % 4 else data).view("<u4")
    state = np.full(count, seed % 2**32, np.uint32)
    for number, word in enumerate((_rotated(words * 0xCC9E2D51, 15) * 0x1B873593).T):
        state ^= word
        if number < length // 4:
            state = _rotated(state, 13) * 5 + 0xE6546B64
    state ^= length
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        state ^= state >> shift
        state *= multiplier
    state ^= state >> 16
    return state


def _rotated(words: Array, bits: int) -> Array:
    return words << bits | words >> 32 - bits
