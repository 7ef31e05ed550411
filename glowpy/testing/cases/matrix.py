import numpy as np

from glowpy.testing.derivatives import gradients
from glowpy.testing.harness import FLOATS, INDICES, Case, Draw

# Label: rows, depth, columns and kinds.
SIZES = {
    "": (5, 7, 19, (*FLOATS, *INDICES, "int8")),
    "one-row": (1, 33, 4, ("float32",)),
    "no-rows": (0, 3, 4, ("float32",)),
    "no-depth": (3, 0, 4, ("float32", "int32")),
    "no-columns": (3, 4, 0, ("float32",)),
}
SPECIAL = {
    "lhs": Draw(values=[[0, 1], [np.nan, 1], [2, 1]]),
    "rhs": Draw(values=[[np.inf, 1], [3, 4]]),
}
OVERFLOWING = Draw(values=[[2**31 - 1, -(2**31)], [65537, 46341]])


def products(label, m, k, n, kinds):
    yield Case("MatMul", {"lhs": (m, k), "rhs": (k, n)}, np.matmul, kinds=kinds, label=label)
    inputs = {"lhs": (2, m, k), "rhs": (2, k, n)}
    yield Case("BatchMatMul", inputs, np.matmul, kinds=kinds, label=label)
    inputs = {"src": (m, k), "weights": (k, n), "bias": (n,)}
    yield Case("FullyConnected", inputs, lambda x, w, b: x @ w + b, kinds=kinds, label=label)


def pairwise_dots(*vectors):
    dots = [(a * b).sum(1) for i, a in enumerate(vectors) for b in vectors[:i]]
    return np.stack(dots, axis=1)


def pairwise(label, count, rows, width, kinds=("float32",)):
    inputs, members = [(rows, width)] * count, {"num_inputs": count, "vector_size": width}
    yield Case(
        "BatchedPairwiseDotProduct",
        {"inputs": inputs},
        lambda vectors: pairwise_dots(*vectors),
        members,
        kinds,
        label=label,
    )
    yield Case(
        "BatchedPairwiseDotProductGrad",
        {"dest_grad": (rows, count * (count - 1) // 2), "inputs": inputs},
        lambda dest_grad, vectors: list(gradients(pairwise_dots, dest_grad, *vectors, step=1.0)),
        members,
        kinds,
        label=label,
    )


CASES = [
    *(case for label, row in SIZES.items() for case in products(label, *row)),
    Case("MatMul", SPECIAL, lambda a, b: (a[:, :, None] * b).sum(1), label="NaN"),
    Case(
        "MatMul", {"lhs": OVERFLOWING, "rhs": OVERFLOWING}, np.matmul, {}, ("int32",), label="wraps"
    ),
    *pairwise("", 4, 3, 5, FLOATS),
    *pairwise("two", 2, 3, 5),
    *pairwise("no-rows", 3, 0, 5),
    *pairwise("no-width", 3, 2, 0),
]
