import numpy as np

from glowpy.testing.harness import Case, Draw

KINDS = ("float32", "float64")
TABLE, RATE, STEP = (5, 19), np.array(0.25), np.array(3)
ROWS = np.array([3, -1, 0])
SGD = {"momentum": 0.5, "weight_decay": 0.1}
ADAM = {"beta1": 0.8, "beta2": 0.9, "epsilon": 0.01, "weight_decay": 0.1}


def sgd(weights, grad, rate, velocity):
    velocity = 0.5 * velocity + grad + 0.1 * weights
    return weights - rate * velocity, velocity


def adam(weights, grad, rate, step, mean, square, decoupled=False):
    weights, grad = (
        (weights * (1 - rate * 0.1), grad) if decoupled else (weights, grad + 0.1 * weights)
    )
    mean, square = 0.8 * mean + 0.2 * grad, 0.9 * square + 0.1 * grad**2
    direction = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.9**step)) + 0.01)
    return weights - rate * direction, mean, square


def on_rows(update):
    def oracle(weights, grad, *others):
        *others, rows = others
        chosen = (np.arange(len(weights))[:, None] == rows).astype(float)
        results = update(weights, chosen @ grad, *others)
        before = (weights, *(other for other in others if other.ndim))
        is_used = chosen.any(axis=1, keepdims=True)
        return tuple(np.where(is_used, new, old) for new, old in zip(results, before, strict=True))

    return oracle


def updates(op, oracle, members, **states):
    yield Case(
        op, {"weights": TABLE, "grad": TABLE, "rate": RATE, **states}, oracle, members, KINDS
    )
    inputs = {"weights": TABLE, "grad": (3, 19), "rate": RATE, **states, "rows": ROWS}
    yield Case(op, inputs, on_rows(oracle), members, label="rows")


ADAM_STATES = {"step": STEP, "mean": TABLE, "square": Draw(TABLE, low=0, high=1)}
CASES = [
    Case(
        "EmbeddingGrad",
        {"indices": np.array([2, -1, 0, 2]), "dest_grad": (4, 3)},
        lambda indices, dest_grad: (np.arange(5)[:, None] == indices) @ dest_grad,
        kinds=KINDS,
    ),
    *updates("SGDUpdate", sgd, SGD, velocity=TABLE),
    *updates("AdamUpdate", adam, ADAM, **ADAM_STATES),
    Case(
        "AdamUpdate",
        {"weights": TABLE, "grad": TABLE, "rate": RATE, **ADAM_STATES},
        lambda *operands: adam(*operands, decoupled=True),
        {**ADAM, "decoupled": True},
        label="decoupled",
    ),
]
