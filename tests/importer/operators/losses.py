import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Fixed, Row

SCORES, WEIGHTS = noise(2, 4, 3), Fixed(abs(noise(4)))
LABELS = np.array([[0, 3, 1], [2, 2, 0]])
MASKED = np.where(LABELS == 2, -100, LABELS)


def cross_entropy(scores, labels):
    logarithms = scores - np.log(np.exp(scores).sum(1, keepdims=True))
    picked = np.take_along_axis(logarithms, labels[:, None].clip(0), 1)[:, 0]
    weights = WEIGHTS.data[labels.clip(0)] * (labels >= 0)
    return np.asarray(-(picked * weights).sum() / weights.sum()), logarithms


def likelihood(oracle, *inputs, **attributes):
    return Row("NegativeLogLikelihoodLoss", *inputs, oracle=oracle, **attributes)


ROWS = [
    likelihood(lambda x, y: -x[[0, 1], y], SCORES[..., 0], LABELS[:, 0], reduction="none"),
    likelihood(lambda x, y: -x[0, 3], SCORES[..., 0], np.int32([3, 1]), ignore_index=1),
    likelihood(lambda x, y: -x[[0, 1], y].sum(), SCORES[..., 0], LABELS[:, 1], reduction="sum"),
    Row(
        "SoftmaxCrossEntropyLoss",
        *(SCORES, MASKED, WEIGHTS),
        ignore_index=-100,
        outputs=2,
        oracle=cross_entropy,
    ),
]

REFUSED = [
    (likelihood(None, SCORES, LABELS.T), "shape must be .2, 3."),
    (likelihood(None, SCORES, LABELS, noise(3)), "an entry for each class"),
    (Row("SoftmaxCrossEntropyLoss", SCORES, LABELS, reduction="max"), "unknown reduction"),
]
