"""Attention with a band, which skips keys, must give the bits of the mask that spells it out."""

import itertools

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy.types import dims
from tests.cpu.test_core import f32, noise

LOWEST = float(np.finfo(np.float32).min)
INPUTS = {
    "query": f32(2, 2, "m", 5),
    "key": f32(2, "n", 5),
    "values": f32(2, "n", 3),
    "bias": f32(2, 1, 1, "n"),
}


def compiled(more, **members):
    g = Builder(Graph())
    operands = (g.input(name, type) for name, type in (INPUTS | more).items())
    g.output("y", g.attention(*operands, **members))
    return glowpy.compile(g.graph, threads=2)


def spoiled(feeds):
    """The feeds, and then with each thing that makes a key count from outside the band."""
    yield feeds
    for name, number in [
        *itertools.product(("key", "values", "bias", "query"), (np.nan, np.inf)),
        ("key", 3e38),
        ("bias", 1e4),
    ]:
        changed = feeds[name].copy()
        changed.reshape(2, -1)[0, -1:] = changed.reshape(2, -1)[1, :1] = number
        yield feeds | {name: changed}
    padding = np.full_like(feeds["padding"], LOWEST)
    yield feeds | {"padding": np.where(np.arange(padding.shape[-1]) < 150, padding, 0)}


@pytest.mark.parametrize(
    ("causal", "window", "fill"), [(True, 0, LOWEST), (True, 40, -1e4), (False, 7, -np.inf)]
)
def test_skipping_changes_no_bit(target, causal, window, fill):
    """Two heads share their keys, so a panel can hold the end of one and the start of the next."""
    band = {"causal": causal, "window": window, "diagonal": dims.symbol("n") - dims.symbol("m")}
    more = {"padding": f32(2, 1, 1, "n"), "shift": ir.TensorType("int64", (2, 1, 1, 1))}
    banded = compiled(more, fill=fill, banded=[1], **band)
    spelled = compiled({"square": f32(2, 1, "m", "n")})
    for (m, n), shift in itertools.product(
        [(0, 5), (3, 0), (1, 300), (2, 97), (17, 17), (50, 300), (200, 200), (120, 96)],
        [(0, -3), (-110, 2**63 - 1), (-(2**63), 1)],
    ):
        given = {name: noise(*type.shape_at({"m": m, "n": n})) for name, type in INPUTS.items()}
        shift = np.reshape(shift, (2, 1, 1, 1))
        lead = np.arange(n) - np.arange(m)[:, None] - (n - m) - shift.astype(float)
        visible = ((lead <= 0) | (not causal)) & ((lead > -window) | (not window))
        for feeds in spoiled(given | {"padding": noise(2, 1, 1, n)}):
            square = np.where(visible, feeds["padding"], np.float32(fill))
            right = spelled.run({name: feeds[name] for name in INPUTS} | {"square": square})["y"]
            np.testing.assert_array_equal(banded.run(feeds | {"shift": shift})["y"], right)


@pytest.mark.parametrize(
    ("masks", "members", "problem"),
    [
        ([], {"diagonal": 1}, "mean nothing without a band"),
        ([], {"window": -1}, "Window must be from 0"),
        ([], {"causal": True, "diagonal": 2**62}, "Diagonal must be from"),
        ([(1, 1)], {}, "its kind must be bool or float32"),
        ([(3, 3)], {"causal": True}, r"its shape must be \[3, 1\]"),
        ([(1, 1), (1, 1)], {"causal": True}, "only one of the Masks may be int64"),
        ([(1, 1)], {"causal": True, "banded": [0]}, r"Masks are at \[\]"),
    ],
)
def test_a_bad_band_is_refused(masks, members, problem):
    g = Builder(Graph())
    x = g.input("x", f32(3, 2))
    shifts = (g.splat(ir.TensorType("int64", shape), value=0) for shape in masks)
    with pytest.raises(glowpy.GlowError, match=problem):
        g.attention(x, x, x, *shifts, **members)
