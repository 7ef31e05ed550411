import gc
import os
import shlex
import sys
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from glowpy import cli
from glowpy_backends.cpu.target import known_targets

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Or importing ONNX Runtime would start a client that calls its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

RUNNABLE_TARGETS = [name for name, target in known_targets().items() if target.runs_on_host]


def pytest_configure(config):
    """Tests get an empty cache that all their processes share, unless one has been chosen."""
    if "GLOWPY_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="glowpy-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["GLOWPY_CACHE_DIR"] = folder.name


def pytest_collection_finish(session):
    """Twenty thousand tests are a large heap, which every full collection would walk again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(params=["interpreter", "cpu"])
def backend(request):
    return request.param


@pytest.fixture
def always_mapped(monkeypatch):
    """Makes small files behave as large ones do."""
    monkeypatch.setattr("glowpy.mapping._SMALLEST_MAPPED_BYTES", 1)


@pytest.fixture
def checked(monkeypatch):
    """Compiles in the checked mode, where a kernel that leaves its buffers ends the process."""
    monkeypatch.setenv("GLOWPY_CHECKED", "1")


@pytest.fixture(params=RUNNABLE_TARGETS)
def target(request, monkeypatch):
    """Makes the cpu back end use each target that the host can run."""
    monkeypatch.setenv("GLOWPY_TARGET", request.param)
    return known_targets()[request.param]


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command line, and gives its status, its output and its remarks."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["glowpy", *shlex.split(line)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # typer installs its own.
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, *capsys.readouterr()

    return run
