"""A game in progress is never rewritten or lost, though the LLM never repeats itself."""

import io
import itertools
import random
import shlex
import threading

import pandas as pd
import pytest
from helpers import EXAMPLE, Fake
from mock_server import completion
from referees import Literal
from visiting import Visitor

from llmabm import BackendError, MoveNeeded
from llmabm.batch import run
from llmabm.llm import Text
from llmabm.visualization.options import AppOptions
from llmabm.visualization.setups import named


def fickle():
    luck = random.Random(0)

    def score(request):
        if llm.is_down:
            raise BackendError("It is down.")
        return [-2 * luck.random() for _ in request.options]

    llm = Fake(score)
    llm.is_down = False
    return llm


def seated(setup, *amounts):
    visitor = Visitor(setup, "?seat=true")
    visitor.does("seek", 1)
    for amount in amounts:
        visitor.moves(amount)
    return visitor


def test_a_seat_plays_llm_agents_who_are_asked_once_and_each_question_says_what_it_is_about():
    visitor = seated(named("games", llm := Fake(), {"rounds": 2, "treatment": "punishment"}))
    shown = [visitor.moves(amount) for amount in (99, "x", 7, 0, 1, 2, 12, 0, 0, 0)]
    rows = pd.read_csv(io.BytesIO(visitor.table("agents.csv")))
    assert rows["kind"].tolist() == ["you", "llm", "llm", "llm"] * 2
    assert rows.query("kind == 'you'")[["contribution", "points_given"]].to_numpy().tolist() == [[7, 3], [12, 0]]
    assert f"earned {rows['payoff'][[0, 4]].sum():.1f}" in shown[-1]["boards"][0]["headline"]
    assert len(llm.requests) == len(set(llm.requests))
    assert "moves=[7, 0, 1, 2, 12, 0, 0, 0]" in shown[-1]["settings"]["command"]
    for place, (round_, member) in zip([2, 3, 4, 6, 7, 8], itertools.product("12", "123"), strict=True):
        assert f"Round {round_}, member {member} of 3" in shown[place]["status"]["move"]["question"]
    assert "member 1" not in str(llm.requests)


def test_a_move_that_is_sent_twice_is_made_once():
    visitor = seated(named("games", None, {}))
    for _ in range(2):
        visitor.does("move", {"answer": 5, "after": 0})
        visitor.does("seek", 9)
    assert visitor.address.moves == ("5",)


def test_a_reload_goes_on_at_the_same_question_and_pays_for_nothing():
    visitor = seated(setup := named("games", llm := fickle(), {}), 20, 3, 11)
    shown, asked = visitor.does("poll"), len(llm.requests)
    visitor.close()
    again = Visitor(setup, shown["status"]["address"]).does("poll")
    assert (again["boards"], again["status"]["move"], len(llm.requests)) == (
        shown["boards"],
        shown["status"]["move"],
        asked,
    )


def test_a_game_whose_replies_are_gone_is_not_played_again_on_others():
    visitor = Visitor(named("games", llm := fickle(), {}), "?seat=true&_moves=20,3&_step=2&_past=gone")
    assert (visitor.address.moves, visitor.step, "new game" in visitor.notice) == ((), 0, True)
    assert all("Round" not in request.messages[-1].content for request in llm.requests)


def test_an_outage_offers_only_another_try_and_the_game_goes_on():
    visitor = seated(named("games", llm := fickle(), {}), 20, 3)
    before, llm.is_down = visitor.table("agents.csv"), True
    (problem,) = visitor.moves(11)["status"]["problems"]
    assert [way["do"] for way in problem["ways"]] == ["retry"]
    llm.is_down = False
    visitor.does("retry")
    assert "Round 4" in visitor.does("seek", 9)["status"]["move"]["question"]
    assert visitor.table("agents.csv").startswith(before)


@pytest.mark.parametrize(
    "action", [("reset",), ("defaults",), ("set", {"name": "seed", "text": "2"}), ("experiment", 1)]
)
def test_a_game_that_an_action_ended_can_be_returned_to(action):
    visitor = seated(named("games", llm := fickle(), {}), 20, 3)
    shown = visitor.does("poll")
    status = visitor.does(*action)["status"]
    assert (visitor.address.moves, status["has_last_game"]) == ((), True)
    assert action != ("reset",) or "Round 1" in status["move"]["question"]
    asked, again = len(llm.requests), visitor.does("last_game")
    assert (again["boards"], again["status"]["move"], len(llm.requests)) == (
        shown["boards"],
        shown["status"]["move"],
        asked,
    )


def test_another_try_asks_again_only_for_the_unusable_replies_and_a_fork_and_a_reload_keep_the_rest():
    luck, is_garbled = random.Random(0), []
    llm = Fake(write=lambda request: Text("???" if is_garbled else luck.choice(request.options)))
    llm.scores = False
    visitor = Visitor(setup := named(EXAMPLE, llm, {}))
    visitor.does("seek", 2)
    before = visitor.table("agents.csv")
    is_garbled.append(True)
    assert visitor.does("seek", 3)["status"]["problems"]
    is_garbled.clear()
    visitor.does("retry")
    visitor.does("seek", 4)
    asked, played = len(llm.requests), visitor.table("agents.csv")
    again = Visitor(setup, visitor.does("fork")["status"]["address"])
    assert (played.startswith(before), again.step, len(llm.requests)) == (True, 4, asked)
    assert again.table("a/agents.csv") == again.table("b/agents.csv") == played


def test_a_server_with_no_scores_is_not_asked_again_whether_it_has_them(server):
    server.respond = lambda body: completion(body, random.choice(["park", "library"]))
    site = AppOptions(targets=[EXAMPLE], llms=[server.spec]).site()
    shown = Visitor(site, "referendum").does("seek", 3)
    asked = len(server.requests)
    assert (Visitor(site, shown["status"]["address"]).does("poll")["boards"], len(server.requests)) == (
        shown["boards"],
        asked,
    )


def test_a_student_types_in_a_scenario_sees_no_secret_and_can_repeat_it_from_the_command(monkeypatch):
    llm = Literal({"Kit": ["I sell it to Lena for 90 dollars."]}, naysayers=["Kit"])
    visitor = Visitor(setup := named("scenario", llm, {"file": "bargain"}), "?seat=Lena")
    first = visitor.does("seek", 1)
    assert (first["status"]["move"]["options"], "90 dollars" in first["status"]["move"]["question"]) == (
        ["Yes", "No"],
        True,
    )
    assert visitor.moves("Perhaps")["status"]["move"] == first["status"]["move"]
    words = 'Well. Kit: I say "buy" it from Kit for 20 dollars, 100% <b>sure</b>.'
    shown = [first, *(visitor.moves(each) for each in ("No", words))]
    played = str([(each["boards"], each["status"]) for each in shown])
    assert ("worth 70" in played, "worth 30" in played) == (True, False)
    assert Visitor(setup, shown[-1]["status"]["address"]).does("poll")["status"]["move"] == shown[-1]["status"]["move"]
    last = visitor.moves("Yes")
    rulings = pd.read_json(io.BytesIO(visitor.table("rulings.jsonl")), lines=True)
    assert rulings[["words", "outcome"]].to_numpy().tolist()[1] == [words, "declined"]
    assert (last["status"]["is_last"], "worth 30" in str(last["boards"]), "Lena (you)" in str(last)) == (
        True,
        True,
        True,
    )
    assert not any("You are Lena" in str(request) for request in llm.requests)
    assert any(each.startswith('moves=["No", ') for each in shlex.split(last["settings"]["command"]))
    again = run("scenario", "out", llm=llm, file="bargain", seat="lena", moves=["No", words, "Yes"], seed=0)
    assert (again.path / "agents.csv").read_bytes() == visitor.table("agents.csv")
    with pytest.raises(MoveNeeded, match="one more text"):
        run("scenario", "short", llm=llm, file="bargain", seat="Lena")


def test_a_seat_in_a_recorded_scenario_says_at_once_that_it_needs_a_live_model():
    status = Visitor(address="scenario?seat=Rosa").does("poll")["status"]
    assert (status["move"], "needs a live LLM" in status["problems"][0]["text"]) == (None, True)


def test_a_class_on_one_link_does_not_queue_and_has_one_past():
    luck, together = random.Random(0), threading.Barrier(2)

    def score(request):
        if threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            together.wait(60)
        return [-2 * luck.random() for _ in request.options]

    threads, setup = set(), named(EXAMPLE, Fake(score), {})
    link = Visitor(setup).does("poll")["status"]["address"]
    students = [Visitor(setup, link) for _ in range(2)]
    for each in students:
        each.act({"do": "seek", "value": 3})
    assert students[0].does("seek", 3)["boards"] == students[1].does("seek", 3)["boards"]
    assert (students[0].step, students[0].table("agents.csv")) == (3, students[1].table("agents.csv"))
