"""The hash of scikit-learn's FeatureHasher, which is the 32-bit MurmurHash3."""

from __future__ import annotations

import struct

import numpy as np

from glowpy.support.arrays import Array

_LOW_BITS = 0xFFFFFFFF


def murmur_hash(keys: Array, *, seed: int, is_unsigned: bool) -> Array:
    """Of each string's UTF-8, or of each number's bytes."""
    is_text = keys.dtype.hasobject
    items = (key.encode(errors="surrogatepass") if is_text else key.tobytes() for key in keys.flat)
    hashes = np.array([_hashed(item, seed & _LOW_BITS) for item in items], np.uint32)
    return hashes.reshape(keys.shape).view(np.uint32 if is_unsigned else np.int32)


def _hashed(data: bytes, state: int) -> int:
    whole = len(data) - len(data) % 4
    for (word,) in struct.iter_unpack("<I", data[:whole]):
        state = (_rotated(state ^ _scrambled(word), 13) * 5 + 0xE6546B64) & _LOW_BITS
    state ^= _scrambled(int.from_bytes(data[whole:], "little")) ^ len(data)
    state = (state ^ state >> 16) * 0x85EBCA6B & _LOW_BITS
    state = (state ^ state >> 13) * 0xC2B2AE35 & _LOW_BITS
    return state ^ state >> 16


def _scrambled(word: int) -> int:
    return _rotated(word * 0xCC9E2D51 & _LOW_BITS, 15) * 0x1B873593 & _LOW_BITS


def _rotated(word: int, bits: int) -> int:
    return (word << bits | word >> 32 - bits) & _LOW_BITS
