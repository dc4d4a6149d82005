"""Forks: the parent's runs up to a step, and then a change."""

from pathlib import Path

import mesa
import pytest
from helpers import Asker, Fake, debate_scores, outputs

from llmabm import InputError, LLMModel, Parameters
from llmabm.batch import effects, fork, long_table, open_run, probe, replay, run, sweep

pytestmark = pytest.mark.usefixtures("quick_reports")

TABLES = ["model.csv", "agents.csv", "results.csv"]


@pytest.fixture
def llm():
    return Fake(debate_scores)


@pytest.fixture
def parent(llm):
    return sweep("debate", "parent", llm=llm, runs=3, n=7, rounds=5, temperature=2, heterogeneity=0.5)


def until(table, step):
    return table[table["step"] <= step]


@pytest.mark.parametrize("settings", [{}, {"temperature": 2, "bias": 0}])
def test_with_no_change_it_equals_its_parent_and_needs_no_model(parent, settings):
    branch = fork("parent", "out", step=2, **settings)
    assert outputs(branch.path, TABLES) == outputs(parent.path, TABLES)
    assert branch.manifest["usage"]["calls"] == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 0.2},
        {"conformity": -2},
        {"bias": -3},
        {"top_p": 0.3},
        {"prompts": {"with_peers": "{question} They said {choices}"}},
        {"llm": Fake(lambda request: [-3, -0.1], name="other")},
    ],
)
def test_it_equals_its_parent_through_the_step_and_differs_at_the_next(parent, llm, settings):
    branch = fork("parent", "out", step=2, llms=[llm], **settings)
    for table in "model", "agents":
        assert until(getattr(branch, table), 2).equals(until(getattr(parent, table), 2))
    assert not until(branch.agents, 3).equals(until(parent.agents, 3))
    assert not branch.summary["cautions"]
    Path("parent").rename("elsewhere")
    assert outputs(replay("out", "again").path) == outputs(branch.path)


def test_the_branches_differ_by_the_change_alone(parent, llm):
    """On the same draws, a push towards O can only turn an I into an O."""
    pushed = fork("parent", "out", step=2, llms=[llm], bias=1.5)
    before, after = (each.agents.query("step == 3")["choice"] for each in (parent, pushed))
    assert set(zip(before, after, strict=True)) == {("O", "O"), ("I", "I"), ("I", "O")}
    colder = fork("parent", "colder", step=2, llms=[llm], temperature=1).agents.query("step == 3")["own_temperature"]
    assert list(2 * colder) == pytest.approx(list(parent.agents.query("step == 3")["own_temperature"]))


@pytest.mark.drawn
def test_its_report_and_effects_set_it_beside_its_parent(parent, llm):
    branch = fork("parent", "out", step=1, llms=[llm], bias=-9)
    (effect,) = effects("out", "m")
    assert (effect.level, effect.effect) == ("fork", pytest.approx(-1 - parent.results["m"].mean()))
    assert f"m at the end, fork less parent: {effect}." in branch.summary["statements"]
    assert "After step 1, the fork took bias=-9." in branch.summary["methods"]
    assert {"m.svg", "effects.svg"} <= {path.name for path in (branch.path / "figures").iterdir()}
    assert long_table("out").query("variable == 'm' and step == 5").groupby("branch").size().to_dict() == {
        "fork": 3,
        "parent": 3,
    }


def test_a_fork_of_a_fork(parent, llm):
    first = fork("parent", "first", step=1, llms=[llm], bias=-9)
    second = fork("first", "second", step=3, llms=[llm], bias=9)
    assert until(second.model, 3).equals(until(first.model, 3))
    assert set(second.results["m"]) == {1}
    assert outputs(replay("second", "again").path) == outputs(second.path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"step": 2, "n": 9}, "n cannot change during a run. These can: temperature, top_p, llm, conformity, bias"),
        ({"step": 2, "seed": 9}, "seed cannot change"),
        ({"step": 2, "bais": 9}, "Did you mean 'bias'"),
        ({"step": 2, "temperature": -1}, "Bad parameter temperature"),
        ({"step": 2, "prompts": {"with_peers": "Hi"}}, "must have"),
        ({"step": 5, "bias": 1}, "from 0 to 4, not 5"),
        ({"step": -1}, "from 0 to 5, not -1"),
    ],
)
def test_what_cannot_change_is_refused_by_name(parent, settings, cause):
    with pytest.raises(InputError, match=cause):
        fork("parent", "out", **settings)
    assert not Path("out").exists()


def test_a_prompt_that_is_never_filled_in_again_is_no_effect_of_zero(parent, llm):
    with pytest.raises(InputError, match="changed nothing"):
        fork("parent", "out", step=2, llms=[llm], prompts={"memory": "{question} {choice}"})


def test_a_probe_leaves_its_cautions_as_they_were(parent, llm):
    prompts = {"persona": "Be bold.", "memory": "{question} {choice}"}
    (caution,) = fork("parent", "out", step=2, llms=[llm], prompts=prompts, change=lambda _: 0).summary["cautions"]
    probe("out", llms=[llm])
    assert open_run("out").summary["cautions"] == [caution]


def test_on_a_server_the_past_is_free_and_caps_and_resuming_work(cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "my-key")
    run("debate", "parent", llm=server.spec, n=7, rounds=4)
    asked, command = len(server.requests), ["fork", "parent", "--step", 2, "--set", "prompts.persona=Be bold.", "--out"]
    assert cli(*command, "out", "--max-calls", 3).status == 3
    assert cli(*command, "out").status == 0
    assert (server.repeats, {body["messages"][0]["content"] for body in server.requests[asked:]}) == (0, {"Be bold."})
    assert set(server.keys[asked:]) == {"Bearer none"}  # The folder named this server, and the user did not.
    assert cli(*command, "named", "--llm", server.spec, "--llm-option", "key_variable=OPENAI_API_KEY").status == 0
    assert server.keys[-1] == "Bearer my-key"
    assert outputs(Path("named"), TABLES) == outputs(Path("out"), TABLES)
    assert "holds another run: its fork" in cli("fork", "parent", "--step", 1, "--out", "out").err


def test_a_folder_cannot_send_a_fork_to_another_machine():
    from llmabm.llm.replay import backend_from_record

    for name in "openai:m@https://elsewhere.test/v1", "anthropic:m@https://elsewhere.test", "mine.py:LLM":
        with pytest.raises(InputError, match="not contacted unless"):
            backend_from_record(name, {}, {})
    assert backend_from_record("anthropic:m (mode=sampled, think=True)", {"think": True}, {"retries": 0}).retries == 0


class Taxed(LLMModel):
    changeable = ("tax",)

    class Params(Parameters):
        tax: int = 1
        steps: int = 3

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.follower, self.own, self.paid = Asker(self), Asker(self, temperature=1), 0
        self.datacollector = mesa.DataCollector({"paid": "paid"}, {"temperature": "temperature"})

    def step(self):
        self.paid += self.params.tax
        self.datacollector.collect(self)


def test_ones_own_model_and_function():
    def refund(model):
        model.paid -= 100

    run(Taxed, "parent", llm=Fake())
    branch = fork("parent", "out", step=1, model=Taxed, change=refund, tax=5, temperature=0.5)
    assert list(branch.model["paid"]) == [1, -94, -89]
    assert list(branch.agents["temperature"]) == [1, 1, 0.5, 1, 0.5, 1]
    assert outputs(replay("out", "again", model=Taxed, changes=[refund]).path) == outputs(branch.path)
    with pytest.raises(InputError, match="functions: refund"):
        replay("out", "without", model=Taxed)
    with pytest.raises(InputError, match="step 2: paid was -94, and is now 6"):
        fork("parent", "out", step=1, model=Taxed, change=lambda model: None, tax=5, temperature=0.5)


def test_a_function_from_the_command_line(cli, parent):
    Path("mine.py").write_text("def silence(model):\n    for agent in model.agents:\n        agent.stubborn = True\n")
    assert cli("fork", "parent", "--step", 2, "--change", "mine.py:silence", "--out", "out").status == 0
    assert set(open_run("out").model.query("step > 2")["m"]) == {1}
    assert cli("replay", "out", "--change", "mine.py:silence", "--out", "again").status == 0


class SetInItsWays(Taxed):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.agents.do("remove")
        Asker(self, temperature=self.params.temperature, llm=Fake(name="own"))


def test_a_change_that_reaches_no_agent_is_cautioned():
    run(SetInItsWays, "parent", llm=Fake())
    branch = fork("parent", "out", step=1, model=SetInItsWays, temperature=2, top_p=0.5, llm=Fake(name="other"))
    assert [line.partition(",")[0] for line in branch.summary["cautions"]] == [
        "The fork changed llm",
        "The fork changed temperature",
    ]
    with pytest.raises(InputError, match="no effect to report"):
        fork("parent", "idle", step=1, model=SetInItsWays, temperature=2)
    assert not Path("idle/report.html").exists()
