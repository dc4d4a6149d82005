"""A run's result is the state in which it ended."""

from pathlib import Path

import pytest

from llmabm import UsageError
from llmabm.batch import run
from llmabm.user_code.importing import import_file

pytestmark = pytest.mark.usefixtures("quick_reports")

MODEL = """
import mesa
from llmabm import LLMAgent, LLMModel

class Counter(LLMModel):
    def __init__(self, rng=None):
        super().__init__(rng=rng)
        self.count, self.agent = START, LLMAgent(self)
        self.agent.age = 0
        reporters = {"count": "count", "noise": lambda model: model.random.random()}
        self.datacollector = mesa.DataCollector(reporters, {"age": "age"})

    def record(self):
        self.datacollector.collect(self)

    def step(self):
        STEP
"""
COLLECT = "self.datacollector.collect(self)"


def counter(start, *lines):
    Path("counter.py").write_text(MODEL.replace("START", str(start)).replace("STEP", "\n        ".join(lines)))
    return "counter.py:Counter"


@pytest.mark.parametrize(
    ("start", "lines", "name"),
    [
        (0, [COLLECT, "self.count += 1"], "count"),
        (3, [COLLECT, "self.count -= 1"], "count"),
        (0, ["self.record()", "self.count = self.count + 1"], "count"),
        (0, ["self.count += 1", COLLECT, "self.agent.age += 1"], "the agents' age"),
    ],
)
def test_a_step_that_goes_on_after_collecting_is_refused(start, lines, name):
    with pytest.raises(UsageError, match=f"changes {name} after it has collected"):
        run(counter(start, *lines), "out", steps=3)
    assert not Path("out/summary.json").exists()
    model = import_file("counter.py").Counter(steps=3)
    model.run_model()
    with pytest.raises(UsageError, match="after it has collected"):
        model.summary()


@pytest.mark.parametrize(
    ("lines", "result"),
    [
        (["self.count += 1", COLLECT], 3),
        (["self.count += 1", "self.record()"], 3),
        (["self.count += 5", COLLECT, "self.count = 0"], 5),
        (["self.count += 1", COLLECT, "if self.count == 2:", "    self.running = False"], 2),
        ([COLLECT, "self.count += 1", "if self.finished:", f"    {COLLECT}"], 3),
    ],
)
def test_one_that_only_resets_a_counter_or_stops_is_not(lines, result):
    assert run(counter(0, *lines), "out", steps=3).summary["numbers"]["count"] == result
