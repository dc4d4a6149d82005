"""Rematching and a random end, for a user's own game."""

import runpy

import pytest
from helpers import ROOT, Fake

from llmabm import InputError
from llmabm.batch import replay, sweep
from llmabm.models.games import Games

EXAMPLE = ROOT / "examples" / "supergames.py"
Supergames = runpy.run_path(str(EXAMPLE))["Supergames"]


def rows_of(**params):
    (model := Supergames(**{"agents": "rule", "seed": 0} | params)).run_model()
    return model.table("agents")


@pytest.mark.parametrize(("treatment", "chance"), [("short", 0.5), ("long", 0.9)])
def test_a_match_goes_on_with_its_treatments_chance(treatment, chance):
    pools = rows_of(treatment=treatment, n=100, rounds=41).query("step > 1").drop_duplicates(["group", "step"])
    assert (pools["match_round"] > 1).mean() == pytest.approx(chance, abs=0.05)


def test_partners_stay_for_a_match_change_between_matches_and_never_leave_their_pool():
    rows = rows_of(n=8, rounds=60)
    assert (rows.groupby("match")["agent"].nunique() == 2).all()
    assert (
        rows.groupby(["match", "agent"])["match_round"].apply(list).map(lambda own: own == [*range(1, len(own) + 1)])
    ).all()
    pairs = set(rows.groupby("match")["agent"].apply(frozenset))
    assert pairs == {frozenset([a, b]) for a in range(1, 9) for b in range(1, a) if (a - 1) // 4 == (b - 1) // 4}
    assert rows.groupby("agent")["group"].unique().map(list).tolist() == [[1]] * 4 + [[2]] * 4


def test_without_rematching_a_group_that_has_ended_has_no_more_data_and_the_run_ends_with_the_last():
    rows = rows_of(rematch=False, n=400, rounds=50)
    lengths = rows.dropna(subset="move").groupby("group")["step"].max()
    assert (lengths.mean(), rows["step"].max()) == (pytest.approx(2, abs=0.25), lengths.max())
    assert rows[rows["step"] > rows["group"].map(lengths)][["move", "payoff", "match"]].isna().all(axis=None)


def test_players_are_told_the_chance_and_each_new_match():
    (model := Supergames(llm=Fake(), n=4, rounds=2, continuation=0, seed=0)).run_model()
    assert "The chance that it does is 0%." in model.players[0].persona
    assert [text.split(".")[0] for _, text in model.players[0].told][1:3] == [
        "The match has ended",
        "A new match begins",
    ]


@pytest.mark.usefixtures("quick_reports")
@pytest.mark.long
def test_the_scorecard_counts_pools_as_its_units_and_the_folder_replays():
    target = f"{EXAMPLE}:Supergames"
    folder = sweep(target, "out", agents="rule", vary={"treatment": ["short", "long"]}, n=40, rounds=6)
    assert [row["groups"] for row in folder.summary["values"]["means"]] == [10, 10]
    assert replay("out", "again", model=target).agents.equals(folder.agents)


@pytest.mark.parametrize(
    ("model", "params", "cause"),
    [
        (Games, {"rematch": True, "n": 8}, "a game of your own"),
        (Supergames, {"pool_size": 2}, "two or more groups"),
        (Supergames, {"pool_size": 8}, "multiple of pool_size"),
    ],
)
def test_what_cannot_be_matched_is_refused(model, params, cause):
    with pytest.raises(InputError, match=cause):
        model(agents="rule", **params)
