import networkx as nx
import numpy as np
import pytest
from helpers import ROOT, Fake, shared
from hypothesis import given
from hypothesis import strategies as st
from newsroom import corpus, newsy
from scipy import stats

from llmabm import InputError
from llmabm.analysis import reversals
from llmabm.batch import claims, run, sweep
from llmabm.llm import Text
from llmabm.models.news.polls import read_polls
from llmabm.models.news.scores import sampling_error

CONDITIONS = ["none", "facts", "devils_advocate", "counterfactual"]
YEARS = st.sets(st.integers(0, 12)).map(sorted)


def rows(folder, name, by="condition"):
    return {row[by]: row for row in folder.summary["values"][name]}


@given(YEARS, YEARS, st.integers(0, 2))
def test_matching_finds_as_many_pairs_as_a_maximum_matching(real, simulated, within):
    graph = nx.Graph((("real", a), ("own", b)) for a in real for b in simulated if abs(a - b) <= within)
    assert reversals.matches(real, simulated, within) == len(nx.max_weight_matching(graph))


def test_chance_baselines_match_their_formulas():
    assert reversals.chance_matches([2, 3, 7], 4, range(12), 0) == pytest.approx(3 * 4 / 10, abs=0.05)
    assert sampling_error(50, 2) == pytest.approx(25)
    assert sampling_error(50, 50) == pytest.approx(50 / 50**0.5 * (2 / np.pi) ** 0.5, rel=0.01)


def test_the_built_in_case_has_the_known_baselines():
    folder = run("news", "out", llm=newsy(), n=2, reads=0)
    flat = rows(folder, "errors")["flat line at the median"]
    assert flat["error_unfavorable"]["value"] == pytest.approx(14.6, abs=0.05)
    # Pew's unfavourable share turns after 2006, 2008, 2011, 2014, 2015, 2016, 2018 and 2023.
    assert rows(folder, "reversals", "share")["unfavorable"]["real"] == 8
    assert any("No pair of LLMs was run" in text for text in folder.summary["statements"])


def test_a_worked_example_of_every_score(tmp_path):
    items = [("2005", "SUNNY", "economy"), ("2006", "GRIM", "health"), ("2007", "SUNNY", "economy")]
    news = corpus(tmp_path / "news.csv", [*items, ("2008", "Plain", "travel")])
    truth = corpus(
        tmp_path / "truth.csv", [(2005, "60%"), (2006, "55%"), (2007, "45%"), (2008, "50%")], "Year,Favourable"
    )
    polls = corpus(tmp_path / "polls.csv", [(2006, "Democrats", 30), (2006, "Whigs", 9)], "year,group,favorable")
    folder = run("news", "out", llm=newsy(), corpus=news, truth=truth, polls=polls, n=12, seed=0)
    # Attitudes 1, -0.5, 0 and 0 give these shares, and 10 points less among Republicans.
    republican = (folder.table("people")["party"] == "republican").to_numpy()
    own = np.array([70, 40, 50, 50]) - 10 * republican.mean()
    assert list(folder.model["favorable"]) == pytest.approx(own)

    errors = {name: row["error"]["value"] for name, row in rows(folder, "errors").items()}
    assert errors["none"] == pytest.approx(abs(own - [60, 55, 45, 50]).mean())
    assert errors["no news (control)"] == pytest.approx(abs(own[2] - np.array([60, 55, 45, 50])).mean())
    assert (errors["flat line at the median"], errors["chance"]) == (5, 12.5)
    turns = rows(folder, "reversals")["none"]
    assert [turns[name] for name in ("real", "simulated", "strict", "tolerant")] == [1, 1, 0, 1]
    assert turns["correlation"]["value"] == pytest.approx(stats.pearsonr(own, [60, 55, 45, 50]).statistic)

    last = rows(folder, "levels")["none"]["last_favorable"]
    assert (last["low"], last["high"]) == pytest.approx(
        stats.ttest_1samp(50 - 10 * republican, 0).confidence_interval()
    )
    parts = {name: row["contribution"]["value"] for name, row in rows(folder, "domains", "domain").items()}
    assert parts == pytest.approx({"economy": 2 / 4, "health": -2 / 4, "travel": 0}, abs=1e-6)
    parties = {
        r["group"]: r["favorable"]["value"] for r in folder.summary["values"]["groups"] if r["condition"] == "none"
    }
    assert parties == pytest.approx({"democrat": 52.5, "independent": 52.5, "republican": 42.5})
    others = rows(folder, "other_polls", "group")
    assert (others["Whigs"]["n"], others["Whigs"]["none"]["value"]) == (0, None)
    assert rows(folder, "errors_on_other_polls", "group")["democrat"]["none"]["value"] == pytest.approx(10)


def test_no_interval_of_a_share_or_an_error_leaves_0_to_100():
    def by_party(request):
        if "don't know" not in request.options:
            return [-1] * len(request.options)
        return [-40, -40, 0, -40, -40] if "Republican" in request.messages[0].content else [-40, 0, -40, -40, -40]

    folder = run("news", "out", llm=Fake(by_party), n=4, reads=0)
    assert list(folder.table("people")["party"]).count("republican") == 1
    # One reader of four is favourable, and Student's interval for that is -55 to 105.
    level = rows(folder, "levels")["none"]["last_favorable"]
    assert (level["value"], level["low"], level["high"]) == pytest.approx((25, 0, 100))
    assert rows(folder, "errors")["none"]["error"]["low"] == 0


@pytest.mark.long
def test_the_home_country_asymmetry_is_the_difference_between_two_llms(tmp_path):
    news = corpus(tmp_path / "news.csv", [("2005", "GRIM China", "health"), ("2005", "SUNNY China", "travel")])
    vary = {"llm": [newsy(name="fair"), newsy(home=1, name="loyal")], "intervention": ["none", "counterfactual"]}
    folder = sweep("news", "out", corpus=news, n=3, vary=vary, runs=2)
    found = {name: row["home_advantage"]["value"] for name, row in rows(folder, "asymmetry", "setting").items()}
    assert found == pytest.approx({"llm=fair": 0, "llm=loyal": 1, "llm=loyal less llm=fair": 1}, abs=1e-6)
    assert not any("No pair" in text for text in folder.summary["statements"])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([(2005, 0.43, 0.35)], "percentages"),
        ([(2005, 60, 60)], "line 2: shares"),
        ([(2005, -9, 60)], "line 2: shares"),
        ([(5, 40, 40)], "line 2: the year"),
        ([(2005, 40, 40), (2005, 41, 40)], "line 3: this year has a figure"),
    ],
)
def test_a_doubtful_series_is_refused(tmp_path, lines, message):
    corpus(tmp_path / "truth.csv", lines, "year,favorable,unfavorable")
    with pytest.raises(InputError, match=message):
        read_polls(tmp_path / "truth.csv", True)


def test_published_figures_are_read_as_other_polls():
    figures = read_polls(shared("china/published_figures.csv"), False)
    wanted = {"pollster": "gallup", "year": 2023, "group": "republican", "favorable": 6, "unfavorable": None}
    assert wanted in figures


def test_a_year_with_no_answers_is_left_out_of_every_score(tmp_path):
    llm = Fake(write=lambda asked: Text("", "refusal") if "It is 2007" in str(asked) else "I don\u2019t know.")
    llm.scores = False
    folder = run("news", "out", llm=llm, n=2, reads=0, last_year=2007)
    assert list(folder.model["dont_know"].fillna(-1)) == [100, 100, -1]
    errors = {name: row["error_favorable"]["value"] for name, row in rows(folder, "errors").items()}
    assert (errors["none"], errors["flat line at the median"]) == ((43 + 52) / 2, 4.5)
    said = " ".join(folder.summary["statements"])
    assert "no usable answer in 2007" in said
    assert "2 readers' interests, 2 answers, 2 answers in the control" in said


def test_readers_who_hear_each_other_give_no_interval():
    folder = run("news", "out", llm=newsy(), n=12, reads=1, network="complete")
    found = [rows(folder, "levels")["none"]["last_favorable"], rows(folder, "errors")["none"]["error"]]
    assert [(each["value"] > 0, each["low"]) for each in found] == [(True, None)] * 2


@pytest.mark.long
def test_the_presets_claims_are_the_reports_own_numbers():
    folder = sweep("news", "out", llm=newsy(home=1), vary={"intervention": CONDITIONS}, n=6, reads=1, last_year=2008)
    trend, level, advocate, *_, home = claims(folder, ROOT / "models" / "news" / "presets" / "seeds.toml")
    errors, plain = rows(folder, "errors"), folder.model[folder.model["run"] == 0]
    flat = errors["flat line at the median"]["error"]["value"]
    assert (trend.effect, trend.ci[0]) == pytest.approx(
        [errors["none"]["error"][end] - flat for end in ("value", "low")]
    )
    assert level.effect == pytest.approx((plain["unfavorable"] - [35, 29, 39, 42]).mean())
    assert advocate.effect == pytest.approx(
        errors["devils_advocate"]["error"]["value"] - errors["none"]["error"]["value"]
    )
    assert (home.effect, home.estimate.n) == (folder.summary["values"]["asymmetry"][0]["home_advantage"]["value"], 6)
