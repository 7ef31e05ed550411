"""Recurrent layers, against cells that step the whole batch at once."""

from functools import partial

import numpy as np
from scipy.special import expit

from glowpy.testing.harness import FLOATS, Case, Draw

SIZE = 3
ALPHA, BETA = 0.3, 0.6
FUNCTIONS = {
    "SIGMOID": expit,
    "TANH": np.tanh,
    "RELU": lambda x: np.maximum(x, 0),
    "AFFINE": lambda x: ALPHA * x + BETA,
    "LEAKY_RELU": lambda x: np.maximum(x, ALPHA * x),
    "THRESHOLDED_RELU": lambda x: x * (x >= ALPHA),
    "SCALED_TANH": lambda x: ALPHA * np.tanh(BETA * x),
    "HARD_SIGMOID": lambda x: np.clip(ALPHA * x + BETA, 0, 1),
    "ELU": lambda x: np.maximum(x, 0) + ALPHA * (np.exp(np.minimum(x, 0)) - 1),
    "SOFTSIGN": lambda x: x / (1 + np.abs(x)),
    "SOFTPLUS": lambda x: np.logaddexp(x, 0),
}


def unrolled(cell, states, inputs, lengths, reverse):
    outputs = np.zeros((len(inputs), *states[0].shape))
    for step in sorted(range(len(inputs)), reverse=reverse):
        is_running = (step < lengths)[:, None]
        following = cell(inputs[step], *states)
        states = [np.where(is_running, *pair) for pair in zip(following, states, strict=True)]
        outputs[step] = np.where(is_running, states[0], 0)
    return outputs, *states


def rnn(hidden, inputs, weights, bias, lengths, candidate="TANH", clip=np.inf, reverse=False, **_):
    def cell(x, h):
        return [FUNCTIONS[candidate](np.clip(x + h @ weights + bias, -clip, clip))]

    return unrolled(cell, [hidden], inputs, lengths, reverse)


def gru(hidden, inputs, weights, bias, lengths, linear_before_reset=False, reverse=False):
    def cell(x, h):
        z, r, _ = np.hsplit(expit(x + h @ weights + bias), 3)
        w, b = weights[:, -SIZE:], bias[-SIZE:]
        n = np.tanh(x[:, -SIZE:] + (r * (h @ w + b) if linear_before_reset else r * h @ w + b))
        return [n + z * (h - n)]

    return unrolled(cell, [hidden], inputs, lengths, reverse)


def lstm(
    hidden,
    memory,
    inputs,
    weights,
    bias,
    lengths,
    peepholes,
    input_forget=False,
    clip=np.inf,
    quantize_hidden=False,
    cell_clip=np.inf,
):
    def cell(x, h, c):
        if quantize_hidden:
            low, high = h.min(1, keepdims=True, initial=0), h.max(1, keepdims=True, initial=0)
            scale = (high - low) / 255
            zero = np.rint(-low / scale)
            h = (np.clip(np.rint(h / scale) + zero, 0, 255) - zero) * scale
        (i, o, f, n), (pi, po, pf) = np.hsplit(x + h @ weights + bias, 4), np.split(peepholes, 3)
        i, f = expit(np.clip([i + pi * c, f + pf * c], -clip, clip))
        c = (1 - i if input_forget else f) * c + i * np.tanh(np.clip(n, -clip, clip))
        c = np.clip(c, -cell_clip, cell_clip)
        return [expit(np.clip(o + po * c, -clip, clip)) * np.tanh(c), c]

    return unrolled(cell, [hidden, memory], inputs, lengths, reverse=False)


def layer(op, label, kinds=("float32",), lengths=(4, 0, 2), **members):
    oracle, parts = {"RNN": (rnn, 1), "GRU": (gru, 3), "LSTM": (lstm, 4)}[op]
    small, width = partial(Draw, low=-1, high=1), parts * SIZE
    states = ["hidden", "cell"] if op == "LSTM" else ["hidden"]
    inputs = dict.fromkeys(states, small((len(lengths), SIZE))) | {
        "inputs": small((max(lengths, default=0), len(lengths), width)),
        "weights": small((SIZE, width)),
        "bias": small((width,)),
        "lengths": np.array(lengths, np.int32),
    }
    inputs |= {"peepholes": small((3 * SIZE,))} if op == "LSTM" else {}
    return Case(op, inputs, partial(oracle, **members), members, kinds, label=label)


def linear_attention(state, query, key, values, decay, rate=None):
    outputs = np.zeros((*query.shape[:-1], values.shape[-1]))
    for step in range(query.shape[1]):
        state, k, v = state * decay[:, step, ..., None], key[:, step], values[:, step]
        if rate is not None:
            v = rate[:, step, :, None] * (v - np.einsum("bhk,bhkv->bhv", k, state))
        state = state + k[..., None] * v[..., None, :]
        outputs[:, step] = query[:, step] @ state
    return outputs, state


def heads(label, steps, width, **more):
    shapes = {"state": (2, 2, 4, width), "query": (2, steps, 2, 3, 4), "key": (2, steps, 2, 4)}
    shapes |= {"values": (2, steps, 2, width), "decay": (2, steps, 2, 4), **more}
    inputs = {name: Draw(shape, low=-1, high=1) for name, shape in shapes.items()}
    return Case("LinearAttention", inputs, linear_attention, label=label)


CASES = [
    heads("", 3, 5),
    heads("delta", 3, 85, rate=(2, 3, 2)),
    heads("no-steps", 0, 5),
    layer("LSTM", "quantized", quantize_hidden=True),
    *(layer(op, "", FLOATS) for op in ("RNN", "GRU", "LSTM")),
    *(layer("RNN", name, candidate=name, alphas=[ALPHA], betas=[BETA]) for name in FUNCTIONS),
    layer("RNN", "reverse-clip", reverse=True, clip=0.5),
    layer("RNN", "no-steps", lengths=(0, 0)),
    layer("GRU", "linear-reverse", linear_before_reset=True, reverse=True),
    layer("GRU", "no-batch", lengths=()),
    layer("LSTM", "cell-clip", cell_clip=0.25),
    layer("LSTM", "coupled-clip", input_forget=True, clip=0.5),
]
