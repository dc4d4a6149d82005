"""The debate's page: the LLM agents, their spin twin, and both beside the theory."""

import contextlib
import functools
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from llmabm import InputError, theory
from llmabm.models.debate.exact import PhaseDiagram, table_of
from llmabm.models.debate.model import Debate
from llmabm.models.debate.params import PROMPTED
from llmabm.models.debate.twin import spin_paths
from llmabm.networks import NETWORKS
from llmabm.plotting import GREY, color, small_axes
from llmabm.views import Chart, Control, Curve, Dot, Scene, Slider, TextBox, View, Viewer, line_chart, network_scene

TEMPERATURES, BIASES = np.linspace(0.1, 2, 20), np.linspace(-1, 1, 11)
ORDERS_LIVE, ORDERS_RECORDED, REPLICATES, LARGEST_PHASE, MOST_BLOCKS = 2, 252, 400, 50, 6
RANDOM_TIES = 0.4


class DebateViewer(Viewer):
    model: Debate
    lesson_file = "lesson.toml"

    def __init__(self, model: Debate, build: Callable[..., Any], live: bool) -> None:
        super().__init__(model, build, live)
        self.params = params = model.params
        self.first_tally, self.choices = _tally(model), [each.choice for each in model.debaters]
        self.peers = max(1, round(np.mean([len(each.neighbors) for each in model.debaters])))
        self.table = self._response_table()
        self.spin = self._spin()
        self.twin: Debate | None = None
        self.band: Any = None
        """The central 90% of spins on this very network. They, and the twin, begin as the agents did."""
        if self.table and self.spin:
            same = params.model_dump(exclude={*PROMPTED, "seed", "agents"}) | self.spin
            same |= {} if params.opposed else {"start": (model.first_measures["m"] + 1) / 2}
            self.twin = build(Debate, agents="spin", **same)
        if self.spin and params.suits_arrays:
            paths = spin_paths(model, self.spin, REPLICATES, from_same_start=True)
            self.band = np.quantile(paths, [0.05, 0.95], axis=0)
        self.beside = {"spin twin": self.twin} if self.twin else {}
        self.phase = self._phase_chart()

    @classmethod
    def controls(cls, params: Any) -> dict[str, Control]:
        found: dict[str, Control] = {
            "temperature": Slider(0.1, 2, 0.05),
            "conformity": Slider(0, 3, 0.05),
            "bias": Slider(-1, 1, 0.05),
            "n": Slider(5, 30, 1),
            "network": list(NETWORKS),
        }
        if params.network == "echo_chambers":
            found |= {"homophily": Slider(0, 1, 0.05), "opposed": [False, True]}
        if not (params.opposed or params.question or params.start == "united"):
            found["start"] = Slider(0, 1, 0.1)
        found |= {"rho": Slider(0, 1, 0.05), "heterogeneity": Slider(0, 1, 0.05), "agents": ["llm", "spin"]}
        if params.agents == "llm" and params.task in ("oi", "custom"):
            found |= {"question": TextBox(), "options": TextBox()} if params.question else {"question": TextBox()}
        return found

    @classmethod
    def implied(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """On a visitor's own question, the agents start from what each says alone."""
        implied: dict[str, Any] = {"start": None} if values["opposed"] else {}
        if values["network"] == "lattice":
            implied["n"] = max(3, round(values["n"] ** 0.5)) ** 2
        if values["network"] == "echo_chambers":
            implied["n"] = max(values["n"], values["blocks"] * (values["degree"] + 1))
        if values["network"] == "random" and values["rho"] == 1:  # With every tie kept, nothing would be random.
            implied["rho"] = RANDOM_TIES
        if values["question"] and values["task"] == "oi":
            implied |= {"task": "custom", "start": None, "options": ["Yes", "No"]}
        if isinstance(values["options"], str):
            implied["options"] = [part.strip() for part in values["options"].split(",") if part.strip()]
        return implied

    def view(self) -> View:
        model, twin, is_spin = self.model, self.twin, self.model.params.agents == "spin"
        if model.params != self.params:
            self._follow_fork()
        who = "Spin agents (rule-based)" if is_spin else "LLM agents"
        wraps = " The edges wrap round, so the ends of a row or a column do too." * (self.params.network == "lattice")
        own = _scene(model, who, f"Each dot shows its choice. Lines join those who hear each other.{wraps}")
        paths, shows = {who: list(model.datacollector.model_vars["m"])}, f" Now: {_tally(model)}."
        shows = f"The start: {self.first_tally}.{shows if model.current_step else ''}"
        before, self.choices = self.choices, [each.choice for each in model.debaters]
        if model.current_step and all(map(operator.ne, before, self.choices)):
            shows += " Everyone has just changed sides. All choose at once, so each followed those who were leaving."
        twins = []
        if twin and self.spin:
            self.step_beside()
            title = f"Their spin twin (rule-based): λ = {self.spin['conformity']:.3f}, γ = {self.spin['bias']:.2f}"
            note = "Magnets with the LLM's pull toward its peers (λ) and its own lean (γ), on the same network."
            twins.append(_scene(twin, title, note, inspect=False))
            paths["spin twin"] = list(twin.datacollector.model_vars["m"])
        phase = [self.phase] if self.spin and self.peers <= LARGEST_PHASE else []
        headline = f"Round {model.current_step} of {model.total_steps}: m = {model.m:z.2f}"
        return View(headline, [own, self._dynamics(paths), *twins, *phase], is_spin, shows)

    def _follow_fork(self) -> None:
        """The theory's band was for the old settings, so it ends at the fork."""
        self.params = params = self.model.params
        self.band = None if self.band is None else self.band[:, : self.model.current_step]
        self.spin = self._spin()
        if self.twin and self.spin:
            changes = params.model_dump(include={"temperature", "top_p", "heterogeneity"}) | self.spin
            self.twin.params = self.twin.params.model_copy(update=changes)
            self.twin.after_fork(set(changes))
        self.phase = self._phase_chart()

    def _response_table(self) -> theory.ResponseTable | None:
        """The LLM's answers to some lists of as many peers as an agent usually hears, where a table can describe it."""
        params = self.model.params
        prompted = params.model_dump(include={"task", "question", "options", "q", "agents", *PROMPTED})
        with contextlib.suppress(InputError):
            orders = ORDERS_LIVE if self.live else ORDERS_RECORDED
            if scored := self.build(PhaseDiagram, n=self.peers + 1, lists=orders, **prompted):
                return table_of(scored.datacollector.get_agent_vars_dataframe())
        return None

    def _spin(self) -> dict[str, Any] | None:
        """Lambda and gamma: as set for spin agents, and from its response table for an LLM."""
        params = self.params
        if not (self.table or (params.agents == "spin" and params.two_symbols)):
            return None
        conformity, bias = self.table.spin_twin(params.conformity) if self.table else (params.conformity, 0)
        return {"conformity": conformity, "bias": bias + params.bias}

    def _dynamics(self, paths: Mapping[str, Sequence[float]]) -> Chart:
        options, curves = self.model.task.options, []
        if self.band is not None:
            curves.append(Curve("theory, 90%", range(self.band.shape[1]), (), GREY, "", "-", *self.band))
        for (name, path), look in zip(paths.items(), [("#000000", "o", "-"), (color(2), "s", "--")], strict=False):
            curves.append(Curve(name, range(len(path)), path, *look))
        two = f"1 means that all choose {options[0]}, −1 that all choose {options[-1]}, and 0 an even split."
        note = two if len(options) == 2 else "1 means that all agree, and 0 an even split."
        rounds = 0, self.model.total_steps
        return line_chart("m, the mean choice", curves, "round", "m", xlim=rounds, ylim=(-1, 1), note=note)

    def _phase_chart(self) -> Chart:
        note = "Where theory expects agreement (bright) or a split (dark). The cross is this run."
        title = f"Phase diagram: groups of {self.peers + 1} who all hear each other"
        return Chart(title, functools.partial(self._phase, self.params), note=note)

    def _phase(self, params: Any) -> Figure:
        group = theory.Group(self.peers + 1, max(1, params.rounds), top_p=params.top_p)
        consensus = [
            [group.outcome(t, conformity=params.conformity, bias=bias, table=self.table)["abs_m"] for t in TEMPERATURES]
            for bias in BIASES
        ]
        figure, axes = small_axes("temperature", "bias")
        mesh = axes.pcolormesh(TEMPERATURES, BIASES, consensus, vmin=0, vmax=1, shading="nearest")
        axes.plot(params.temperature, params.bias, "X", color="white", markeredgecolor="black", markersize=14)
        axes.grid(visible=False)
        axes.set_xticks([0.5, 1, 1.5, 2])
        figure.colorbar(mesh, label="final consensus", pad=0.03, fraction=0.06)
        figure.subplots_adjust(right=0.88)
        return figure


def _scene(model: Debate, title: str, note: str, *, inspect: bool = True) -> Scene:
    colors = {option: color(index) for index, option in enumerate(model.task.options)}
    dots = {
        each.node: Dot(each.unique_id if inspect else None, 0, 0, colors.get(choice, GREY), choice[:2])
        for each in model.debaters
        for choice in [each.choice or "?"]
    }
    return network_scene(title, model.graph, dots, colors, groups=_blocks(model), note=note)


def _blocks(model: Debate) -> dict[Any, Any]:
    blocks = dict(model.graph.nodes(data="block"))
    return {} if None in blocks.values() else blocks


def _tally(model: Debate) -> str:
    """Such as "6 for O and 4 for I", chamber by chamber where there are some."""
    blocks, counts = _blocks(model), dict[Any, Counter[str]]()
    for each in model.debaters:
        counts.setdefault(blocks.get(each.node), Counter())[each.choice or ""] += 1
    parts = [
        " and ".join(f"{own[option]} for {option}" for option in model.task.options if own[option])
        for own in counts.values()
    ]
    if len(parts) == 1:
        return parts[0]
    return "; ".join(f"{own} in chamber {k}" for k, own in enumerate(parts[:MOST_BLOCKS], 1))
