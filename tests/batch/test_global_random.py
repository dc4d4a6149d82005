"""Models that draw from the global generators, as many ported ones do."""

import functools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import Fake, outputs, until
from own_project import MINE, POLL

from llmabm import LLMAgent, LLMModel
from llmabm.batch import open_run, restore, run

pytestmark = pytest.mark.usefixtures("quick_reports")


@pytest.fixture
def drawing(lab):
    """The back end draws too, and is not called in a replay."""
    lab.edit("lab/poll.py", "import sys", "import random, sys\nimport numpy as np")
    lab.edit("lab/poll.py", "self.score = 0", "self.score = random.gauss(0, 1) + np.random.normal()")
    lab.edit("lab/poll.py", 'self.score = votes.count("yes")', "self.score = random.gauss(0, 1) + np.random.normal()")
    lab.edit(
        "lab/poll.py", "        self.add_row", "        time.sleep(0.05)\n        self.add_row"
    )  # For other threads.
    lab.edit("lab/poll.py", "import random", "import time, random")
    lab.edit("lab/mine.py", "LEAN = 0.0", "import random\nimport numpy as np\nLEAN = 0.0")
    lab.edit("lab/mine.py", "- LEAN", "- 0 * random.random() * np.random.normal()")
    return lab


@pytest.mark.parametrize("workers", [[], pytest.param(["--workers", 2], marks=pytest.mark.cluster)])
@pytest.mark.long
def test_they_resume_extend_and_replay(drawing, workers):
    assert drawing.sweep("--max-calls", 13, runs=2).status == 3
    assert drawing.sweep(*workers, runs=2).status == drawing.sweep(runs=2, out="fresh").status == 0
    assert outputs(Path("out")) == outputs(Path("fresh"))
    assert drawing.sweep(*workers, runs=4).status == drawing.replay().status == drawing.fork().status == 0
    results = open_run("out").results
    assert results.groupby("seed")["score"].nunique().max() == 1
    assert results["score"].nunique() == 4
    assert restore("out", run=1, model=POLL).score == pytest.approx(results["score"][1])


def test_the_programs_own_streams_carry_on_as_if_nothing_had_run(drawing):
    def draws(between):
        random.seed(5), np.random.seed(5)
        between()
        return random.random(), np.random.random()

    drawing.edit("lab/mine.py", "- 0 * random.random() * np.random.normal()", "")
    assert draws(lambda: run(POLL, "out", llm=MINE)) == draws(lambda: None)


def test_they_are_not_the_models_own_streams(drawing):
    drawing.edit("lab/poll.py", "random.gauss(0, 1) + np.random.normal()", "random.random() - self.random.random()")
    assert run(POLL, "out", llm=MINE).model["score"].all()


def test_runs_in_threads_do_not_draw_from_each_others(drawing):
    drawing.edit("lab/mine.py", "- 0 * random.random() * np.random.normal()", "- (time.sleep(0.002) or 0)")
    drawing.edit("lab/mine.py", "import random", "import time")

    def scores(seed, name):
        return list(run(POLL, f"{name}{seed}", llm=MINE, seed=seed, steps=5).model["score"])

    alone = [scores(seed, "alone") for seed in range(3)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(scores, range(3), ["together"] * 3)) == alone


def test_runs_in_threads_do_not_wait_for_each_other_for_good():
    """On Python 3.11, a cached property has one lock for all instances."""

    class Loader(LLMModel):
        def __init__(self, steps=1, rng=None):
            super().__init__(rng=rng)
            self.think_together([LLMAgent(self).choose(self.question, ["yes", "no"])])

        @functools.cached_property
        def question(self):
            return self.load("question.txt", lambda path: time.sleep(0.02) or path.read_text())

    Path("question.txt").write_text("Well?")
    done = []
    threads = [
        threading.Thread(target=lambda n=n: done.append(run(Loader, f"out{n}", llm=Fake())), daemon=True)
        for n in range(4)
    ]
    for thread in threads:
        thread.start()
    until(lambda: len(done) == 4)
