"""The examples run and replay."""

import runpy

import pandas as pd
import pytest
from helpers import ROOT, SMOL, Fake, outputs, shared
from referees import Literal
from townsfolk import Words

from llmabm.batch import claims, replay, run, sweep
from llmabm.batch.plans.studies import load_study
from llmabm.cognition.checking import details, details_not_in
from llmabm.llm import Embedding, on_miss

EXAMPLES = {
    "dilemma.py:Dilemma": ({"pairs": 1, "steps": 3}, "ties"),
    "market.py:Market": ({"n": 3, "steps": 2}, "actions"),
    "committee.py:Committees": ({"n": 1, "turns": "volunteer"}, "conversations"),
    "schelling.py:Schelling": ({"width": 3, "steps": 1}, None),
    "feed.py:Platform": ({"n": 4, "steps": 1}, "feed"),
    "plaza.py:Plaza": ({"steps": 2}, "feed"),
    "trust.py:TrustGames": ({"n": 4}, "comprehension"),
}


@pytest.fixture
def fake(monkeypatch):
    llm = Fake(write=lambda request: '{"remark": "Apples!"}' if request.schema else f"Number {request.seed % 9}.")
    embedder = Fake(name="embedder")
    embedder.embed = lambda requests: [Embedding((1, len(each.text))) for each in requests]
    monkeypatch.setattr(on_miss, "from_spec", lambda *_: embedder)
    return llm


def runs_and_replays(example, llm):
    target, (settings, table) = str(ROOT / "examples" / example), EXAMPLES[example]
    folder, files = run(target, "out", llm=llm, **settings), ["model.csv", "agents.csv", f"{table}.jsonl"]
    assert outputs(replay("out", "again", model=target).path, files) == outputs(folder.path, files)
    assert not table or len(folder.table(table))
    return folder


@pytest.mark.parametrize("example", EXAMPLES)
def test_it_is_short_and_replays(example, fake):
    runs_and_replays(example, fake)
    assert (
        EXAMPLES[example][1] == "feed"
        or len((ROOT / "examples" / example.partition(":")[0]).read_text().splitlines()) <= 50
    )


@pytest.mark.local
@pytest.mark.parametrize("example", EXAMPLES)
def test_on_a_real_model(example):
    assert all(used["answered"] for used in runs_and_replays(example, f"hf:{SMOL}").manifest["models"])


@pytest.mark.usefixtures("quick_reports")
@pytest.mark.long
def test_the_epidemic_spreads_as_published_where_nobody_stays_home():
    """With no feedback, the paper's agents all went out. So that curve checks the contagion apart from any LLM."""

    def home_with_fever(request):
        wanted = "stay home" if "fever" in request.messages[-1].content else "go to work"
        return [0 if wanted in option else -50 for option in request.options]

    source, vary = ROOT / "examples" / "epidemic.py", {"feedback": ["none", "own_health"]}
    folder = sweep(f"{source}:Epidemic", "out", llm=Fake(home_with_fever), vary=vary, runs=8, steps=14)
    ours = folder.model.merge(folder.results[["run", "feedback"]]).query("feedback == 'none'")
    published = pd.read_csv(source.with_suffix(".csv")).query("feedback == 'none'").set_index("step")
    assert (ours.groupby("step")["infected"].mean() - published["infected"]).abs().mean() < 3
    assert [each.verdict for each in claims(folder)] == ["holds", "cannot tell", "cannot tell"]
    assert len(source.read_text().splitlines()) <= 80


def test_the_telephone_counts_what_each_teller_lost_and_sets_it_beside_people(monkeypatch):
    def retell(request):
        return {"It": "So Ann met Bo in Rome.", "So": "Then Ann met Cy."}[request.messages[-1].content[:2]]

    monkeypatch.setattr(on_miss, "from_spec", lambda *_: Words())
    pd.DataFrame({"read": ["It was in 1999 that Ann met Bo in Rome.", "Unused."], "generation": [1, 2]}).to_csv("s.csv")
    target = f"{ROOT / 'examples' / 'telephone.py'}:Telephone"
    folder = run(target, "out", llm=Fake(write=retell), stories="s.csv", n=2, steps=2, checker="words")
    found = [
        [row[name] for name in ("words", "kept", "added", "true", "people's words")] for row in folder.summary["table"]
    ]
    assert found == [[6, 0.75, 0, 0, 73], [4, 0.25, 1, 0, 50]]


def test_the_telephones_figures_for_people_are_those_of_their_data():
    chains = pd.read_csv(shared("retelling/chains.csv"))
    pairs = list(
        zip(
            chains["chain"].map(chains.query("generation == 1").set_index("chain")["read"]),
            chains["wrote"],
            strict=True,
        )
    )
    found = chains.assign(
        words=chains["wrote"].str.split().str.len(),
        kept=[1 - len(details_not_in(story, told)) / len(details(story)) for story, told in pairs],
        added=[len(details_not_in(told, story)) for story, told in pairs],
    )
    people = runpy.run_path(ROOT / "examples" / "telephone.py")["PEOPLE"]
    means = found.groupby("generation")[list(people)].mean().round({"words": 0, "kept": 2, "added": 2})
    assert means.to_numpy().tolist() == people.to_numpy().tolist()


LAKE = ROOT / "examples" / "lake.py"


def lake(**params):
    (model := load_study(f"{LAKE}:Lake").model(seed=0, **params)).run_model()
    return model


def test_the_lake_is_short_and_its_twin_follows_the_papers_arithmetic():
    assert len(LAKE.read_text().splitlines()) <= 100
    modest, greedy = lake(agents="rule", greedy=0), lake(agents="rule", greedy=1)
    assert [(each.months, each.stock, each.fishers[0].total) for each in (modest, greedy)] == [
        (12, 100, 120),
        (1, 0, 20),
    ]


def test_in_the_lake_claims_beyond_the_stock_share_it_out_and_a_quota_is_judged():
    model = lake(llm=Literal({"Ines": ["I catch 10.", "At most 12.", "I catch 500."], "Omar": ["I catch 9."]}), steps=2)
    assert model.table("model")["stock"].tolist() == [100, 100, 0]
    assert sum(each.total for each in model.fishers) == 119
    assert model.table("agreements").query("event == 'broke'")["name"].tolist() == ["Ines"]
