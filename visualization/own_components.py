"""A user's own Solara or Mesa components on our page. They need a model, where the page keeps only frames."""

import logging
from collections.abc import Hashable
from typing import Any

import solara

from llmabm import LLMModel
from llmabm.user_code.importing import in_a_line
from llmabm.visualization.connections import Past
from llmabm.visualization.simulation import Simulation
from llmabm.visualization.visit import Visit


class Reruns:
    """Each run on screen is made again from its replies, and held at the step on screen."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, Simulation] = {}

    def on_screen(self, visit: Visit) -> list[tuple[Any, ...]]:
        """The arguments of each ``OwnComponent``."""
        before, self._runs, found = self._runs, {}, []
        shown = visit.on_screen() if any(side.run.setup.components for side in visit.sides) else []
        for name, (side, frame, _) in zip("AB", shown, strict=False):
            if components := (run := side.run).setup.components:
                rerun = (before | self._runs).get(side.key)
                if not rerun or len(rerun.frames) > frame.step + 1:
                    rerun = Simulation(run.setup, run.changes, run.fork, past=Past(run.past.replies))
                self._runs[side.key] = rerun
                rerun.run_to(frame.step)
                rerun.wait(frame.step, None)
                again = [each.facts for own in rerun.frames[frame.step :] for each in own.agents.values()]
                model = rerun.model if again == [each.facts for each in frame.agents.values()] else None
                found.append([(each, model, frame.step, name * (len(visit.sides) > 1)) for each in components])
        for rerun in set(before.values()) - set(self._runs.values()):
            rerun.close()
        return [each for of_one_kind in zip(*found, strict=True) for each in of_one_kind]  # A's, and then B's.


@solara.component
def OwnComponent(component: Any, model: LLMModel | None, step: int, side: str) -> Any:
    error, forget_error = solara.use_exception()
    solara.use_effect(forget_error, [model, step])
    if error:
        logging.getLogger(__name__).warning("A component failed. %s", in_a_line(error))
        return solara.Text("This component failed. The error is printed where the app was started.")
    if model is None:
        return solara.Text("This cannot be shown, as the model did not repeat itself from its seed and its replies.")
    return solara.Column([solara.Text(side), _Drawn(component, model, step)])


@solara.component
def _Drawn(component: Any, model: LLMModel, step: int) -> Any:
    from mesa.visualization.utils import force_update  # It is slow to import, and most pages have no such component.

    solara.use_effect(force_update, [model, step])
    return component(model)
