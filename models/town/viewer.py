"""The town's page: the map, what each resident is doing and saying, and who knows the news."""

from collections.abc import Callable, Iterator
from typing import Any

from llmabm import Parameters
from llmabm.cognition.wording import clock, weekday
from llmabm.models.town import scenes
from llmabm.models.town.agents import Resident
from llmabm.models.town.cast import first_name, first_names
from llmabm.models.town.model import Town
from llmabm.models.town.spread import Spread
from llmabm.views import Control, Line, Panel, Scene, Slider, Transcript, View, Viewer

LINES_SHOWN = 12


class TownViewer(Viewer):
    model: Town
    lesson_file = "lesson.toml"

    def __init__(self, model: Town, build: Callable[..., Any], live: bool) -> None:
        super().__init__(model, build, live)
        self.empty_map = scenes.empty_map(model.layout, model.homes)
        self.talks_seen = 0
        self.traces: dict[tuple[str, int], list[Panel]] = {}

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, Control]:
        return {
            "n": Slider(1, 25, 1),
            "hours": Slider(1, 48, 1),
            "talk": [False, True],
            "reflection": [False, True],
            "check": [False, True],
        }

    def view(self) -> View:
        """There is a variant for each fact."""
        town, counts = self.model, self.model.observer.counts
        said = [
            Line(agent, f"{first_name(name)} to {first_names(hearers)}, {time}", words)
            for agent, time, name, hearers, words in self._latest("talks", "speaker", "hearer", "words")
        ]
        rest: list[Panel] = [Transcript("Last said", said), Transcript("Doing", list(map(_doing, town.residents)))]
        if counts["failures"]:
            rows = self._latest("failures", "name", "what", "reason")
            failed = [Line(agent, f"{name}, {time}, {what}", why) for agent, time, name, what, why in rows]
            note = "The LLM gave no usable reply, so the resident went without. These are the latest."
            rest.append(Transcript(f"Failures: {counts['failures']}", failed, note=note))

        headline, event = f"{weekday(town.now)}, {clock(town.now)}", "talk" if counts["talks"] > self.talks_seen else ""
        self.talks_seen = counts["talks"]
        people = [(each.unique_id, each.name, *each.point, each.place) for each in town.residents]
        scene = scenes.with_people(self.empty_map, town.layout, people)
        variants = {spread.name: self._following(spread, headline, scene, rest) for spread in town.observer.spreads}
        first = next(iter(variants.values()), View(headline, [scene, *rest]))
        return View(headline, first.panels, False, first.shows, event, variants, "Follow the news of")

    def _latest(self, table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        """The last rows, each led by the id of the resident in its first column, and by its time of day."""
        cells = (self.model.datacollector.tables[table][name][-LINES_SHOWN:] for name in ("time", *columns))
        for time, name, *rest in zip(*cells, strict=True):
            yield self.model.resident(name).unique_id, time[11:16], name, *rest

    def _following(self, spread: Spread, headline: str, scene: Scene, rest: list[Panel]) -> View:
        tellings = scenes.traced(
            (name, heard.teller, heard.memory.agent, heard.memory.time, heard.memory.text, heard.is_whole)
            for name, heard in spread.first_heard.items()
        )
        if (key := (spread.name, len(tellings))) not in self.traces:  # They change only when someone new has heard.
            lines = [Line(each.agent, each.route, each.text) for each in reversed(tellings)]
            note = "The claim that each took from the line that told them, with the latest first."
            self.traces[key] = [scenes.tree(tellings), Transcript("What they heard", lines, note=note)]
        whole, garbled = (len(spread.holders(whole=whole)) for whole in (True, False))
        shows = scenes.reach(tellings, spread.fact["topic"], len(self.model.residents), whole, garbled, spread.say_so)
        if spread.invited is not None:
            shows += f" Of the {len(spread.invited)} who knew in time, {len(spread.invited & spread.came)} came."
        return View(headline, [scenes.with_knowers(scene, tellings), *self.traces[key], *rest], shows=shows)


def _doing(resident: Resident) -> Line:
    what = resident.activity.text if resident.activity and resident.awake else resident.appears
    return Line(resident.unique_id, resident.first_name, f"{what} ({resident.place or 'outside'})")
