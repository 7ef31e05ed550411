"""Holds glowpy's answers to ONNX Runtime's, and asks onnx.reference where they differ."""

import warnings

import numpy as np
from onnx.reference import ReferenceEvaluator

import glowpy
from glowpy import ir
from tests.importer.models import reference

BACKENDS = ("cpu", "interpreter")
_TOLERANCE = 2e-4
"""Of an output's largest element, or of 1."""


def answers(case):
    """Each call that ONNX Runtime accepts, with its outputs. It refuses some empty tensors."""
    for feeds in case.calls:
        try:
            yield feeds, reference(case.model, feeds)
        except Exception:
            continue


def fault(case, backends=BACKENDS):
    """What glowpy does wrong, or None."""
    calls = list(answers(case))
    for backend in backends if calls else ():
        try:
            model = glowpy.compile(case.model, backend, threads=2)
            with warnings.catch_warnings():
                warnings.filterwarnings("error", "glowpy keeps compiling")
                runs = [[model.run(feeds) for feeds, _ in calls] for _ in range(2)]
            for (feeds, expected), actual, again in zip(calls, *runs, strict=True):
                if any(actual[name].tobytes() != again[name].tobytes() for name in actual):
                    return f"{backend} does not repeat its bits: {list(actual)}"
                problem = difference(actual, expected)
                if problem and not _has_second_opinion(case.model, feeds, actual):
                    shapes = {name: array.shape for name, array in feeds.items()}
                    return f"{backend} differs: {problem}, given {shapes}"
            for text in map(str, model.functions):
                if str(ir.parse(text)) != text:
                    return f"{backend} prints what parses otherwise: {text}"
        except Exception as error:
            return f"{backend} raises {type(error).__name__}: {error}"
    return None


def _has_second_opinion(model, feeds, actual):
    try:
        with warnings.catch_warnings(action="ignore"):
            outputs = ReferenceEvaluator(model).run(None, feeds)
    except Exception:
        return False
    return not difference(actual, dict(zip(actual, map(np.asarray, outputs), strict=True)))


def difference(actual, expected, tolerance=_TOLERANCE):
    for name, wanted in expected.items():
        got = actual[name]
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"{name} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
        is_right = got == wanted
        if wanted.dtype.kind == "f":
            # Masks put huge numbers among the others, and must not excuse an error in those.
            sizes = np.abs(wanted, dtype=float)
            largest = sizes.max(initial=1, where=sizes < 1e8)
            is_right = np.isclose(got, wanted, tolerance, tolerance * largest, equal_nan=True)
        if not np.all(is_right):
            first = tuple(np.argwhere(~is_right)[0].tolist())
            count = f"{np.sum(~is_right)} of {got.size}"
            return f"{name}{list(first)} is {got[first]}, not {wanted[first]} ({count} are wrong)"
    return None
