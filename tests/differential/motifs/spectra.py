"""The phase of a spectrum, as exporters spell it."""

import math


def phase(g):
    """Of a complex signal, so that no bin's phase hangs on rounding."""
    pairs = g.input([g.size(), g.choice((1, 2, 3, 8, 15, 20)), 2])
    if g.chance(0.85):
        pairs = g.op("DFT", pairs, None, g.integers(1), shape=pairs.shape, inverse=g.randint(0, 1))
    pairs = g.transpose(pairs, (1, 0, 2)) if g.chance(0.3) else pairs
    real, imaginary = (g.op("Gather", pairs, g.integers(part), axis=-1) for part in (0, -1))
    zero, pi = g.constant(0), g.constant(math.pi if g.chance(0.85) else 3)
    angle = g.op("Atan", g.op("Div", imaginary, real))
    tested = imaginary if g.chance(0.85) else angle
    is_above = g.op(g.choice(("Greater", "GreaterOrEqual", "Less")), tested, zero)
    turned = g.op("Where", is_above, g.op("Add", angle, pi), g.op("Sub", angle, pi))
    return g.op("Where", g.op("Less", real, zero), turned, angle)
