"""LiteRT as the oracle."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import glowpy

KERNELS = {"reference": OpResolverType.BUILTIN_REF, "xnnpack": OpResolverType.AUTO}


def answers(data, calls, kernels):
    """The outputs of the first subgraph in each of the calls, which share its variables."""
    interpreter = Interpreter(
        model_content=data, num_threads=1, experimental_op_resolver_type=KERNELS[kernels]
    )
    found = []
    for feeds in calls:
        ports = list(zip(interpreter.get_input_details(), feeds.values(), strict=True))
        resized = [(port, x) for port, x in ports if tuple(port["shape"]) != x.shape]
        for port, x in resized:
            interpreter.resize_tensor_input(port["index"], x.shape)
        if resized or not found:
            interpreter.allocate_tensors()
        for port, x in ports:
            interpreter.set_tensor(port["index"], x)
        interpreter.invoke()
        found.append([interpreter.get_tensor(p["index"]) for p in interpreter.get_output_details()])
    return found


def assert_matches(data, calls, kernels, steps=0, tolerance=1e-5):
    """Integers may differ by `steps`, and floats by `tolerance` of the largest. Gives the model."""
    model = glowpy.compile(data, threads=1)
    for feeds, wanted in zip(calls, answers(data, calls, kernels), strict=True):
        for got, expected in zip(model.run(feeds).values(), wanted, strict=True):
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
            if got.dtype.kind in "fc":
                largest = np.abs(expected[np.abs(expected) < 1e30]).max(initial=0)
                np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * largest)
            else:
                assert np.abs(got.astype(np.int64) - expected).max(initial=0) <= steps
    return model
