import numpy as np

from glowpy.testing.derivatives import gradients
from glowpy.testing.harness import FLOATS, Case, Draw

LABELS = np.array([2, 0, 4, 2], np.int64)
LOGITS = np.random.default_rng(0).integers(-16, 16, (4, 5)) / 8


def cross_entropy(p, labels):
    return -np.log(p[np.arange(len(p)), labels].prod(keepdims=True))


def cross_entropy_grad(ce_grad, p, labels):
    (pgrad,) = gradients(lambda p: cross_entropy(p, labels), ce_grad, p, step=1e-30j)
    return pgrad, np.zeros_like(labels)


def soft_max(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


def soft_max_grad(orig_dest, orig_src, selected):
    return gradients(lambda x: cross_entropy(soft_max(x), selected[:, 0]), 1, orig_src, step=1e-30j)


def rows(label, labels, kinds=("float32",)):
    inputs = {"p": Draw((len(labels), 5), low=0.05, high=1), "labels": labels}
    yield Case("CrossEntropyLoss", inputs, cross_entropy, kinds=kinds, label=label)
    yield Case(
        "CrossEntropyLossGrad",
        {"ce_grad": (1,), **inputs},
        cross_entropy_grad,
        kinds=kinds,
        result_kinds={"labelsgrad": labels.dtype},
        label=label,
    )
    logits = LOGITS[: len(labels)]
    inputs = {"orig_dest": Draw(values=soft_max(logits)), "orig_src": Draw(values=logits)}
    inputs["selected"] = labels[:, None]
    yield Case("SoftMaxGrad", inputs, soft_max_grad, kinds=kinds, label=label)


CASES = [
    *rows("", LABELS, FLOATS),
    *rows("int32", LABELS.astype(np.int32)),
    *rows("no-rows", LABELS[:0]),
    Case(
        "CrossEntropyLoss",
        {"p": Draw(values=[[0, 1], [0.5, 0.5]]), "labels": np.array([0, 1])},
        cross_entropy,
        label="impossible",
    ),
    Case(
        "SoftMaxGrad",
        {"orig_dest": (3, 5), "orig_src": (3, 5), "selected": np.array([[-1], [5], [2**40]])},
        lambda orig_dest, orig_src, selected: orig_dest,
        label="no-such-column",
    ),
]
