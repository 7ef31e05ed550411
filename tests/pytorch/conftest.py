import warnings

import pytest
import torch

from glowpy import dynamo


@pytest.fixture(autouse=True)
def pytorch_afresh():
    """Each test has its own captures and seed, and fails on a fallback that it does not expect."""
    torch._dynamo.reset()
    torch.manual_seed(0)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("error", "glowpy leaves")
        yield


@pytest.fixture
def compiled_graphs(monkeypatch):
    """A list that grows by one whenever the back end compiles for a set of weights."""
    graphs, compile = [], dynamo.compile

    def recording(graph, **options):
        graphs.append((graph, options))
        return compile(graph, **options)

    monkeypatch.setattr(dynamo, "compile", recording)
    return graphs
