"""Places where a page could stick, lose a setting or spend unasked."""

import json
import threading
import time
from dataclasses import replace

import mesa
import pytest
from helpers import EXAMPLE, Fake, debate_scores, until
from partisans import scripted
from visiting import Visitor

from llmabm import BackendError, LLMAgent, LLMModel, Parameters
from llmabm.views import Chart, Slider, View, Viewer
from llmabm.visualization.options import AppOptions
from llmabm.visualization.screen import screen
from llmabm.visualization.setups import named
from llmabm.visualization.site import Site
from llmabm.visualization.visit import Visit


class Bare(LLMModel):
    class Params(Parameters):
        steps: int = 3

    def step(self):
        LLMAgent(self)


def control(shown, name):
    return next(each for each in shown["settings"]["sides"][0] if each["name"] == name)


def test_a_slider_keeps_its_range_so_every_value_on_it_is_taken():
    visitor = Visitor(named(Bare, Fake(), {}))
    high = control(visitor.does("poll"), "steps")["high"]
    for value in high, 1:
        slider = control(visitor.sets("steps", str(value)), "steps")
        assert (slider["high"], slider["value"], slider["mark"]) == (high, str(value), "")


@pytest.mark.parametrize(("chosen", "met"), [("llm", "rule"), ("selfish", "selfish")])
def test_a_seat_on_a_recording_meets_the_rule_based_players_that_were_chosen(chosen, met):
    assert Visitor(address=f"games?seat=true&agents={chosen}").sides[0].run.changes["agents"] == met


@pytest.mark.parametrize("query", ["b.seat=true", "seat=true&_compare=1"])
def test_a_seat_in_a_comparison_has_a_way_on(query):
    visitor = Visitor(address=f"games?agents=rule&{query}")
    shown = visitor.does("poll")
    ((way,),) = (each["ways"] for each in shown["status"]["problems"])
    assert (shown["settings"]["may_compare"], shown["status"]["move"]) == (True, None)
    assert not visitor.does(way["do"])["status"]["problems"]


def test_going_back_from_a_live_run_that_failed_later_leaves_its_settings():
    def score(request):
        raise BackendError("No.")

    visitor = Visitor(named(EXAMPLE, Fake(score), {}), "?n=6")
    assert visitor.does("step")["status"]["problems"]
    assert not visitor.does("back")["status"]["problems"]


def test_a_change_to_a_live_fork_runs_no_further_than_its_parent_has():
    visitor = Visitor(named(EXAMPLE, llm := Fake(), {}), "?_fork=4")
    assert (visitor.sets("temperature", "2", 1)["status"]["step"], llm.requests) == (0, [])


def test_a_live_pages_card_starts_no_experiment(server):
    cards = screen(Visit(AppOptions(targets=[EXAMPLE], llms=[server.spec]).site()))["site"]["pages"]
    assert [bool(card["first"]) for card in cards[:2]] == [False, True]


def test_an_experiment_that_names_a_recording_is_not_run_on_a_live_model():
    live = named("partisan", scripted(), {"repetitions": 1, "control": False})
    visitor = Visitor(Site({"Partisan": [live, named("echo-chambers", None, {})]}), "partisan")
    visitor.does("experiment", 2)
    assert visitor.kind == "Recorded"
    alone = Visitor(live)
    assert ("echo-chambers" in alone.does("experiment", 2)["status"]["notice"], alone.plays) == (True, 0)


def test_a_dashboard_starts_where_its_lesson_says():
    assert (
        named("debate-135M", None, {}).start["start"] == named("debate", Fake(debate_scores), {}).start["start"] == 0.5
    )


def test_the_page_asks_again_if_a_run_stops_short_just_after_an_action():
    visitor = Visitor(named(Bare, Fake(), {}))
    visitor.address.step = 9
    assert screen(visitor)["status"]["busy"]
    assert not visitor.does("poll")["status"]["busy"]


def test_a_run_that_is_closed_during_a_step_is_let_go():
    entered, gate = threading.Event(), threading.Event()

    class Slow(Bare):
        def step(self):
            entered.set()
            assert gate.wait(60)
            LLMAgent(self)

    visitor = Visitor(replace(named(Slow, Fake(), {}), probed_on=None))
    (side,) = visitor.sides
    visitor.act({"do": "step"})
    assert entered.wait(60)
    visitor.close()
    gate.set()
    until(lambda: not side.run.working)
    assert not any(isinstance(model, Slow) for model in getattr(mesa.Agent, "_ids", {}))


def test_a_viewer_with_a_broken_chart_and_no_temperature_keeps_its_page(caplog):
    page = pytest.importorskip("llmabm.visualization.page")

    class Own(Viewer):
        @classmethod
        def controls(cls, params):
            return {"steps": Slider(1, 5, 1)}

        def view(self):
            return View("Now", [Chart("Broken", lambda: int("/home/ann/lab/data.csv"))])

    class Shown(Bare):
        viewer = classmethod(lambda cls: Own)

    setup = named(Shown, Fake(), {})
    assert [each.title for each in setup.lesson.experiments] == ["Run it", "Was it luck?"]
    widget = page.PageWidget(Site({"model": [setup]}, shared=True, embedded=True))
    until(lambda: widget.vue_act([{"do": "open", "value": "", "id": time.time()}]) or "not be" in widget.boards_json)
    widget.vue_act([{"do": "download", "value": "figures", "id": 7}])
    status = json.loads(widget.status_json)
    assert (status["answers"], status["notice"][:31]) == (7, "The figures could not be saved.")
    assert ("/home/ann" in widget.boards_json + widget.status_json, caplog.text.count("/home/ann") > 1) == (False, True)
    widget.close()


def test_an_experiment_about_one_moment_of_a_recording_goes_to_that_recording(server):
    visitor = Visitor(AppOptions(llms=[server.spec]).site(), "survey?_source=live-1")
    status = visitor.does("experiment", 0)["status"]
    assert (visitor.kind, status["step"], server.requests) == ("Recorded", 3, [])
