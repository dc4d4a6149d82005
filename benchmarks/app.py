"""How long a recorded debate takes to redraw, for one visitor and for a class: python benchmarks/app.py

It needs the extras offline and dev, and chromium on PATH. The browser shares the machine with the server.
"""

import re
import shutil
import subprocess
import sys
from statistics import median

from playwright.sync_api import sync_playwright

VISITORS, ROUNDS = 30, 12
# On the page's own clock, from each request for a step until its headline and chart have been painted.
TIMER = """() => {
    const page = document.querySelector(".llmabm").__vue__, headline = document.querySelector(".headline");
    [window.waits, window.rounds] = [[], []];
    new MutationObserver(() => {
        const asked = page.askedAt;
        rounds.push(+headline.textContent.split(" ")[1]);
        requestAnimationFrame(() => setTimeout(() => waits.push(performance.now() - asked)));
    }).observe(headline, { characterData: true, subtree: true });
}"""
PLAY_AT = "(time) => { setTimeout(() => document.querySelector('button.play').click(), time - Date.now()); }"


def main() -> None:
    command = [sys.executable, "-m", "llmabm", "app", "--port", "0", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app, sync_playwright() as playwright:
        try:
            url = re.findall(r"http://[\d.:]+\d", app.stdout.readline() if app.stdout else "")[0]
            flags = ["--disable-background-networking"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            for visitors in 1, VISITORS:
                pages = [browser.new_page() for _ in range(visitors)]
                for number, page in enumerate(pages):
                    page.set_default_timeout(120_000)
                    page.goto(f"{url}/#debate?seed={number % 21}&conformity={1 + number // 21}")
                    page.wait_for_selector(".board img")
                    page.evaluate(TIMER)
                start = pages[0].evaluate("Date.now()") + 2000
                for page in pages:
                    page.evaluate(PLAY_AT, start)
                for page in pages:
                    page.wait_for_function(f"waits.length >= {ROUNDS}", polling=500)
                waits = [wait for page in pages for wait in page.evaluate("waits")]
                whole = sum(page.evaluate("rounds") == list(range(1, ROUNDS + 1)) for page in pages)
                print(f"{visitors} playing at once, each their own run: a step takes {median(waits):.0f} ms,", end=" ")
                print(f"and {max(waits):.0f} ms at worst. {whole} saw every round.")
                for page in pages:
                    page.close()
        finally:
            app.terminate()


if __name__ == "__main__":
    main()
