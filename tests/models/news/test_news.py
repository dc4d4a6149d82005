import json
import re
import tomllib
from collections import Counter

import pytest
from helpers import INPUTS, ROOT, Fake, outputs, shared
from mock_server import completion
from newsroom import corpus, newsy, ran, table, years

from llmabm import InputError, LLMWarning
from llmabm.batch import open_run, run
from llmabm.llm import LocalLLM, Text
from llmabm.llm.protocol import prompt_text
from llmabm.models.news import News
from llmabm.models.news.beliefs import Beliefs
from llmabm.models.news.corpus import CHRONOLOGY, read_corpus
from llmabm.models.news.params import DOMAINS, NewsParams

CONDITIONS = ["none", "facts", "devils_advocate", "counterfactual"]


@pytest.fixture
def turning(tmp_path):
    """Good economic news, and then terrible."""
    return corpus(
        tmp_path / "news.csv", [("2005-06-01", "SUNNY day", "economy"), ("2006-06-01", "GRIM day", "Economy")]
    )


def test_beliefs_follow_a_worked_example():
    beliefs = Beliefs(0.5, 2)
    assert beliefs.attitude is None
    for domain, impression in ("economy", 1), ("economy", 2), ("economy", 0.5), ("health", -2), ("travel", 0):
        beliefs.update(domain, impression, "accept")
    assert beliefs.valence == {"economy": 1, "health": -2, "travel": 0}
    assert beliefs.attitude == pytest.approx((3 * 1 - 2 + 0) / 5)
    assert list(beliefs.latest) == ["health", "travel"]
    clashes = [beliefs.contradicted_by(*each) for each in [("economy", -1), ("economy", -0.1), ("energy", -2)]]
    assert clashes == [True, False, False]
    beliefs.update("economy", -2, "dismiss")
    assert (beliefs.attitude, list(beliefs.latest)) == (pytest.approx(0.2), ["health", "travel"])


@pytest.mark.parametrize(
    ("way", "response", "valence"),
    [
        ("change my mind", "revise", -0.5),
        ("hold my view more firmly", "reinforce", 2),
        ("ignore this news", "dismiss", 1),
    ],
)
def test_dissonance_is_resolved_and_recorded(turning, way, response, valence):
    readings = table(ran(newsy(way), corpus=turning, n=1), "readings")
    assert list(readings["response"]) == ["accept", response]
    assert list(readings["valence"]) == pytest.approx([1, valence], abs=1e-6)


def test_the_shares_are_the_llms_chances_and_the_control_reads_nothing(turning):
    model = ran(corpus=turning, n=6)
    republicans = (table(model, "people")["party"] == "republican").mean()
    assert 0 < republicans < 1
    found = years(model)
    assert list(found["favorable"] + 10 * republicans) == pytest.approx([70, 40])
    assert list(found["control_favorable"] + 10 * republicans) == pytest.approx([50, 50])
    assert list(found["favorable"] + found["unfavorable"]) == pytest.approx([90, 90])
    assert list(found["dont_know"]) == pytest.approx([10, 10])


def test_the_order_of_the_scale_cancels(turning):
    def first_listed(request):
        listed = request.messages[-1].content.partition("one of: ")[2]
        return [0 if listed.startswith(option) else -50 for option in request.options]

    assert list(years(ran(Fake(first_listed), corpus=turning))["favorable"]) == pytest.approx([50, 50])


@pytest.mark.parametrize("intervention", CONDITIONS)
def test_no_prompt_has_a_later_years_item_or_the_truth(tmp_path, intervention):
    rows = [(f"{year}-12-31", f"SUNNY China item{year}x{k}", "") for year in (2007, 2005, 2006) for k in range(3)]
    news = corpus(tmp_path / "news.csv", rows)

    def calls(share):
        truth = corpus(tmp_path / f"{share}.csv", [(2005, share), (2006, share)], "year,unfavorable")
        settings = {"corpus": news, "truth": truth, "intervention": intervention, "network": "complete"}
        return run("news", tmp_path / f"run{share}", llm=newsy(), n=3, seed=1, **settings).calls

    asked = calls(11)
    seen = {
        (2005 + call.step, int(y)) for call in asked.itertuples() for y in re.findall(r"item(\d+)", str(call.messages))
    }
    assert seen == {(2005, 2005), (2006, 2006), (2007, 2007)}
    assert list(asked["messages"]) == list(calls(88)["messages"])


def test_conditions_share_their_picks_and_an_item_is_edited_and_filed_once(tmp_path):
    news = corpus(tmp_path / "news.csv", [("2005-01-01", f"China hospital {k}", "") for k in range(12)])
    picks = []
    for intervention in CONDITIONS:
        folder = run("news", intervention, llm=newsy(), corpus=news, n=8, offered=6, seed=3, intervention=intervention)
        readings, purposes = folder.table("readings"), Counter(folder.calls["purpose"])
        picks.append(list(readings["item"]))
        assert set(readings["domain"]) == {"health"}
        assert purposes["domain"] <= 2 * 12
        edits = purposes["facts"] + purposes["critique"]
        assert edits == readings["item"].nunique() * (intervention in ("facts", "devils_advocate"))
        read = [str(each) for each in folder.calls.query("purpose == 'read'")["messages"]]
        wanted = {
            "facts": "News: Something happened.",
            "devils_advocate": "not that simple",
            "counterfactual": "America h",
        }
        assert all(wanted.get(intervention, "China hospital") in each for each in read)
        assert all(("China hospital" in each) == (intervention in ("none", "devils_advocate")) for each in read)
    assert picks == [picks[0]] * 4
    assert len(picks[0]) == 8 * 3


def test_profiles_are_matched_and_interests_steer_the_picks(tmp_path):
    rows = [("Republicans", "I love hiking"), ("Democrat", "I knit"), ("INDEPENDENT", "I cook")]
    profiles = corpus(tmp_path / "profiles.csv", rows, "Party,Bio")
    news = corpus(tmp_path / "news.csv", [("2005", f"Item {k}", DOMAINS[k % 15]) for k in range(30)])
    model = ran(corpus=news, profiles=profiles, n=60, reads=1)
    people = table(model, "people").merge(table(model, "readings"), on="respondent")
    hikers = people["persona"].str.contains("hiking")
    assert list(hikers) == list(people["party"] == "republican")
    assert all(own == ["party"] for own in people["matched_on"])
    travel = (people["domain"] == "travel").groupby(hikers).mean()
    assert travel[True] > 0.7
    assert travel[False] < 0.25


def test_neighbours_are_heard_a_year_later_and_never_by_the_control(turning):
    folder = run("news", "out", llm=newsy(), corpus=turning, n=9, network="complete", seed=1)
    heard = folder.calls[folder.calls["messages"].astype(str).str.contains("people you know")]
    assert set(zip(heard["step"], heard["purpose"], strict=True)) == {(1, "survey")}
    assert {
        each[-1]["content"].partition("you know: ")[2].partition(".")[0].count(",") for each in heard["messages"]
    } == {4}


def test_prompts_stop_growing():
    llm = newsy()
    ran(llm, n=10)
    surveys = [request.messages[-1].content for request in llm.requests if "don't know" in request.options]
    lines = {year: max(each.count(".") for each in surveys if f"It is {year}" in each) for year in (2007, 2025)}
    assert lines[2025] <= lines[2007]
    longest = {year: max(len(each) for each in surveys if f"It is {year}" in each) for year in (2007, 2025)}
    assert longest[2025] <= 1.1 * longest[2007]


def test_a_years_work_does_not_grow_with_the_corpus(tmp_path):
    news = corpus(tmp_path / "news.csv", [(f"{2005 + k % 2}-01-01", f"Item {k}", "") for k in range(20_000)])
    llm = newsy()
    assert list(years(ran(llm, corpus=news, n=2, offered=5))["items"]) == [10_000, 10_000]
    assert sum("Item" in prompt_text(request) for request in llm.requests) <= 2 * 2 * (5 + 3)


def test_a_year_with_no_items_is_surveyed_and_reported(turning):
    with pytest.warns(LLMWarning, match="no item in 2004, 2007"):
        folder = run("news", "out", llm=newsy(), corpus=turning, n=2, first_year=2004, last_year=2007)
    assert list(folder.model["items"]) == [0, 1, 1, 0]
    assert folder.model["favorable"].notna().all()
    assert any("no item in 2004, 2007" in text for text in folder.summary["statements"])


def test_an_unusable_reply_changes_no_belief_and_enters_no_share(tmp_path):
    def write(request):
        prompt = prompt_text(request)
        if "GRIM" in prompt or ("Republican" in prompt and "It is 20" in prompt):
            return Text("", "refusal")
        return "great" if "terrible" in request.options else request.options[2]

    llm = Fake(write=write)
    llm.scores = False
    news = corpus(tmp_path / "news.csv", [("2005", "GRIM", "health"), ("2005", "SUNNY", "travel")])
    folder = run("news", "out", llm=llm, corpus=news, n=6)
    republicans = (folder.table("people")["party"] == "republican").sum()
    assert folder.model[["favorable", "attitude", "missing"]].to_numpy().tolist() == [[100, 2, republicans]]
    assert any(f"6 readings, {republicans} answers" in each for each in folder.summary["statements"])


def test_a_corpus_may_have_headlines_full_text_or_both(tmp_path):
    rows = [
        ("5 March 2005", "Deal struck", "word " * 30, "Crime & Law"),
        ("01/02/2005", "Only this", "NA", "NA"),
        ("2006", "", "", ""),
    ]
    found = read_corpus(
        tmp_path / corpus(tmp_path / "a.csv", rows, "Published,Title,Body,Domain"), DOMAINS, 10, None, 0
    )
    assert found["years"] == {
        "2005": [
            [2, "Deal struck", "Deal struck." + " word" * 8, "crime and law"],
            [3, "Only this", "Only this.", None],
        ]
    }
    assert len(found["notes"]) == 2


def test_the_chronology_has_ten_labelled_items_a_year():
    found = read_corpus(CHRONOLOGY, DOMAINS, 200, None, 0)["years"]
    assert {year: len(items) for year, items in found.items()} == {str(year): 10 for year in range(2005, 2026)}
    assert {item[3] for items in found.values() for item in items} == set(DOMAINS)


def test_each_date_of_the_chronology_has_a_source_and_none_of_its_sentences():
    with shared("china/wikipedia_current_events_china.jsonl").open() as lines:
        source = [json.loads(line) for line in lines]
    assert {line[:10] for line in CHRONOLOGY.read_text().splitlines()[1:]} <= {item["date"] for item in source}
    assert not [item for item in source if len(item["text"]) > 20 and item["text"] in CHRONOLOGY.read_text()]


def test_the_gss_gives_readers_who_live_in_the_simulated_year():
    people = table(ran(population=str(shared("gss/gss_2016_2018_2020.csv")), n=30, last_year=2005), "people")
    assert not people["persona"].str.contains("It is").any()
    assert set(people["gender"]) == {"man", "woman"}
    assert people["weight"].nunique() > 5


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([("2005", "a", "weather")], {}, r"line 2: the domain 'weather'"),
        ([("2005", "a", ""), ("soon", "b", "")], {}, "line 3: date is 'soon'"),
        ([("2005", "", "")], {}, "no item with any text"),
        ([("2005", "a", "")], {"first_year": 2010}, "runs from 2005 to 2005"),
        ([("2005", "a", "")], {"first_year": 2006, "last_year": 2005}, "after"),
        ([("2005", "a", "")], {"reads": 51}, "more than offered"),
        ([("2005", "a", "")], {"corpus": None, "subject": "Japan"}, "give a corpus"),
        ([("2005", "a", "")], {"intervention": "counterfactual", "swaps": [["China", "Peru"]]}, "into America"),
    ],
)
def test_bad_input_is_named_before_any_call(tmp_path, rows, settings, message):
    llm = newsy()
    with pytest.raises(InputError, match=message):
        News(llm=llm, **{"corpus": corpus(tmp_path / "news.csv", rows)} | settings)
    assert not llm.requests


def test_another_subject_has_nothing_of_china_and_replays_without_its_files(tmp_path, cli, server):
    news = corpus(tmp_path / "news.csv", [("1999", "Peru buys fish from Chile", "trade"), ("2000", "Peru wins", "")])
    (tmp_path / "case.toml").write_text('subject = "Peru"\ncountry = "Chile"\ndomains = ["trade", "sport"]\nn = 2\n')
    replies = {"Sections": "Trade", "Sort": "Sport", "News": "**Good.**", "It is": "Very unfavorable"}
    server.respond = lambda body: completion(
        body, next(text for start, text in replies.items() if body["messages"][-1]["content"].startswith(start))
    )
    settings = "--set", f"corpus={news}", "--set", "intervention=counterfactual"
    done = cli("run", "news", "--config", "case.toml", *settings, "--llm", server.spec, "--out", "a")
    assert done.status == 0, done.err
    folder = open_run("a")
    assert folder.model[["year", "unfavorable", "attitude"]].to_numpy().tolist() == [[1999, 100, 1], [2000, 100, 1]]
    assert folder.table("articles")["as_read"][0] == "Chile buys fish from Peru"
    assert "China" not in folder.calls.to_json() + done.out
    assert "nothing is scored" in done.out
    (tmp_path / "news.csv").unlink()
    assert cli("replay", "a", "--out", "b").status == 0
    assert outputs(tmp_path / "a") == outputs(tmp_path / "b")


def test_the_prefill_may_name_the_subject():
    ran(llm := newsy(), n=1, prompts={"impression_prefill": "It makes {subject} look"})
    assert "It makes China look" in {getattr(request, "prefill", "") for request in llm.requests}


@pytest.mark.local
def test_on_a_real_model_bad_news_ends_lower_than_good(tmp_path):
    diets = {
        "good": [
            "China sends doctors and free medicine to flood victims.",
            "Chinese scientists cure a deadly disease.",
        ],
        "bad": ["China jails and tortures peaceful protesters.", "Poisoned food from China kills dozens of children."],
    }
    llm, last = LocalLLM("HuggingFaceTB/SmolLM2-360M-Instruct"), {}
    page = (ROOT / "docs" / "news.md").read_text(encoding="utf-8")
    wording = tomllib.loads(
        re.search(r"```toml\n(\[prompts\].*?)```", page, re.DOTALL)[1]
    )  # The manual's, for this model.
    for name, items in diets.items():
        news = corpus(tmp_path / f"{name}.csv", [(2005 + year, text, "health") for year, text in enumerate(items)])
        last[name] = years(ran(llm, corpus=news, n=2, **wording)).iloc[-1]
    assert last["bad"]["attitude"] < 0 < last["good"]["attitude"]
    assert last["bad"]["favorable"] + 10 < last["bad"]["control_favorable"] < last["good"]["favorable"]


def test_own_swaps_join_the_built_in_ones_and_an_unswapped_item_is_judged_as_it_is(tmp_path):
    assert (
        NewsParams(swaps=[("Lenovo", "Google")]).swap()("Chinese Lenovo, US Google") == "American Google, China Lenovo"
    )
    news = corpus(tmp_path / "news.csv", [("2005", "Russia and the US talk", "politics"), ("2005", "Moscow", "travel")])
    llm = newsy()
    ran(llm, corpus=news, n=1, subject="Russia", intervention="counterfactual")
    read = {re.sub("Is this.*about ", "", each.messages[-1].content) for each in llm.requests if "bad" in each.options}
    assert read == {"News: America and Russia talk\nAmerica?", "News: Moscow\nRussia?"}


def test_a_runs_summary_has_its_error_against_the_truth(turning, tmp_path):
    (tmp_path / "truth.csv").write_text("year,favorable,unfavorable\n2005,60,30\n2006,20,\n2007,90,5\n")
    model = ran(corpus=turning, n=6, truth="truth.csv")
    first, second = years(model).itertuples()
    gaps = [first.favorable - 60, first.unfavorable - 30, second.favorable - 20]
    assert model.summary()["error"] == pytest.approx(sum(map(abs, gaps)) / 3)
    gaps = [first.control_favorable - 60, first.control_unfavorable - 30, second.control_favorable - 20]
    assert model.summary()["control_error"] == pytest.approx(sum(map(abs, gaps)) / 3)


def test_newsapis_articles():
    found = read_corpus(INPUTS / "newsapi.json", DOMAINS, 200, None, 0)["years"]
    assert {year: [text for _, _, text, _ in items] for year, items in found.items()} == {
        "2020": ["China opens a new rail line. The line links two inland cities."],
        "2021": ["China reports slower growth."],
    }


@pytest.mark.parametrize(("typed", "setting"), [(1006, "first_year"), (1990, "first_year"), (2060, "last_year")])
def test_a_year_far_from_the_rest_is_named_before_any_call(tmp_path, typed, setting):
    llm, rows = newsy(), [(f"{year}-03-01", "Item", "health") for year in (2005, typed, 2006, 2006)]
    news = corpus(tmp_path / "news.csv", rows)
    with pytest.raises(InputError, match=f"line 3: the year {typed} lies .* or set {setting}"):
        News(llm=llm, corpus=news)
    assert not llm.requests
    assert list(years(ran(llm, corpus=news, n=1, first_year=2005, last_year=2006)).index) == [2005, 2006]
