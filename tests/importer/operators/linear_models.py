import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Row

X = noise(9, 4)


def listed(count, seed=0):
    return noise(count, seed=seed).tolist()


def linear(op_type, count, x=X, **attributes):
    attributes = {"coefficients": listed(4 * count), "intercepts": listed(count)} | attributes
    outputs = 1 + op_type.endswith("Classifier")
    return Row(f"ai.onnx.ml.{op_type}", x, opset=1, outputs=outputs, **attributes)


def svm(op_type, kernel, **attributes):
    vectors = {"support_vectors": listed(4 * 6), "kernel_params": [0.3, 0.5, 3.0]}
    outputs = 1 + op_type.endswith("Classifier")
    attributes = vectors | {"kernel_type": kernel} | attributes
    return Row(f"ai.onnx.ml.{op_type}", X, opset=1, outputs=outputs, **attributes)


def svc(counts, kernel="RBF", calibrated=False, **attributes):
    classes = len(counts)
    pairs = classes * (classes - 1) // 2
    usual = {"coefficients": listed(6 * (classes - 1)), "rho": (noise(pairs) / 9).tolist()}
    if calibrated:
        usual |= {"prob_a": listed(pairs, 1), "prob_b": listed(pairs, 2)}
    usual |= {"vectors_per_class": counts, "classlabels_strings": list("dcba")[:classes]}
    return svm("SVMClassifier", kernel, **usual | attributes)


def svr(kernel, **attributes):
    return svm(
        "SVMRegressor", kernel, coefficients=listed(6), rho=[0.2], n_supports=6, **attributes
    )


ROWS = [
    linear("LinearRegressor", 1, post_transform="LOGISTIC"),
    linear("LinearRegressor", 3, X[0], targets=3, post_transform="SOFTMAX"),
    linear("LinearClassifier", 1, classlabels_ints=[3, 8]),
    linear("LinearClassifier", 1, classlabels_strings=["a", "b"], post_transform="LOGISTIC"),
    linear("LinearClassifier", 3, noise(9, 4, dtype=np.int64), classlabels_ints=[3, 8, 1]),
    *(svr(kernel) for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID")),
    svr("RBF", one_class=1),
    svc([2, 4]),
    svc([2, 4], post_transform="LOGISTIC"),
    svc([2, 4], calibrated=True),
    svc([1, 2, 1, 2], "LINEAR"),
    svc([1, 2, 1, 2], calibrated=True),
    svm("SVMClassifier", "LINEAR", coefficients=listed(12), rho=[0.1], classlabels_ints=[5, 2, 7]),
    Row("com.microsoft.CDist", X, noise(5, 4), opset=1, metric="sqeuclidean"),
    Row("com.microsoft.CDist", X, noise(5, 4), opset=1, metric="euclidean"),
]
REFUSED = [
    (linear("LinearRegressor", 1, noise(2, 5)), "shape must be"),
    (linear("LinearRegressor", 1, targets=3), "coefficients needs 3 by some numbers"),
    (linear("LinearClassifier", 3, classlabels_ints=[1, 2]), "3 intercepts, but 2 labels"),
    (linear("LinearClassifier", 3), "exactly one of the attributes classlabels_ints"),
    (svc([2, 4], rho=[1.0, 2.0]), "rho needs 1"),
    (svc([2, 4], vectors_per_class=[6]), "vectors_per_class"),
]
