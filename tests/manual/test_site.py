"""The manual as MkDocs builds it."""

import functools
import http.server
import inspect
import pkgutil
import re
import subprocess
import sys
import threading

import pytest
from browsing import PATIENCE_MS, QUIET, chromium
from helpers import ROOT
from signatures import public_names

pytest.importorskip("mkdocs")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=400)
    assert built.returncode == 0, built.stderr
    return folder


@pytest.fixture(params=["file", "http"])
def address(request, site):
    if request.param == "file":
        yield site.as_uri()
        return
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.processes
def test_the_reference_has_the_public_names_and_no_others(site):
    pages = "".join(path.read_text(encoding="utf-8") for path in site.glob("reference/*.html"))
    entries = set(re.findall(r'<h\d id="(llmabm\.[\w.]+)" class="doc doc-heading"', pages))
    public = {path.replace(":", ".") for path in public_names(ROOT)}
    assert public | {"llmabm.LLMAgent.choose", "llmabm.LLMAgent.act"} <= entries
    assert all(inspect.isclass(pkgutil.resolve_name(each.rpartition(".")[0])) for each in entries - public)


@pytest.mark.browser
def test_search_leads_to_a_docstring_with_no_other_host_and_no_sideways_scroll(address):
    from playwright.sync_api import sync_playwright

    problems = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium(), args=QUIET).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.route(
            lambda url: not url.startswith(address), lambda route: (problems.append(route.request.url), route.abort())
        )
        page.goto(f"{address}/index.html")
        page.get_by_role("textbox", name="Search").press_sequentially("or_missing")
        page.locator(".md-search-result__link[href$='#llmabm.or_missing']").click()
        page.wait_for_url("**/reference/llmabm.html*")
        assert (
            "MissingAnswer" in page.locator(".doc-function", has=page.locator("[id='llmabm.or_missing']")).inner_text()
        )

        page.set_viewport_size({"width": 390, "height": 800})
        for name in "index", "tutorial", "town", "reference/llmabm.batch":
            page.goto(f"{address}/{name}.html")
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, name
    assert not problems
