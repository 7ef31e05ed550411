import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Fixed, Row

X, A, B = 3 * noise(2, 3, 4), noise(3, 4), noise(4, 5)
IMAGE, FILTERS = 2 * noise(2, 4, 5, 6), Fixed(noise(6, 2, 3, 3))
ACTIVATIONS = {"Clip": [-1.0, 2.0], "HardSigmoid": [0.3, 0.4], "LeakyRelu": [0.2]}


def fused(name, *inputs, **attributes):
    return Row(f"com.microsoft.{name}", *inputs, opset=1, **attributes)


def convolution(*inputs, **attributes):
    return fused("FusedConv", IMAGE, FILTERS, *inputs, group=2, **attributes)


ROWS = [
    *(convolution(activation=name, activation_params=own) for name, own in ACTIVATIONS.items()),
    *(convolution(noise(6), activation=name) for name in ("Sigmoid", "Tanh", "HardSwish")),
    convolution(None, noise(2, 6, 3, 3), activation="Relu", pads=[1, 0, 1, 1], strides=[2, 2]),
    convolution(noise(6), noise(2, 6, 3, 4)),
    fused("TransposeMatMul", X, B.T, transB=1, alpha=2.0),
    fused("Gelu", X),
    fused("BiasGelu", X, Fixed(noise(4))),
    fused("FastGelu", X),
    fused("FastGelu", X, noise(4)),
    fused("QuickGelu", X),
    fused("QuickGelu", np.array(noise()), alpha=1.0),
    fused("FusedMatMul", X, Fixed(B), alpha=0.5),
    fused("FusedMatMul", X, noise(2, 5, 3), transA=1, transB=1),
    fused("FusedMatMul", noise(4), B, transA=1),
    fused(
        "FusedMatMul", noise(5, 2, 3, 4), noise(6, 2, 3, 4), transBatchA=1, transBatchB=1, transB=1
    ),
    fused("FusedMatMul", X, noise(3, 2, 5), transBatchA=1, transA=1),
    fused("FusedGemm", A, Fixed(B), Fixed(noise(5)), activation="Relu"),
    fused("FusedGemm", A, B.T, transB=1, alpha=2.0, activation="LeakyRelu", activation_alpha=0.3),
    fused("FusedGemm", A, B, activation="HardSigmoid", activation_alpha=0.1, activation_beta=0.4),
]

REFUSED = [
    (convolution(activation="Clip"), "activation_params needs 2 entries"),
    (convolution(activation="Elu"), "unknown activation"),
    (fused("BiasGelu", X, noise(5)), "cannot broadcast"),
    (fused("FusedMatMul", X, B, transBatchA=1), "one rank of 3 or more"),
    (fused("FusedGemm", A, B, activation="Softmax"), "unknown activation"),
    (fused("FusedGemm", A, B, activation="Relu", activation_alpha=1.0), "unknown attribute"),
]
