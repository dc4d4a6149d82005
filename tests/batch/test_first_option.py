"""Answers that follow an option's place in the list."""

import re

import pytest
from helpers import Fake, outputs

from llmabm import LLMAgent, LLMModel
from llmabm.batch import replay, run
from llmabm.llm import Budget

pytestmark = pytest.mark.usefixtures("quick_reports")

TOPICS = ["price", "taste", "health"]


class Coding(LLMModel):
    def __init__(self, how: str = "plain", steps: int = 1, rng=None):
        super().__init__(rng=rng)
        self.how = {} if how == "plain" else {how: True}

    def step(self):
        asked = (LLMAgent(self).choose(f"Answer {n} is about?", TOPICS, purpose="code", **self.how) for n in range(20))
        self.think_together(asked)


def llm_that_prefers(favourite):
    """It goes by the prompt alone, as a real one must."""

    def best(request):
        listed = re.findall("|".join(TOPICS), request.messages[-1].content)
        return favourite if favourite in listed else listed[0]

    return Fake(lambda request: [-0.1 if each == best(request) else -3.5 for each in request.options], best)


@pytest.mark.parametrize("how", ["plain", "shuffle", "sampled"])
def test_answers_that_follow_the_place_are_said_to_and_replay(how):
    folder = run(Coding, "out", llm=(llm := llm_that_prefers("the first")), how=how)
    (caution,) = folder.summary["cautions"]
    assert re.search("'code' questions among health, price, taste.*follow an option's place.*balance=True", caution)
    assert 20 < len(llm.requests) == folder.manifest["usage"]["calls"] <= 28
    assert len(folder.calls) == 20
    assert outputs(replay("out", "again", model=Coding).path) == outputs(folder.path)


@pytest.mark.parametrize(
    ("favourite", "how", "calls"), [("price", "plain", 27), ("health", "plain", 20), ("the first", "balance", 60)]
)
def test_a_liking_for_what_the_first_says_is_not_and_nor_is_a_balanced_question(favourite, how, calls):
    folder = run(Coding, "out", llm=llm_that_prefers(favourite), how=how)
    assert (folder.summary["cautions"], folder.manifest["usage"]["calls"]) == ([], calls)


def test_it_is_caught_in_a_translated_line_too():
    prompts = {"llmabm_options": "只答{options}之一。", "llmabm_comma": "、"}
    folder = run(Coding, "out", llm=llm_that_prefers("the first"), prompts=prompts)
    assert "follow an option's place" in folder.summary["cautions"][0]


def test_a_cap_holds_and_the_run_still_finishes():
    folder = run(Coding, "out", llm=llm_that_prefers("price"), budget=Budget(max_calls=20))
    assert folder.manifest["usage"]["calls"] == 20
    assert "could not be asked in another order" in folder.summary["cautions"][0]
