"""Memory for large outputs, which is used again once the caller has dropped them.

Fresh memory costs a page fault for each 4 KiB, several times what it costs to fill it.
"""

from __future__ import annotations

import math
import weakref
from collections import deque
from contextlib import suppress

import numpy as np

from glowpy.support.arrays import Array, aligned_empty

SMALLEST_RECYCLED_BYTES = 64 * 1024
# A decoder holds one step's cache while it asks for the next, which is a little longer.
_MOST_SPARES, _HEADROOM = 2, 1.125


class OutputMemory:
    """Serves one output of one function. Threads may share it."""

    def __init__(self, dtype: np.dtype[np.generic]) -> None:
        self._dtype = dtype
        self._spares: deque[Array] = deque(maxlen=_MOST_SPARES)

    def empty(self, shape: tuple[int, ...]) -> Array:
        nbytes = math.prod(shape) * self._dtype.itemsize
        if nbytes < SMALLEST_RECYCLED_BYTES:
            return np.empty(shape, self._dtype)
        block = self._block(nbytes)
        # Every view of the output keeps this array alive, since its own base is not an array.
        lease = np.frombuffer(block.data, np.uint8, nbytes)
        weakref.finalize(lease, self._spares.append, block).atexit = False
        return lease.view(self._dtype).reshape(shape)

    def _block(self, nbytes: int) -> Array:
        with suppress(IndexError):
            if nbytes <= (spare := self._spares.pop()).size <= 2 * nbytes:
                return spare
        return aligned_empty([int(nbytes * _HEADROOM)], np.uint8)
