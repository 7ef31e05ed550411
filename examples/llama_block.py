"""A Llama block with a KV cache, in the graph builder. Run it to decode a few random tokens."""

import numpy as np

import glowpy
from glowpy import graph, ir

HEADS, KV_HEADS, HEAD, HIDDEN = 8, 2, 32, 688
WIDTH = HEADS * HEAD


def llama_block(weights: dict[str, np.ndarray]) -> graph.Graph:
    """Takes any number of new tokens, after any number of past ones."""
    g = graph.Builder(graph.Graph("llama_block"))
    w = {name: g.constant(name, data) for name, data in weights.items()}
    x = g.input("x", ir.TensorType("float32", ("batch", "new", WIDTH)))
    cache = ir.TensorType("float32", ("batch", KV_HEADS, "past", HEAD))
    past_keys, past_values = g.input("past_keys", cache), g.input("past_values", cache)
    (batch, new, _), past = x.shape, cache.shape[2]
    positions = g.arange(past, past + new)[:, None]
    angles = positions.astype("float32") * 10000 ** (-np.arange(0, HEAD, 2) / HEAD)

    def rms_norm(x, gain):
        return x * g.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * gain

    def heads(x, count):
        return x.reshape(batch, new, count, HEAD).transpose(0, 2, 1, 3)

    def rope(x):
        (a, b), cos, sin = g.split(x, 2, axis=-1), g.cos(angles), g.sin(angles)
        return g.concat(a * cos - b * sin, b * cos + a * sin, axis=-1)

    def shared(x):  # By each group of query heads. Attention reads it in place.
        groups = batch, KV_HEADS, HEADS // KV_HEADS, past + new, HEAD
        return g.broadcast_to(x[:, :, None], groups).reshape(batch, HEADS, past + new, HEAD)

    h = rms_norm(x, w["attention_norm"])
    queries = rope(heads(h @ w["q"], HEADS))
    keys = g.concat(past_keys, rope(heads(h @ w["k"], KV_HEADS)), axis=2)
    values = g.concat(past_values, heads(h @ w["v"], KV_HEADS), axis=2)
    scores = queries @ shared(keys).transpose(0, 1, 3, 2) * HEAD**-0.5
    scores = g.where(g.arange(past + new) <= positions, scores, -np.inf)
    x = x + (g.softmax(scores) @ shared(values)).transpose(0, 2, 1, 3).reshape(x.shape) @ w["o"]
    h = rms_norm(x, w["mlp_norm"])
    gate = h @ w["gate"]
    g.output("y", x + (gate * g.sigmoid(gate) * (h @ w["up"])) @ w["down"])
    g.output("keys", keys)
    g.output("values", values)
    return g.graph


def random_weights(generator: np.random.Generator) -> dict[str, np.ndarray]:
    shapes = {
        **dict.fromkeys(("q", "o"), (WIDTH, WIDTH)),
        **dict.fromkeys(("k", "v"), (WIDTH, KV_HEADS * HEAD)),
        **dict.fromkeys(("gate", "up"), (WIDTH, HIDDEN)),
        "down": (HIDDEN, WIDTH),
    }
    matrices = {name: generator.normal(0, s[0] ** -0.5, s) for name, s in shapes.items()}
    gains = {name: generator.normal(1, 0.1, WIDTH) for name in ("attention_norm", "mlp_norm")}
    return {name: np.float32(data) for name, data in (matrices | gains).items()}


def main() -> None:
    generator = np.random.default_rng(0)
    model = glowpy.compile(llama_block(random_weights(generator)))
    keys = values = np.zeros((1, KV_HEADS, 0, HEAD), np.float32)
    for new in (12, 1, 1, 1):  # A prompt, and then one token at a time.
        x = generator.standard_normal((1, new, WIDTH), np.float32)
        y, keys, values = model.run({"x": x, "past_keys": keys, "past_values": values}).values()
        print(f"{new:2} new, {keys.shape[2]} cached: {y[0, -1, :4]}")


if __name__ == "__main__":
    main()
