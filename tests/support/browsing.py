"""The app in a process of its own, and a real browser to visit it."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import zipfile

from helpers import COMMAND, until

PATIENCE_MS = 120_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Whether the page, or anything in it that scrolls, is wider than its box.
SIDEWAYS = """() => [document.documentElement, ...document.querySelectorAll("body *")].some((each) =>
    each.scrollWidth > each.clientWidth + 1 &&
    (each == document.documentElement || ["auto", "scroll"].includes(getComputedStyle(each).overflowX)))"""


def chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextlib.contextmanager
def served(folder, *arguments, **variables):
    """The app's URL. What it prints goes to ``folder/app.log``."""
    # Solara's assets are installed, so its CDN is never needed. It is pointed at a closed port to prove that.
    environment = os.environ | {"SOLARA_ASSETS_CDN": "http://127.0.0.1:9/", "LLMABM_CACHE": str(folder / "cache")}
    environment |= variables
    command = [*COMMAND, "app", "--port", "0", "--no-open", *map(str, arguments)]
    with (
        (folder / "app.log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment, cwd=folder) as app,
    ):
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", app.stdout.readline())
            assert url, (folder / "app.log").read_text()
            yield url[0]
        finally:
            app.kill()


@contextlib.contextmanager
def served_by_solara(folder, file):
    """The URL of a file's ``page``, as ``solara run`` serves it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"SOLARA_ASSETS_CDN": "http://127.0.0.1:9/", "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false"}
    flags = ["--production", "--no-open", "--no-check-version", "--host", "127.0.0.1", "--port", str(port)]
    command = [sys.executable, "-m", "solara", "run", str(file), *flags]
    with (
        (folder / "app.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=environment, cwd=folder) as app,
    ):
        try:
            until(lambda: app.poll() is not None or _is_listening(port))
            assert app.poll() is None, (folder / "app.log").read_text()
            yield f"http://127.0.0.1:{port}"
        finally:
            app.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Cable:
    """Stands between a browser and the app at ``url``. While it is cut, what is sent is lost, and connections end."""

    def __init__(self, target):
        self._listener, self._open, self.is_cut = socket.create_server(("127.0.0.1", 0)), [], False
        self._target = "127.0.0.1", int(target.rpartition(":")[2])
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def mend(self):
        ended, self._open, self.is_cut = self._open, [], False
        for each in ended:
            with contextlib.suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._open.append(self._listener)
        self.mend()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(self._target)
                self._open += ends
                for source, sink in ends, ends[::-1]:
                    threading.Thread(target=self._carry, args=(source, sink), daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if not self.is_cut:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


class Visitor:
    """``problems`` gathers script errors, and any request that is not to the app."""

    def __init__(self, browser, url, address="", width=1280):
        self.context = browser.new_context(viewport={"width": width, "height": 800}, has_touch=width < 500)
        self.page = page = self.context.new_page()
        self.problems, self.received = [], []
        page.on("websocket", lambda each: each.on("framereceived", lambda frame: self.received.append(str(frame))))
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.route(lambda target: not target.startswith(url), self._refuse)
        page.goto(f"{url}/#{address}")
        page.wait_for_selector(".llmabm :is(main, .inspector)")

    def _refuse(self, route):
        self.problems.append(route.request.url)
        route.abort()

    def tab(self, title):
        self.page.locator("nav").get_by_role("link", name=title, exact=True).click()
        self.sees("nav [aria-current]", title)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def sees(self, selector, text=None):
        """And then the page fits its width."""
        self.page.locator(selector, has_text=text).first.wait_for()
        assert not self.page.evaluate(SIDEWAYS)

    def sees_no(self, selector, text):
        self.page.locator(selector, has_not_text=text).first.wait_for()

    def has_in_view(self, selector):
        """All of it is within the window, and nothing lies over its middle."""
        return self.page.locator(selector).first.evaluate(
            """(each) => { const box = each.getBoundingClientRect();
            const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return box.top >= 0 && box.bottom <= innerHeight && each.contains(top); }"""
        )

    def text(self, selector):
        return self.page.locator(selector).first.inner_text()

    def count(self, selector):
        return self.page.locator(selector).count()

    def control(self, name):
        return self.page.locator(f"[data-name={name}]").locator("input, select")

    def choose_source(self, name):
        self.page.get_by_label("Agents' replies").select_option(name)

    def download(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        return zipfile.ZipFile(download.value.path())

    def pictures(self, selector=".board img"):
        """How many charts have loaded with more than one colour in them."""
        return self.page.evaluate(
            """async (selector) => {
                let count = 0;
                for (const image of document.querySelectorAll(selector)) {
                    await image.decode();
                    const canvas = new OffscreenCanvas(60, 40).getContext("2d");
                    canvas.drawImage(image, 0, 0, 60, 40);
                    count += new Set(new Uint32Array(canvas.getImageData(0, 0, 60, 40).data.buffer)).size > 20;
                }
                return count;
            }""",
            selector,
        )
