"""Checks of robustness, on models with a planted effect, and probes."""

import re
from pathlib import Path
from typing import Any

import pytest
from helpers import EXAMPLE, Fake, ask, outputs
from mock_server import completion

from llmabm import BudgetExceeded, InputError, LLMModel, Parameters
from llmabm.batch import effects, open_run, probe, replay, robustness, run, sweep
from llmabm.files import held
from llmabm.llm import Budget, Session
from llmabm.llm.rewording import Rewording

pytestmark = pytest.mark.usefixtures("quick_reports")

CONDITIONS = {"control": {}, "bold": {"prompts": {"persona": "You are bold. You like circles."}}}


def paraphrase(request):
    return "Please: " + request.messages[-1].content.rpartition("\n\n")[2]


def planted(by_order=False, name="fake"):
    """The bold prefer the first option: the one that is listed first, or the first whatever its place or label."""

    def score(request):
        text = " ".join(message.content for message in request.messages)
        is_first = not by_order or re.search(r"symbols, (\w)", text)[1] == request.options[0]
        lean = 3 * ("bold" in text) * (1 if is_first else -1)
        return [-0.7 + min(lean, 0), -0.7 - max(lean, 0)]

    return Fake(score, paraphrase, name)


def checked(llm, **how):
    if not Path("out").exists():
        sweep("debate", "out", llm=llm, conditions=CONDITIONS, runs=6, n=9, rounds=1)
    return robustness("out", "m", llms=[llm], **{"paraphrases": 1} | how)


def signs(summary):
    return {each["variant"]: each["sign"] for each in summary["values"]["variants"][1:]}


def test_a_true_effect_holds():
    summary = checked(planted(), also=[planted(name="another")])
    assert summary["values"]["verdict"] == "holds"
    names = (
        "options reversed",
        "other labels",
        "persona as a list",
        "persona in the question",
        "paraphrase 1",
        "another",
    )
    assert signs(summary) == dict.fromkeys(names, "holds")
    assert Path("out/robustness/figures/specification_curve.svg").exists()
    (relabelled,) = Path("out/robustness/runs").glob("other-labels*")
    assert "two symbols, X or Y." in open_run(relabelled).calls["messages"][0][-1]["content"]
    assert outputs(replay(relabelled, "again").path) == outputs(relabelled)


def test_an_effect_of_order_is_fragile_and_so_is_one_that_another_model_lacks():
    summary = checked(planted(by_order=True), also=[Fake(name="indifferent")])
    assert {name: sign for name, sign in signs(summary).items() if sign != "holds"} == {
        "options reversed": "reverses",
        "indifferent": "vanishes",
    }
    assert summary["values"]["verdict"] == "fails"
    assert "fragile: it reverses with options reversed" in summary["statements"][0]


def test_a_clear_effect_on_under_five_runs_gets_no_verdict():
    llm = planted()
    sweep("debate", "out", llm=llm, conditions=CONDITIONS, runs=4, n=41, rounds=1)
    summary = checked(llm, paraphrases=0)
    assert all(each["p"] < 0.05 for each in summary["values"]["variants"])
    assert set(signs(summary).values()) == {"unclear"}
    assert summary["values"]["verdict"] == "cannot tell"
    assert "These 4 runs are too few" in summary["statements"][0]


@pytest.mark.drawn
def test_no_effect_is_not_said_to_hold():
    summary = checked(Fake(write=paraphrase), paraphrases=0)
    assert summary["values"]["verdict"] == "cannot tell"
    assert "no sign to keep" in summary["statements"][0]


def test_paraphrases_are_saved_checked_and_can_be_edited():
    llm = planted()
    llm._write = lambda request: paraphrase(request).replace("{choices}", "what they did")
    checked(llm)
    saved = Path("out/robustness/paraphrases.toml")
    assert saved.read_text().startswith("# Written by an LLM, fake.")
    assert re.findall(r"^(\w+) =", saved.read_text(), re.MULTILINE) == ["question"]
    saved.write_text('[mine]\nquestion = "Of the symbols, O or I?"\n')
    llm.batches.clear()
    assert "mine" in signs(checked(llm))
    assert all("Of the symbols" in request.messages[-1].content for request in llm.requests)
    saved.write_text('[mine]\nwith_peers = "Hi"\n')
    with pytest.raises(InputError, match="under mine"):
        checked(llm)


def test_a_change_that_would_alter_no_prompt_is_not_counted_as_holding():
    llm = Fake(lambda request: [-0.1, -3])
    sweep(EXAMPLE, "out", llm=llm, runs=3, vary={"temperature": [0.3, 30]}, steps=1)
    summary = robustness("out", "park", model=EXAMPLE, llms=[llm])
    assert "Not checked: paraphrases" in " ".join(summary["statements"])
    assert len(signs(summary)) == 4


def test_a_persona_that_the_control_lacks_is_reworded_and_the_same_llm_is_no_check():
    llm = planted()
    sweep("debate", "out", llm=llm, vary={"prompts.persona": ["", "You are bold."]}, runs=2, n=3, rounds=1)
    checks = signs(robustness("out", "m", llms=[llm], also=[llm], paraphrases=0))
    assert list(checks) == ["options reversed", "other labels", "persona as a list", "persona in the question"]


def test_a_dry_run_prices_it_and_one_cap_holds_over_all_its_folders(cli, server):
    server.respond = lambda body: completion(body, "O", top=dict.fromkeys("OIXY", -1.4))
    sweep("debate", "out", llm=server.spec, runs=2, vary={"temperature": [0.2, 3]}, n=3, rounds=1)
    command, asked = ["robustness", "out", "--outcome", "m", "--paraphrases", 0], len(server.requests)
    priced = cli(*command, "--dry-run", "--llm-option", "price_in=100", "--llm-option", "price_out=100")
    assert (priced.status, len(server.requests), Path("out/robustness").exists()) == (0, asked, False)
    calls, *_, cost = next(line for line in priced.out.splitlines() if "expected" in line).split()[1:]
    assert float(cost.strip("$")) > 0
    for _ in range(2):
        assert cli(*command, "--max-calls", 9).status == 3
        assert len(server.requests) - asked == 9
    assert cli(*command).status == 0
    assert len(server.requests) - asked <= 2 * int(calls)


@pytest.mark.parametrize(
    ("name", "question", "sent", "options"),
    [
        (
            "options reversed",
            lambda a: a.choose("Ann said a, b.", ["a", "b"]),
            "Ann said a, b.\nAnswer with exactly one of: b, a.",
            ("a", "b"),
        ),
        (
            "options reversed",
            lambda a: a.choose("O or I? They said O, I", ["O", "I"], instruct=False),
            "I or O? They said O, I",
            ("O", "I"),
        ),
        (
            "other labels",
            lambda a: a.choose("I think A is best. A good day? A or I", ["A", "I"], instruct=False),
            "I think X is best. A good day? X or Y",
            ("X", "Y"),
        ),
        (
            "other labels",
            lambda a: a.choose("Well?", ["park", "library"]),
            "Well?\nAnswer with one letter alone: X for park, Y for library.",
            ("X", "Y"),
        ),
        ("other labels", lambda a: a.rate("Well?", 1, 2, instruct=False), "Well?", ("1", "2")),
        (
            "persona in the question",
            lambda a: a.rate("Well?", 1, 2, instruct=False),
            "You cook. You sing.\n\nWell?",
            ("1", "2"),
        ),
    ],
)
def test_what_each_rewording_sends(name, question, sent, options):
    llm, session = Fake(), Session()
    session.run.rewording = Rewording(name)
    ask(llm, question, persona="You cook. You sing.", session=session)
    assert (llm.requests[0].messages[-1].content, llm.requests[0].options) == (sent, options)


def test_a_sampled_reply_to_other_labels_is_read_back():
    session = Session()
    session.run.rewording = Rewording("other labels")
    llm = Fake(write=lambda request: "**Y**")
    assert ask(llm, lambda agent: agent.choose("Well?", ["park", "library"], sampled=True), session=session) == [
        "library"
    ]


def test_probes_are_asked_apart_from_the_run_and_quoted_as_text(cli, server):
    folder = run("debate", "out", llm=server.spec, n=3, rounds=1)
    before = outputs(folder.path, ["model.csv", "agents.csv", "calls.sqlite", "manifest.json"])
    server.respond = lambda body: completion(body, "It is <b>Asch</b>'s test of conformity.")
    assert "Asch" in cli("probe", "out").out
    assert all("Choose one of two symbols" in body["messages"][0]["content"] for body in server.requests[-3:])
    assert not any("debate" in str(body) or "decide" in str(body) for body in server.requests[-3:])
    assert Path("out/report.html").read_text().count("&lt;b&gt;Asch") == 3
    assert outputs(folder.path, before) == before
    assert outputs(replay("out", "again").path) == outputs(folder.path)
    with pytest.raises(BudgetExceeded):
        probe("out", budget=Budget(max_calls=1))
    run("debate", "spins", agents="spin")
    assert "nothing to probe" in cli("probe", "spins").err


class Echo(LLMModel):
    class Params(Parameters):
        word: Any = None
        steps: int = 0

    def summary(self):
        word = self.params.word
        return {"y": len(repr(word)) + str(word).isupper(), "seldom": None if self.seed else 1}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["be kind", "BE KIND", "be kind  "], {"BE KIND": 1, "be kind  ": 2}),
        (["7", "007"], {"007": 2}),
        (["a" * 40, "a" * 41, "a" * 42], {"a" * 41: 1, "a" * 42: 2}),
        (["", "hi"], {"hi": 2}),
        ([None, 12345], {12345: 1}),
        ([[1], [1, 2]], {"[1, 2]": 3}),
        ([0.31622776601683794, 0.5], {0.5: -16}),
    ],
)
def test_each_value_of_a_sweep_is_a_level_of_its_own(words, expected):
    folder = sweep(Echo, "out", vary={"word": words}, runs=2, llm=Fake())
    assert {each.level: each.effect for each in effects("out", "y")} == expected
    assert [each["effect"] for each in folder.summary["values"]["effects"]] == list(expected.values())
    assert robustness("out", "y", model=Echo)["values"]["variants"][0]["effect"] == list(expected.values())[-1]


@pytest.mark.filterwarnings("ignore:.*left out")
def test_an_outcome_that_is_mostly_missing_gets_no_verdict():
    sweep(Echo, "out", vary={"word": ["a", "b"]}, runs=2, llm=Fake())
    with pytest.raises(InputError, match="Fewer than two seeds"):
        robustness("out", "seldom", model=Echo)


def test_a_variant_that_cannot_run_fails_the_command_and_the_finished_report_stays(lab):
    lab.sweep()
    lab.write("lab/other.py", Path("lab/mine.py").read_text().replace('"mine"', '"other"'))
    assert lab.robustness("--also", "lab/other.py:Mine").status == 0
    whole = Path("out/robustness/report.html").read_bytes()
    lab.edit("lab/other.py", "LEAN = 0.0", "LEAN = float('nan')")
    failed = lab.robustness("--also", "lab/other.py:Mine")
    assert (failed.status, "1 variant could not run" in failed.err) == (1, True), failed.err
    assert Path("out/robustness/report.html").read_bytes() == whole
    assert "Not checked: other. It failed" in Path("out/robustness/report-2/report.html").read_text()


@pytest.mark.long
def test_a_check_of_less_or_of_another_contrast_is_written_beside_it():
    llm = planted()
    assert len(signs(checked(llm, also=[planted(name="another")]))) == 6
    whole = Path("out/robustness/summary.json").read_bytes()
    assert len(signs(checked(llm))) == 5
    robustness("out", "abs_m", llms=[llm])
    assert Path("out/robustness/summary.json").read_bytes() == whole
    assert sorted(path.name for path in Path("out/robustness").glob("report-*")) == ["report-2", "report-3"]


@pytest.mark.parametrize("busy", ["out", "out/robustness"])
def test_it_waits_its_turn(lab, busy):
    lab.sweep()
    with held(Path(busy), "running"):
        assert "Another process" in lab.robustness().err
    assert not Path("out/robustness/runs").exists()
