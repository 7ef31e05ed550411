"""Holds a random graph's bundle to ONNX Runtime."""

import numpy as np

import glowpy
from tests.bundles.toolchains import Example
from tests.differential.judging import answers, difference


def fault(case, folder, target):
    """What the bundle does wrong, or None. Agreeing with the compiled model also serves."""
    calls, model = list(answers(case))[:3], glowpy.compile(case.model)
    if not calls:
        return None
    example = Example(case.model, folder, target, inputs=[feeds for feeds, _ in calls])
    for feeds, expected in calls:
        results = example.run([np.array(feeds[name], order="C") for name in model.inputs])
        actual, own = dict(zip(model.outputs, results, strict=True)), model.run(feeds)
        if target == "host" and any(actual[n].tobytes() != own[n].tobytes() for n in own):
            return "its bits are not those of the compiled model"
        if (problem := difference(actual, expected)) and difference(actual, own):
            return problem
    return None
