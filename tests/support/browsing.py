"""The app in a process of its own, and a real browser to visit it."""

import contextlib
import os
import re
import shutil
import subprocess
import zipfile

from helpers import COMMAND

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


class Visitor:
    """``problems`` gathers script errors, and any request that is not to the app."""

    def __init__(self, browser, url, address="", width=1280):
        self.context = browser.new_context(viewport={"width": width, "height": 800}, has_touch=width < 500)
        self.page = page = self.context.new_page()
        self.problems = []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.route(lambda target: not target.startswith(url), self._refuse)
        page.goto(f"{url}/#{address}")
        page.wait_for_selector(".llmabm main")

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

    def pictures(self):
        """How many charts have loaded with more than one colour in them."""
        return self.page.evaluate(
            """async () => {
                let count = 0;
                for (const image of document.querySelectorAll(".board img")) {
                    await image.decode();
                    const canvas = new OffscreenCanvas(60, 40).getContext("2d");
                    canvas.drawImage(image, 0, 0, 60, 40);
                    count += new Set(new Uint32Array(canvas.getImageData(0, 0, 60, 40).data.buffer)).size > 20;
                }
                return count;
            }"""
        )
