"""The valid ONNX models that are damaged, each with feeds."""

import warnings
from collections import defaultdict
from functools import cache

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

from tests.conformance.suite import excuse_for, not_passed
from tests.importer import test_control
from tests.importer.field_cases import CASES
from tests.importer.models import noise
from tests.importer.test_operators import ROWS

_MOST_BYTES = 50_000


@cache
def by_operator():
    """Drawing an operator first gives the rare ones as many turns as the common ones."""
    groups = defaultdict(list)
    for model, feeds in (*_our_own(), *_node_tests()):
        arrays = [fed for fed in feeds.values() if isinstance(fed, np.ndarray)]
        if model.ByteSize() + sum(array.nbytes for array in arrays) < _MOST_BYTES:
            for operator in {node.op_type for node in model.graph.node} - {"Constant"}:
                groups[operator, len(model.graph.node) > 1].append((model, feeds))
    # Models of several nodes take longer, and most of them differ little.
    return [groups[key] for key in sorted(groups) for _ in range(1 if key[1] else 5)]


def draw(random):
    """A copy, in which some inputs have become initializers, so that damage reaches them."""
    original, feeds = random.choice(random.choice(by_operator()))
    model, feeds = ModelProto.FromString(original.SerializeToString()), dict(feeds)
    model.ir_version = max(model.ir_version, 8)
    for info in list(model.graph.input):
        fed = feeds.get(info.name)
        is_plain = info.type.HasField("tensor_type") and fed is not None and fed.dtype != object
        if is_plain and random.random() < (0.6 if fed.dtype.kind == "i" or fed.size < 5 else 0.15):
            model.graph.input.remove(info)
            model.graph.initializer.append(numpy_helper.from_array(feeds.pop(info.name), info.name))
    return model, feeds


def _our_own():
    yield from ((row.model(form), row.feeds) for row in ROWS for form in ("static", "symbolic"))
    yield from (build()[:2] for build in CASES.values())
    yield test_control.GROWING, test_control.looping(4)
    yield test_control.SEQUENCES, {"given": [noise(1, 2)] * 2, "x": noise(5, 2), "at": np.array(-1)}


def _node_tests():
    with warnings.catch_warnings(action="ignore"):  # Making the cases overflows on purpose.
        cases = load_model_tests(kind="node")
    unsupported = {name for name in not_passed() if not excuse_for(name)}
    for case in cases:
        if "_expanded" not in case.name and case.name not in unsupported:
            names = (info.name for info in case.model.graph.input)
            yield case.model, dict(zip(names, map(_as_fed, case.data_sets[0][0]), strict=False))


def _as_fed(value):
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value
