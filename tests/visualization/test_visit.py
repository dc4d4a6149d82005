"""What a visitor's actions do, and what they are then shown. None of it needs Solara."""

import io
import json
import shlex
import threading
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import EXAMPLE, Fake, debate_scores, until
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_server import completion, error

from llmabm import InputError, LLMModel
from llmabm.batch import run
from llmabm.batch.plans.studies import load_study
from llmabm.models import MAIN_STUDIES
from llmabm.views import Viewer
from llmabm.visualization import shelf
from llmabm.visualization.address import Address
from llmabm.visualization.exports import export
from llmabm.visualization.lessons import lesson_of
from llmabm.visualization.options import AppOptions
from llmabm.visualization.screen import screen
from llmabm.visualization.setups import named
from llmabm.visualization.simulation import show_warnings_on_pages
from llmabm.visualization.site import Site
from llmabm.visualization.visit import Visit

SITE = AppOptions().site()
EXPERIMENTS = [(name, k) for name in MAIN_STUDIES for k in range(len(lesson_of(load_study(name).model).experiments))]


class Visitor(Visit):
    def __init__(self, site=SITE, address="debate", look=True):
        super().__init__(site if isinstance(site, Site) else Site({"model": [site]}, embedded=True))
        self.does("open", address) if look else self.act({"do": "open", "value": address})

    def does(self, action, value=None):
        self.act({"do": action, "value": value})
        until(lambda: not any(side.run.working for side in self.sides))
        self.act({"do": "poll"})
        return json.loads(json.dumps(screen(self), allow_nan=False))

    def sets(self, name, text, side=0):
        return self.does("set", {"name": name, "text": text, "side": side})

    def table(self, name):
        return zipfile.ZipFile(io.BytesIO(export(self, "data"))).read(name)


@pytest.mark.parametrize(("page", "number"), EXPERIMENTS)
def test_every_experiment_is_in_its_recording_and_every_control_has_words(page, number):
    visitor = Visitor(address=page)
    shown, wanted = visitor.does("experiment", number), visitor.setup.lesson.experiments[number]
    assert shown["status"]["step"] == wanted.step
    assert not shown["status"]["problems"]
    assert len(shown["boards"]) == 1 + (wanted.compare is not None)
    for side, values in zip(visitor.sides, [wanted.set, wanted.compare], strict=False):
        assert values.items() <= side.settled.shown.items()
    assert shown["status"]["variant"] == wanted.show or not wanted.show
    assert all(control["help"] and "_" not in control["label"] for control in shown["settings"]["sides"][0])
    assert all(shown["lesson"][part] for part in ("question", "looking_at", "paper"))
    visitor.close()


def test_from_an_even_split_the_debate_agrees_whatever_the_seed_and_heat_undoes_it():
    ends = []
    for seed in range(10):
        visitor = Visitor(address=f"debate?seed={seed}&b.temperature=2&_fork=5", look=False)
        until(lambda visitor=visitor: all(side.run.ended for side in visitor.sides))
        cold, hot = (pd.read_csv(io.BytesIO(visitor.table(f"{side}/model.csv")))["m"] for side in "ab")
        assert (cold[0], list(cold[:6])) == (0, list(hot[:6]))
        ends.append([abs(cold[12]), abs(hot[12])])
        visitor.close()
    cold, hot = pd.DataFrame(ends).mean()
    assert (cold > 0.9, hot < 0.5) == (True, True)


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
        assert (shown["status"]["step"], shown["status"]["kind"]) == (2, ["Recorded", "Rule-based", "Live"][way])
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
)
def test_an_address_survives_being_written(text, values, fork):
    address = Address("page", text, text, values, None if fork is None else values, fork, 3, text, fork, (0, 7))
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


def test_a_seat_plays_llm_agents_who_are_asked_once_and_its_address_repeats_the_game():
    setup = named("games", llm := Fake(), {"rounds": 2, "treatment": "punishment"})
    visitor = Visitor(setup, "?seat=true")
    visitor.does("seek", 1)
    for amount in 99, "7", 7, 0, 1, 2, 12, 0, 0, 0:
        visitor.does("move", amount)
        shown = visitor.does("seek", 2)
    rows = pd.read_csv(io.BytesIO(visitor.table("agents.csv")))
    assert rows["kind"].tolist() == ["you", "llm", "llm", "llm"] * 2
    assert rows.query("kind == 'you'")[["contribution", "points_given"]].to_numpy().tolist() == [[7, 3], [12, 0]]
    assert f"earned {rows['payoff'][[0, 4]].sum():.1f}" in shown["boards"][0]["headline"]
    assert len(llm.requests) == len(set(llm.requests))
    assert "moves=[7, 0, 1, 2, 12, 0, 0, 0]" in shown["settings"]["command"]
    assert Visitor(setup, shown["status"]["address"]).does("seek", 2)["boards"] == shown["boards"]


def test_the_news_exports_every_intervention_and_opens_the_survey_beside_its_control():
    visitor = Visitor(address="news?_step=3")
    calls = visitor.does("inspect", [0, 1])["inspector"]["calls"]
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


def test_a_class_sees_no_address_and_no_path(server, tmp_path):
    (tmp_path / "ties.csv").write_text("source,target\n1,2\n2,3\n")
    run("debate", tmp_path / "out", llm=server.spec, network=str(tmp_path / "ties.csv"), rounds=1)
    server.respond = lambda body: error(400, "mock.internal refuses")
    options = {"targets": [EXAMPLE, str(tmp_path / "out")], "llms": [server.spec]}
    secrets = "127.0.0.1", "mock.internal", str(tmp_path), str(Path(EXAMPLE).parent)
    for shared in False, True:
        site = AppOptions(**options, shared=shared).site()
        pages = "referendum", "debate?_source=live-1", "folders", "folders?_source=1-out-0", "open-a-folder?_folder=out"
        seen = json.dumps([Visitor(site, page).does("seek", 1) | {"pictures": None} for page in pages])
        assert [secret in seen for secret in secrets] == [not shared] * 4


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
    assert visitor.does("folder", "runs/spins")["status"]["kind"] == "Rule-based"
