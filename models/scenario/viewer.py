"""A scenario's page: who holds what, what was said and tried, and what the game master made of it."""

import functools
import sys
from collections import defaultdict
from typing import Any

from llmabm.models.scenario.files import SHIPPED, read_scenario
from llmabm.models.scenario.formulas import key
from llmabm.models.scenario.model import Scenario
from llmabm.models.scenario.seat import Seated
from llmabm.plotting import color
from llmabm.views import Control, Curve, Line, Panel, Slider, Transcript, View, Viewer, line_chart

MOST_LINES, MOST_CURVES, MOST_CHARTS = 30, 8, 2


class ScenarioViewer(Viewer):
    model: Scenario
    lesson_file = "lesson.toml"

    @classmethod
    def controls(cls, params: Any) -> dict[str, Control]:
        """A visitor can choose only a scenario that ships, and never name a file."""
        found: dict[str, Control] = {}
        if params.file in SHIPPED:
            found = {"file": list(SHIPPED), "seat": ["", *_players_of(params.file)]}
        return found | {"temperature": Slider(0, 2, 0.1)}

    def view(self) -> View:
        model, step = self.model, self.model.current_step
        headline = f"Round {step} of {model.total_steps}" if step else "Before round 1"
        if not model.finished and (you := next((each for each in model.players if isinstance(each, Seated)), None)):
            return View(headline, _as_seen_by(you), shows=f"You are {you.name}. {you.known_holdings()}")
        scenes: list[Panel] = [*self._talk(), self._rulings()]
        begins_with_talk = model.script.scenes[0].kind == "talk"
        panels = [*(scenes if begins_with_talk else reversed(scenes)), *self._charts(), self._cast()]
        shows = f"Intents that matched no action so far: {model.unmatched} of {model.intents}." if model.intents else ""
        now = {name: model.datacollector.model_vars[name][-1] for name in model.script.measures}
        measures = [f"{name.replace('_', ' ').capitalize()}: {own:g}." for name, own in now.items() if own is not None]
        return View(headline, panels, shows=" ".join([*measures, shows]).strip())

    def _now(self, table: str, most: int = MOST_LINES) -> list[Any]:
        rows = self.model.table(table)
        return list(rows[rows["step"] == self.model.current_step].tail(most).itertuples()) if len(rows) else []

    def _rulings(self) -> Transcript:
        lines = [Line(None, "Event", row.text) for row in self._now("events")]
        for row in self._now("rulings"):
            words = " ".join(f"\u201c{each}\u201d" for each in (row.words, row.clarified) if isinstance(each, str))
            ruled = row.event if row.outcome == "done" else f"Nothing changes ({row.outcome}). {row.reason}"
            lines += [Line(row.agent, row.name, words or "(no answer)"), Line(None, "Game master", ruled)]
        premise = [Line(None, "The premise", self.model.premise)]
        return Transcript("What each tried in this round", lines) if lines else Transcript("The scenario", premise)

    def _talk(self) -> list[Panel]:
        lines = [Line(row.agent, row.name, row.text) for row in self._now("conversations") if isinstance(row.text, str)]
        votes, ballots = [], defaultdict[str, list[str]](list)
        for row in self._now("agreements", most=sys.maxsize):
            if row.event in ("agreed", "rejected", "outvoted", "undecided"):
                tally = " ".join(f"{how.capitalize()}: {', '.join(who)}." for how, who in ballots.items())
                votes.append(
                    Line(None, row.event.capitalize(), f"{row.name} proposed: \u201c{row.sentence}\u201d {tally}")
                )
                ballots.clear()
            elif row.event in ("voted for", "voted against", "no vote"):
                ballots[row.event].append(row.name)
            elif row.event == "broke":
                votes.append(Line(row.agent, f"{row.name} broke this", row.sentence))
        panels = Transcript("Talk in this round", lines), Transcript("Votes in this round", votes[-MOST_LINES:])
        return [each for each in panels if each.lines]

    def _charts(self) -> list[Panel]:
        """Pots where there are any, and the players otherwise."""
        model, charts = self.model, list[Panel]()
        steps, agents = model.table("model"), model.table("agents")
        for resource in model.script.resources[:MOST_CHARTS]:
            of_pots = {pot.name: steps[f"{key(pot.name)}_{key(resource)}"] for pot in model.script.pots}
            of_players = {each.name: agents[resource][agents["agent"] == each.unique_id] for each in model.players}
            for title, paths in (f"The pots' {resource}", of_pots), (f"The players' {resource}", of_players):
                shown = list(paths.items())[:MOST_CURVES]
                curves = [Curve(name, list(steps["step"]), list(own), *_look(n)) for n, (name, own) in enumerate(shown)]
                note = f"Only the first {MOST_CURVES} are shown." * (len(paths) > MOST_CURVES)
                if curves:
                    charts.append(line_chart(title, curves, "round", resource, xlim=(0, model.total_steps), note=note))
        return charts

    def _cast(self) -> Transcript:
        lines = []
        for each in self.model.players[:MOST_LINES]:
            answers = [f"Answer to \u201c{name}\u201d: {own}." for name, own in each.answers.items() if own is not None]
            name = f"{each.name} (you)" if isinstance(each, Seated) else each.name
            lines.append(Line(each.unique_id, name, " ".join([each.goal or "No goal of its own.", *answers])))
        return Transcript("The players' secret goals", lines, note="You see them all. Each player knows only its own.")


def _look(number: int) -> tuple[str, str, str]:
    return color(number), "Dso^"[number % 4], ("-", "--", ":")[number % 3]


@functools.cache
def _players_of(file: str) -> list[str]:
    return [each["name"] for each in read_scenario(SHIPPED[file])["data"]["players"]]


def _as_seen_by(you: Seated) -> list[Panel]:
    """Until the end, a person sees no more than their player does."""
    told = [Line(None, "", text) for text in reversed(you.told[-MOST_LINES:])]
    note = "The latest is first. The others' goals and prompts are shown once the game is over."
    return [
        Transcript("Your part", [Line(None, "", you.persona)]),
        Transcript("What you saw and heard", told, note=note),
    ]
