from functools import partial

import numpy as np

from glowpy.testing.harness import STORAGE, Case

ANY_KIND = {"kinds": STORAGE}
moving = partial(Case, same_scale=True)


def transpose(shape, shuffle, **row):
    members = {"shuffle": shuffle}
    return moving("Transpose", {"src": shape}, lambda x: x.transpose(shuffle), members, **row)


def broadcast(shape, full, **row):
    return moving("Broadcast", {"src": shape}, lambda x: np.broadcast_to(x, full), **row)


def concat(shapes, axis, **row):
    oracle = partial(np.concatenate, axis=axis)
    return moving("Concat", {"inputs": shapes}, oracle, {"axis": axis}, **row)


def block(offsets, shape):
    return tuple(slice(start, start + size) for start, size in zip(offsets, shape, strict=True))


def insert(whole, part, offsets, count=1, axis=0, **row):
    def oracle(dest, src):
        copies, dest = np.concatenate([src] * count, axis), dest.copy()
        dest[block(offsets, copies.shape)] = copies
        return dest

    members = {"offsets": offsets, "count": count, "axis": axis}
    return moving("InsertTensor", {"dest": whole, "src": part}, oracle, members, **row)


def extract(whole, part, offsets, **row):
    members = {"offsets": offsets}
    return moving(
        "ExtractTensor", {"src": whole}, lambda x: x[block(offsets, part)], members, **row
    )


def strided(shape, slices, **row):
    members = {"starts": [s.start for s in slices], "steps": [s.step for s in slices]}
    return moving("Slice", {"src": shape}, lambda x: x[slices], members, **row)


def flip(shape, axis, **row):
    return moving("Flip", {"src": shape}, lambda x: np.flip(x, axis), {"axis": axis}, **row)


def space_to_depth(shape, side, **row):
    def oracle(x):
        return np.concatenate([x[:, i::side, j::side] for i, j in np.ndindex(side, side)], axis=3)

    return moving("SpaceToDepth", {"src": shape}, oracle, {"block_size": side}, **row)


CASES = [
    transpose((2, 3, 4, 5), (3, 1, 0, 2), **ANY_KIND),
    transpose((19, 35), (1, 0), label="ragged-squares"),
    transpose((), (), label="scalar"),
    transpose((3, 0, 2), (2, 0, 1), label="empty"),
    broadcast((3, 1, 5, 1), (3, 4, 5, 19), **ANY_KIND),
    broadcast((1, 19), (3, 19), label="rows"),
    broadcast((1, 3), (0, 3), label="empty"),
    concat([(2, 3, 4), (2, 1, 4), (2, 5, 4)], 1, **ANY_KIND),
    concat([(3, 2), (3, 0), (3, 17)], 1, label="an-empty-part"),
    concat([(3, 2)], 0, label="one-part"),
    insert((5, 7), (2, 3), (3, 1), **ANY_KIND),
    insert((5, 8), (2, 2), (1, 2), count=3, axis=1, label="copies-to-the-edge"),
    insert((7, 4), (2, 4), (0, 0), count=3, label="whole-rows"),
    insert((3, 4), (0, 2), (3, 1), label="empty"),
    extract((4, 5, 6), (2, 5, 3), (2, 0, 1), **ANY_KIND),
    extract((4, 5), (0, 2), (4, 3), label="empty"),
    strided((7, 9), np.s_[1::2, 7::-3], **ANY_KIND),
    strided((20, 3), np.s_[19::-1, 0::1], label="rows-backwards"),
    strided((4, 3), np.s_[9::1, 0::2], label="empty"),
    strided((4, 3), np.s_[2**62 :: 1, 0::2], label="empty-and-far-away"),
    strided((4, 3), np.s_[1 :: 2**62, 0::2], label="huge-step"),
    flip((3, 4, 5), 1, **ANY_KIND),
    flip((3, 37), 1, label="last"),
    flip((19, 2), 0, label="first"),
    flip((0, 3), 0, label="empty"),
    space_to_depth((2, 6, 4, 3), 2, **ANY_KIND),
    space_to_depth((1, 3, 9, 1), 3, label="one-channel"),
    space_to_depth((2, 2, 3, 2), 1, label="unchanged"),
    space_to_depth((0, 2, 2, 2), 2, label="empty"),
]
