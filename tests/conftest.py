import gc
import inspect
import os
import shlex
import shutil
import signal
import sys
import tempfile
from weakref import WeakValueDictionary

import pytest
from hypothesis import HealthCheck, settings

from glowpy import cli
from glowpy.codegen import kernel_cache
from glowpy.compiler import driver
from glowpy.support import extensions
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
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
]


def pytest_sessionstart(session):
    """A shell starts a background job with Ctrl-C ignored, and tests that send it would hang."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    """Tests get an empty cache that all their processes share, unless one has been chosen."""
    if "GLOWPY_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="glowpy-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["GLOWPY_CACHE_DIR"] = folder.name


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the repeats that CI leaves out")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=list(filter(is_a_repeat, items)))
        items[:] = [item for item in items if not is_a_repeat(item)]


def pytest_runtest_setup(item):
    if sys.platform == "win32" and item.get_closest_marker("posix"):
        pytest.skip("it needs POSIX")


def is_a_repeat(item):
    """Whether the same case also runs in another form. Each compiles kernels of its own."""
    given = item.callspec.params if hasattr(item, "callspec") else {}
    if given.get("target") == "generic" and len(RUNNABLE_TARGETS) > 1:
        return item.path.name not in ("test_dots.py", "test_vector_math.py")
    match getattr(item, "originalname", None), given:
        case "test_node", {"name": name}:
            return "_expanded" in name
        case "test_operator", {"shapes": shapes, "backend": backend}:
            return (shapes == "static") == (backend == "cpu")
        case "test_matches_its_oracle", {"case": case, "kind": kind}:
            return str(kind) == "float64" and "float32" in map(str, case.kinds)
    return False


def pytest_collection_finish(session):
    """Twenty thousand tests are a large heap, which every full collection would walk again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)  # A compilation makes many objects that outlive a young collection.


@pytest.fixture(params=["interpreter", "cpu"])
def backend(request):
    return request.param


@pytest.fixture(autouse=True)
def patches_stay_out_of_the_plan_cache(request):
    """No key covers a patch to glowpy, so a test that may make one neither reads nor fills it."""
    if "monkeypatch" in inspect.signature(request.function).parameters:
        request.getfixturevalue("monkeypatch").setenv("GLOWPY_PLAN_CACHE_MB", "0")


@pytest.fixture(autouse=True)
def extensions_stay_in_their_test():
    """Those of other tests would change every key of the plan cache, or turn it off."""
    extensions._noted.clear()


@pytest.fixture
def empty_cache(monkeypatch, tmp_path_factory):
    """For a test that must find neither the plans of another, nor the kernels it left loaded."""
    folder = tmp_path_factory.mktemp("empty") / "cache"
    monkeypatch.setenv("GLOWPY_CACHE_DIR", str(folder))
    monkeypatch.setattr(kernel_cache, "_known", WeakValueDictionary())
    return folder


@pytest.fixture
def compilations(monkeypatch):
    """A list that grows by one whenever a stage is compiled, with the plan cache off."""
    sources, lower_stage = [], driver.lower_stage

    def recording(source, options):
        sources.append(source)
        return lower_stage(source, options)

    monkeypatch.setattr(driver, "lower_stage", recording)
    monkeypatch.setenv("GLOWPY_PLAN_CACHE_MB", "0")
    return sources


@pytest.fixture
def always_mapped(monkeypatch):
    """Makes small files behave as large ones do."""
    monkeypatch.setattr("glowpy.support.mapped_files.SMALLEST_MAPPED_BYTES", 1)


@pytest.fixture
def checked(monkeypatch):
    """Compiles in the checked mode, where a kernel that leaves its buffers ends the process."""
    monkeypatch.setenv("GLOWPY_CHECKED", "1")


@pytest.fixture(params=RUNNABLE_TARGETS)
def target(request, monkeypatch):
    """Makes the cpu back end use each target that the host can run."""
    monkeypatch.setenv("GLOWPY_TARGET", request.param)
    return known_targets()[request.param]


@pytest.fixture(params=known_targets())
def any_target(request):
    """Every known target, for tests that lower or schedule but run nothing."""
    return known_targets()[request.param]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip(
            "there is no Chromium on the PATH; `make test` installs it only as root on Debian"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command line, and gives its status, its output and its remarks."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["glowpy", *shlex.split(line.replace(os.sep, "/"))])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # typer installs its own.
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, *capsys.readouterr()

    return run
