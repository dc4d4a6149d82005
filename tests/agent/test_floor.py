"""Scores are used only where the options hold enough of the LLM's probability."""

import inspect
import math
from datetime import datetime

import mesa
import pytest
from helpers import Fake, ask, outputs

from llmabm import InputError, LLMAgent, LLMModel, MissingAnswer, or_missing
from llmabm.batch import replay, run
from llmabm.cognition import Mind
from llmabm.llm import Backend, Scores, Session, records
from llmabm.models.debate import Debate
from llmabm.models.town import Town


def tail(reply="b", mass=0.03, name="fake"):
    """Nearly all of ``mass`` is on the first option, and what it writes is another."""

    def score(request):
        return [math.log(mass) - 30 * bool(place) for place in range(len(request.options))]

    return Fake(score, lambda request: reply, name)


class OnlyScores(Backend):
    def score(self, requests):
        return [Scores((math.log(0.01), math.log(0.02))) for _ in requests]


def outcomes(session):
    return [call["outcome"] for call in records.calls(session.store)]


def go():
    """Leave."""


def stay():
    """Remain."""


async def acted(agent, **how):
    return (await agent.act("Now?", [go, stay], **how)).name


@pytest.mark.parametrize(
    ("question", "scored", "written"),
    [
        (lambda agent, **how: agent.choose("Which?", ["a", "b"], **how), "a", "b"),
        (lambda agent, **how: agent.rate("How much?", 1, 5, **how), 1, 4),
        (acted, "go", "stay"),
    ],
)
def test_under_the_floor_a_decision_is_written_unless_it_sets_its_own(question, scored, written):
    session = Session()
    assert ask(tail(str(written), 0.099), question, session=session) == [written]
    assert outcomes(session) == ["under floor", "sampled"]
    assert ask(tail(str(written), 0.101), question) == [scored]
    assert ask(tail(str(written), 0.03), lambda agent: question(agent, min_mass=0.02)) == [scored]
    assert ask(tail(str(written), 0.4), lambda agent: question(agent, min_mass=0.5)) == [written]


@pytest.mark.parametrize("balance", [False, True])
def test_under_the_floor_there_are_no_scores(balance):
    assert ask(tail(), lambda agent: agent.score("Which?", ["a", "b"], balance=balance)) == [None]
    (scores,) = ask(tail(), lambda agent: agent.score("Which?", ["a", "b"], balance=balance, min_mass=0))
    assert scores.keys() == {"a", "b"}


def test_one_order_under_the_floor_spoils_a_balanced_choice():
    def score(request):
        return [
            math.log({"a": 0.9, "b": 1e-9}[each] / (1 if request.options[0] == "a" else 20)) for each in request.options
        ]

    assert ask(Fake(score, lambda request: "b"), lambda agent: agent.choose("?", ["a", "b"], balance=True)) == ["b"]


@pytest.mark.parametrize(
    ("llm", "how", "then"),
    [
        (tail("Once upon a time"), {}, "could not be read"),
        (tail(), {"bias": {"a": 1}}, "A bias cannot"),
        (OnlyScores(), {}, "cannot write"),
    ],
)
def test_with_no_other_way_to_ask_the_answer_is_missing(llm, how, then):
    session = Session()
    with pytest.raises(MissingAnswer, match=rf"only 3\.0% .* floor is 10%.*{then}.*min_mass"):
        ask(llm, lambda agent: agent.choose("Which?", ["a", "b"], **how), session=session)
    (used,) = records.provenance(session.store)
    assert (used["missing"], used["answered"]) == (1, 0)


def test_sampling_on_a_back_end_that_cannot_write_is_a_mistake():
    with pytest.raises(InputError, match="OnlyScores cannot write text"):
        ask(OnlyScores(), lambda agent: or_missing(agent.choose("Which?", ["a", "b"], sampled=True)))


def test_scores_far_above_any_log_probability_are_drawn_from():
    assert ask(Fake(lambda request: [900.0, 1000.0]), lambda agent: agent.choose("Which?", ["a", "b"])) == ["b"]


@pytest.mark.parametrize("floor", [-0.1, 10, math.nan])
def test_a_floor_is_a_share(floor):
    with pytest.raises(InputError, match="min_mass"):
        ask(tail(), lambda agent: agent.choose("Which?", ["a", "b"], min_mass=floor))


@pytest.mark.parametrize(("how", "expected"), [({}, "No"), ({"min_mass": 0.01}, "Yes")])
def test_a_mind_has_the_usual_floor_unless_it_is_given_another(how, expected):
    def answer(agent):
        return Mind(agent, amnesia=True, **how).answer("Well?", datetime(2025, 6, 2), ["Yes", "No"])

    assert ask(tail("No"), answer) == [expected]


class Voter(LLMAgent):
    async def vote(self):
        self.usual = await or_missing(self.choose("Which?", ["a", "b"]))
        self.lenient = await self.choose("And now?", ["a", "b"], min_mass=0.01)


class Vote(LLMModel):
    def __init__(self, steps: int = 1, rng=None):
        super().__init__(rng=rng)
        Voter.create_agents(self, 3)
        self.datacollector = mesa.DataCollector({}, {"usual": "usual", "lenient": "lenient"})

    def step(self):
        self.think(self.agents, "vote")
        self.datacollector.collect(self)


@pytest.mark.parametrize(("llm", "usual", "missing"), [(tail(), "b", 0), (OnlyScores(), None, 3)])
def test_the_report_counts_both_kinds_and_the_run_replays(llm, usual, missing, quick_reports):
    folder = run(Vote, "out", llm=llm)
    assert list(folder.agents["usual"].dropna()) == [usual] * (3 - missing)
    (used,) = folder.manifest["models"]
    assert [used[count] for count in ("scored", "under_floor", "low_mass", "missing")] == [6, 3, 3, missing]
    assert used["answered"] == 6 - missing
    cautions = " ".join(folder.summary["cautions"])
    assert "In 3 of 6 scored questions" in cautions
    assert "were not used" in cautions
    assert "a lower min_mass" in cautions
    assert outputs(replay("out", "again", model=Vote).path) == outputs(folder.path)


@pytest.mark.parametrize("study", [Debate, Town])
def test_a_study_with_a_floor_of_its_own_begins_at_the_usual_one(study):
    assert study.Params().min_mass == inspect.signature(LLMAgent.choose).parameters["min_mass"].default
