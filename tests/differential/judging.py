"""Holds glowpy's answers to ONNX Runtime's, and asks onnx.reference where they differ."""

import warnings
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import product
from unittest import mock

import numpy as np
from onnx.reference import ReferenceEvaluator

import glowpy
from glowpy import ir
from glowpy.runtime.planner import Planner
from tests.importer.models import oracle

BACKENDS = ("cpu", "interpreter")
_TOLERANCE = 2e-4
"""Of an output's largest element, or of 1."""
_MOST_VERSIONS = 8


def answers(case):
    """Each call that ONNX Runtime accepts, with its outputs. It refuses some empty tensors."""
    found = []
    with suppress(Exception):
        run = oracle(case.model)
        for feeds in case.calls:
            with suppress(Exception):
                found.append((feeds, run(feeds)))
    return found


def fault(case, backends=BACKENDS):
    """What glowpy does wrong, or None."""
    calls = answers(case)
    for backend in backends if calls else ():
        try:
            if problem := next(_faults(case.model, calls, backend), None):
                return f"{backend} {problem}"
        except Exception as error:
            return f"{backend} raises {type(error).__name__}: {error}"
    return None


def _faults(proto, calls, backend):
    every = [feeds for feeds, _ in calls]
    with _counted_versions() as versions:
        model = glowpy.compile(proto, backend, threads=2)
        results = list(map(model.run, every))
        first_count = versions.total()
        repeats = [list(map(model.run, every))]
    for (feeds, expected), actual in zip(calls, results, strict=True):
        problem = difference(actual, expected)
        if problem and not _has_second_opinion(proto, feeds, actual):
            yield f"differs: {problem}, given {_shapes(feeds)}"
    if max(versions.values(), default=0) > _MOST_VERSIONS:
        yield f"keeps compiling: its stages took {list(versions.values())} versions"
    if versions.total() > first_count:
        yield f"compiles for a call that it has seen: {versions.total() - first_count} times"
    if max(versions.values(), default=0) > 1:  # Which one serves a call may hang on their order.
        twin = glowpy.compile(proto, backend, threads=1)
        repeats.append(list(map(twin.run, every[::-1]))[::-1])
    for feeds, actual, *others in zip(every, results, *repeats, strict=True):
        for name, other in product(actual, others):
            if actual[name].tobytes() != other[name].tobytes():
                yield f"does not repeat its bits: {name}, given {_shapes(feeds)}"
    for text in map(str, model.functions):
        if str(ir.parse(text)) != text:
            yield f"prints what parses otherwise: {text}"


@contextmanager
def _counted_versions():
    """How often each stage is compiled, or taken from the plan cache."""
    versions, specialise = Counter(), Planner.specialise

    def counting(planner, stage, *arguments, **keywords):
        found = specialise(planner, stage, *arguments, **keywords)
        versions[stage.number] += found is not None
        return found

    with mock.patch.object(Planner, "specialise", counting):
        yield versions


def _shapes(feeds):
    return {name: array.shape for name, array in feeds.items()}


def _has_second_opinion(model, feeds, actual):
    try:
        with warnings.catch_warnings(action="ignore"):
            outputs = ReferenceEvaluator(model).run(None, feeds)
    except Exception:
        return False
    return not difference(actual, dict(zip(actual, map(np.asarray, outputs), strict=True)))


def agreeing(got, wanted, tolerance=_TOLERANCE):
    """A mask of the elements that are near enough."""
    if wanted.dtype.kind != "f":
        return np.asarray((got == wanted) | ((got != got) & (wanted != wanted)))  # float8 has NaN.
    # Masks put huge numbers among the others, and must not excuse an error in those.
    sizes = np.abs(wanted, dtype=float)
    largest = sizes.max(initial=1, where=sizes < 1e8)
    return np.isclose(got, wanted, tolerance, tolerance * largest, equal_nan=True)


def difference(actual, expected, tolerance=_TOLERANCE):
    for name, wanted in expected.items():
        got = actual[name]
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"{name} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
        if not np.all(is_right := agreeing(got, wanted, tolerance)):
            first = tuple(np.argwhere(~is_right)[0].tolist())
            count = f"{np.sum(~is_right)} of {got.size}"
            return f"{name}{list(first)} is {got[first]}, not {wanted[first]} ({count} are wrong)"
    return None
