"""Holds instructions to their oracles, many to a bundle."""

import numpy as np

from glowpy import ir
from glowpy.testing.harness import Sample, all_cases
from tests.bundles.toolchains import Example


def samples(wanted=None):
    """Each instruction once in each of its kinds, or in those of the pairs that are wanted."""
    rows = {(case.op, kind): case for case in reversed(all_cases()) for kind in case.kinds}
    return [Sample(rows[key], key[1]) for key in reversed(rows) if not wanted or key in wanted]


def faults(batch, folder, target):
    whole, parts = ir.Function(), [sample.function() for sample in batch]
    names = [[value.name for value in part.outputs] for part in parts]
    arrays = [s.feeds[v.name] for s, part in zip(batch, parts, strict=True) for v in part.inputs]
    for number, part in enumerate(parts):
        for value in {*part.declared, *(value for op in part for value in op.results)}:
            value.name = f"{number}.{value.name}"
        for value in part.declared:
            whole.declare(value)
        whole.instructions += part.instructions
    results = Example(whole, folder, target).run([np.array(x, order="C") for x in arrays])
    typed = (x.view(value.type.dtype) for x, value in zip(results, whole.outputs, strict=True))
    for sample, own in zip(batch, names, strict=True):
        try:
            sample.check(dict(zip(own, typed, strict=False)))
        except AssertionError as error:
            yield f"{sample.case.name} in {sample.kind}: {error}"
