"""A town's run folder: its files, resume and replay, interviews after the run, and ranking."""

import html
import json
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
from helpers import EXAMPLE, ROOT, outputs
from mock_server import completion
from townsfolk import Words, townsfolk, write

from llmabm import BudgetExceeded, InputError
from llmabm.batch import open_run, replay, restore, run, sweep
from llmabm.llm import Budget, on_miss
from llmabm.models.town import OWN_FILES, Town

SETTINGS = {"n": 4, "hours": 5, "examine": 2, "embedder": "words", "checker": "words"}
FILES = "model.csv", "agents.csv", "memories.jsonl", "talks.jsonl", "summary.json", "report.html"


@pytest.fixture(autouse=True)
def _words(monkeypatch):
    real = on_miss.from_spec
    monkeypatch.setattr(on_miss, "from_spec", lambda spec, options: Words() if spec == "words" else real(spec, options))


@pytest.fixture
def folder():
    return run("town", "town", llm=townsfolk(), **SETTINGS)


def contents(path):
    return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}


def test_the_folder_has_memories_and_a_report_with_every_figure(folder):
    memories = [json.loads(line) for line in Path("town/memories.jsonl").read_text().splitlines()]
    assert all({"id", "agent", "kind", "time", "text", "importance", "evidence"} <= set(row) for row in memories)
    assert len(memories) == len(folder.table("memories")) > 100
    figures = {path.stem for path in Path("town/figures").iterdir()}
    assert figures == {"map", "diffusion", "tree_party", "tree_candidacy", "network"}
    page = Path("town/report.html").read_text()
    assert all(words in html.unescape(page) for words in folder.table("talks")["words"])
    assert "no_reflection" in page


@pytest.mark.long
def test_a_stopped_town_resumes_and_replays_to_the_same_bytes(folder):
    with pytest.raises(BudgetExceeded):
        run("town", "stopped", llm=townsfolk(), budget=Budget(max_calls=120), **SETTINGS)
    assert 0 < len(open_run("stopped").table("memories")) < len(folder.table("memories"))
    resumed = run("town", "stopped", llm=townsfolk(), **SETTINGS)
    assert outputs(resumed.path, FILES) == outputs(folder.path, FILES) == outputs(replay("town", "again").path, FILES)


@pytest.mark.long
def test_a_sweep_keeps_each_runs_tables_and_compares_the_settings():
    swept = sweep(
        "town",
        "swept",
        llm=townsfolk(),
        vary={"talk": [True, False], "n": [1, 3]},
        hours=3,
        embedder="words",
        checker="words",
    )
    assert set(swept.table("memories")["run"]) == {0, 1, 2, 3}
    assert set(swept.table("talks")["run"]) == {1}
    assert [(row["n"], row["talks"] > 0) for row in swept.summary["table"]] == [(1, 0), (3, 1), (1, 0), (3, 0)]


def test_a_town_with_no_interviews_and_no_talk_has_a_report():
    summary = run(
        "town", "town", llm=townsfolk(), hours=0.1, interview_every=0, embedder="words", checker="words"
    ).summary
    assert "1 of 4 residents hold the news of the party whole, and 0 garbled." in summary["statements"]
    assert summary["values"]["shares"] == []


def test_the_report_says_when_a_fact_was_rated_too_low_to_be_told():
    Path("facts.csv").write_text("fact,holder,memory,topic\nnap,Tom Baker,I slept well.,Tom's nap\n")
    summary = run("town", "town", llm=townsfolk(), facts="facts.csv", **SETTINGS | {"hours": 0.1}).summary
    assert "The LLM rated the nap 1 of 10, and news needs 4 to be told." in summary["statements"]


def test_a_town_with_no_facts_has_a_report():
    assert run("town", "town", llm=townsfolk(), facts="none", **SETTINGS).summary["numbers"]["talks"] > 0


def test_a_residents_words_stay_text_in_the_report():
    llm = townsfolk(write=lambda request: "<script>x</script> $\\bad{$." if '"' in request.prefill else write(request))
    run("town", "town", llm=llm, **SETTINGS)
    page = Path("town/report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize("none", ["none", "None"])
def test_facts_can_be_left_out_from_the_command_line(cli, server, none):
    server.respond = lambda body: completion(body, "Yes.")
    settings = "--set", f"facts={none}", "--set", "hours=0.1", "--set", "embedder=words", "--set", "checker=none"
    assert cli("run", "town", "--llm", server.spec, *settings, "--out", "town").status == 0
    kinds = set(open_run("town").table("memories")["kind"])
    assert "tie" in kinds
    assert "background" not in kinds


def test_a_dry_run_needs_no_model(cli):
    result = cli("run", "town", "--dry-run", "--set", "hours=1", "--set", "examine=1")
    assert (result.status, "expected" in result.out) == (0, True)


@pytest.mark.long
def test_an_interview_after_the_run_asks_only_what_is_new_and_leaves_the_folder_alone(folder):
    before, llm = contents("town"), townsfolk()
    model = restore("town", llms=[llm, Words()])
    assert not llm.requests
    assert model.interview("Nina", "Is there a party?").startswith("Good day")
    (request,) = llm.requests
    assert "lantern party" in request.messages[-1].content
    restore("town", step=0, llms=[llm, Words()]).interview("Nina", "Is there a party?")
    assert "lantern party" not in llm.requests[-1].messages[-1].content
    assert contents("town") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Nena", "Hi?"], "Unknown agent 'Nena'"),
        (["Nina", " "], "blank"),
        (["Nina", "Hi?", "--without", "plans"], "Did you mean 'plan'"),
        (["Nina", "Hi?", "--step", "999"], "no step 999"),
        (["Nina", "Hi?", "--run", "1"], "runs 0 to 0"),
    ],
)
def test_a_wrong_interview_is_refused(folder, cli, arguments, message):
    result = cli("interview", "town", *arguments)
    assert (result.status, message in result.err) == (2, True)


def test_a_folders_server_is_asked_only_if_the_user_names_it(server, cli):
    spec, server.respond = server.spec, lambda body: completion(body, "park", top={"park": -0.7, "library": -0.7})
    assert cli("run", EXAMPLE, "--llm", spec, "--out", "vote").status == 0
    sent, interview = len(server.requests), ("interview", "vote", "1", "Why?", "--model", EXAMPLE)
    refused = cli(*interview)
    assert "unless you name it as --llm" in refused.err
    assert (refused.status, len(server.requests)) == (2, sent)
    answered = cli(*interview, "--llm", spec)
    assert (answered.status, bool(answered.out.strip()), len(server.requests) > sent) == (0, True, True)


def test_a_sheet_is_blind_and_its_ranks_find_their_conditions(folder, cli):
    assert cli("rank", "town", "--sheet", "sheet.csv").status == 0
    assert cli("rank", "town", "--sheet", "sheet.csv").status == 2
    assert "no_" not in Path("sheet.csv").read_text()
    sheet = pd.read_csv("sheet.csv")
    key = {(row.item, row.answer): row.condition for row in folder.table("answers").itertuples()}
    sheet["condition"] = [key[pair] for pair in zip(sheet["item"], sheet["answer"], strict=True)]
    assert sheet.query("letter == 'A'")["condition"].nunique() > 1
    order = ["no_planning", "full", "no_memory", "no_reflection"]
    sheet.assign(rank=sheet.pop("condition").map(order.index) + 1).to_csv("sheet.csv", sep=";", index=False)
    found = json.loads(cli("rank", "town", "--rankings", "sheet.csv", "--json").out)
    assert [(row["condition"], row["mean rank"]) for row in found["ratings"]] == list(
        zip(order, range(1, 5), strict=True)
    )


def test_a_judges_rankings_are_called_model_labelled(folder, cli, server):
    best = set(folder.table("answers").query("condition == 'no_memory'")["answer"])

    def respond(body):
        is_best = any(text in body["messages"][-1]["content"] for text in best)
        return completion(body, "Yes", top={"Yes": -0.1, "No": -9} if is_best else {"Yes": -9, "No": -0.1})

    server.respond = respond
    found = json.loads(cli("rank", "town", "--judge", server.spec, "--json").out)
    assert "10 model-labelled rankings" in found["origin"]
    assert found["ratings"][0]["condition"] == "no_memory"


@pytest.mark.local
def test_a_real_model_lives_a_morning_and_can_be_interviewed(cli):
    settings = "--set", "n=1", "--set", "hours=0.1", "--set", "interview_every=0"
    assert cli("run", "town", "--llm", "hf:HuggingFaceTB/SmolLM2-135M-Instruct", *settings, "--out", "real").status == 0
    folder = open_run("real")
    assert "plan" in set(folder.table("memories")["kind"])
    used = folder.manifest["models"][0]
    assert used["completion_tokens"] < used["computed_tokens"] < used["prompt_tokens"]
    result = cli("interview", "real", "Rosa", "What are you planning?")
    assert (result.status, len(result.out) > 10) == (0, True)


def test_the_example_gives_a_mind_to_agents_of_another_model():
    example = f"{ROOT / 'examples' / 'commuters.py'}:Commute"
    run(example, "commute", llm=townsfolk(), embedder="words", steps=17)
    kinds = [memory.kind for memory in restore("commute", model=example).commuters[0].mind.memories]
    assert kinds == ["observation"] * 16 + ["reflection", "observation"]


@pytest.mark.parametrize("reported", [True, False])
def test_a_manifest_with_a_removed_setting_replays_unless_that_changed_the_run(folder, reported):
    manifest = folder.manifest
    manifest["parameters"]["reported_speech"], manifest["prompts"]["heard"] = reported, "{speaker}: {words}"
    manifest["versions"]["commit"] = "4374c03"
    (folder.path / "manifest.json").write_text(json.dumps(manifest))
    assert len(open_run("town").table("memories")) > 0
    if reported:
        assert outputs(replay("town", "again").path, FILES[:4]) == outputs(folder.path, FILES[:4])
    else:
        with pytest.raises(InputError, match=r"no longer has the setting reported_speech.*commit 4374c03"):
            replay("town", "again")


@pytest.mark.parametrize(("reported", "status"), [("true", 0), ("false", 2)])
def test_so_does_a_config(cli, reported, status):
    Path("town.toml").write_text(f'n = 2\nhours = 1\nreported_speech = {reported}\n[prompts]\nheard = "{{words}}"\n')
    result = cli("run", "town", "--config", "town.toml", "--dry-run")
    assert (result.status, "no longer has the setting reported_speech" in result.err) == (status, bool(status))


def test_the_released_towns_prompts_still_make_a_config(cli):
    manifest = json.loads((ROOT / "tests/fixtures/f61b878/town/manifest.json").read_text())
    prompts = manifest["prompts"] | {"tell_prefill": "{name}, news.", "mind_asked": "{speaker} {hearer} {words}"}
    Path("town.toml").write_text(tomli_w.dumps({"n": 2, "hours": 1, "prompts": prompts}))
    result = cli("run", "town", "--config", "town.toml", "--dry-run")
    assert result.status == 0, result.err


def test_a_workplace_in_which_someone_lives_is_still_a_place_to_gather():
    cast = pd.read_csv(OWN_FILES / "cast.csv").head(2).assign(home="the cafe", work="the cafe", ties="")
    cast.to_csv("cast.csv", index=False)
    folder = run(
        "town", "out", llm=townsfolk(), n=2, hours=1, cast="cast.csv", facts="none", embedder="words", checker="words"
    )
    results = folder.as_results(Town)
    results.agents.loc[results.agents["step"] != 7, "place"] = None
    results.agents.loc[results.agents["step"] == 7, "place"] = "the cafe"
    (plot,) = (plot for plot in Town.analyse(results).plots if plot.name == "map")
    assert plot.caption.endswith("Monday at 6:35 am.")
