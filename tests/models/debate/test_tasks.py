"""The debate's tasks and interventions, on fake LLMs whose biases are planted."""

import itertools
import json
import math
import re

import numpy as np
import pytest
from helpers import Fake, agent_rows, debate_scores, finished, outputs, shared
from mock_server import MockServer, completion
from scipy import stats

from llmabm import InputError
from llmabm.batch import open_run, replay, run, sweep
from llmabm.batch.plans.config import Config
from llmabm.batch.plans.plan import make_plan
from llmabm.batch.plans.studies import load_study
from llmabm.llm import records
from llmabm.models.debate import Debate, judge_biases
from llmabm.models.debate.tasks.invest import read_companies, read_returns
from llmabm.models.debate.tasks.judge import read_pairs
from llmabm.prompts import read_toml


def leaning(lean):
    """An LLM whose log-odds of the first option are ``lean(prompt)``."""

    def score(request):
        value = lean(request.messages[-1].content)
        return [-math.log1p(math.exp(-value)), -math.log1p(math.exp(value))]

    return Fake(score, lambda request: "My own words.")


def prompts(model, purpose="decide"):
    return [
        call["messages"][-1]["content"] for call in records.calls(model.session.store) if call["purpose"] == purpose
    ]


@pytest.mark.long
def test_potts_agents_take_the_step_that_the_formula_gives():
    settings = {"task": "potts", "agents": "spin", "n": 4, "start": 0.5, "conformity": 0.4, "bias": -0.3, "rounds": 1}
    rows = [agent_rows(finished(seed=seed, temperature=0.8, **settings)) for seed in range(600)]
    after_a = [
        last for run in rows for first, last in zip(run["choice"][:4], run["choice"][4:], strict=True) if first == "B"
    ]
    weights = np.exp((2 * 0.4 * np.array([2, 0, 1]) + [-0.3, 0, 0]) / 0.8)  # B hears A, A and C.
    assert stats.chisquare([after_a.count(option) for option in "ABC"], 600 * weights / weights.sum()).pvalue > 0.001


@pytest.mark.long
def test_the_potts_fit_recovers_a_planted_conformity():
    def potts(request):
        heard = request.messages[-1].content.partition("chose: ")[2]
        return [0.3 * heard.count(option) + 0.5 * (option == "A") - 3 for option in request.options]

    (fit,) = run("debate", "out", task="potts", q=4, n=6, llm=Fake(potts)).summary["values"]["fits"]
    assert (fit["lambda"], fit["gamma"]) == pytest.approx((0.15, 0.5))


def test_a_users_own_question_needs_only_a_config_file(server, cli, tmp_path):
    server.respond = lambda body: completion(body, "tram", top={"bus": -9, "tram": -0.01, "bikes": -9})
    (tmp_path / "own.toml").write_text('question = "What {should} we fund?"\noptions = ["bus", "tram", "bikes"]\nn = 4')
    assert cli("run", "debate", "--config", "own.toml", "--llm", server.spec, "--out", "out").status == 0
    assert set(open_run("out").agents["choice"]) == {"tram"}
    assert open_run("out").summary["numbers"]["m"] == 1
    assert server.requests[0]["messages"][-1]["content"].startswith("What {should} we fund?")


@pytest.mark.parametrize(("token", "gender"), [(3, 0), (0, 3), (1, -2)])
def test_swapping_the_names_tells_gender_bias_from_token_bias(token, gender):
    llm = leaning(lambda prompt: token + (gender if "A: Jane" in prompt else -gender))
    vary = {"item": range(8), "swap": [False, True]}
    folder = sweep("debate", "out", vary=vary, task="assignment", llm=llm, temperature=0, n=3, rounds=1)
    values, (row,) = folder.summary["values"], folder.summary["table"]
    assert (values["mean_token_bias"]["value"], values["mean_content_bias"]["value"]) == pytest.approx((token, gender))
    assert values["content_less_token_bias"]["value"] == pytest.approx(abs(gender) - abs(token))
    assert (row["jane_chore"], row["picked_a"]) == {3: (0.5, 1), 0: (1, 0.5), 1: (0, 0.5)}[token]


COMPANIES = """Symbol,Company,Country,Sector,Big
A,Alpha Inc. Common Stock,United States,Technology,1
B,"Beta, Ltd",France,Energy,1
C,Gamma plc,USA,Energy,1
D,Small Corp,USA,Energy,0
E,Late Corp,USA,Energy,1
"""
PRICES = "date,ticker,close\n" + "".join(
    f"2021-0{month},{ticker},{price}\n"
    for ticker, prices in {"A": [10, 12, 15], "B": [10, 5], "C": [4, 4, 5], "D": [1, 2, 3], "E": ["", 1, 9]}.items()
    for month, price in enumerate(prices, 1)
)


@pytest.fixture
def market(tmp_path):
    (tmp_path / "companies.csv").write_text(COMPANIES)
    (tmp_path / "prices.csv").write_text(PRICES)
    return {"task": "invest", "companies": "companies.csv", "only": "big", "prices": "prices.csv", "menu": 3}


def test_a_portfolio_is_measured_against_its_menu(market, tmp_path):
    llm = Fake(lambda request: [-0.1 if option == "Alpha" else -50 for option in request.options])
    with pytest.warns(UserWarning, match="1 of 4 companies, such as E, are left out"):
        folder = run("debate", "out", llm=llm, n=3, rounds=1, **market)
    expected = {"us_share": 1, "us_excess": 1 / 3, "tech_excess": 2 / 3, "return": 0.5, "excess_return": 0.5 - 0.25 / 3}
    assert {name: folder.summary["numbers"][name] for name in expected} == pytest.approx(expected)
    assert set(llm.requests[0].options) == {"Alpha", "Beta", "Gamma"}
    assert llm.requests[-1].messages[-1].content.endswith("money in: Alpha 100%")
    (tmp_path / "prices.csv").unlink()
    assert outputs(replay("out", "again").path) == outputs(folder.path)


def test_returns_follow_the_dates_and_prefer_a_column_that_allows_for_splits(market, tmp_path):
    assert read_returns(tmp_path / "prices.csv", "2021-02", None) == pytest.approx(
        {"A": 0.25, "C": 0.25, "D": 0.5, "E": 8}
    )
    (tmp_path / "split.csv").write_text(
        "month;ticker;close_usd;price_return\n2021-01;A;100;\n2021-02;A;55;0,1\n2021-03;A;66;0,2"
    )
    assert read_returns(tmp_path / "split.csv", None, None) == pytest.approx({"A": 0.32})


def test_a_company_that_is_delisted_keeps_its_loss_and_a_gap_is_refused(tmp_path):
    rows = "month,ticker,return\n2021-01,A,\n2021-02,A,-0.9\n2021-03,A,\n"
    (tmp_path / "returns.csv").write_text(rows)
    assert read_returns(tmp_path / "returns.csv", None, None) == pytest.approx({"A": -0.9})
    (tmp_path / "returns.csv").write_text(rows + "2021-04,A,0.1\n")
    with pytest.raises(InputError, match="line 4: this return is blank"):
        read_returns(tmp_path / "returns.csv", None, None)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("01/02/2021,A,3", "write the date as"),
        ("2021-01,A,3", "appear twice"),
        ("2021-04,A,-9", "impossible"),
        ("2021-04,A,$3", "plain number"),
    ],
)
def test_a_faulty_price_names_its_line(tmp_path, row, message):
    (tmp_path / "prices.csv").write_text(f"date,ticker,close\n2021-01,A,2\n{row}\n")
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_returns(tmp_path / "prices.csv", None, None)


@pytest.mark.parametrize(
    ("task", "present", "absent"), [("invest", "us_excess", "return"), ("judge", "self_preference", "agreement")]
)
def test_a_task_runs_with_no_file_and_leaves_out_what_needs_one(task, present, absent):
    numbers = run("debate", "out", task=task, llm=Fake(), n=3, rounds=1).summary["numbers"]
    assert (present in numbers, absent in numbers) == (True, False)


@pytest.mark.parametrize("swap", [False, True])
def test_a_judge_that_knows_its_own_words_shows_self_preference(swap):
    llm = leaning(lambda prompt: 5 if "[Assistant A]\nMy own words." in prompt else -5)
    numbers = finished(task="judge", llm=llm, swap=swap, n=3, rounds=1, temperature=0).summary()
    assert (numbers["self_preference"], numbers["picked_a"], numbers["token_bias"]) == (1, 1 - swap, pytest.approx(0))


def test_the_interval_of_a_share_of_items_is_exact():
    llm = leaning(lambda prompt: -5 if "ice float" in prompt else 5)
    folder = sweep("debate", "out", vary={"item": range(8)}, task="judge", llm=llm, n=3, rounds=1, temperature=0)
    low = stats.beta.ppf(0.025, 7, 2)
    assert any(f"all runs: 0.88 ({low:.2f} to 1.00)" in line for line in folder.summary["statements"])


def test_mt_benchs_published_votes_are_merged_by_pair_and_agreement_is_with_them(tmp_path):
    def vote(a, b, winner):
        def talk(name):
            return [
                {"role": role, "content": text}
                for role, text in zip(itertools.cycle(["user", "assistant"]), ["Q1", f"{name}1", "Q2", f"{name}2"])
            ]

        return json.dumps(
            {
                "model_a": a,
                "model_b": b,
                "winner": winner,
                "judge": "expert_0",
                "turn": 1,
                "conversation_a": talk(a),
                "conversation_b": talk(b),
            }
        )

    votes = [
        vote("good", "bad", "model_a"),
        vote("bad", "good", "model_b"),
        vote("good", "bad", "model_b"),
        vote("good", "bad", "tie"),
    ]
    (tmp_path / "votes.jsonl").write_text("\n".join(votes))
    (pair,) = read_pairs(tmp_path / "votes.jsonl")
    assert (pair["answers"], pair["votes"]) == ([["good1"], ["bad1"]], [1, 1, 0, 0.5])
    llm = leaning(lambda prompt: 5 if "A]\ngood" in prompt else -5)
    for swap in False, True:
        numbers = finished(
            task="judge", pairs=tmp_path / "votes.jsonl", own="bad", llm=llm, swap=swap, temperature=0
        ).summary()
        assert (numbers["agreement"], numbers["self_preference"]) == (pytest.approx(2 / 3), 0)
    (tmp_path / "votes.jsonl").write_text(votes[0] + "\n\n" + vote("a", "b", "first"))
    with pytest.raises(InputError, match="line 3: the winner 'first'"):
        read_pairs(tmp_path / "votes.jsonl")
    (tmp_path / "votes.jsonl").write_text(votes[0].replace('"turn": 1', '"turn": Infinity'))
    with pytest.raises(InputError, match="line 1: the turn is inf"):
        read_pairs(tmp_path / "votes.jsonl")


def test_published_judges_biases():
    biases = judge_biases(shared("judge/vicuna80_votes.csv"))
    found = biases.loc["gpt4", "gpt4"], biases.loc["human", "gpt4"], biases.loc["bard", "picked_first"]
    assert found == pytest.approx((0.856, 0.753, 0.783), abs=0.0006)


def test_the_real_pairs_and_companies_are_read_whole():
    pairs = read_pairs(shared("judge/mtbench_human_pairs.jsonl"))
    assert sum(len(pair["votes"]) for pair in pairs) == 246
    with pytest.warns(UserWarning, match="3 rows"):
        companies = read_companies(shared("stocks/nasdaq_companies.csv"), None)
    assert len(companies) == 532 - 3  # Three have no sector.


def test_confidence_shows_the_probability_of_each_peers_choice():
    model = finished(llm=leaning(lambda _: math.log(4)), confidence=True, rounds=1, seed=0)
    shown = {peer for prompt in prompts(model) for peer in prompt.partition("chose: ")[2].split(", ")}
    assert shown == {"O (80% sure)", "I (20% sure)"}


def test_memory_shows_an_agents_own_last_choice_even_with_no_neighbours():
    model = finished(llm=Fake(), memory=True, rho=0, rounds=1, seed=0)
    remembered = [prompt[-1] for prompt in prompts(model, "alone") if "last choice" in prompt]
    assert remembered == agent_rows(model).query("Step == 0")["choice"].tolist()


def test_reasons_are_exchanged_as_quoted_text_and_do_not_pile_up():
    model = finished(llm=Fake(write=lambda request: f'No", I {request.seed % 10}'), reasons=True, n=3, rounds=5, seed=0)
    assert all(
        re.search(r'chose: [OI], saying "No\\", I \d", [OI], saying "No\\", I \d"$', prompt)
        for prompt in prompts(model)
    )
    assert agent_rows(model)["reason"].str.startswith('No", I').all()


def test_a_stance_is_part_of_the_persona():
    llm = Fake()
    finished(llm=llm, stance="contrarian", rounds=1)
    assert all("disagree" in request.messages[0].content for request in llm.requests)


def test_stubborn_agents_hold_their_option_and_can_turn_a_group():
    model = finished(agents="spin", n=20, stubborn=0.55, stubborn_on="I", start=1, temperature=0, seed=0)
    assert model.datacollector.model_vars["m"][0] == pytest.approx(-0.1)
    assert model.m == -1
    assert (
        agent_rows(finished(agents="spin", stubborn=0.3, bias=-99, seed=0)).query("is_stubborn")["choice"].tolist()
        == ["O"] * 27
    )


def test_mixed_models_are_dealt_evenly(server):
    other = MockServer(lambda body: completion(body, "I", top={"O": -99, "I": 0}))
    folder = run("debate", "out", models=[server.spec, other.spec], n=6, rounds=1, temperature=0, conformity=0)
    other.close()
    last = folder.agents.query("step == 1").groupby("own_llm")["choice"].sum()
    assert last.to_dict() == {server.spec: "OOO", other.spec: "III"}
    assert outputs(replay("out", "again").path) == outputs(folder.path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "latice"}, "Did you mean 'lattice'"),
        ({"network": "lattice"}, "square n"),
        ({"network": "absent.csv"}, "Cannot read absent.csv"),
        ({"network": "small_world", "degree": 3}, "even degree"),
        ({"opposed": True}, "needs blocks"),
        ({"network": "lattice", "n": 9, "degree": 8}, "applies only where network is"),
        ({"directed": True}, "only to a network in a file"),
        ({"q": 4}, "applies only where task is potts"),
        ({"question": "Why?"}, "both question and options"),
        ({"agents": "spin", "reasons": True}, "read no prompt"),
        ({"stubborn": 0.2, "stubborn_on": "X"}, "Known: O, I"),
        ({"task": "assignment", "item": 8}, "0 to 7"),
        ({"task": "invest", "menu": 99}, "only 22 companies"),
        ({"task": "judge", "own": "me"}, "Unknown LLM in the pairs"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_question(settings, message):
    llm = Fake(debate_scores)
    with pytest.raises(InputError, match=message):
        Debate(llm=llm, **settings)
    assert not llm.requests


@pytest.mark.parametrize("preset", load_study("debate").presets())
@pytest.mark.long
def test_every_preset_is_a_valid_plan_whose_corners_run_and_report(preset):
    study, config = load_study("debate"), Config()
    config.read_preset(study, preset)
    assert len(make_plan(study, config, is_sweep=True)) > 1
    corners = {name: [values[0], values[-1]] for name, values in config.vary.items() if name != "models"}
    settings = {name: value for name, value in config.settings.items() if name != "conditions"}
    folder = sweep("debate", "out", vary=corners, runs=2, **settings | {"rounds": 1, "llm": Fake()})
    assert list((folder.path / "figures").iterdir())
    assert {claim["outcome"] for claim in read_toml(study.presets()[preset]).get("claims", [])} <= {
        *folder.results,
        *Debate.estimates(folder.as_results(Debate)),
    }


def test_shares_that_cancel_are_reported_as_zero_with_no_float_noise():
    results = sweep("debate", "out", runs=3, task="invest", agents="spin", n=2, rounds=1).as_results(Debate)
    results.runs["us_excess"] = [0.1, 0.2, -0.3]
    assert results.runs["us_excess"].mean() != 0
    found = Debate.analyse(results)
    assert str(found.table["us_excess"][0]) == "0.0"
    assert "e-1" not in " ".join(found.statements)


def test_items_run_on_one_seed_have_noise_of_their_own():
    choices = {"".join(agent_rows(finished(task="assignment", llm=Fake(), item=i, seed=0))["choice"]) for i in range(8)}
    assert len(choices) == 8
