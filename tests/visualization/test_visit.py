"""What a visitor's actions do, and what they are then shown. None of it needs Solara."""

import shlex
import threading
from pathlib import Path

import pytest
from helpers import EXAMPLE, Fake, debate_scores, until
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_server import completion
from visiting import Visitor

from llmabm import InputError, LLMModel
from llmabm.batch import run
from llmabm.batch.plans.studies import load_study
from llmabm.views import Viewer
from llmabm.visualization import shelf
from llmabm.visualization.address import Address
from llmabm.visualization.lessons import lesson_of
from llmabm.visualization.options import AppOptions
from llmabm.visualization.screen import screen
from llmabm.visualization.setups import named
from llmabm.visualization.simulation import show_warnings_on_pages
from llmabm.visualization.visit import Visit


def test_a_forks_commands_give_its_data(cli, server):
    visitor = Visitor(named("debate", server.spec, {"rounds": 3, "n": 5}))
    visitor.does("seek", 1)
    visitor.does("fork")
    assert "n" not in [each["name"] for each in visitor.sets("bias", "-1", 1)["settings"]["sides"][1]]
    for line in visitor.does("seek", 3)["settings"]["command"].splitlines():
        assert cli(*shlex.split(line)[1:]).status == 0
    assert [visitor.table(f"{side}/agents.csv") for side in "ab"] == [
        Path(f"runs/{side}/agents.csv").read_bytes() for side in "ab"
    ]
    assert visitor.table("a/agents.csv") != visitor.table("b/agents.csv")


def test_a_live_fork_shares_its_parents_replies_even_if_the_server_never_repeats_itself():
    llm = Fake(lambda request: [-len(llm.requests) % 5 - 1, -3])
    visitor = Visitor(named(EXAMPLE, llm, {}))
    visitor.does("seek", 3)
    asked = len(llm.requests)
    visitor.does("fork")
    assert (len(llm.requests), visitor.table("a/agents.csv")) == (asked, visitor.table("b/agents.csv"))


def test_a_link_to_a_live_page_spends_nothing():
    visitor = Visitor(named(EXAMPLE, llm := Fake(), {}), "?_step=5&_try=0")
    assert (visitor.step, llm.requests, visitor.plays) == (0, [], 0)


def test_an_uncovered_setting_is_marked_before_play_and_each_way_on_works(server):
    site = AppOptions(llms=[server.spec]).site()
    for way in range(3):
        visitor = Visitor(site, "debate?bias=0.1")
        shown = visitor.sets("n", "12")
        assert [each["name"] for each in shown["settings"]["sides"][0] if each["mark"]] == ["n"]
        (problem,) = shown["status"]["problems"]
        visitor.does(problem["ways"][way]["do"], problem["ways"][way]["value"])
        shown = visitor.does("seek", 2)
        assert (shown["status"]["step"], visitor.kind) == (2, ["Recorded", "Rule-based", "Live"][way])
        assert ("bias=0.1" in shown["settings"]["command"], "n=12" in shown["settings"]["command"]) == (True, way > 0)


@pytest.mark.parametrize(
    "query",
    [
        "network=/etc/edges.csv",
        "models=hf:any",
        "llm=hf:any",
        "n=1000000",
        "bias=nan",
        "n=",
        "question=Why",
        "homophily=1",
    ],
)
def test_a_link_sets_only_what_a_control_offers(query):
    assert Visitor(address=f"debate?{query}").sides[0].run.changes == {}


@given(
    st.text(max_size=30),
    st.dictionaries(st.text("abn", min_size=1), st.text(max_size=9)),
    st.none() | st.integers(0, 99),
    st.lists(st.text(min_size=1, max_size=9), max_size=3).map(tuple),
)
def test_an_address_survives_being_written(text, values, fork, moves):
    address = Address("page", text, text, values, None if fork is None else values, fork, 3, text, fork, moves, "ab")
    assert Address.parse(f"#{address}") == address


ACTIONS = [name.removeprefix("do_") for name in vars(Visit) if name.startswith("do_") and name != "do_open"]
ANYTHING = st.recursive(
    st.none() | st.integers(-2, 30) | st.sampled_from(["", "n", "name", "7"]), lambda v: st.lists(v, max_size=3)
)
SET = st.fixed_dictionaries(
    {"name": st.sampled_from(["n", "agents", "x"]), "text": ANYTHING, "side": st.integers(0, 1)}
)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.none() | ANYTHING | SET), max_size=8))
def test_no_run_of_actions_breaks_the_page(actions):
    visitor = Visitor(address="games?agents=rule")
    for action in actions:
        assert visitor.does(*action)["status"]["step"] >= 0
    visitor.close()


def test_a_lattice_takes_the_nearest_square_and_chambers_stand_apart():
    assert len(Visitor(address="debate?network=lattice").sides[0].run.frames[0].agents) == 9
    dots = Visitor(address="debate?opposed=true&network=echo_chambers").does("poll")["boards"][0]["panels"][0]["dots"]
    assert {(x < 80, mark) for _, x, _, _, mark, *_ in dots} == {(True, "O"), (False, "I")}


def test_visitors_share_a_recorded_run_and_an_unwatched_one_is_let_go(monkeypatch):
    monkeypatch.setattr(shelf, "KEPT_UNWATCHED", 1)
    site = AppOptions().site()
    one, other = Visitor(site, "games?_step=4"), Visitor(site, "games")
    assert (one.sides[0].run is other.sides[0].run, one.step, other.step) == (True, 4, 0)
    for seed in "123":
        one.does("open", f"games?agents=rule&seed={seed}")
    assert (len(site.shelf._runs), other.does("seek", 10)["status"]["step"]) == (3, 10)


def test_actions_return_while_a_call_hangs_and_two_steps_never_overlap():
    entered, gate, inside = threading.Event(), threading.Event(), []

    def score(request):
        inside.append(threading.get_ident())
        entered.set()
        assert gate.wait(60)
        return [-1, -1]

    visitor = Visitor(named(EXAMPLE, Fake(score), {}))
    visitor.act({"do": "seek", "value": 5})
    assert entered.wait(60)
    visitor.act({"do": "set", "value": {"name": "n", "text": "6"}})
    until(lambda: "Waiting" in screen(visitor)["status"]["activity"])
    assert len(set(inside)) == 1
    gate.set()
    assert visitor.does("seek", 2)["status"]["step"] == 2


def test_the_news_exports_every_intervention_and_opens_the_survey_beside_its_control():
    visitor = Visitor(address="news?_step=3")
    calls = [each for each in visitor.does("inspect", [0, 1])["inspector"]["sections"] if each["kind"] == "call"]
    assert [call["title"].split()[2] for call in calls if call["open"]] == ["survey", "control"]
    tables = {visitor.table(f"{folder}model.csv") for folder in ("", "facts/", "devils_advocate/", "counterfactual/")}
    assert [len(each.splitlines()) for each in tables] == [22] * 4


def test_no_two_partisans_are_shown_with_one_name_and_their_warning_is_on_the_page():
    show_warnings_on_pages()
    visitor = Visitor(named("partisan", Fake(), {"repetitions": 2, "control": False, "prompts": {"names": "Sam"}}))
    names = [each.name for each in visitor.sides[0].run.frames[0].agents.values()]
    assert (len(set(names)), sum(name.startswith("Sam #") for name in names)) == (4, 2)
    assert "cannot tell them apart" in visitor.does("poll")["status"]["warnings"][0]


def test_one_cap_holds_for_a_whole_class(server):
    server.respond = lambda body: completion(body, "park", top={"park": -0.4, "library": -1.2})
    site = AppOptions(targets=[EXAMPLE], llms=[server.spec], max_calls=3, shared=True).site()
    shown = [Visitor(site, f"referendum?seed={seed}").does("seek", 5) for seed in range(5)]
    assert 0 < len(server.requests) <= 3
    assert "cap of 3 calls" in shown[-1]["status"]["problems"][0]["text"]


def test_a_model_of_ones_own_gets_a_lesson_from_its_docstring():
    class Market(LLMModel):
        """Do traders herd?

        They bid
        in turn.

        Args:
            **kwargs: Not for the page.
        """

    lesson = lesson_of(Market)
    assert (lesson.question, lesson.looking_at, len(lesson.experiments)) == ("Do traders herd?", "They bid in turn.", 3)
    assert lesson_of(load_study(EXAMPLE).model).controls["n"].label == "Number of agents"
    assert lesson_of(load_study(EXAMPLE.replace("referendum.py:Referendum", "trust.py:TrustGames")).model).paper == ""

    Path("lesson.toml").write_text('questoin = "?"')
    Market.viewer = classmethod(lambda cls: type("Own", (Viewer,), {"lesson_file": Path("lesson.toml").resolve()}))
    with pytest.raises(InputError, match=r"lesson\.toml: .*Did you mean 'question'"):
        lesson_of(Market)


def test_a_folder_of_spins_is_rule_based():
    run("debate", "runs/spins", agents="spin", rounds=1)
    run("debate", "runs/llm", llm=Fake(debate_scores), rounds=1, n=3)
    visitor = Visitor(address="open-a-folder")
    assert visitor.does("poll")["site"]["folders"] == [str(Path("runs/llm")), str(Path("runs/spins"))]
    assert visitor.does("folder", "runs/spins")["status"]["badges"] == ["Rule-based: no LLM"]


def test_a_folder_opens_on_a_run_and_its_command_replays_a_model_of_ones_own(cli):
    run(EXAMPLE, "my  run", llm=Fake(), steps=2)
    visitor = Visitor(AppOptions(targets=[EXAMPLE, "my  run"]).site(), "folders")
    shown = visitor.does("step")
    assert (shown["status"]["has_run"], shown["status"]["step"]) == (True, 1)
    assert cli(*shlex.split(shown["settings"]["command"])[1:]).status == 0
    report = visitor.does("source", shown["settings"]["report"])
    assert (report["boards"][0]["panels"][0]["title"], report["settings"]["command"]) == (
        "Findings",
        shown["settings"]["command"],
    )


def test_two_llms_are_compared_and_each_sides_command_gives_its_data(cli, server):
    server.respond = lambda body: completion(
        body, "park", top={"park": -0.01 - 9 * (body["model"] == "b"), "library": -4}
    )
    specs = [server.spec.replace("mock", name) for name in "ab"]
    visitor = Visitor(AppOptions(targets=[EXAMPLE], llms=specs).site(), "referendum")
    visitor.does("compare")
    visitor.sets("_source", "live-2", 1)
    shown = visitor.does("seek", 5)
    assert shown["status"]["badges"] == [board["name"] for board in shown["boards"]] == [f"Live: {x}" for x in specs]
    for line in shown["settings"]["command"].splitlines():
        assert cli(*shlex.split(line)[1:]).status == 0
    tables = [visitor.table(f"{side}/agents.csv") for side in "ab"]
    assert tables == [Path(f"runs/{side}/agents.csv").read_bytes() for side in "ab"]
    assert tables[0] != tables[1]


@pytest.mark.long
def test_a_model_in_mesas_style_ends_where_its_control_and_its_command_say():
    visitor = Visitor(named(EXAMPLE.replace("referendum.py:Referendum", "schelling.py:Schelling"), Fake(), {}))
    assert (visitor.does("seek", 50)["status"]["step"], visitor.sides[0].settled.shown["steps"]) == (10, 10)
