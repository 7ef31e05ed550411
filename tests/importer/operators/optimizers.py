"""ONNX Runtime lacks these, so the oracle is ONNX's reference."""

from onnx.reference import ReferenceEvaluator

from tests.importer.models import noise
from tests.importer.rows import Row, scalar


def optimizer(name, groups, step, **attributes):
    tensors = [abs(noise(size, seed=seed)) for seed in range(groups) for size in (3, 5)]
    inputs = scalar(0.1), scalar(step, "int64"), *tensors
    op_type = f"ai.onnx.preview.training.{name}"
    row = Row(op_type, *inputs, opset=1, outputs=2 * groups - 2, **attributes)

    def oracle(*_):
        results = ReferenceEvaluator(row.model("static")).run(None, row.feeds)
        return [result.astype("float32") for result in results]

    row.oracle = oracle
    return row


MOMENTUM = {"alpha": 0.9, "beta": 0.5, "norm_coefficient": 0.1}
ROWS = [
    optimizer("Adagrad", 3, 4, decay_factor=0.2, norm_coefficient=0.1),
    *(optimizer("Adam", 4, step, norm_coefficient_post=0.1) for step in (0, 3)),
    optimizer("Momentum", 3, 0, mode="standard", **MOMENTUM),
    optimizer("Momentum", 3, 2, mode="nesterov", **MOMENTUM),
]
REFUSED = [(optimizer("Adam", 3, 1), "4 inputs for each tensor")]
