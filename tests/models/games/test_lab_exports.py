"""z-Tree's export and oTree's wide one, as a game's people."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import INPUTS

from llmabm import InputError
from llmabm.batch import run
from llmabm.models.games import Game, Games, analysis, people
from llmabm.models.games.rules import Dictator, PublicGoods
from llmabm.tables import read_table

WIDE = (INPUTS / "otree_wide.csv").read_text()
LONG = "group,person,round,contribution\n1,a,1,5\n1,b,1,15\n1,a,2,4\n1,b,2,10\n"


def rows(text, name="lab.csv", game=PublicGoods):
    Path(name).write_text(text)
    return people.read_rows(Path(name), game, 20)


def ztree(*lines):
    """Each line is a treatment's number, a table's name and its cells, parted by spaces."""
    return "".join("\t".join(["240101_0900", *line.split()]) + "\t\r\n" for line in lines)


def with_column(text, name, *cells):
    return "".join(f"{line},{cell}\n" for line, cell in zip(text.splitlines(), [name, *cells], strict=True))


@pytest.mark.parametrize(
    ("name", "expected"), [("ztree.xls", {1: [5, 15]}), ("otree_wide.csv", {1: [5, 15], 2: [4, 10]})]
)
@pytest.mark.usefixtures("quick_reports")
def test_each_export_gives_its_contributions(name, expected, monkeypatch):
    assert (
        people.read_rows(INPUTS / name, PublicGoods, 20).groupby("step")["contribution"].agg(list).to_dict() == expected
    )
    monkeypatch.setattr(analysis, "BASELINE_DECISIONS", 40)
    assert run("games", "out", agents="rule", rounds=len(expected), people=str(INPUTS / name)).finished


SESSION = ztree(
    *["1 globals Period NumPeriods", "1 globals 1 1", "1 subjects Period Subject Group Quiz"],
    *[f"1 subjects 1 {subject} 1 0" for subject in range(1, 25)],
    *["2 globals Period Punishment", "2 globals 1 0", "2 subjects Period Subject Group Contribution"],
    *["2 subjects 1 1 1 5", "2 subjects 1 2 1 15", "2 summary Period A B Contribution", "2 summary 1 1 1 10"],
    *["2 globals Period Punishment", "2 globals 2 0", "2 subjects Period Subject Group Contribution"],
    *["2 subjects 2 1 1 4", "2 subjects 2 2 1 -", "2 session Subject FinalProfit", "2 session 1 9"],
    *["3 globals Period Punishment", "3 globals 1 1", "3 subjects Period Subject Contribution Group"],
    *["3 subjects 1 1 20 1", "3 subjects 1 2 18 1"],
)


def test_ztrees_treatments_have_their_own_headers_and_globals_even_once_excel_has_saved_them():
    expected = [["no_punishment", 1, 5], ["no_punishment", 1, 15], ["no_punishment", 2, 4]]
    expected += [["punishment", 1, 20], ["punishment", 1, 18]]
    pd.Series(SESSION.splitlines()).str.split("\t", expand=True).to_excel("lab.xlsx", header=False, index=False)
    for found in rows(SESSION, "lab.xls"), people.read_rows(Path("lab.xlsx"), PublicGoods, 20):
        assert found[["treatment", "step", "contribution"]].to_numpy().tolist() == expected


def test_ztree_treatments_that_nothing_tells_apart_are_refused():
    with pytest.raises(InputError, match="line 45: ztree_treatment is '3', but an earlier treatment"):
        rows(SESSION.replace("Punishment", "Fine"), "lab.xls")


def test_the_zeros_of_ztrees_recipients_are_not_taken_for_gifts():
    header, pairs = "1 subjects Period Subject Group Gift", ["1 1 5", "2 1 {}", "3 2 0", "4 2 {}"]
    text = ztree(header, *(f"1 subjects 1 {cells}" for cells in pairs))
    with pytest.raises(InputError, match="one of every pair has a gift of 0"):
        rows(text.format(0, 0), "lab.xls", Dictator)
    assert rows(text.format("-", "-"), "lab.xls", Dictator)["gift"].tolist() == [5, 0]


def test_the_app_with_the_games_columns_is_read_and_two_are_refused():
    text = with_column(WIDE, "survey.1.player.age", 20, 30)
    assert rows(text)["contribution"].tolist() == [5, 4, 15, 10]
    assert read_table("lab.csv", ["survey.1.player.age"])["survey.1.player.age"].tolist() == ["20", "30"]
    text = with_column(with_column(text, "trial.1.player.contribution", 1, 1), "trial.1.group.id_in_subsession", 1, 1)
    with pytest.raises(InputError, match=r"apps \['pg', 'trial'\]"):
        rows(text)
    with pytest.raises(InputError, match=r"line 3, round 2: player\.contribution is '99'"):
        rows(WIDE.replace(",10", ",99"))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (with_column(WIDE, "pg.2.player.timeout_happened", 1, 0), [5, 10, 15]),
        (with_column(WIDE, "participant._is_bot", 0, 1), [4, 5]),
        (with_column(LONG, "Timed out", "no", "", "TRUE", 0), [5, 10, 15]),
        (
            with_column(with_column(WIDE, "pg.1.player.timeout_seconds", 60, 60), "session.config.timeout", 1, 1),
            [4, 5, 10, 15],
        ),
    ],
)
def test_answers_that_the_software_filled_in_are_not_peoples(text, kept):
    assert sorted(rows(text)["contribution"]) == kept


@pytest.mark.parametrize("name", ["pg.2.player.results_timeout", "participant.is_dropout"])
def test_a_mark_that_may_mean_so_is_refused(name):
    with pytest.raises(InputError, match="mark answers that the software filled in"):
        rows(with_column(WIDE, name, 1, 0))


class Gifts(Game):
    name, n, treatments, decisions = "gifts", 8, ("High",), ("gift",)

    def rules(self):
        return "Give."

    async def play(self):
        for player in self.players:
            player.row["gift"] = await player.amount("How much?", 100, rule=lambda _: 50, selfish=0)


class Givers(Games):
    games = (Gifts,)


@pytest.mark.usefixtures("quick_reports")
def test_a_game_whose_treatment_has_a_capital_runs_against_its_people(monkeypatch):
    monkeypatch.setattr(analysis, "BASELINE_DECISIONS", 40)
    folder = run(Givers, "out", agents="rule", stake=100, people=str(INPUTS / "capital_treatment.csv"))
    assert folder.summary["values"]["distances"][0]["people"]["value"] == pytest.approx(0.15)
