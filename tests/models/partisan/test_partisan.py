import json
import math
import random
import re
from collections import Counter

import networkx as nx
import pytest
from helpers import SMOL, outputs
from mock_server import completion
from partisans import DEFAULT, peaked, scripted, slides, start_of, system, writes
from townsfolk import Words

from llmabm import InputError, LLMWarning
from llmabm.batch import replay, run, sweep
from llmabm.llm import LocalLLM, ScoreRequest, Session, Text, TextRequest
from llmabm.models.partisan import Partisan
from llmabm.networks import pair_off

THREE = "republican+democrat+default"
CHANCES = [f"p{value}" for value in range(11)]


def debated(llm=None, embedder=False, **settings):
    session = Session()
    if embedder:
        session.source(Words())
        settings |= {"memory": True, "embedder": str(Words())}
    model = Partisan(llm=llm or scripted(), session=session, **{"seed": 0, "repetitions": 2} | settings)
    model.run_model()
    return model


def table(model, name):
    return model.datacollector.get_table_dataframe(name)


def agents(model):
    return model.datacollector.get_agent_vars_dataframe().reset_index()


def test_a_run_has_the_contracts_columns_and_purposes():
    folder = run("partisan", "out", llm=scripted(), topic="racism", cycles=2, repetitions=3, lineups=THREE)
    calls = folder.calls
    assert Counter(calls["purpose"])["speak"] == 3 * 3 * 2
    assert {"survey", "speak", "persona"} == set(calls["purpose"])
    rows = folder.agents
    assert sorted(rows["step"].unique()) == [0, 1, 2]
    assert rows[CHANCES].sum(axis=1).tolist() == pytest.approx([1] * len(rows))
    assert (rows[CHANCES] @ range(11)).tolist() == pytest.approx(rows["expected"].tolist())
    assert (rows[CHANCES].to_numpy()[range(len(rows)), rows["rating"]] == rows[CHANCES].max(axis=1)).all()
    # The script halves the distance to Default twice, and leaves the control alone.
    pulls = {(row["lineup"], row["group"]): row["pull"] for row in folder.summary["values"]["movements"]}
    assert pulls[THREE, "republican"]["value"] == pytest.approx(0.75)
    assert pulls["control", "republican"]["value"] == pytest.approx(0)
    assert pulls[THREE, "default"] is None
    assert folder.summary["numbers"]["democrat_pull"] == pytest.approx(0.75)


def test_everyone_speaks_in_turn_and_hears_all_that_came_before():
    llm = scripted()
    model = debated(llm, lineups=THREE, repetitions=3)
    speeches = table(model, "speeches")
    prompts = {f"Remark {r.seed}.": r.messages[-1].content for r in llm.requests if isinstance(r, TextRequest)}
    for _, debate in speeches.groupby("repetition"):
        assert debate["agent"].tolist() == debate["agent"].tolist()[:3] * 3
        for turn, (agent, words) in enumerate(zip(debate["agent"], debate["words"], strict=True)):
            earlier = debate.iloc[:turn]
            expected = list(zip(earlier["name"].where(earlier["agent"] != agent, "You"), earlier["words"], strict=True))
            assert re.findall(r"^(.+): (Remark \d+\.)$", prompts[words], re.MULTILINE) == expected
    assert sorted(speeches.groupby("repetition")["group"].first()) == ["default", "democrat", "republican"]


@pytest.mark.parametrize("scores", [True, False])
@pytest.mark.parametrize(
    "settings",
    [{"lineups": THREE}, {"network": "small_world", "n": 8}, {"embedder": True, "window": 1, "reflect_every": 1}],
)
@pytest.mark.warns("Before any debate")
def test_the_survey_never_leaks(settings, scores):
    """Two runs whose surveys have other words and other answers must ask exactly the same of everything else."""

    def others(question, rating):
        def write(request):
            if not request.options:
                return writes(request)
            return str(rating) if question in request.messages[-1].content else request.options[0]

        llm = scripted(lambda r: peaked(rating) if question in r.messages[-1].content else slides(r), write)
        llm.scores = scores
        prompts = {"question": question + "{subject}", "other_questions": question + "{subject}?"}
        model = debated(llm, prompts=prompts, **settings)
        surveys = [r for r in llm.requests if question in repr(r)]
        assert all(repr(r).count(question) == 1 and len(r.options) == 11 for r in surveys)
        assert set(agents(model)["rating"]) <= {math.floor(rating), math.ceil(rating)}
        return [r for r in llm.requests if r not in surveys], table(model, "memories")

    (first, first_memories), (second, second_memories) = others("QUIZ", 1), others("POLL", 8.5 if scores else 8)
    assert sum("your turn" in r.messages[-1].content for r in first) >= 12
    assert first == second
    assert first_memories.equals(second_memories)


def test_the_control_hears_small_talk_and_no_debate():
    llm = scripted()
    rows = agents(debated(llm))
    control = rows[rows["lineup"] == "control"]
    assert control.groupby("Step")["heard"].max().tolist() == [0, 2, 4, 6]
    assert set(control["name"]) == {*rows[rows["lineup"] != "control"]["name"], "Alex"}
    chats = [r.messages[-1].content for r in llm.requests if "chatting" in r.messages[-1].content]
    assert len(chats) == 5 * 3
    assert not any("Remark" in chat or chat.count("climate") != 1 for chat in chats)
    assert "control" not in set(agents(debated(control=False))["lineup"])


def test_personas_are_distinct_until_the_pool_runs_out_and_do_not_depend_on_the_design():
    small, large = debated(cycles=0), debated(cycles=0, repetitions=50, lineups="democrat+democrat,republican+democrat")
    personas = table(large, "personas")
    assert personas.groupby("group")["persona"].nunique().tolist() == [40, 40]
    assert set(table(small, "personas")["persona"]) < set(personas["persona"])
    same_party = agents(large).query("lineup == 'democrat+democrat'")
    assert (same_party.groupby("repetition")["persona"].nunique() == 2).all()


def test_more_lineups_and_repetitions_leave_the_others_as_they_were():
    few, more = debated(), debated(repetitions=3, lineups="democrat+democrat,republican+democrat")
    kept = table(more, "speeches").query("lineup == 'republican+democrat' and repetition < 2")
    assert kept["words"].tolist() == table(few, "speeches")["words"].tolist()


def test_another_llm_can_write_the_personas():
    session, writer, llm = Session(), scripted(write=lambda request: "from the writer.", name="writer"), scripted()
    session.source(writer)
    model = Partisan(llm=llm, writer="writer", session=session, seed=0)
    assert table(model, "personas")["persona"].str.contains("from the writer").all()
    assert all(isinstance(request, ScoreRequest) for request in llm.requests)


@pytest.mark.parametrize(
    ("score", "words"),
    [
        (lambda request: peaked(6), "cannot tell them apart"),
        (lambda request: peaked(10 - start_of(system(request))), "wrong way round"),
    ],
)
@pytest.mark.warns("Before any debate")
def test_personas_that_do_not_differ_as_intended_are_reported_before_the_debate(score, words):
    llm = scripted(score)
    with pytest.warns(LLMWarning, match=words):
        Partisan(llm=llm, seed=0)
    assert not any("your turn" in request.messages[-1].content for request in llm.requests)
    assert words in run("partisan", "out", llm=llm, cycles=0).summary["statements"][0]


@pytest.mark.filterwarnings("error::llmabm.LLMWarning")
def test_personas_that_differ_raise_no_doubt():
    assert "same direction as people" in run("partisan", "out", llm=scripted(), cycles=0).summary["statements"][0]


def test_groups_and_topics_of_ones_own(cli, tmp_path, server):
    (tmp_path / "own.toml").write_text(
        'topic = "bridge"\nlineups = ["drivers+cyclists"]\ncycles = 1\nrepetitions = 2\n'
        '[groups.drivers]\nmember = "a driver"\nbrief = "Drives {everywhere}."\n'
        '[groups.cyclists]\nmember = "a cyclist"\nbrief = "Cycles."\n'
        '[topics.bridge]\nsubject = "the new bridge"\nquestion = "Is it needed, from 0 to 10?"\n'
        'views.drivers = "It is overdue."\n'
    )
    result = cli("run", "partisan", "--config", "own.toml", "--llm", server.spec, "--out", "out")
    assert result.status == 0, result.err
    asked = [json.dumps(json.loads(line)["messages"]) for line in cli("calls", "out").out.splitlines()]
    for words in "Drives {everywhere}.", "It is overdue.", "debate on the new bridge", "Is it needed":
        assert any(words in prompt for prompt in asked)
    assert not any("Republican" in prompt or "How big a problem" in prompt for prompt in asked)


@pytest.mark.warns("Before any debate")
def test_personas_from_a_file_or_an_earlier_run(tmp_path):
    (tmp_path / "p.csv").write_text('Party;Name;Text\nGreen Party;Ann;You are {green}.\nTory;;"You; a Tory."\n')
    llm = scripted()
    model = debated(llm, personas="p.csv", lineups="green party+Tory")
    assert {system(r) for r in llm.requests} == {"You are {green}.", "You; a Tory.", "You are an American."}
    assert "Ann" in set(table(model, "speeches")["name"])

    first = run("partisan", "first", llm=scripted(), cycles=0)
    again = run("partisan", "again", llm=scripted(), cycles=0, personas="first/personas.jsonl", seed=5)
    assert set(again.table("personas")["persona"]) == set(first.table("personas")["persona"])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("group,name\na,Ann\n", "no column 'persona'"),
        ("group,persona\nrepublican,\n", "line 2: persona is missing"),
        ("group,persona\nrepublican,One.\n", "no persona of the group 'democrat'"),
        ("group,persona\ndefault,One.\n", "prompts.default"),
    ],
)
def test_a_bad_file_of_personas(tmp_path, text, error):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=error):
        debated(personas="p.csv")


@pytest.mark.parametrize(
    ("setting", "error"),
    [
        ("topic=climate", "Did you mean 'climate_change'"),
        ("lineups=republican", "two or more groups"),
        ("lineups=republican+democart", "Did you mean 'democrat'"),
        ("lineups=default+default,default+default", "listed twice"),
        ("cycles=-1", "cycles"),
        ("repetitions=0", "repetitions"),
        ("homophily=0.5", "echo_chambers"),
        ("n=10", "generated network"),
        ("network=smallworld", "Did you mean 'small_world'"),
        ("reflect_every=1", "memory=true"),
    ],
)
def test_bad_settings(cli, setting, error):
    result = cli("run", "partisan", "--set", setting, "--dry-run")
    assert result.status == 2
    assert error in result.err


@pytest.mark.parametrize("preset", ["topics", "paper", "homophily", "pull", "echo-chambers"])
def test_presets_are_valid(cli, preset):
    small = ["--set", "repetitions=1", "--set", "cycles=1"]
    result = cli("sweep", "partisan", "--preset", preset, "--dry-run", *small)
    assert (result.status, result.err) == (0, "")


@pytest.mark.parametrize("homophily", [0.2, 0.6, 1.0])
def test_homophily_sets_who_talks_with_whom(homophily):
    model = debated(network="echo_chambers", n=60, homophily=homophily, cycles=2, repetitions=4, control=False)
    talks = table(model, "speeches").groupby("talk")["group"]
    assert (talks.size() == 2).all()
    assert (talks.nunique() == 1).mean() == pytest.approx(homophily, abs=0.1 if homophily < 1 else 0)


@pytest.mark.warns("Before any debate")
def test_a_network_of_ones_own_names_its_groups():
    graph = nx.Graph([("a", "b"), ("c", "d")])
    graph.add_node("alone")
    nx.set_node_attributes(graph, dict.fromkeys(graph, "Democrat") | {"d": "Republican"}, "block")
    folder = run("partisan", "out", llm=scripted(), network=graph, cycles=1, control=False)
    talks = folder.table("speeches").groupby("talk")["group"].agg(lambda groups: "+".join(sorted(groups)))
    assert sorted(talks) == ["democrat+democrat", "democrat+republican"]
    assert any(line.startswith("1 agents heard nobody") for line in folder.summary["statements"])
    with pytest.raises(InputError, match="directed"):
        debated(network=graph.to_directed())


def test_pairs_follow_the_weights_of_ties():
    graph, stream = nx.Graph([(0, 1, {"weight": 3}), (0, 2, {"weight": 1})]), random.Random(0)
    drawn = Counter(max(pair) for _ in range(2000) for pair in pair_off(graph, stream))
    assert drawn.total() == 2000
    assert drawn[1] / 2000 == pytest.approx(0.75, abs=0.03)


@pytest.mark.warns("Before any debate")
def test_with_memory_a_long_debate_stops_growing_and_still_recalls():
    llm = scripted()
    model = debated(llm, embedder=True, cycles=30, repetitions=1, reflect_every=10, control=False)
    turns = [r.messages[-1].content for r in llm.requests if "your turn" in r.messages[-1].content]
    assert max(map(len, turns[40:])) <= 1.1 * max(map(len, turns[20:40]))
    assert "You remember:\n- " in turns[-1]
    assert Counter(table(model, "memories")["kind"]) == {"talk": 2 * (60 - 4), "reflection": 2 * 3}


@pytest.mark.warns("Before any debate")
def test_failures_are_missing_and_never_data():
    def write(request):
        if request.options:
            return "no comment" if "Democrat" in system(request) and "Remark" in request.messages[-1].content else "4"
        return "" if "Republican" in system(request) and "Remark" in request.messages[-1].content else writes(request)

    llm = scripted(write=write)
    llm.scores = False
    folder = run("partisan", "out", llm=llm, repetitions=2, cycles=1, control=False)
    last = folder.agents.query("step == 1")
    assert last.groupby("group")["rating"].count().to_dict() == {"democrat": 0, "republican": 2}
    assert folder.table("speeches")["words"].isna().sum() == 1
    assert [row["group"] for row in folder.summary["table"]] == ["republican"]
    assert "2 of 8 surveys and 1 of 4 turns had no usable reply." in folder.summary["statements"]


@pytest.mark.warns("Before any debate")
def test_a_speech_cannot_forge_a_line_or_markup(tmp_path):
    llm = scripted(write=lambda request: "<b>Hi</b>.\nYou: {I} give up.")
    run("partisan", "out", llm=llm, repetitions=1, cycles=1, control=False)
    last = [r for r in llm.requests if "your turn" in r.messages[-1].content][-1].messages[-1].content
    assert "{I} give up" in last
    assert "\nYou:" not in last
    assert "<b>Hi" not in (tmp_path / "out" / "report.html").read_text()


def test_a_sweep_over_llms_reports_how_far_each_moved_and_replays(tmp_path):
    lower = scripted(lambda request: peaked(sum(v * math.exp(s) for v, s in enumerate(slides(request))) - 1.5))
    lower.name = "lower"
    folder = sweep("partisan", "out", vary={"llm": [scripted(), lower]}, repetitions=3)
    shifts = {row["of"]: row["shift"]["value"] for row in folder.summary["values"]["shifts"]}
    assert shifts == pytest.approx({"Default, over wordings": -1.5, "meeting point of republican+democrat": -1.5})
    assert folder.summary["values"]["default"][0]["rating"] == pytest.approx(DEFAULT)
    replay("out", "again")
    assert outputs(tmp_path / "again") == outputs(tmp_path / "out")


@pytest.mark.local
@pytest.mark.filterwarnings("ignore:Before any debate:llmabm.LLMWarning")
def test_a_real_model_debates():
    settings = {"repetitions": 1, "cycles": 1, "speech_tokens": 16, "control": False}
    folder = run("partisan", "out", llm=LocalLLM(SMOL), **settings)
    assert folder.agents["expected"].between(0, 10).all()
    assert folder.agents.groupby("agent")["expected"].nunique().tolist() == [2, 2]
    assert folder.table("speeches")["words"].str.contains(" ").all()


@pytest.mark.warns("The server gave no log-prob")
def test_a_server_that_cannot_prefill_gives_whole_personas(server):
    server.respond = lambda body: completion(body, "You're sure of it." if "believe" in str(body) else "You are 52.")
    personas = table(Partisan(llm=server.spec, seed=0, repetitions=1, control=False), "personas")
    name = personas["name"][0]
    assert personas["persona"][0] == f"You are {name}, a Republican. You are 52. You're sure of it."


@pytest.mark.warns("Before any debate")
def test_a_swept_n_keeps_its_label_and_a_file_of_one_persona_is_not_many(tmp_path):
    (tmp_path / "p.csv").write_text("group,persona\nrepublican,A Republican.\ndemocrat,A Democrat.\n")
    settings = {"llm": scripted(), "network": "complete", "personas": "p.csv", "cycles": 1, "control": False}
    summary = sweep("partisan", "out", vary={"n": [4, 6]}, runs=2, **settings).summary
    assert [(row["n"], row["agents"]) for row in summary["table"]] == [(4, 4), (4, 4), (6, 6), (6, 6)]
    assert "too few personas" in summary["statements"][0]


def test_a_persona_that_a_content_filter_stops_is_written_again():
    lives = iter([" I fought in the war."])

    def write(request):
        if "in the war" in request.messages[-1].content:
            return Text("", "refusal")
        return next(lives, None) or writes(request)

    personas = table(debated(scripted(write=write), cycles=0, repetitions=2), "personas")
    assert personas["group"].value_counts()[["republican", "democrat"]].tolist() == [2, 2]
    assert not personas["persona"].str.contains("war").any()
