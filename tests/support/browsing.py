"""The app in a process of its own, and a real browser to visit it."""

import contextlib
import os
import re
import shutil
import subprocess

from helpers import COMMAND

PATIENCE_MS = 120_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextlib.contextmanager
def served(folder, *arguments):
    """The app's URL. What it prints goes to ``folder/app.log``."""
    # Solara's assets are installed, so its CDN is never needed. It is pointed at a closed port to prove that.
    environment = os.environ | {"SOLARA_ASSETS_CDN": "http://127.0.0.1:9/", "LLMABM_CACHE": str(folder / "cache")}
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

    def __init__(self, browser, url):
        self.context = browser.new_context(viewport={"width": 1366, "height": 768})
        self.page = page = self.context.new_page()
        self.problems = []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.route(lambda target: not target.startswith(url), self._refuse)
        page.goto(url)
        page.wait_for_selector(".board")

    def _refuse(self, route):
        self.problems.append(route.request.url)
        route.abort()

    def tab(self, title):
        self.page.get_by_role("tab", name=title, exact=False).click()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def sees(self, selector, text=None):
        self.page.locator(selector, has_text=text).first.wait_for()

    def sees_no(self, selector, text):
        self.page.locator(selector, has_not_text=text).first.wait_for()

    def text(self, selector):
        return self.page.locator(selector).first.inner_text()

    def select(self, label, value):
        self.page.locator(".v-select", has=self.page.get_by_text(label, exact=True)).click()
        self.page.locator(".menuable__content__active .v-list-item", has_text=value).first.click()

    def switch_to(self, kind):
        """Until the badge changes, the buttons are those of the last run."""
        self.select("Agents' replies", kind)
        self.sees(".badge", kind)

    def slide(self, name, key="ArrowRight"):
        slider = self.page.locator(".v-input__slider", has_text=re.compile(rf"^\s*{name}\b"))
        slider.get_by_role("slider").press(key)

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
