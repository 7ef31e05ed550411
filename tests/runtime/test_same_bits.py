"""A call's bits do not depend on the calls before it, though passes choose by compiled-in sizes."""

import numpy as np
import pytest

import glowpy
from tests.importer.models import noise, parse

CONSTANTS = {
    "w": noise(32, 32, 3, 3),
    "scale": noise(33),
    "zero": [0],
    "one": [1],
    "two": np.float32(2),
    "tiny": np.float32(1e-3),
}
NORMALISED = """
    mean = ReduceMean<axes=[-1]>(t)  centred = Sub(t, mean)  squares = Pow(centred, two)
    variance = ReduceMean<axes=[-1]>(squares)  more = Add(variance, tiny)  deviation = Sqrt(more)
    unit = Div(centred, deviation)  scaled = Mul(unit, scale)  y = Add(scaled, scale)"""
ATTENDED = (
    """kt = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, kt)  p = Softmax(s)  t = MatMul(p, k)"""
)
PASSED_ON = "y = If(c) <then_branch = a () => (t) {}, else_branch = b () => (t) {}>"
YES, NO = np.array(True), np.array(False)


def sliced(k):
    return {"x": noise(8, 1000), "u": noise(1000, 40), "k": np.array([k])}


def attending(queries, keys):
    return {"q": noise(2, queries, 16), "k": noise(2, keys, 16, seed=1), "c": YES}


# Each with a call, and one that comes between.
CASES = {
    "a fed length": (
        """(float[8,1000] x, float[1000,40] u, int64[1] k) => (y) {
            a = Slice(x, zero, k, one)  b = Slice(u, zero, k, zero)  y = MatMul(a, b) }""",
        *map(sliced, (700, 100)),
    ),
    "an undeclared image": (
        "(float[] x) => (y) { y = Conv(x, w) }",
        *({"x": noise(1, 32, n, n)} for n in (3, 20)),
    ),
    "an undeclared row": (
        f"(float[] t) => (y) {{ {NORMALISED} }}",
        *({"t": noise(n, 33)} for n in (1, 20)),
    ),
    "arms of two shapes": (
        """(float[1,32,3,3] x, float[1,32,20,20] u, bool c) => (y) {
            t = If(c) <then_branch = a () => (p) { p = Neg(x) },
                       else_branch = b () => (q) { q = Neg(u) }>
            y = Conv(t, w) }""",
        *({"x": noise(1, 32, 3, 3), "u": noise(1, 32, 20, 20), "c": c} for c in (YES, NO)),
    ),
    "a growing variable": (
        """(float[1,32,3,3] x, int64 n) => (y) {
            y = Loop(n, "", x) <body = b (int64 i, bool c, h) => (c, o) {
                o = Conv<pads=[2,2,2,2]>(h, w) }> }""",
        *({"x": noise(1, 32, 3, 3), "n": np.array(n)} for n in (1, 3)),
    ),
    "scanned slices": (
        """(float[2,1,32,n,n] x) => (y) {
            y = Scan(x) <num_scan_inputs = 1, body = b (h) => (o) { o = Conv(h, w) }> }""",
        *({"x": noise(2, 1, 32, n, n)} for n in (3, 20)),
    ),
    "axes that share a name": (
        f"(float[2,n,16] q, float[2,n,16] k, bool c) => (y) {{ {ATTENDED}  {PASSED_ON} }}",
        *(attending(200, 200), attending(3, 200)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_another_call_leaves_no_trace(name):
    graph, wanted, other = CASES[name]
    model = parse(graph, **CONSTANTS)
    one, two = glowpy.compile(model), glowpy.compile(model)
    first = one.run(wanted)["y"]
    for compiled in (one, two):
        compiled.run(other)
        assert compiled.run(wanted)["y"].tobytes() == first.tobytes()
