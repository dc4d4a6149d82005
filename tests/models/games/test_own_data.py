"""Tables as researchers save them, a game of picks, and what the report says where it has little to go on."""

from pathlib import Path

import pytest

from llmabm import InputError
from llmabm.batch import run, sweep
from llmabm.models.games import Game, Games, analysis, people
from llmabm.models.games.rules import Dictator, Naming, PublicGoods

pytestmark = pytest.mark.usefixtures("quick_reports")
ROWS = [(s, g, p, r, 3 * s + 4 * g + p + r) for s in (1, 2) for g in (1, 2) for p in range(4) for r in (1, 2)]


@pytest.fixture(autouse=True)
def _small_baselines(monkeypatch):
    monkeypatch.setattr(analysis, "BASELINE_DECISIONS", 40)


def table(header="session,group,person,round,contribution", row="{0},{1},{2},{3},{4}"):
    return "\n".join([header, *(row.format(*each) for each in ROWS), ""])


def read(text, game=PublicGoods):
    Path("lab.csv").write_text(text)
    return people.summarise(game, people.read_rows(Path("lab.csv"), game, 20), 20, "lab")


def said(folder):
    return " ".join(folder.summary["statements"])


@pytest.mark.parametrize(
    "text",
    [
        table(
            "session.code,group.id_in_subsession,participant.code,subsession.round_number,player.contribution",
            "s{0},{1},p{0}{1}{2},{3},{4}.0",
        ),
        table("SESSION;GROUP;SUBJECT;PERIOD;CONTRIBUTION", "{0};{1};{2};{3};{4},0").replace("1;1;0;", "\uff11;1,00;0;"),
        table() + "1,1,0,3,\n1,,9,1,NA\n",
    ],
    ids=["oTree", "z-Tree", "unplayed"],
)
def test_a_labs_export_reads_as_the_clean_table(text):
    clean = read(table())
    assert (clean.figures["no_punishment"]["contribution"].groups, clean.rounds, clean.group_size) == (4, 2, 4)
    assert read(text) == clean


def test_groups_that_two_sessions_share_a_number_in_are_seen_to_be_large():
    assert read(table("group,person,round,contribution", "{1},{0}{2},{3},{4}")).group_size == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(row="{0},{1},{2},1{3},{4}"), "round is '11', but its group has no round 1"),
        (table() + "1,#REF!,9,1,5", "every row needs one"),
        (table() + "1,1,9,1,-99", "Leave a missing answer blank"),
        (table("x,group,person,round,contribution"), "add a column 'session'"),
    ],
)
def test_a_refusal_names_the_fix(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_one_persons_rounds_are_not_independent():
    text = "person,round,gift\n" + "".join(f"{who},{step},{who}\n" for who in range(3) for step in (1, 2))
    assert read(text, Dictator).figures["standard"]["gift"].groups == 3


def test_each_naming_group_has_its_own_late_rounds_and_may_say_true():
    text = "group,person,round,matched\na,1,1,FALSE\na,1,2,TRUE\nb,1,1,TRUE\nb,1,9,FALSE\n"
    late = read(text, Naming).figures["mixed"]["late_success"]
    assert (late.groups, late.mean.value) == (2, 0.5)


class Stag(Game):
    name, n, compared = "stag", 4, ("stag",)
    options = {"choice": ("Stag", "Hare")}  # noqa: RUF012

    def rules(self):
        return "Hunt."

    async def play(self):
        for player in self.players:
            usual = self.model.params.usual
            player.row["choice"] = await player.one_of("Which?", ["Stag", "Hare"], rule=lambda _: "Hare", selfish=usual)

    @classmethod
    def measures(cls, rows, stake):
        return {"stag": rows["choice"].map({"Stag": 1, "Hare": 0})}


class Stags(Games):
    class Params(Games.Params):
        usual: str = "Hare"

    games = (Stag,)


def test_picks_are_read_in_any_case_and_baselines_get_a_subclasss_parameters():
    Path("lab.csv").write_text("Choice\nSTAG\nstag\nStag\nhare\nNA\n")
    (row,) = run(Stags, "out", agents="rule", people="lab.csv", usual="Stag").summary["values"]["distances"]
    assert (row["people"]["value"], row["distance"]["value"], row["selfish"]) == pytest.approx((0.75, 0.75, 0.25))
    with pytest.raises(InputError, match="choice is 'Stg', but the options are Stag, Hare"):
        read("choice\nStg\n", Stag)
    with pytest.raises(InputError, match=r"list its values in Worded\.options"):
        read("choice\nStag\n", type("Worded", (Stag,), {"words": ("choice",)}))


@pytest.mark.parametrize(
    "given", [{"prompts": {"naming_names": "A, B"}}, {"vary": {"prompts.naming_names": ["A, B", "C, D"]}}]
)
def test_random_play_picks_among_the_runs_own_names(given):
    folder = sweep("games", "out", game="naming", n=20, rounds=1, agents="rule", **given)
    assert all(row["random"] < 0.65 for row in folder.summary["values"]["distances"])


def test_a_small_table_with_small_amounts_gets_cautions_and_no_verdict():
    Path("lab.csv").write_text("gift\n0\n5\n10\n")
    folder = run("games", "out", game="dictator", n=40, agents="random", people="lab.csv")
    assert folder.summary["table"][0]["verdict"] == "cannot tell"
    assert "lab.csv has 3" in said(folder)
    assert "If people played for less, set stake" in said(folder)


def test_one_that_would_get_a_verdict_needs_its_stake():
    Path("lab.csv").write_text("gift\n" + "0\n5\n10\n" * 4)
    with pytest.raises(InputError, match="--set stake="):
        run("games", "out", game="dictator", n=40, agents="random", people="lab.csv")
    assert run("games", "out", game="dictator", n=40, agents="random", people="lab.csv", stake=10).finished


def test_a_sweep_for_the_tipping_point_prints_adoption_and_equal_minorities_have_no_effect():
    vary = {"treatment": ["small_minority", "large_minority"], "committed": [0, 0.5]}
    summary = sweep("games", "out", game="naming", n=4, rounds=2, agents="rule", vary=vary).summary
    assert [row["measure"] for row in summary["table"]].count("adoption") == 4
    assert not summary["values"]["effects_of_treatments"]


def test_a_crowd_that_never_revises_has_no_effect_to_judge():
    folder = sweep("games", "out", game="crowd", n=6, rounds=1, agents="rule", vary={"treatment": ["even", "alone"]})
    assert not folder.summary["values"]["effects_of_treatments"]


def test_one_group_cannot_tell_what_the_disguise_does():
    folder = sweep("games", "out", n=4, rounds=2, agents="rule", vary={"form": ["plain", "disguised"]})
    assert "0 of 1 means, with too few groups to tell in 1" in said(folder)


def test_a_shares_interval_stays_within_its_range():
    (row,) = run("games", "out", game="dictator", n=4, agents="random", seed=1).summary["values"]["means"]
    assert 0 <= row["mean"]["low"] < row["mean"]["high"] <= 1


def test_a_game_with_no_disguise_is_not_played_in_one():
    with pytest.raises(InputError, match="stag has no disguise"):
        Stags(agents="rule", form="disguised")


def gifts(header, row):
    return "\n".join([f"{header},gift", *(f"{row(at)},{at % 7}" for at in range(24)), ""])


@pytest.mark.parametrize(
    ("header", "row", "groups"),
    [
        ("person", lambda at: at // 3, 8),
        ("session,person", lambda at: f"{at // 6},{at}", 4),
        ("session,person,sex", lambda at: f"1,{at},{'fm'[at % 2]}", 24),
    ],
)
def test_with_no_groups_the_unit_is_the_session_or_else_the_person(header, row, groups):
    assert read(gifts(header, row), Dictator).figures["standard"]["gift"].groups == groups


def test_groups_under_another_name_are_refused():
    with pytest.raises(InputError, match="share a lab_group may not be independent"):
        read(gifts("person,Lab Group", lambda at: f"{at},{at // 6}"), Dictator)


def test_people_who_move_between_groups_are_refused():
    rows = [f"{(person + step) % 8 // 4},{person},{step},5" for step in (1, 2) for person in range(8)]
    with pytest.raises(InputError, match="in another group before"):
        read("\n".join(["group,person,round,contribution", *rows]))


def test_a_treatment_may_have_capitals():
    game = type("Levels", (Dictator,), {"treatments": ("High",)})
    assert read("treatment,gift\nHigh,10\nhigh,20\n", game).figures["High"]["gift"].mean.value == 0.75
