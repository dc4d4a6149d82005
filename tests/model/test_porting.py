"""Models that were written for Mesa, against Mesa's own numbers."""

import inspect
import re
from pathlib import Path

import mesa
import numpy as np
import pytest
from helpers import ROOT, Fake, outputs
from mesa.examples.advanced.wolf_sheep import agents as animals
from mesa.examples.advanced.wolf_sheep import model as ecosystem
from mesa.examples.basic.schelling import model as schelling
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent
from mesa.experimental.devs import ABMSimulator, DEVSimulator
from scipy.stats import ttest_ind

from llmabm import InputError, LLMAgent, LLMModel, Parameters, UsageError
from llmabm.batch import open_run, run, sweep
from llmabm.batch.plans.studies import load_study
from llmabm.views import Viewer

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
HAS_SCENARIOS = "scenario" in inspect.signature(ecosystem.WolfSheep).parameters

OWN = """
import mesa
from llmabm import LLMAgent, LLMModel

class Poll(LLMModel):
    def __init__(self, n=3, share=0.5, label=None, gain=4, size=(2, 2), {seed}=None):
        super().__init__({seed}={seed})
        LLMAgent.create_agents(self, n)
        facts = dict(n=n, share=share, label=label, gain=gain, width=size[0], given={seed}, draw=self.random.random())
        self.datacollector = mesa.DataCollector({{name: lambda model, v=v: v for name, v in facts.items()}})

    def step(self):
        self.think(self.agents, "choose", "Which?", ["O", "I"])
        self.datacollector.collect(self)
"""


@pytest.mark.parametrize("seed", ["rng", "seed"])
def test_a_constructor_in_mesas_style_runs_sweeps_and_replays(cli, server, seed):
    Path("poll.py").write_text(OWN.format(seed=seed))
    flags = ["--set", "gain=2.5", "--set", "label=7", "--set", "steps=2", "--vary", "n=2,4", "--seed", 5]
    assert cli("sweep", "poll.py:Poll", "--llm", server.spec, *flags, "--out", "out").status == 0
    folder = open_run("out")
    row = folder.results.iloc[1]
    assert list(row[["n", "share", "label", "gain", "width", "given"]]) == [4, 0.5, 7, 2.5, 2, 5]
    assert (row["draw"], list(folder.model["step"])) == (pytest.approx(mesa.Model(rng=5).random.random()), [1, 2, 1, 2])
    assert len(folder.calls) == 2 * (2 + 4)
    assert cli("replay", "out", "--out", "again", "--model", "poll.py:Poll").status == 0
    assert outputs(Path("again")) == outputs(Path("out"))
    assert "Did you mean 'share'" in cli("run", "poll.py:Poll", "--set", "shar=1").err
    assert "Bad parameter share" in cli("run", "poll.py:Poll", "--set", "share=lots").err


class Direct(LLMModel):
    def __init__(self, graph: mesa.Model, n=3, temperature=20):
        super().__init__()
        self.graph, self.weather = graph, temperature


def test_from_python_it_takes_any_object_and_llmabms_own_arguments():
    llm, thing = Fake(), object()
    model = Direct(thing, "many", llm=llm, seed=4, top_p=0.5)
    assert (model.graph, model.params.n, model.seed, model.params.top_p, model._llm) == (thing, "many", 4, 0.5, llm)
    assert (model.weather, model.params.temperature, model.total_steps) == (20, 1, None)
    assert Direct(thing, steps=2).total_steps == 2
    with pytest.raises(TypeError, match="colour"):
        Direct(thing, colour=1)
    with pytest.raises(InputError, match="needs the argument graph"):
        load_study(Direct)


def test_a_temperature_that_never_reaches_the_llm_is_refused():
    class Weather(LLMModel):
        def __init__(self, temperature=20):
            super().__init__()

    with pytest.raises(InputError, match="must pass temperature on"):
        run(Weather, "out", llm=Fake())


def test_a_subclass_has_its_parents_parameters_too():
    class Parent(LLMModel):
        def __init__(self, n: int = 3, rng=None):
            super().__init__(rng=rng)
            self.n = n

    class Child(Parent):
        def __init__(self, m: int = 1, **kwargs):
            super().__init__(**kwargs)
            self.m = m

        def summary(self):
            return {"sum": self.n + self.m, "steps_run": self.current_step}

    results = sweep(Child, "out", llm=Fake(), vary={"n": [1, 2]}, m=10, steps=3).results
    assert results[["sum", "steps_run"]].to_numpy().tolist() == [[11, 3], [12, 3]]


def plain_ecosystem(seed, steps, **settings):
    if HAS_SCENARIOS:
        model = ecosystem.WolfSheep(ecosystem.WolfSheepScenario(rng=seed, **settings))
        model.run_for(steps)
    else:
        model = ecosystem.WolfSheep(seed=seed, simulator=ABMSimulator(), **settings)
        model.simulator.run_for(steps)
    return model.datacollector.get_model_vars_dataframe()


class Ecosystem(ecosystem.WolfSheep, LLMModel):
    pass


def test_wolf_sheep_with_its_own_agents_gives_mesas_numbers_grass_and_all():
    ours = run(Ecosystem, "out", llm=Fake(), seed=3, steps=25).model
    assert ours[["Wolves", "Sheep", "Grass"]].equals(plain_ecosystem(3, 25)[["Wolves", "Sheep", "Grass"]])


class AskingSheep(LLMAgent, animals.Sheep):
    async def step(self):
        cells = [*self.cell.neighborhood, self.cell]
        self.target = await self.choose("Where to?", cells, show=lambda cell: f"{cell.coordinate} {self.look(cell)}")
        animals.Sheep.step(self)

    def move(self):
        self.cell = self.target

    def look(self, cell):
        if cell is self.cell:
            return "here"
        if any(isinstance(each, animals.Wolf) for each in cell.agents):
            return "wolf"
        return "grass" if any(getattr(each, "fully_grown", False) for each in cell.agents) else "bare"


class AskingEcosystem(ecosystem.WolfSheep, LLMModel):
    def step(self):
        self.take_turns(self.agents_by_type[AskingSheep].shuffle(), "step")
        self.agents_by_type[animals.Wolf].shuffle_do("step")
        self.datacollector.collect(self)


def rule(*best_first):
    def score(request):
        ranks = [best_first.index(option.split()[-1]) for option in request.options]
        return [-0.1 - 40 * (rank - min(ranks)) for rank in ranks]

    return Fake(score)


def test_wolf_sheep_whose_sheep_ask_a_rule_gives_mesas_distribution(monkeypatch):
    small = {"width": 10, "height": 10, "initial_sheep": 30, "initial_wolves": 8, "grass_regrowth_time": 8}
    theirs = np.array([plain_ecosystem(seed, 8, **small).iloc[-1] for seed in range(16)])
    monkeypatch.setattr(ecosystem, "Sheep", AskingSheep)

    def ported(llm, seed):
        settings = (
            {"scenario": ecosystem.WolfSheepScenario(rng=seed, **small)} if HAS_SCENARIOS else small | {"seed": seed}
        )
        model = AskingEcosystem(llm=llm, steps=8, **settings)
        model.run_model()
        return model.datacollector.get_model_vars_dataframe().iloc[-1]

    def least_p(llm):
        return ttest_ind(np.array([ported(llm, seed) for seed in range(100, 116)]), theirs).pvalue.min()

    assert least_p(rule("grass", "bare", "here", "wolf")) > 0.05
    assert least_p(rule("wolf", "here", "bare", "grass")) < 0.001


def test_the_schelling_example_with_a_rule_gives_mesas_numbers():
    def stays_among_its_own(request):
        alike, other = map(int, re.findall(r"\d+", request.messages[-1].content))
        wanted = "stay" if alike and alike / (alike + other) >= 0.4 else "move"
        return [-0.01 if option == wanted else -40 for option in request.options]

    ours = run(f"{ROOT / 'examples/schelling.py'}:Schelling", "out", llm=Fake(stays_among_its_own), seed=2, steps=8)
    if HAS_SCENARIOS:
        theirs = schelling.Schelling(schelling.SchellingScenario(width=10, height=10, rng=2))
    else:
        theirs = schelling.Schelling(10, 10, seed=2)
    while theirs.running and theirs.steps < 8:
        theirs.step()
    assert list(ours.model["happy"]) == theirs.datacollector.model_vars["happy"]
    assert len(set(ours.model["happy"])) > 4


class Alarm(LLMModel):
    def __init__(self, kind="abm", steps=4):
        super().__init__()
        self.rang, self.simulator = [], DEVSimulator() if kind == "devs" else ABMSimulator()
        self.simulator.setup(self)
        self.simulator.schedule_event_absolute(self.ring, 2)

    def ring(self):
        self.rang.append(self.current_step)


@pytest.mark.parametrize("drive", [lambda model: model.run_model(), lambda model: model.simulator.run_for(4)])
def test_events_happen_once_whoever_drives_the_model(drive):
    drive(model := Alarm(llm=Fake()))
    assert (model.rang, model.current_step) == ([2], 4)


def test_a_simulator_that_steps_cannot_advance_is_refused():
    with pytest.raises(UsageError, match="events would never happen"):
        run(Alarm, "out", llm=Fake(), kind="devs")


@pytest.mark.parametrize("bases", [(LLMAgent, ContinuousSpaceAgent), (ContinuousSpaceAgent, LLMAgent)])
def test_an_agent_in_continuous_space_asks_moves_leaves_and_is_drawn(bases):
    async def fly(self):
        self.neighbors, _ = self.get_neighbors_in_radius(3)
        self.position = (await self.choose("Follow whom?", self.neighbors)).position + 0.5

    model = LLMModel(llm=Fake(), seed=0)
    model.space = ContinuousSpace([[-5, 5], [0, 20]], random=model.random)
    birds = [type("Bird", bases, {"fly": fly})(model.space, model) for _ in range(3)]
    for bird, x in zip(birds, [-4, -2, 4], strict=True):
        bird.position = np.array([x, 1.0])
    model.think(birds[:1], "fly")
    birds[2].remove()
    scene = Viewer(model, None, False).view().panels[0]
    assert (scene.size, [(dot.x, dot.y) for dot in scene.dots]) == ((10, 20), [(3.5, 18.5), (3, 19)])
    assert (len(model.space.agents), birds[0].ties) == (2, {birds[1]: 1})


class Sized(LLMModel):
    def __init__(self, size, n=3, **kwargs):
        super().__init__(**kwargs)
        self.datacollector = mesa.DataCollector({"size": lambda _: size, "n": lambda model: model.params.n})

    def step(self):
        self.datacollector.collect(self)


class Fixed(Sized):
    def __init__(self, half=1, rng=None):
        super().__init__(2 * half, n=9, rng=rng)


class Declared(Sized):
    class Params(Parameters):
        steps: int = 1

    def __init__(self, **kwargs):
        super().__init__(2, n=9, **kwargs)


class Extended(Sized):
    class Params(Sized.Params):
        steps: int = 1

    def __init__(self, **kwargs):
        super().__init__(size=2, n=9, **kwargs)


class Timed(Sized):
    total_steps = 1

    def __init__(self, **kwargs):
        super().__init__(size=2, n=9, **kwargs)


@pytest.mark.parametrize("model", [Fixed, Declared, Extended, Timed])
def test_what_a_subclass_fixes_in_its_parents_constructor_is_no_parameter(model):
    assert run(model, "out", llm=Fake()).model[["size", "n"]].to_numpy().tolist()[-1] == [2, 9]
    with pytest.raises(InputError, match="Unknown parameter 'n'"):
        sweep(model, "swept", llm=Fake(), vary={"n": [1, 2]})


def test_a_keyword_that_shares_a_declared_name_and_is_not_passed_on_leaves_it_alone():
    class Own(LLMModel):
        class Params(Parameters):
            n: int = 3

        def __init__(self, n=9, **kwargs):
            super().__init__(**kwargs)

    assert Own(n=5).params.n == 3


class Theirs(mesa.Model):
    def __init__(self, n=3, seed=None):
        super().__init__(rng=seed)
        self.n, self.seed = n, seed


def test_keywords_pass_through_a_subclass_to_a_class_that_cannot_be_edited():
    class Mine(Theirs, LLMModel):
        def __init__(self, m=1, **kwargs):
            super().__init__(**kwargs)
            self.m = m

        def summary(self):
            return {"sum": self.n + self.m, "given": self.seed}

    results = sweep(Mine, "out", llm=Fake(), vary={"n": [1, 2]}, m=10, seed=4).results
    assert results[["sum", "given"]].to_numpy().tolist() == [[11, 4], [12, 4]]


def test_unseeded_runs_differ_though_the_constructor_keeps_its_seed():
    mine = type("Mine", (Theirs, LLMModel), {})
    assert len({LLMAgent(mine()).random.random() for _ in range(3)}) == 3
    assert [mine(3, None, rng=np.int64(7)).seed, mine(3, 7).seed] == [7, 7]


def test_a_keyword_whose_value_would_arrive_as_another_type_is_no_parameter():
    class Typed(LLMModel):
        def __init__(
            self,
            flag: re.RegexFlag | None = None,
            tags: set[str] | None = None,
            file: str | Path | None = None,
            shares: list[float] | None = None,
        ):
            super().__init__()

    assert Typed.Params.model_fields.keys() - Parameters.model_fields.keys() == {"file", "shares", "steps"}


def test_a_hint_written_as_text_is_read_though_another_cannot_be():
    class Quoted(LLMModel):
        def __init__(self, share: "float" = 1, grid: "OnlyForTypeCheckers" = None):  # noqa: F821
            super().__init__()

    assert "grid" not in Quoted.Params.model_fields
    assert Quoted.Params.model_fields["share"].annotation is float


def test_another_bases_own_methods_and_attributes_are_not_lost():
    class Commuter(mesa.Agent):
        def step(self):
            return self.act(), self.leave(), self.neighbors()

        def act(self):
            return "acted"

        leave = neighbors = act

    class Feverish(mesa.Agent):
        def __init__(self, model):
            super().__init__(model)
            self.temperature = 39

    model = LLMModel(llm=Fake())
    assert type("Mine", (LLMAgent, Commuter), {})(model).step() == ("acted",) * 3
    with pytest.raises(UsageError, match="sets 'temperature'"):
        type("Mine", (LLMAgent, Feverish), {})(model)


def test_a_counter_named_current_step_and_bases_in_the_wrong_order_are_named():
    class Counting(LLMModel):
        def step(self):
            self.current_step += 1

    with pytest.raises(UsageError, match="another name"):
        Counting(llm=Fake()).step()
    with pytest.raises(InputError, match=r"class Backwards\(WolfSheep, LLMModel\)"):
        load_study(type("Backwards", (LLMModel, ecosystem.WolfSheep), {}))
