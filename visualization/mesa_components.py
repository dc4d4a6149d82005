"""Our panels and our inspector, as components of Mesa's own page."""

import functools
import json
from collections.abc import Callable
from typing import Any

import ipyvue
import solara
import traitlets
from mesa.visualization.utils import update_counter

from llmabm import LLMModel
from llmabm.batch.folders.tables import plain
from llmabm.views import Chart, Line, Scene, Transcript
from llmabm.views.scenes import place_of
from llmabm.visualization import content
from llmabm.visualization.frames import Camera, Frame
from llmabm.visualization.inspector import inspector

MOST_ANSWERS = 200
_camera_on = functools.lru_cache(maxsize=64)(Camera)


class PartWidget(ipyvue.VueTemplate):  # type: ignore[misc]
    template = traitlets.Unicode(content.template("part.html")).tag(sync=True)
    part_json, variant = traitlets.Unicode().tag(sync=True), traitlets.Unicode().tag(sync=True)
    agent = traitlets.Int().tag(sync=True)


def make_components() -> list[Callable[[LLMModel], Any]]:
    """They share the chosen agent and variant, which Solara keeps apart for each visitor."""
    agent, variant = solara.reactive(0), solara.reactive("")

    def showing(kind: type | None) -> Any:
        @solara.component
        def Part(model: LLMModel) -> Any:
            update_counter.get()
            camera = _camera_on(model)
            frame = camera.latest if model._stepper.is_stepping else camera.take()
            part = _panels(frame, kind, variant.value) if kind else _inspector(model, frame, agent.value)
            chosen = {"agent": agent.value, "on_agent": agent.set, "variant": variant.value, "on_variant": variant.set}
            return PartWidget.element(part_json=json.dumps(part, default=plain), **chosen)

        return Part

    return [showing(kind) for kind in (Scene, Chart, Transcript, None)]


def _panels(frame: Frame, kind: type, variant: str) -> content.Content:
    view, pictures = frame.view.variants.get(variant, frame.view), dict[str, str]()
    own = [each for each in view.panels if isinstance(each, kind)]
    if kind is Transcript and not own:
        own = [_answers(frame)]
    headline = view.headline + " (rule-based: no LLM)" * frame.view.rule_based
    found = {"headline": headline, "panels": [content.panel(each, pictures) for each in own], "pictures": pictures}
    return found | content.variants(frame.view, variant or next(iter(frame.view.variants), ""))


def _answers(frame: Frame) -> Transcript:
    """For a model whose viewer has no transcript."""
    lines = []
    for key, each in frame.agents.items():
        now = [call for call in each.calls if call["step"] == frame.step]
        said = [str(draw.options[draw.place]) for draw in each.draws if draw.step == frame.step]
        said += [call["reply"] for call in now if call["outcome"] in ("ok", "sampled")]
        lines += [Line(key, each.name, words) for words in said]
    return Transcript("What each said or chose in this step", lines[:MOST_ANSWERS])


def _inspector(model: LLMModel, frame: Frame, chosen: int) -> content.Content:
    """Each agent is listed with its place, by which it can be found on Mesa's grid."""
    key = chosen if chosen in frame.agents else next(iter(frame.agents), None)
    places = {
        each.unique_id: f", at ({at[0]:g}, {at[1]:g})" for each in model.agents if (at := place_of(each)) is not None
    }
    agents = [(own, each.name + places.get(own, "")) for own, each in frame.agents.items()]
    return {"panels": [], "inspector": key and inspector(frame.agents[key]) | {"agent": key}, "agents": agents}
