"""The debate's page: the LLM agents, their spin twin, and both beside the theory."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from llmabm import InputError, Parameters, theory
from llmabm.models.debate.analysis import two_options
from llmabm.models.debate.exact import PhaseDiagram
from llmabm.models.debate.exact.outcomes import Group, spin_twin
from llmabm.models.debate.exact.scoring import table_of
from llmabm.models.debate.model import Debate
from llmabm.models.debate.params import PROMPTED, headcount
from llmabm.networks import NETWORKS
from llmabm.plotting import GREY, color, legend_above, small_axes
from llmabm.views import Chart, Control, Dot, Panel, Scene, Slider, View, Viewer, network_scene

TEMPERATURES, BIASES = np.linspace(0.1, 2, 20), np.linspace(-1, 1, 11)
ORDERS_LIVE, ORDERS_RECORDED, REPLICATES, LARGEST_PHASE = 2, 252, 400, 50


class DebateViewer(Viewer):
    model: Debate

    def __init__(self, model: Debate, build: Callable[..., Any], live: bool) -> None:
        super().__init__(model, build, live)
        params = model.params
        self.peers = max(1, round(np.mean([len(each.neighbors) for each in model.debaters])))
        self.table = self._response_table()
        self.spin = (params.conformity, params.bias) if params.agents == "spin" and two_options(params) else None
        self.twin: Debate | None = None
        self.start = (model.datacollector.model_vars["m"][0] + 1) / 2
        """The twin and the theory begin with as many on the first option as the agents did."""
        if self.table:
            conformity, bias = spin_twin(self.table, params.conformity)
            self.spin = conformity, bias + params.bias
            same = params.model_dump(exclude={*PROMPTED, "seed", "agents", "conformity", "bias"})
            same |= {} if params.opposed else {"start": self.start}
            self.twin = build(Debate, agents="spin", conformity=self.spin[0], bias=self.spin[1], **same)
        self.band = self._band()
        self.phase = Chart(f"Phase diagram: groups of {self.peers + 1} who all hear each other", self._phase)

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, Control]:
        return {
            "temperature": Slider(0.1, 2, 0.05),
            "conformity": Slider(0, 3, 0.05),
            "bias": Slider(-1, 1, 0.05),
            "heterogeneity": Slider(0, 1, 0.05),
            "rho": Slider(0, 1, 0.05),
            "n": Slider(5, 30, 1),
            "network": list(NETWORKS),
            "agents": ["llm", "spin"],
        }

    @classmethod
    def implied(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {"n": max(3, round(values["n"] ** 0.5)) ** 2} if values["network"] == "lattice" else {}

    def view(self) -> View:
        model, twin, is_spin = self.model, self.twin, self.model.params.agents == "spin"
        who = "Spin agents (rule-based)" if is_spin else "LLM agents"
        panels: list[Panel] = [_scene(model, who)]
        paths = {who: list(model.datacollector.model_vars["m"])}
        if twin and self.spin:
            while twin.current_step < model.current_step:
                twin.step()
            fitted = f"λ = {self.spin[0]:.3f}, γ = {self.spin[1]:.2f}"
            panels.append(_scene(twin, f"Their spin twin (rule-based): {fitted}", inspect=False))
            paths["spin twin"] = list(twin.datacollector.model_vars["m"])
        panels.append(Chart("m, the mean choice", functools.partial(self._dynamics, paths)))
        if self.spin and self.peers <= LARGEST_PHASE:
            panels.append(self.phase)
        return View(f"Round {model.current_step} of {model.total_steps}: m = {model.m:z.2f}", panels, is_spin)

    def _response_table(self) -> theory.ResponseTable | None:
        """The LLM's answers to some lists of as many peers as an agent usually hears, where a table can describe it."""
        params = self.model.params
        prompted = params.model_dump(include={"task", "question", "options", "q", "agents", *PROMPTED})
        with contextlib.suppress(InputError):
            orders = ORDERS_LIVE if self.live else ORDERS_RECORDED
            if scored := self.build(PhaseDiagram, n=self.peers + 1, lists=orders, **prompted):
                return table_of(scored.datacollector.get_agent_vars_dataframe())
        return None

    def _band(self) -> Any:
        """The central 90% of spins on this very network."""
        model, params = self.model, self.model.params
        if not self.spin or params.stubborn or params.opposed or params.rewire or params.redraw:
            return None
        n = len(model.debaters)
        counts = theory.simulate(
            model.graph,
            params.rounds,
            conformity=self.spin[0],
            bias=self.spin[1],
            temperature=np.array([each.temperature for each in model.debaters]),
            top_p=params.top_p,
            start=headcount(self.start, n),
            replicates=REPLICATES,
            seed=0,
        )
        return np.quantile(2 * counts / n - 1, [0.05, 0.95], axis=1)

    def _dynamics(self, paths: Mapping[str, Sequence[float]]) -> Figure:
        figure, axes = small_axes("round", "m")
        if self.band is not None:
            axes.fill_between(range(self.band.shape[1]), *self.band, color=GREY, alpha=0.2, lw=0, label="theory, 90%")
        for (name, path), style, shade in zip(paths.items(), ("o-", "s--"), ("black", color(2)), strict=False):
            axes.plot(path, style, color=shade, markersize=4, label=name)
        axes.set(xlim=(-0.2, self.model.total_steps + 0.2), ylim=(-1.08, 1.08), yticks=[-1, 0, 1])
        legend_above(axes)
        return figure

    def _phase(self) -> Figure:
        params = self.model.params
        group = Group(self.peers + 1, max(1, params.rounds), top_p=params.top_p)
        consensus = [
            [group.outcome(t, conformity=params.conformity, bias=bias, table=self.table)["abs_m"] for t in TEMPERATURES]
            for bias in BIASES
        ]
        figure, axes = small_axes("temperature", "bias")
        mesh = axes.pcolormesh(TEMPERATURES, BIASES, consensus, vmin=0, vmax=1, shading="nearest")
        axes.plot(params.temperature, params.bias, "X", color="white", markeredgecolor="black", markersize=14)
        axes.grid(visible=False)
        axes.set_xticks([0.5, 1, 1.5, 2])
        figure.colorbar(mesh, label="mean final |m|", pad=0.03, fraction=0.06)
        figure.subplots_adjust(right=0.88)
        return figure


def _scene(model: Debate, title: str, *, inspect: bool = True) -> Scene:
    colors = {option: color(index) for index, option in enumerate(model.task.options)}
    dots = {
        each.node: Dot(each.unique_id if inspect else None, 0, 0, colors.get(choice, GREY), choice[:2])
        for each in model.debaters
        for choice in [each.choice or "?"]
    }
    return network_scene(title, model.graph, dots, colors)
