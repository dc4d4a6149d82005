import gc
import importlib.util
import os
import signal
import sys
import warnings
from types import SimpleNamespace

import hypothesis
import pytest
from browsing import QUIET, chromium
from mock_server import MockServer
from own_project import Lab

from llmabm import Findings, LLMWarning
from llmabm import cli as command_line
from llmabm.llm import dispatch
from llmabm.llm.server import providers

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
hypothesis.settings.load_profile("quick")
if "PYTEST_XDIST_WORKER" in os.environ:  # torch's threads wait for each other, so they must not share cores.
    os.environ["OMP_NUM_THREADS"] = str(max(1, os.cpu_count() // int(os.environ["PYTEST_XDIST_WORKER_COUNT"])))
# A shell's background job ignores Ctrl-C, and so would the commands that the tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(50_000)  # With torch imported, the default spends a tenth of the tests' time collecting.


def pytest_runtest_setup(item):
    if item.get_closest_marker("local") and not importlib.util.find_spec("torch"):
        pytest.skip("the local extra is not installed")
    if item.get_closest_marker("cluster") and not importlib.util.find_spec("distributed"):
        pytest.skip("the cluster extra is not installed")
    has_browser = chromium() and all(map(importlib.util.find_spec, ["playwright", "solara"]))
    if item.get_closest_marker("browser") and not has_browser and not os.environ.get("LLMABM_REQUIRE_BROWSER"):
        pytest.skip("this needs chromium on PATH, and the extras offline and dev")


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """Any LLMWarning that a test does not expect is an error."""
    if not (marker := pyfuncitem.get_closest_marker("warns")):
        return (yield)
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", marker.args[0], LLMWarning)
        result = yield
    assert any(each.category is LLMWarning for each in caught), f"No LLMWarning began {marker.args[0]!r}."
    return result


@pytest.fixture(autouse=True)
def _short_collections():
    """Each run ends by collecting garbage, which would walk all that the tests have imported or cached, every time."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test reads the user's cache or key, or waits long for the disk or between retries."""
    monkeypatch.setenv("LLMABM_CACHE", str(tmp_path / "cache"))
    variables = [name for row in providers.built_in().values() for name in (row.key_variable, row.url_variable)]
    for name in filter(None, [*variables, "LLMABM_DEBUG"]):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(dispatch, "FIRST_PAUSE", 0.002)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def quick_reports(request, monkeypatch):
    """Reports take most of a small run's time, so a test gets their slow parts only if it has these markers."""
    if not request.node.get_closest_marker("drawn"):
        monkeypatch.setattr("llmabm.batch.reports.report.as_svg", lambda figure: b"<svg/>")
    if not request.node.get_closest_marker("analysed"):
        monkeypatch.setattr("llmabm.models.debate.Debate.analyse", lambda results: Findings(is_whole=True))


@pytest.fixture
def server():
    """It is no server that llmabm knows, so each use of it draws these two cautions. test_server.py checks them."""
    warnings.filterwarnings("ignore", "The server (cannot continue a begun reply|may apply sampling)", LLMWarning)
    mock = MockServer()
    yield mock
    mock.close()


@pytest.fixture
def cli(monkeypatch, capsys):
    """The command, run in this process for speed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["llmabm", *map(str, arguments)])
        capsys.readouterr()
        handler = signal.getsignal(signal.SIGTERM)
        with warnings.catch_warnings():
            warnings.simplefilter("default")
            # As a real command does. Otherwise an earlier test's socket, collected just now, would add to the output.
            warnings.simplefilter("ignore", ResourceWarning)
            with pytest.raises(SystemExit) as stop:
                command_line.main()
        signal.signal(signal.SIGTERM, handler)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=QUIET)


@pytest.fixture
def lab(cli, monkeypatch):
    return Lab(cli, monkeypatch)
