"""The games' rules, against worked examples and what is known of their twins."""

import math
import re

import networkx as nx
import numpy as np
import pytest
from helpers import Fake, agent_rows, outputs
from hypothesis import given, settings
from hypothesis import strategies as st

from llmabm import InputError, MissingAnswer, MoveNeeded
from llmabm.batch import replay, run, sweep
from llmabm.models.games import Games
from llmabm.models.games.rules import GAMES

pytestmark = pytest.mark.usefixtures("quick_reports")
EVERY = [(game.name, treatment) for game in GAMES for treatment in game.treatments]


def played(**params):
    model = Games(**{"seed": 0} | params)
    model.run_model()
    return model


def saying(answer):
    """An LLM that is sure of ``answer(question, system)``, and guesses where that is no option."""

    def score(request):
        wanted = str(answer(request.messages[-1].content.splitlines()[-1], request.messages[0].content))
        if wanted not in request.options:
            return [-math.log(len(request.options))] * len(request.options)
        return [0 if option == wanted else -99 for option in request.options]

    return Fake(score)


def scripted(amounts, answer=lambda question: 0, **params):
    """Each player's first answer is its place in ``amounts``."""
    llm = saying(lambda question, system: int(system) if "Round" in question else answer(question))
    model = Games(llm=llm, seed=0, n=len(amounts), rounds=1, **params)
    for player, amount in zip(model.players, amounts, strict=True):
        player.persona = str(amount)
    model.groups[0].quiz = tuple
    model.run_model()
    return model


def test_public_goods_pays_as_worked_by_hand():
    model = scripted([0, 5, 10, 20, 20, 20, 20, 20])
    assert [each.payoff for each in model.players] == pytest.approx([34, 29, 24, 14, 32, 32, 32, 32])
    assert model.players[1].history.messages[-1].content == "The others put in 0, 10 and 20. You earned 29 tokens."


def test_a_point_costs_its_giver_one_and_its_target_three():
    model = scripted([0, 10, 10, 20], lambda question: 2 * ("member put in 0." in question), treatment="punishment")
    assert [each.payoff for each in model.players] == pytest.approx([36 - 18, 26 - 2, 26 - 2, 16 - 2])
    assert agent_rows(model)["points_received"].tolist() == [6, 0, 0, 0]


@pytest.mark.parametrize(("least", "payoffs"), [(30, [70, 30]), (31, [0, 0]), (0, [70, 30])])
def test_an_offer_below_the_least_accepted_pays_nobody(least, payoffs):
    model = played(game="ultimatum", n=2, llm=saying(lambda question, _: 30 if "proposer" in question else least))
    assert [each.payoff for each in model.players] == payoffs


@pytest.mark.parametrize(("form", "kept"), [("plain", 75), ("disguised", 35)])
def test_a_dictator_keeps_the_rest(form, kept):
    model = played(game="dictator", n=2, form=form, llm=saying(lambda *_: 25))
    assert [each.payoff for each in model.players] == [kept, 25]


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(4, 60), st.sampled_from(["no_punishment", "punishment"]))
def test_a_groups_earnings_add_up(seed, stake, treatment):
    rows = agent_rows(played(agents="random", seed=seed, stake=stake, treatment=treatment, rounds=2))
    sums = rows.groupby(["Step", "group"])[["contribution", "points_given", "payoff"]].sum().astype(float)
    assert np.allclose(sums["payoff"], 4 * stake + 0.6 * sums["contribution"] - 4 * sums["points_given"])


@pytest.mark.parametrize("treatment", ["even", "star"])
def test_degroots_crowd_ends_at_the_mean_weighted_by_degree(treatment):
    model = played(game="crowd", treatment=treatment, agents="rule", n=12, rounds=200)
    estimates = agent_rows(model).pivot(index="Step", columns="AgentID", values="estimate").to_numpy(float)
    degrees = [degree for _, degree in model.network.degree]
    assert degrees == ([4] * 12 if treatment == "even" else [11] + [1] * 11)
    assert estimates[-1] == pytest.approx(np.average(estimates[0], weights=degrees), abs=1e-3)


def test_a_crowd_hears_the_last_rounds_mean_and_alone_hears_nothing():
    model = played(game="crowd", treatment="star", n=5, rounds=2, llm=Fake())
    first, second = (rows for _, rows in agent_rows(model).groupby("Step"))
    centre, others = first["estimate"].iloc[0], first["estimate"].iloc[1:]
    assert second["heard"].tolist() == [round(others.mean()), *[centre] * 4]
    assert f"estimated {centre} on average" in model.players[1].history.messages[-2].content
    assert agent_rows(played(game="crowd", treatment="alone", n=5, llm=Fake()))["heard"].isna().all()


@pytest.mark.parametrize("seed", range(3))
def test_the_minimal_naming_game_ends_with_one_name_under_mixing(seed):
    rows = agent_rows(played(game="naming", agents="rule", rounds=120, seed=seed))
    assert rows[rows["Step"] == 1]["name"].nunique() > 3
    assert rows[rows["Step"] > 110]["name"].nunique() == 1
    assert set(zip(rows["matched"], rows["payoff"], strict=True)) == {(1, 50), (0, -25)}


def test_on_a_sparse_network_only_neighbours_meet_and_each_once_a_round():
    model = played(game="naming", treatment="sparse", agents="random")
    met = agent_rows(model).dropna(subset="partner")
    assert nx.is_k_regular(model.network, 4)
    assert set((met["AgentID"] - met["partner"]) % 24) == {1, 2, 22, 23}
    assert not met.duplicated(["Step", "partner"]).any()


@pytest.mark.parametrize(("committed", "adoption"), [(0.05, 0), (0.3, 1)])
def test_the_twins_custom_tips_only_for_a_large_enough_minority(committed, adoption):
    """Xie et al. (2011) put the tipping point of the minimal naming game near 10%."""
    model = played(game="naming", treatment="large_minority", committed=committed, agents="rule", n=100, rounds=60)
    assert model.summary()["adoption"] == pytest.approx(adoption, abs=0.1)


def test_committed_players_ask_no_llm_and_are_left_out():
    model = played(game="naming", treatment="large_minority", n=10, rounds=2, llm=Fake())
    committed = agent_rows(model).query("kind == 'committed'")
    assert (len(committed), set(committed["name"]), len(model.rows())) == (6, {model.groups[0].new}, 14)
    assert not any(each.history.messages for each in model.players if each.kind == "committed")


def test_selfish_players_give_nothing_and_cooperators_decay_unless_punished():
    assert played(agents="selfish").summary() == {"contribution": 0}
    assert played(game="dictator", agents="selfish").summary() == {"gift": 0}
    without, with_points = (
        agent_rows(played(agents="rule", n=200, treatment=each)).groupby("Step")["contribution"].mean()
        for each in ("no_punishment", "punishment")
    )
    assert without[10] == pytest.approx(without[1] * 0.9**9, abs=1)
    assert with_points[10] > without[10] + 1


@pytest.mark.parametrize(("game", "treatment"), EVERY)
def test_the_disguise_shares_no_telltale_word_and_the_quiz_comes_first_and_leaves_no_trace(game, treatment):
    llm = Fake()
    played(game=game, treatment=treatment, form="disguised", n=8, rounds=2, llm=llm)
    words = " ".join(turn.content for request in llm.requests for turn in request.messages)
    assert not re.search("experiment|participant|token|dollar|marble|proposer|punish|{", words)
    quiz, plays = llm.batches[0], [request for batch in llm.batches[1:] for request in batch]
    assert {request.prefill for request in quiz} == {"Answer:"}
    assert not any("Answer:" in turn.content for request in plays for turn in request.messages)


def test_players_keep_their_history_and_take_real_personas():
    llm = Fake()
    model = played(n=4, rounds=3, personas=True, llm=llm)
    assert [turn.role for turn in llm.requests[-1].messages] == ["system", *["user", "assistant"] * 2, "user"]
    assert len({each.persona for each in model.players}) == 4
    assert all(re.search(r"About you: .*You are \d+ years old", each.persona) for each in model.players)


@pytest.mark.parametrize(("game", "treatment"), EVERY)
def test_a_run_replays(game, treatment, monkeypatch):
    monkeypatch.setattr("llmabm.models.games.analysis.BASELINE_DECISIONS", 8)
    folder = run("games", "out", llm=Fake(), game=game, treatment=treatment, n=4, rounds=2)
    assert outputs(replay("out", "again").path) == outputs(folder.path)


def test_the_command_writes_the_promised_columns(cli, tmp_path):
    assert (
        cli(
            "run", "games", *["--set", "game=public_goods", "--set", "agents=rule", "--set", "rounds=3", "--out", "out"]
        ).status
        == 0
    )
    lines = (tmp_path / "out" / "agents.csv").read_text().splitlines()
    assert {"step", "agent", "group", "contribution", "payoff"} <= set(lines[0].split(","))
    assert [line[0] for line in lines[1:]] == [*"1" * 4, *"2" * 4, *"3" * 4]


def test_a_refusal_stops_the_game_and_is_no_contribution():
    llm = Fake(write=lambda request: "I would rather not.")
    llm.scores = False
    with pytest.raises(MissingAnswer, match="'play' question"):
        played(n=4, llm=llm)


def test_a_seat_plays_its_moves_and_asks_for_the_next():
    model = played(seat=True, moves="20,3", n=4, rounds=2, agents="selfish")
    assert agent_rows(model).query("kind == 'you'")["payoff"].tolist() == pytest.approx([8, 18.2])
    assert model.summary() == {"contribution": 0}
    with pytest.raises(MoveNeeded, match="another member put in 0") as needed:
        played(seat=True, moves=20, treatment="punishment", agents="selfish")
    assert (needed.value.most, needed.value.parameter) == (10, "moves")
    with pytest.raises(InputError, match="moves needs one more number"):
        sweep("games", "out", runs=2, seat=True, agents="rule")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"game": "chess"}, "no game 'chess'. Choose from public_goods"),
        ({"n": 6}, "multiple of 4, not 6"),
        ({"game": "crowd", "treatment": "punishment"}, "Choose from even, star, alone"),
        ({"game": "naming", "n": 10**5}, "at most 2,000"),
        ({"rounds": 10**7}, "at most 2,000,000"),
        ({"committed": 0.2}, "committed needs game=naming"),
        ({"respondents": "x.csv"}, "personas=true"),
        ({"personas": True, "n": 2000}, "944 respondents"),
        ({"game": "crowd", "seat": True}, "Only public_goods"),
        ({"seat": True, "moves": [21]}, "from 0 to 20, not 21"),
        ({"game": "naming", "prompts": {"naming_names": "Ann, Ann"}}, "different names"),
    ],
)
def test_a_wrong_setting_is_named(params, message):
    with pytest.raises(InputError, match=message):
        played(**{"agents": "rule"} | params)
