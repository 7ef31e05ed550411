"""Whether the answer to a damaged ONNX file is right."""

import re
from contextlib import suppress

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

from tests.differential.judging import difference
from tests.fuzzing.departures import DEPARTURES
from tests.fuzzing.onnx_damage import messages
from tests.fuzzing.sandbox import Fault, Sandbox
from tests.importer.models import reference

_MOST_ELEMENTS = 1 << 20
_RANDOM = re.compile(rb"Random|Bernoulli|Multinomial")


def judge(path, feeds, outputs):
    """Says how sure the answer is, or raises if it is wrong."""
    actual = _tensors(outputs)
    if sum(x.size for x in actual.values()) > _MOST_ELEMENTS or _RANDOM.search(path.read_bytes()):
        return "ran"
    try:
        expected = _ask(_onnx_runtime, path, feeds)
    except Fault:
        return "ran"
    if (problem := _difference(actual, expected)) is None:
        return "agreed"
    with suppress(Fault):
        if _difference(actual, _ask(_onnx_reference, path, feeds)) is None:
            return "agreed"
    model = onnx.load(path)
    if _has_extremes(model, feeds) or _are_codes_one_apart(model, actual, expected):
        return "disputed"
    report = _report(problem, model, feeds)
    assert any(re.search(sign, report, re.DOTALL) for sign in DEPARTURES), report
    return "disputed"


def _report(problem, model, feeds):
    operators = sorted({node.op_type for node in messages(model, onnx.NodeProto)})
    for tensor in model.graph.initializer:
        if len(tensor.raw_data) > 64:
            tensor.ClearField("raw_data")
    small = {name: fed.tolist() for name, fed in _tensors(feeds).items() if fed.size < 13}
    text = onnx.printer.to_text(model).replace("\n\n", "\n")
    return f"{operators} {problem}\n{text}\ngiven {small}"


def _onnx_runtime(path, feeds):
    return _tensors(reference(onnx.load(path), feeds))


def _onnx_reference(path, feeds):
    evaluator = ReferenceEvaluator(onnx.load(path))
    return _tensors(dict(zip(evaluator.output_names, evaluator.run(None, feeds), strict=True)))


# They too can crash or hang on a damaged file.
_ask = Sandbox(lambda oracle, *arguments: oracle(*arguments), seconds=0.5, is_quiet=True)


def _tensors(values):
    """With each element of a sequence under a name of its own."""
    tensors = {}
    for name, value in values.items():
        if isinstance(value, list):
            tensors |= {f"{name}[{place}]": np.asarray(item) for place, item in enumerate(value)}
        elif value is not None:
            tensors[name] = np.asarray(value)
    return tensors


def _difference(actual, expected):
    if actual.keys() != expected.keys():
        return f"it gives {list(actual)}, not {list(expected)}"
    has_halves = any(x.dtype == np.float16 for x in expected.values())
    return difference(actual, expected, 4e-3) if has_halves else difference(actual, expected)


def _has_extremes(model, feeds):
    """ONNX seldom says what comes of NaN or infinity, and rounding swamps a sum with 1e30 in it."""
    arrays = [*_tensors(feeds).values(), *map(numpy_helper.to_array, messages(model, TensorProto))]
    arrays += (np.array([each.f, *each.floats]) for each in messages(model, AttributeProto))
    sizes = (np.abs(x[x != 0].astype(float)) for x in arrays if x.dtype.kind == "f")
    return not all(np.all((size > 1e-30) & (size < 1e8)) for size in sizes)


def _are_codes_one_apart(model, actual, expected):
    """A value near a tie may round either way, and ONNX Runtime's QLinearSoftmax is approximate."""
    operators = " ".join(node.op_type for node in messages(model, onnx.NodeProto))
    return re.search("QLinear|QGemm|QuantizeLinear", operators) and all(
        (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        and got.dtype.kind in "iu"
        and np.all(abs(got.astype(int) - wanted) <= 1)
        for got, wanted in zip(actual.values(), expected.values(), strict=True)
    )
