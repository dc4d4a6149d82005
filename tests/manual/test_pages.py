"""Every command and block of code in the README, the tutorials and the guides runs as it is written."""

import random
import re
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from helpers import ROOT, Fake, outputs
from mock_server import completion
from opinions import counts
from pages import Reader
from qualtrics import block, choices, qsf, question, randomiser
from referees import Literal
from scipy.special import log_softmax
from surveys import scripted

from llmabm.batch import claims, open_run
from llmabm.llm import Embedding, Scores, dry_run, spec

pytestmark = pytest.mark.usefixtures("quick_reports")
NAVIGATION = re.search(r"- Home:.*- Studies:", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"), re.DOTALL)[0]
PAGES = ["README.md", *(f"docs/{name}" for name in re.findall(r" ([\w-]+\.md)", NAVIGATION))]
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e-\d+)?")


class StandIn(Fake):
    """It answers any question, always in the same way."""

    def __init__(self, name):
        super().__init__(self.noise, dry_run._text, name=f"hf:{name}", fixed=True)

    @staticmethod
    def noise(request):
        return log_softmax([random.Random(f"{request.messages}{option}").random() for option in request.options])

    def embed(self, requests):
        return [Embedding((1, len(each.text))) for each in requests]

    def entail(self, requests):
        return [Scores(tuple(log_softmax([2, 0, 0]))) for _ in requests]


def a_qualtrics_survey():
    often = question("Q5", Choices=choices("Daily", "Weekly", "Monthly"))
    arms = randomiser(1, block("a", question("Q4")), block("b", question("Q7")))
    Path(qsf(arms, block("c", often))).rename("survey.qsf")


def code_the_sheet():
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(human_code=["cost", "environment", "none"]).to_csv("sheet.csv", index=False)


@pytest.fixture
def follow(cli, monkeypatch, server):
    """No LLM is downloaded, every server is the mock, and the app stops just before it would listen."""
    server.respond = lambda body: completion(body, "O", top={"O": -0.5, "I": -1.5, "Yes": -3, "No": -4})
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OLLAMA_HOST", server.url.removesuffix("/v1"))
    replaced = {"https://gpu.example.edu/v1": server.url, "calibrated:us-opinion": "hf:calibrated"}
    before = {
        "app": lambda: monkeypatch.setattr("llmabm.visualization.server.serve", lambda *_, **__: None),
        "calibrate": lambda: counts().to_csv("opinions.csv", index=False),
        "code-check": code_the_sheet,
    }

    def with_llm(page, llm=StandIn):
        if llm:
            monkeypatch.setattr(spec, "LocalLLM", lambda name, **_: llm(name))
        a_qualtrics_survey()
        return Reader(cli, monkeypatch, replaced, before).follow(page)

    return with_llm


@pytest.mark.long
@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_and_prints_the_columns_that_it_shows(page, follow):
    for shown, printed in follow(page).shown:
        assert shown.splitlines()[0].split() in [line.split() for line in printed.splitlines()]


@pytest.mark.local
@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/pilot.md"])
def test_with_its_own_llm_it_prints_what_it_shows(page, follow):
    """Another processor's scores differ in their last digits, which can change a few draws."""
    ((shown, printed),) = follow(page, llm=None).shown
    table, found = shown.partition("\n\n")[0].strip("\n"), printed.partition("\n\n")[0]
    assert NUMBER.sub("", table).split() == NUMBER.sub("", found).split()
    expected, got = ([float(each) for each in NUMBER.findall(text)] for text in (table, found))
    assert got == pytest.approx(expected, rel=0.1, abs=0.02)


@pytest.mark.long
def test_the_first_model_finds_diners_who_follow_their_friends(follow):
    def follower(request):
        return log_softmax([2.0 * request.messages[-1].content.count(dish) for dish in request.options])

    follow("docs/tutorial.md", lambda name: Fake(follower, name=f"hf:{name}", fixed=True))
    assert [each.verdict for each in claims("runs/lunch")] == ["holds", "fails"]
    assert outputs(Path("runs/again")) == outputs(Path("runs/lunch"))
    assert "never" in open_run("runs/contrary").manifest["prompts"]["persona"]


def test_the_first_survey_finds_a_planted_effect(follow):
    llm = scripted(lambda seen, asked, option: 40 * ((option == "yes") == ("air" in asked)))
    ((_, printed),) = follow("docs/pilot.md", lambda _: llm).shown
    assert printed.splitlines()[1].split()[:6] == ["support=yes", "benefit", "vs", "cost", "20", "1.00"]
    answers, about = pyreadstat.read_sav("responses.sav", apply_value_formats=True)
    assert answers["arm"].value_counts().to_dict() == {"cost": 20, "benefit": 20}
    assert list(answers["support"]) == list(pd.read_csv("runs/buses/responses.csv")["support"])
    assert about.column_names_to_labels["why"] == "You answered [support]. What is your main reason?"


@pytest.mark.long
def test_the_guides_questionnaire_asks_every_kind_of_question(follow):
    follow("docs/questionnaire.md", lambda name: Fake(StandIn.noise, lambda request: "30", name=f"hf:{name}"))
    asked = open_run("runs/travel").table("responses").dropna(axis="columns", how="all")
    assert set(asked) >= {"mode", "safe", "rate_bus", "rate_train", "used", "needs", "spent", "why", "arm"}


@pytest.mark.local
def test_a_result_on_a_real_llm_is_checked_bundled_and_replayed(follow):
    follow("docs/experiments.md", llm=None)
    assert outputs(Path("runs/reviewed")) == outputs(Path("runs/heat"))
    assert open_run("runs/reviewed").summary["probes"]


def last(folder, column):
    return open_run(folder).agents.groupby("name")[column].last().to_dict()


def test_in_the_first_scenario_pies_can_be_bought_once_the_action_is_added(follow):
    follow("docs/first-scenario.md", lambda _: Literal({"Ann": ["I give Bo 1 coin."], "Bo": ["I buy 1 pie."]}))
    assert last("runs/fair", "coins") == {"Ann": 8, "Bo": 6}
    assert last("runs/pies", "coins") == {"Ann": 8, "Bo": 2}


def test_the_orchard_keeps_what_nobody_gathers(follow):
    follow("docs/scenario.md", lambda _: Literal({"Ann": ["I gather 2 apples."]}))
    assert open_run("runs/orchard").results.groupby("harvest")["left"].mean().to_dict() == {10: 11, 40: 41}


def test_the_game_master_moves_the_coins(follow):
    follow("docs/game-master.md", lambda _: Literal({"Ann": ["I give Bo three of my coins."]}))
    assert last("runs/fair", "coins") == {"Ann": 4, "Bo": 16, "Cy": 10}


def test_the_ported_economy_keeps_its_coins(follow):
    follow("docs/porting.md")
    agents = open_run("runs/gifts").agents
    assert set(agents.groupby(["run", "step"])["coins"].sum()) == {8, 16}
    assert agents["coins"].nunique() > 1
