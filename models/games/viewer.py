"""A game's page: the players, their path beside people's, and what one of them is told."""

from collections.abc import Mapping
from typing import Any

from llmabm.models.games import measures
from llmabm.models.games.agents import Player
from llmabm.models.games.model import Games
from llmabm.plotting import GREY, color
from llmabm.views import Control, Curve, Dot, Line, Panel, Scene, Slider, Transcript, View, Viewer, line_chart

MOST_GROUPS, MOST_PLAYERS, MOST_LINES = 4, 8, 12
KINDS = {"llm": "LLM", "rule": "rule-based twin", "selfish": "rule-based, selfish", "random": "rule-based, random"}


class GamesViewer(Viewer):
    model: Games
    lesson_file = "lesson.toml"

    @classmethod
    def controls(cls, params: Any) -> dict[str, Control]:
        found: dict[str, Control] = {"seat": [False, True]} if params.game == "public_goods" else {}
        found |= {"treatment": list(params.games[params.game].treatments), "form": ["plain", "disguised"]}
        return found | {"agents": list(KINDS), "temperature": Slider(0, 2, 0.1)}

    @classmethod
    def implied(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """A seat is in a game of one group."""
        return {"n": 4} if values["seat"] else {}

    def view(self) -> View:
        model, curves = self.model, self._curves()
        step, first = model.current_step, model.players[0]
        headline = f"Round {step} of {model.total_steps}"
        if model.params.seat:
            yours = model.table("agents").query("kind == 'you'")
            headline += f". You have earned {yours['payoff'].sum():.1f}"
            if step:
                percent = 100 * yours[model.game.path] / model.groups[0].stake
                curves.append(Curve("you", list(yours["step"]), list(percent), color(1), "s"))
        rules = Transcript("The rules", [Line(None, "", model.groups[0].rules())])
        name = model.game.path.replace("_", " ")
        unit = "% of the stake" if model.game.path in model.game.decisions else "%"
        panels: list[Panel] = [self._table(), self._told(first), rules, *self._comprehension()]
        if name:
            ends = 0, max([100, *(value for curve in curves for value in curve.y)])
            note = "The band is the 95% interval of people's mean."
            if model.params.form == "disguised":
                note += " People played only the plain game, so their line is of that game and its stake."
            chart = line_chart(
                f"Mean {name} by round", curves, "round", unit, xlim=(1, model.total_steps), ylim=ends, note=note
            )
            panels.insert(1, chart)
        now = (
            f"{curve.label}, {y:.0f}" for curve in curves for x, y in zip(curve.x, curve.y, strict=True) if x == step
        )
        shows = f"{name.capitalize()} in this round, in {unit}: {listed}." if (listed := "; ".join(now)) else ""
        return View(headline, panels, model.params.agents != "llm", shows)

    def _table(self) -> Scene:
        """A row for each group. A player's mark is the first thing that it did in this round."""
        model = self.model
        groups = [game.players[:MOST_PLAYERS] for game in model.groups[:MOST_GROUPS]]
        width, height, dots = 160, 36 * len(groups), []
        for row, players in enumerate(groups):
            for place, each in enumerate(players):
                did = next(iter(each.row.values()), "")
                mark = f"{did:.0f}" if isinstance(did, float) else str(did)[:3]
                who, earns = ("you", "you earn") if each.kind == "you" else ("", "earns")
                label = who if each.payoff is None or len(players) > 4 else f"{earns} {each.payoff:.4g}"
                shade = color(1) if each.kind == "you" else color(0) if each.kind == "llm" else GREY
                dots.append(
                    Dot(each.unique_id, width * (place + 0.5) / len(players), 36 * row + 14, shade, mark, label)
                )
        legend = {KINDS[model.params.agents]: color(0) if model.params.agents == "llm" else GREY}
        what = next(iter(model.game.columns), "move").replace("_", " ")
        return Scene(f"Each player's {what}, with a group in each row", dots, (width, height), 8, legend=legend)

    def _curves(self) -> list[Curve]:
        """In percent, which means the same whatever the stake."""
        model, name, curves = self.model, self.model.game.path, []
        human = model.people.figures.get(model.params.treatment, {}).get(name) if model.people else None
        if human and (path := {step: each for step, each in human.path.items() if step <= model.total_steps}):
            mean, _, low, high = zip(*(each.times(100) for each in path.values()), strict=True)
            label = "real people in the plain game" if model.params.form == "disguised" else "real people"
            curves.append(Curve(label, list(path), mean, "#000000", "D", "--", low, high))
        if model.current_step and name in (found := measures.measured(model.game, model.rows(), model.groups[0].stake)):
            own = 100 * found[name].groupby("step")["value"].mean()
            curves.append(Curve("the others" if model.params.seat else "agents", list(own.index), list(own), color(0)))
        return curves

    def _comprehension(self) -> list[Panel]:
        rows = self.model.table("comprehension").to_dict("records")
        lines = [Line(None, f"{row['passed']} of {row['asked']} right.", row["question"]) for row in rows]
        note = "Asked before round 1. Where many are wrong, their play may only show that they are confused."
        return [Transcript("Did they understand the rules?", lines, note=note)] if lines else []

    def _told(self, player: Player) -> Transcript:
        who = "you" if player.kind == "you" else f"agent {player.unique_id}"
        lines = [Line(player.unique_id, f"Round {step}", text) for step, text in reversed(player.told[-MOST_LINES:])]
        return Transcript(f"What the game told {who}", lines)
