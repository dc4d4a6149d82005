"""What a page shows is what it seems to be."""

import contextlib
import io
import math
from dataclasses import replace
from pathlib import Path

import mesa
import pandas as pd
import pytest
from helpers import EXAMPLE, Fake, debate_scores
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field
from townsfolk import Words, townsfolk
from visiting import Visitor, usual_site

from llmabm import InputError, LLMAgent, LLMModel, MoveNeeded, Parameters, networks
from llmabm.batch import recording
from llmabm.llm import on_miss
from llmabm.llm.dry_run import dry_run_session
from llmabm.views import Dot, Slider, Viewer, spread_out
from llmabm.visualization.controls import settle
from llmabm.visualization.exports import export
from llmabm.visualization.setups import named


def draws(visitor, agent):
    return [each for each in visitor.does("inspect", [0, agent])["inspector"]["sections"] if each["kind"] == "draw"]


def test_the_inspectors_odds_have_the_push_the_weight_of_peers_and_the_temperature():
    settings = {"n": 2, "start": 1, "conformity": 2, "bias": -1, "temperature": 0.5}
    visitor = Visitor(named("debate", Fake(debate_scores), settings))
    visitor.does("seek", 1)
    (draw,) = draws(visitor, 1)
    log_odds = (0.7 + 2 * (0.5 - 0.7) - 1) / 0.5  # Alone, the LLM's are 0.7, and after one O they are 0.5.
    assert dict(draw["odds"])["O"] == pytest.approx(1 / (1 + math.exp(-log_odds)))
    assert visitor.on_screen()[0][2].panels[0].dots[0].mark in draw["title"][-2]


def test_the_odds_of_a_survey_and_a_questionnaire_are_those_of_their_tables():
    for page in "survey", "questionnaire":
        visitor = Visitor(address=f"{page}?_step=1")
        chances = pd.read_json(io.BytesIO(visitor.table("answers.jsonl")), lines=True, precise_float=True)["chances"][0]
        shown = [[chance for _, chance in draw["odds"]] for draw in draws(visitor, 1)]
        assert pytest.approx(list(chances.values() if page == "questionnaire" else chances)) in shown


@pytest.mark.parametrize("chances", [{}, {"a": 0}, {"a": -1, "b": 2}, {"a": math.nan}])
def test_chances_that_are_none_are_refused(chances):
    with pytest.raises(InputError, match="Cannot draw"):
        LLMAgent(LLMModel(llm=Fake())).draw_by_chances(chances)


class Town(LLMModel):
    class Params(Parameters):
        steps: int = 2
        first: int = 0
        by_number: bool = False

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        for number in range(self.params.first, self.params.first + 3):
            LLMAgent(self).vote = number if self.params.by_number else "abcdefghijklm"[number]
        self.datacollector = mesa.DataCollector({"size": lambda model: 10**model.params.first}, {"vote": "vote"})
        self.datacollector.collect(self)

    def step(self):
        self.datacollector.collect(self)


@pytest.mark.parametrize("by_number", ["false", "true"])
def test_side_by_side_a_colour_and_a_height_mean_the_same(by_number):
    visitor = Visitor(named(Town, Fake(), {}), f"?b.first=1&by_number={by_number}")
    (scene, chart), (other_scene, other_chart) = (board["panels"] for board in visitor.does("step")["boards"])
    pairs = {(mark, color) for _, _, _, color, mark, *_ in scene["dots"] + other_scene["dots"]}
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == 4
    assert chart["y"] == other_chart["y"]
    assert 0 < chart["curves"][0]["y"][0] < 0.2 < 0.8 < other_chart["curves"][0]["y"][0] < 1


def test_the_surveys_banner_and_its_exported_figures_are_of_the_chosen_question():
    model = recording("survey").model()
    model.run_model()
    visitor = Visitor(address="survey?_step=3")
    banners = {name: visitor.does("show", name)["boards"][0]["shows"] for name in model.questions}
    assert all(name in banner for name, banner in banners.items())
    assert ["average answer: fails" in banner for banner in banners.values()].count(True) == 1  # As in the report.
    assert "differ" not in banners["vote"]
    files = visitor.files("figures")
    assert export(visitor, "figures")[0] == "figures-vote.zip"
    assert all("Question: vote" in files.read(name).decode() for name in files.namelist())


def test_a_live_towns_early_data_say_how_far_they_go_and_its_memories_have_their_day(monkeypatch):
    monkeypatch.setattr(on_miss, "from_spec", lambda *_: Words())
    visitor = Visitor(named("town", townsfolk(), {"n": 4, "hours": 3, "embedder": "words", "checker": "words"}))
    visitor.does("seek", 4)
    assert export(visitor, "data")[0] == "data-up-to-step-4.zip"
    assert all(each.file_size for each in visitor.files("data").infolist())
    lists = {each["title"]: each["rows"] for each in visitor.does("inspect", [0, 1])["inspector"]["lists"]}
    assert lists["Memories"][0][0].startswith("Monday ")


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=12))
def test_dots_that_are_spread_out_never_cover_each_other(spots):
    dots = spread_out([Dot(number, x, y, "") for number, (x, y) in enumerate(spots)], 1, 10)
    assert all(math.dist(one[1:3], other[1:3]) > 1.99 for one in dots for other in dots if one is not other)
    assert [dot[1:3] for dot in dots[:1]] == spots[:1]


class Fragile(LLMModel):
    class Params(Parameters):
        steps: int = 2
        n: int = 8
        share: float = 0.5
        has_money: bool = True

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.connect(networks.small_world(self.params.n, 4), [LLMAgent(self) for _ in range(self.params.n)])

    def step(self):
        self.price = 1 / self.params.has_money
        while self.params.share > 0.9:
            self.random.randrange(9)


@pytest.mark.long
def test_a_control_of_ones_own_model_offers_no_value_that_crashes_or_hangs_it_and_no_llm_is_asked():
    controls = settle(named(Fragile, llm := Fake(), {}), {}).controls
    assert (controls["n"], controls["share"], controls["has_money"]) == (Slider(5, 32, 1), Slider(0, 0.9, 0.1), [True])
    assert settle(named(EXAMPLE, llm, {}), {}).controls["n"].low > 0
    assert not llm.requests


def ends_of(control):
    return control[:2] if isinstance(control, Slider) else control if isinstance(control, list) else []


@pytest.mark.filterwarnings("ignore::llmabm.LLMWarning")
@pytest.mark.parametrize("setup", [own[-1] for own in usual_site().pages.values()], ids=lambda setup: setup.name)
def test_no_study_crashes_at_the_end_of_a_slider_under_any_choice(setup):
    setup, tried = replace(setup, kind="Live"), []
    choices = [(name, value) for name, own in setup.controls.items() if isinstance(own, list) for value in own]
    for choice in [{}, *({name: str(value).replace("True", "true")} for name, value in choices)]:
        for name, control in settle(setup, choice).controls.items():
            for value in ends_of(control)[: 1 if setup.name in ("town", "survey", "news") else None]:
                changes = settle(setup, choice | {name: str(value).replace("True", "true")}).changes
                if changes not in tried and name not in ("seed", "temperature"):
                    tried.append(changes)
                    with contextlib.suppress(MoveNeeded), dry_run_session() as session:
                        model = setup.study.model(session=session, **{**setup.settings, **changes})
                        viewer = model.viewer()(model, lambda *_, **__: None, True)
                        model.step()
                        viewer.view()
    assert len(tried) > 1


def test_a_slider_has_its_fields_bounds_unless_they_are_far_apart():
    class Params(Parameters):
        chance: float = Field(0.1, ge=0, le=1)
        doubt: float = Field(0.0, ge=-3, le=3)
        n: int = Field(10, ge=2, le=100_000)

    assert [each[:2] for each in Viewer.controls(Params()).values()][1:] == [(0, 1), (-3, 3), (2, 40)]


@pytest.mark.filterwarnings("ignore::llmabm.LLMWarning")
def test_a_questionnaire_of_ones_own_has_a_page_whatever_its_kinds_of_question():
    Path("own.toml").write_text(
        '[[questions]]\nid = "pet"\ntext = "Which?"\noptions = ["cat", "dog", "fish"]\n'
        '[[questions]]\nid = "why"\ntext = "Why?"\n'
    )
    shown = Visitor(named("questionnaire", Fake(), {"questions": "own.toml", "n": 3})).does("step")
    assert shown["status"]["variants"] == ["pet=cat", "pet=dog", "pet=fish"]
    assert [line[1:] for line in shown["boards"][0]["panels"][1]["lines"]] == [["pet", "Which?"], ["why", "Why?"]]
