"""A scenario. A round is its opening events, its scenes of talk and action, and its closing events."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from llmabm import InputError, LLMModel
from llmabm.errors import unknown
from llmabm.game_master import GameMaster
from llmabm.models.scenario.agents import Player, as_roles
from llmabm.models.scenario.books import Books, Shortage, whole_amount
from llmabm.models.scenario.checking import PLAYER, Checker, fixed_at_the_start
from llmabm.models.scenario.declaring import player_class
from llmabm.models.scenario.files import Member, cast_of, load_script, parameters_of, refuse_unused, rounds_of
from llmabm.models.scenario.form import Agreement, Consequence, Scene
from llmabm.models.scenario.formulas import filled, key, value_of
from llmabm.models.scenario.mistakes import Mistake, Place, with_lines
from llmabm.models.scenario.params import ScenarioParams
from llmabm.models.scenario.reporters import collector_for
from llmabm.models.scenario.seat import Seated


class Scenario(LLMModel):
    """Your own world, from a TOML file: players try anything in their own words, and code keeps the books.

    Args:
        **kwargs: What ``LLMModel`` takes, the fields of ``Scenario.Params`` such as ``file``, and any of that file's
            own parameters.

    Raises:
        InputError: A parameter is wrong, or the file has a mistake. The message gives its line.
    """

    Params = ScenarioParams
    prompts_file = "prompts.toml"
    default_llm = "hf:ibm-granite/granite-3.3-2b-instruct"
    needed_skills = ("persona",)
    viewer_class = "llmabm.models.scenario.viewer:ScenarioViewer"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.script, self.source = load_script(self.params.file, self.load)
        self.parameters = parameters_of(self.script, self.params)
        with with_lines(self.params.file, self.source):
            cast = cast_of(self.script, self.params, self.load, self.seed, self.prompts.template("unnamed"))
            Checker(self.script, [each.name for each in cast]).check()
            refuse_unused(self.params, self.script)
            self.rounds = self.params.rounds or rounds_of(self.script, self.parameters)
            self.books = Books(self.script.resources, [each.name for each in cast])
            self.premise = filled(self.script.premise, self._besides_holdings({}))
            self.players = self._seat(cast)
            self.present, self.scene = self.players, Scene()
            self.intents = self.unmatched = 0
            self.master = self._game_master()
            self.datacollector = collector_for(self.script, self.players)
            self.datacollector.collect(self)

    def step(self) -> None:
        """Play a round. After the last, the players answer the closing questions."""
        with with_lines(self.params.file, self.source):
            self._events("start")
            for number, scene in enumerate(self.script.scenes):
                if not self._has_ended() and value_of(scene.when, self.values(), ("scenes", number, "when")):
                    self.present, self.scene = self._named(scene.players) or self.players, scene
                    self._talk(("scenes", number)) if scene.kind == "talk" else self._act()
            self._events("end")
            self.present, self.running = self.players, not self._has_ended()
            if self.finished:
                self.think_together(each.answer(asked) for each in self.players for asked in self.script.questions)
            self.datacollector.collect(self)

    @property
    def total_steps(self) -> int:
        return int(self.rounds)

    def after_fork(self, changed: set[str]) -> None:
        """Apply a fork. It may change any parameter that did not set the start, or an action's wording or odds.

        Args:
            changed: The names of the settings that the fork changed.

        Raises:
            InputError: One of them was used to set the run up.
        """
        for name in sorted(changed & self.parameters.keys() & fixed_at_the_start(self.script)):
            raise InputError(f"{name} cannot change during a run, since {self.params.file} uses it to set the run up.")
        self.parameters = parameters_of(self.script, self.params)

    def values(self, roles: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Everything that a formula or a text can name.

        Args:
            roles: More names, such as "player" with a player's name, or an action's arguments.

        Returns:
            Each value, by its name in lower case, such as "ann.coins".
        """
        return self.books.values(self._besides_holdings(roles or {}))

    def _besides_holdings(self, roles: Mapping[str, Any]) -> dict[str, Any]:
        counts = {"round": self.current_step, "rounds": self.rounds, "players": len(self.books.players)}
        return self.parameters | counts | dict(roles)

    def _seat(self, cast: Sequence[Member]) -> list[Player]:
        kind, players = player_class(self.script, self.prompts, self.parameters), []
        if (seat := self.params.seat) and key(seat) not in (key(each.name) for each in cast):
            raise unknown("player for the seat:", seat, [each.name for each in cast])
        for number, pot in enumerate(self.script.pots):
            self.books.open(pot.name, pot, self._besides_holdings({}), ("pots", number))
        for member in cast:
            self.books.open(
                member.name, member.start, own := self._besides_holdings({PLAYER: member.name}), member.place
            )
            is_person = seat and key(seat) == key(member.name)
            players.append((type("Person", (Seated, kind), {}) if is_person else kind)(self, member, own))
        return players

    def _game_master(self) -> GameMaster:
        invariants: dict[str, Callable[[], Any]] = {"nobody is in debt": self.books.nobody_is_in_debt}
        for each in self.script.resources:
            invariants[f"{each} are accounted for"] = functools.partial(self.books.unaccounted, key(each))
        return GameMaster(self, self.premise, invariants=invariants, secrets=lambda player: [player.goal])

    def _act(self) -> None:
        for player in self.players:
            player.did = {}
        acting = self._named(self.scene.acting) or self.present
        rulings = self.master.play(acting, Player.situation, onlookers=self.present, secret=self.scene.secret)
        for each in rulings:
            if each.outcome in ("missing", "unmatched") and isinstance(each.player, Seated):
                each.player.tell(self.prompts(f"seat_{each.outcome}", words=each.words))
        self.intents += sum(each.outcome != "missing" for each in rulings)
        self.unmatched += sum(each.outcome == "unmatched" for each in rulings)
        for agreement in self.master.agreements:
            declared, place = self._declared(agreement.rule)
            for player in agreement.broken_by:
                roles = player.roles_under(declared, agreement.terms)
                shortages = self._take_what_there_is(declared.if_broken, roles, (*place, "if_broken"), self.players)
                self._announce(
                    self._with_shortages(declared.if_broken.text, self.values(roles), shortages), self.present
                )

    def _talk(self, place: Place) -> None:
        scene, needed = self.scene, None
        if scene.votes_needed is not None:
            needed = whole_amount(scene.votes_needed, self.values(), at := (*place, "votes_needed"))
            if not 1 <= needed <= len(self.present):
                raise Mistake(at, f"`votes_needed` must be from 1 to the {len(self.present)} who vote, not {needed}.")
        for agreement in self.master.talk(self.present, Player.situation, turns=scene.turns, votes_needed=needed):
            (declared, at), before = self._declared(agreement.rule), copy.deepcopy(vars(self.books))
            try:
                text = self._enact(declared, {PLAYER: agreement.proposer.name} | as_roles(agreement.terms), at)
            except Shortage as shortage:
                vars(self.books).update(before)
                text = self.prompts("not_carried_out", reason=self.prompts("shortage", **vars(shortage)))
            self._announce(text, self.present)

    def _events(self, at: str) -> None:
        for number, event in enumerate(self.script.events):
            is_due = event.at == at and (not event.round or self.current_step in event.round)
            if is_due and value_of(event.when, self.values(), ("events", number, "when")):
                told = self._named(event.players) or self.players
                shortages = self._take_what_there_is(event, {}, ("events", number), told)
                hearers: dict[str, list[Player]] = {}
                for player in told:
                    known = [each for each in shortages if each.name == player.name or not self._named([each.name])]
                    hearers.setdefault(self._with_shortages(event.text, player.values(), known), []).append(player)
                for text, own in hearers.items():
                    self._announce(text, own)

    def _enact(self, consequence: Consequence, roles: Mapping[str, Any], place: Place) -> str:
        """Make its changes, and give its text."""
        self.books.apply(consequence.changes, self._besides_holdings(roles), place)
        return filled(consequence.text, self.values(roles))

    def _take_what_there_is(
        self, consequence: Consequence, roles: Mapping[str, Any], place: Place, everyone: Sequence[Player]
    ) -> list[Shortage]:
        """Players come in a drawn order, so that a pot that runs short does not favour the first in the file."""
        names = [each.name for each in self.random.sample(everyone, len(everyone))]
        return self.books.apply(consequence.changes, self._besides_holdings(roles), place, everyone=names, in_part=True)

    def _with_shortages(self, text: str, values: Mapping[str, Any], shortages: Sequence[Shortage]) -> str:
        """So that no text claims that an amount was taken in full when it was not."""
        lines = dict.fromkeys(self.prompts("taken_in_part", **vars(each)) for each in shortages)
        return text and " ".join([filled(text, values), *lines])

    def _announce(self, text: str, hearers: Sequence[Player]) -> None:
        if text.strip():
            self.add_row("events", self.current_step, text, [each.unique_id for each in hearers])
            for player in hearers:
                player.tell(text)

    def _has_ended(self) -> bool:
        return bool(value_of(self.script.ends_when, self.values(), ("ends_when",)))

    def _named(self, names: Sequence[str]) -> list[Player]:
        return [each for each in self.players if key(each.name) in map(key, names)]

    def _declared(self, name: str) -> tuple[Agreement, Place]:
        return next((each, ("agreements", n)) for n, each in enumerate(self.script.agreements) if each.name == name)
