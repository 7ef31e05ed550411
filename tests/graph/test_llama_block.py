"""The example's block, against one that numpy computes head by head with no cache."""

import inspect

import numpy as np

import glowpy
from examples.llama_block import HEAD, HEADS, KV_HEADS, WIDTH, llama_block, main, random_weights


def expected(x, w):
    def normed(x, gain):
        return gain * x / np.sqrt(np.square(x).sum(-1, keepdims=True) / WIDTH + 1e-6)

    def head(x, number):
        return x[:, number * HEAD : (number + 1) * HEAD]

    def rotated(x):
        turns = np.outer(np.arange(len(x)), 1e-4 ** (np.arange(HEAD // 2) / (HEAD // 2)))
        z = (x[:, : HEAD // 2] + 1j * x[:, HEAD // 2 :]) * np.exp(1j * turns)
        return np.hstack([z.real, z.imag])

    q, k, v = (normed(x, w["attention_norm"]) @ w[name] for name in "qkv")
    mixed = []
    for number in range(HEADS):
        shared = number // (HEADS // KV_HEADS)
        shares = np.tril(np.exp(rotated(head(q, number)) @ rotated(head(k, shared)).T / HEAD**0.5))
        mixed.append(shares @ head(v, shared) / shares.sum(1, keepdims=True))
    x = x + np.hstack(mixed) @ w["o"]
    gate, up = (normed(x, w["mlp_norm"]) @ w[name] for name in ("gate", "up"))
    return x + (gate / (1 + np.exp(-gate)) * up) @ w["down"]


def test_it_matches_numpy_a_few_tokens_at_a_time():
    generator = np.random.default_rng(1)
    weights, x = random_weights(generator), generator.standard_normal((2, 12, WIDTH), np.float32)
    model, found = glowpy.compile(llama_block(weights)), []
    keys = values = np.zeros((2, KV_HEADS, 0, HEAD), np.float32)
    for new in np.split(x, [7, 8, 9], axis=1):
        y, keys, values = model.run({"x": new, "past_keys": keys, "past_values": values}).values()
        found.append(y)
    wanted = [expected(np.float64(sequence), weights) for sequence in x]
    np.testing.assert_allclose(np.concatenate(found, 1), wanted, atol=1e-5)
    assert any("attention" in op.mnemonic for op in model.ir)


def test_it_is_short_and_runs_as_a_script(capsys):
    assert len(inspect.getsourcelines(llama_block)[0]) <= 40
    main()
    assert "1 new, 15 cached" in capsys.readouterr().out
