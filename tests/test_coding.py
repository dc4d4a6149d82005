"""The coder, the sheet for people, agreement, and corrected shares."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Fake
from scipy.special import log_softmax

from llmabm import InputError, MissingAnswer
from llmabm.coding import NONE, agreement, blind_sheet, code_texts, corrected_shares, human_codes, read_categories
from llmabm.llm import Backend, Text

CATEGORIES = {"cost": "Mentions money.", "health": "Mentions illness.", "time": "Mentions delays."}
TEXTS = ["The health risk.", "Its cost.", "Nothing much.", "=cost", "It takes time."]


def reading(lean):
    """It prefers the category that the text names, and by ``lean`` the one that is defined first."""

    def score(request):
        system, text = (message.content for message in request.messages)
        if "Yes" in request.options:
            fits = system.split("- ")[1].partition(":")[0] in text
            first = min(request.options, key=system.index)
            return log_softmax([((each == "Yes") == fits) + lean * (each == first) for each in request.options])
        named = [each for each in request.options if each in text] or [NONE]
        first = system.split("- ")[1].partition(":")[0]
        return log_softmax([(each in named) + lean * (each == first) for each in request.options])

    return score


def test_a_strong_lean_to_the_first_category_changes_no_code():
    found = code_texts([*TEXTS, " ", None], CATEGORIES, Fake(reading(lean=6)))
    assert list(found["code"].fillna("")) == ["health", "cost", NONE, "cost", "time", "", ""]
    assert found["probability"][0] == pytest.approx(math.e / (math.e + 3))
    backwards = dict(reversed(CATEGORIES.items()))
    assert list(code_texts(TEXTS, backwards, Fake(reading(lean=6)))["code"]) == list(found["code"][:5])


def test_several_codes_can_be_given():
    found = code_texts(["time and cost", "health", "neither"], CATEGORIES, Fake(reading(lean=6)), several=True)
    assert list(found["code"]) == ["cost; time", "health", NONE]


def test_a_coder_that_goes_by_order_alone_gives_no_code():
    with pytest.raises(MissingAnswer, match="by the order of the list alone"):
        code_texts(TEXTS, CATEGORIES, Fake(lambda request: log_softmax([3.0, 0, 0, 0])))


class Writer(Backend):
    name = "writer"

    def generate(self, requests):
        assert all(each.temperature == 0 for each in requests)
        named = ([name for name in CATEGORIES if name in each.messages[-1].content] for each in requests)
        return [Text(own[0] if own else "Hmm.") for own in named]


def test_without_scores_the_orders_vote_and_an_unreadable_reply_is_no_code():
    assert list(code_texts(TEXTS[:3], CATEGORIES, Writer())["code"].fillna("")) == ["health", "cost", ""]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "1 to 25"),
        ('a = ""', "needs a definition"),
        ('a = "x"\nA = "y"', "differ from the others"),
        ("[a]\nb = 1", "'a'"),
    ],
)
def test_wrong_categories_are_refused(text, error):
    Path("c.toml").write_text(text)
    with pytest.raises(InputError, match=error):
        read_categories("c.toml")


def test_kappa_is_that_of_a_worked_example():
    """Wikipedia's first, under "Cohen's kappa": two readers of 50 grant proposals."""
    pairs = [("yes", "yes")] * 20 + [("yes", "NO")] * 5 + [("no", "Yes ")] * 10 + [("no", "no")] * 15 + [("no", "")]
    found = agreement(pd.DataFrame(pairs, columns=["a", "b"]), ["a", "b"])
    assert (found.n, found.agree, found.kappa) == (50, 0.7, pytest.approx(0.4))
    assert found.kappa_ci[0] < 0.4 < found.kappa_ci[1]


@pytest.mark.parametrize(
    ("coders", "level", "alpha"),
    [
        (["0100000010", "1110010000"], "nominal", 0.095),
        (["aabbdcccedda", "babbbcccedd" + "d"], "nominal", 0.692),
        *(
            (["123321412...", "1233224125.3", ".3332342251.", "12332441251."], level, alpha)
            for level, alpha in [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)]
        ),
    ],
)
def test_alpha_is_that_of_krippendorffs_worked_examples(coders, level, alpha):
    """From "Computing Krippendorff's Alpha-Reliability" (2011)."""
    table = pd.DataFrame({f"c{at}": list(codes) for at, codes in enumerate(coders)})
    assert agreement(table, list(table), level).alpha == pytest.approx(alpha, abs=0.0005)


def test_agreement_is_undefined_for_one_code_and_refused_for_two_vocabularies(cli):
    Path("one.csv").write_text("a,b,c\nx,x,1\nx,x,2\n")
    found = json.loads(cli("agreement", "one.csv", "--coder", "a", "--coder", "B", "--json").out)
    assert (found["kappa"], found["alpha"], found["agree"]) == (None, None, 1)
    with pytest.raises(InputError, match="share no code"):
        agreement(pd.DataFrame({"a": ["x", "y"], "b": [1, 2]}), ["a", "b"])


@pytest.mark.parametrize(
    ("truth", "hits", "false_alarms", "checked"),
    [(0.3, 0.9, 0.3, 60), (0.05, 0.5, 0.01, 60), (0.5, 0.98, 0.02, 40), (0.2, 1, 1, 40), (0.1, 0.6, 0.1, 100)],
)
@pytest.mark.long
def test_corrected_shares_cover_the_truth_however_wrong_the_coder(truth, hits, false_alarms, checked, monkeypatch):
    monkeypatch.setattr("llmabm.coding.shares._DRAWS", 2000)
    rng, found = np.random.default_rng(1), []
    for _ in range(200):
        belongs = rng.random(300) < truth
        said = rng.random(300) < np.where(belongs, hits, false_alarms)
        codes, human = (pd.Series(np.where(each, "cost", NONE)) for each in (said, belongs))
        found.append(corrected_shares(codes, human.where(human.index < checked), ["cost"])[0]["corrected"])
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.92
    assert np.mean([each.value for each in found]) == pytest.approx(truth, abs=0.012)


def test_a_good_coder_narrows_the_interval_and_groups_are_compared():
    human = pd.Series(["cost", NONE, NONE, NONE, "cost", "cost", "cost", NONE] * 250)
    groups, checked = pd.Series(list("aaaabbbb") * 250), human.where(human.index < 200)
    helped, alone = (corrected_shares(codes, checked, ["cost"])[0]["corrected"] for codes in (human, checked[:0]))
    assert helped.se < 0.5 * alone.se
    first, second, *_ = corrected_shares(human, checked, ["cost"], groups)
    assert (first["corrected"].value, first["difference"], second["difference"].value) == (0.25, None, 0.5)


@pytest.mark.parametrize(
    ("codes", "error"),
    [
        (["cost", "", "cost"], "key ends in -2 has no code"),
        (["cots", "", ""], "Did you mean 'cost'"),
        (["cost; none", "", ""], "cannot stand beside"),
        (["", "", ""], "nothing in its column"),
    ],
)
def test_a_wrongly_filled_sheet_is_refused(codes, error):
    texts = pd.Series(TEXTS)
    with pytest.raises(InputError, match=error):
        human_codes(blind_sheet(texts, 3).assign(human_code=codes), texts, CATEGORIES)


def test_a_sheet_that_was_sorted_and_then_partly_filled_is_refused():
    texts = pd.Series([f"text {at:02}" for at in range(40)])
    with pytest.raises(InputError, match="not random"):
        human_codes(blind_sheet(texts).sort_values("text").head(10).assign(human_code="cost"), texts, CATEGORIES)
    assert human_codes(blind_sheet(texts).head(10).assign(human_code="cost"), texts, CATEGORIES).count() == 10


def test_a_sheet_does_not_fit_a_table_that_was_sorted_since():
    sheet = blind_sheet(pd.Series(TEXTS)).assign(human_code="cost")
    with pytest.raises(InputError, match="sorted or edited"):
        human_codes(sheet, pd.Series(sorted(TEXTS)), CATEGORIES)


def test_from_a_table_to_checked_shares(cli, monkeypatch):
    llm = Fake(reading(lean=2))
    monkeypatch.setattr("llmabm.cli.coding.from_spec", lambda *_: llm)
    texts = [f"{TEXTS[at % 5]} {at}" for at in range(40)]
    pd.DataFrame({"ID": [f"{at:03}" for at in range(41)], "Why Not": [*texts, ""]}).to_csv("t.csv", index=False)
    Path("c.toml").write_text("".join(f'{name} = "{text}"\n' for name, text in CATEGORIES.items()))
    about = "--column", "why not", "--categories", "c.toml"
    assert "model-labelled" in cli("code", "t.csv", *about, "--llm", "x", "--out", "coded.csv").out
    coded = pd.read_csv("coded.csv", dtype=str)
    assert list(coded) == ["ID", "Why Not", "code", "code_probability", "code_source"]
    assert list(coded.iloc[3]) == ["003", "'=cost 3", "cost", "0.475", "model-labelled by fake"]
    assert coded.iloc[40, 1:].isna().all()
    asked = len(llm.requests)
    assert cli("code", "t.csv", *about, "--llm", "x", "--out", "coded.csv", "--replace").status == 0
    assert "has a column 'code' already" in cli("code", "coded.csv", *about, "--llm", "x", "--out", "b.csv").err
    assert len(llm.requests) - asked <= 8

    cli("code-sheet", "coded.csv", *about[:2], "--n", 30, "--out", "sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    assert list(sheet) == ["key", "text", "human_code"]
    sheet["human_code"] = ["Cost" if "cost" in text else "none" for text in sheet["text"]]
    sheet.sort_values("text").to_csv("filled.csv", sep=";", index=False)
    done = cli("code-check", "coded.csv", *about, "--sheet", "filled.csv", "--out", "checked.csv", "--json")
    shares = {row["code"]: row for row in json.loads(done.out)["shares"]}
    assert (shares["cost"]["corrected"]["value"], shares["health"]["corrected"]["value"]) == (0.4, 0)
    assert shares["health"]["llm_share"] == 0.2
    assert pd.read_csv("checked.csv")["human_code"].count() == 30
