"""How long a recorded debate takes to redraw, for one visitor and for ten at once: python benchmarks/app.py

It needs the extras offline and dev, and chromium on PATH. The browser shares the machine with the server.
"""

import re
import shutil
import subprocess
import sys
from statistics import median

from playwright.sync_api import Page, sync_playwright

VISITORS, ROUNDS = 10, 8
# From the click until the new headline and its chart have been painted, on the page's own clock.
TIMED_STEP = """() => { window.timed = (async () => {
    const headline = () => document.querySelector(".headline").innerText, chart = document.querySelector(".board img");
    const before = headline(), picture = chart.src, start = performance.now();
    [...document.querySelectorAll("button")].find((button) => button.innerText == "STEP").click();
    while (headline() == before || chart.src == picture) await new Promise((done) => setTimeout(done, 4));
    await chart.decode();
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
})() }"""


def step_together(pages: list[Page]) -> list[float]:
    for page in pages:
        page.evaluate(TIMED_STEP)
    return [page.evaluate("window.timed") for page in pages]


def main() -> None:
    command = [sys.executable, "-m", "llmabm", "app", "--port", "0", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app, sync_playwright() as playwright:
        try:
            url = re.findall(r"http://[\d.:]+\d", app.stdout.readline() if app.stdout else "")[0]
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
            )
            pages = [browser.new_page() for _ in range(VISITORS)]
            for page in pages:
                page.goto(url)
                page.wait_for_selector(".board img", timeout=120_000)
            alone = median(step_together(pages[:1])[0] for _ in range(ROUNDS))
            crowd = [time for _ in range(3) for time in step_together(pages)]
            rounds = [page.inner_text(".headline").split()[1] for page in pages]
        finally:
            app.terminate()
    print(f"One visitor: {alone:.0f} ms a step.")
    print(f"{VISITORS} in the same instant: {median(crowd) / alone:.1f} times that, and {max(crowd):.0f} ms at worst.")
    print(f"Each is at its own round: {', '.join(rounds)}.")


if __name__ == "__main__":
    main()
