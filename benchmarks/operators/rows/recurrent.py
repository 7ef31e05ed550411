"""Recurrent layers and Fourier transforms."""

from benchmarks.operators.case import Case, constant, fixed, i64, normal, op, uniform, weights

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(operator: str, steps: int, batch: int, size: int, **attributes: object) -> Case:
    matrix = weights(1, GATES[operator] * size, size)
    return op(operator, normal(steps, batch, size), matrix, matrix, hidden_size=size, **attributes)


ROWS = {
    "LSTM batch 8": layer("LSTM", 50, 8, 256),
    "LSTM batch 64": layer("LSTM", 50, 64, 512),
    "LSTM batch 256": layer("LSTM", 20, 256, 128),
    "LSTM hard gates": layer("LSTM", 50, 8, 128, activations=["HardSigmoid", "Tanh", "Tanh"]),
    "LSTM clipped": layer("LSTM", 200, 1, 256, clip=3.0),
    "GRU batch 32": layer("GRU", 100, 32, 256, linear_before_reset=1),
    "RNN": layer("RNN", 100, 8, 256),
    "STFT 400": op("STFT", normal(1, 48_000, 1), constant(160, i64), fixed(uniform(400))),
    "DFT 1024": op("DFT", normal(128, 1024, 2)),
    "DFT 257": op("DFT", normal(128, 257, 2)),
}
