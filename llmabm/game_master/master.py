"""The game master: a round of action, and a talk that may end in an agreement."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from llmabm.agent import LLMAgent, Refusal
from llmabm.agent.actions import as_data
from llmabm.errors import InputError, MissingAnswer, UsageError, unknown
from llmabm.game_master import agreements, talking
from llmabm.game_master.agreements import Agreement
from llmabm.game_master.declaring import Audience, Offer, offers
from llmabm.game_master.intents import Intent
from llmabm.game_master.mentions import without_secrets
from llmabm.game_master.reading import Reader, quoted
from llmabm.game_master.rulings import Broken, Invariants, Ruling, carry_out
from llmabm.game_master.sentences import name_of
from llmabm.llm import Backend
from llmabm.model import LLMModel

Situation: TypeAlias = str | Callable[[Any], str]
USUAL_MOST_TURNS, MOST_MISSING_AT_FIRST = 10, 2


class GameMaster:
    """Lets players try anything in their own words, and changes the state only through their declared actions.

    It is not an agent, so nobody can pick it as a target, and it is in no table of agents.

    Args:
        model: The model whose state it guards.
        setting: A sentence or two on the world, which helps it to read the players' words. Put no secret here.
        invariants: Functions by name. One that gives true or false must stay true, and one that gives a number must
            stay the same. An action that breaks one is undone.
        secrets: Gives a player's secret texts, such as its goal. A sentence of one that the player repeats word for
            word is cut from what others hear.
        sees: ``sees(onlooker, player)`` says whether one can see what the other does, as on a network. By default, yes.
        llm: The LLM that reads the players' words, as a spec or a back end. By default, the model's.

    Attributes:
        agreements: Those in force.

    Example::

        self.master = GameMaster(self, invariants={"coins": lambda: sum(each.coins for each in self.agents)})
        rulings = self.master.play(self.agents, lambda player: f"You have {player.coins} coins.")
    """

    def __init__(
        self,
        model: LLMModel,
        setting: str = "",
        *,
        invariants: Invariants | None = None,
        secrets: Callable[[Any], Iterable[str]] = lambda player: (),
        sees: Callable[[Any, Any], object] = lambda onlooker, player: True,
        llm: str | Backend | None = None,
    ) -> None:
        if invariants is not None and not (isinstance(invariants, Mapping) and all(map(callable, invariants.values()))):
            raise UsageError('Give each invariant a name and a function, as in {"coins": lambda: self.total_coins}.')
        self.agreements: list[Agreement] = []
        self._model, self._reader = model, Reader(model, setting, llm)
        self._invariants, self._secrets, self._sees = dict(invariants or {}), secrets, sees
        self._heard = self._missed = 0

    def play(
        self,
        players: Iterable[Any],
        situation: Situation = "",
        *,
        actions: Iterable[str] | None = None,
        onlookers: Iterable[Any] = (),
        secret: bool = False,
        words: Mapping[Any, str] | None = None,
    ) -> list[Ruling]:
        """Have each player say what it tries, rule on all of it, and tell each agent what it saw.

        All decide on the same state. Their actions are then carried out in an order drawn from the model's seed.

        Args:
            players: ``LLMAgent``s, whose classes declare what they can do with ``@action``.
            situation: What they are told first. Give a function of the player for anything that only one may know.
            actions: The names of the actions on offer. By default, all.
            onlookers: Agents who see what happens, and do not act.
            secret: Whether all that happens is seen only by those involved.
            words: The words of any players who are not to be asked, such as a person or a rule-based player.

        Returns:
            A ruling for each player, in the order in which they were carried out.

        Raises:
            MissingAnswer: None of the run's first three or more intents had a usable reply.
        """
        acting, given = _agents(players), dict(words or {})
        present = _agents([*acting, *_agents(onlookers)])
        if not all(player in acting and isinstance(text, str) and text.strip() for player, text in given.items()):
            raise InputError("`words` must give a text that is not blank for each of some of the players.")
        offered = _offered(acting, None if actions is None else [actions] if isinstance(actions, str) else [*actions])
        governed = {offer.name for own in offered.values() for offer in own}
        in_force = [each for each in self.agreements if each.about in governed]
        told = functools.partial(self._situation_of, situation, in_force)
        intents = [Intent(player, offered[player], self._reader, told) for player in acting]
        self._model.think_together(each.hear(given.get(each.player)) for each in intents)
        self._refuse_if_all_missing(intents)
        self._reader.random.shuffle(intents)
        for intent in intents:
            remark = self._commit(intent)
            self._announce(intent, remark, present, secret)
            self._record(intent.ruling)
        for agreement in self.agreements:
            able = [each for each in intents if agreement.about in [offer.name for offer in each.offers]]
            unread = [each.player for each in able if each.may_have_meant(agreement.about)]
            agreements.judge(agreement, _agents(each.player for each in able), unread)
        return [each.ruling for each in intents]

    def talk(
        self,
        players: Iterable[Any],
        situation: Situation = "",
        *,
        turns: int | None = None,
        votes_needed: int | None = None,
    ) -> list[Agreement]:
        """Have players talk, and then vote on the exact terms of the last three rules that they proposed.

        Args:
            players: Two or more ``LLMAgent``s, whose classes declare what they can agree on with ``@rule``. They speak
                in an order drawn from the model's seed.
            situation: As for ``play``.
            turns: How many lines are spoken in all. By default one for each player, and at most ten.
            votes_needed: How many must vote for a proposal. By default, more than half.

        Returns:
            What was agreed. It replaces any earlier agreement of these players on the same rule.
        """
        voters, model = _agents(players), self._model
        needed = len(voters) // 2 + 1 if votes_needed is None else votes_needed
        if len(voters) < 2:
            raise InputError("A talk needs two or more players.")
        if not 1 <= needed <= len(voters):
            raise InputError(f"votes_needed must be from 1 to the number of players, {len(voters)}, not {needed}.")
        told = functools.partial(self._situation_of, situation, self.agreements)
        order = itertools.cycle(self._reader.random.sample(voters, len(voters)))
        speakers = list(itertools.islice(order, min(len(voters), USUAL_MOST_TURNS) if turns is None else turns))
        (lines,) = model.think_together([talking.converse(speakers, voters, told, self._as_heard)])
        (proposals,) = model.think_together([agreements.proposals_in(lines, voters, self._reader)])
        agreed = agreements.counted(model.think_together(agreements.vote_on(each, told) for each in proposals), needed)
        for old in (each for each in self.agreements if each.rule in {new.rule for new in agreed}):
            old.bound = [each for each in old.bound if each not in voters]
        self.agreements = [each for each in self.agreements + agreed if each.bound and each.about]
        return agreed

    def _situation_of(self, situation: Situation, in_force: Sequence[Agreement], player: LLMAgent) -> str:
        own = situation(player) if callable(situation) else situation
        if not isinstance(own, str):
            raise InputError(f"A situation must be text, not {own!r}.")
        rules = [
            self._model.prompts("llmabm_in_force", sentence=each.sentence) for each in in_force if player in each.bound
        ]
        return "\n".join([own, *rules]).strip()

    def _as_heard(self, player: LLMAgent, words: str) -> str:
        secrets = self._secrets(player)
        return without_secrets(words, [secrets] if isinstance(secrets, str) else secrets)

    def _refuse_if_all_missing(self, intents: Sequence[Intent]) -> None:
        reasons = [each.ruling.reason for each in intents if each.ruling.outcome == "missing"]
        self._heard, self._missed = self._heard + len(intents), self._missed + len(reasons)
        if reasons and self._heard == self._missed > MOST_MISSING_AT_FIRST:
            raise MissingAnswer(f"None of the first {self._heard} intents could be ruled on. {reasons[0]}")

    def _commit(self, intent: Intent) -> str:
        """Gives what the action's method had to say. An earlier action of this round may have ruled this one out."""
        ruling, offer = intent.ruling, intent.reading.offer
        if not (intent.stands and offer):
            return ""
        try:
            if not _is_on_offer(offer, intent.player) or intent.player._is_removed:
                raise Refusal(self._model.prompts("llmabm_not_on_offer"))
            if problem := intent.reading.problem(intent.player):
                raise Refusal(problem)
            words = self._as_heard(intent.player, ruling.clarified or ruling.words or "")
            change = functools.partial(offer.call, ruling.arguments, words=words, outcome=ruling.drawn)
            remark = carry_out(self._model, change, self._invariants)
        except Broken as broken:
            intent.stop("undone", self._model.prompts("llmabm_broken", invariant=broken))
        except Refusal as refusal:
            intent.stop("refused", str(refusal))
        else:
            return remark if isinstance(remark, str) else ""
        return ""

    def _announce(self, intent: Intent, remark: str, present: Sequence[LLMAgent], secret: bool) -> None:
        """Others hear a matched action in the model's words. Only its player hears why one failed."""
        ruling, reading, player, prompts = intent.ruling, intent.reading, intent.player, self._model.prompts
        audience: Audience = (
            reading.offer.declared.audience(ruling.drawn if intent.stands else None) if reading.offer else "everyone"
        )
        match ruling.outcome:
            case "missing":
                return
            case "done":
                consent = intent.asked and prompts("llmabm_consents", name=name_of(intent.asked))
                drawn = ruling.drawn and prompts("llmabm_drawn", outcome=ruling.drawn)
                ruling.event = " ".join(filter(None, [reading.sentence, consent, drawn, remark.strip()]))
            case "unmatched":
                words = quoted(self._as_heard(player, ruling.words or ""))
                ruling.event = prompts("llmabm_no_action", name=name_of(player), words=words)
                audience = "player" if reading.may_be_secret else audience
            case "declined":
                ruling.event = f"{prompts('llmabm_not_done', sentence=reading.sentence)} {ruling.reason}"
            case _:
                ruling.event = prompts("llmabm_not_done", sentence=reading.sentence)
                audience = "player" if ruling.outcome == "unclear" else audience
        involved = [each for each in ruling.arguments.values() if isinstance(each, LLMAgent) and audience != "player"]
        asked = [intent.asked] if intent.asked and ruling.outcome in ("done", "declined") else []
        public = [each for each in present if audience == "everyone" and not secret and self._sees(each, player)]
        ruling.seen_by = _agents([player, *involved, *asked, *public])
        has_failed = ruling.outcome in ("refused", "undone", "unclear")
        for agent in ruling.seen_by:
            LLMAgent.tell(agent, f"{ruling.event} {ruling.reason}" if has_failed and agent is player else ruling.event)

    def _record(self, ruling: Ruling) -> None:
        row = {field.name: as_data(getattr(ruling, field.name)) for field in dataclasses.fields(ruling)[1:]}
        who = {"agent": ruling.player.unique_id, "name": name_of(ruling.player)}
        self._model._library_tables.add("rulings", who | row | {"seen_by": [each.unique_id for each in ruling.seen_by]})


def _agents(given: Iterable[Any]) -> list[LLMAgent]:
    """Each once, in the order of their numbers, since a set's order differs in every process."""
    agents = list(given)
    if not all(isinstance(each, LLMAgent) for each in agents):
        raise InputError("A game master's players and onlookers must be LLMAgents.")
    return sorted(set(agents), key=lambda each: each.unique_id)


def _offered(players: Sequence[LLMAgent], names: Sequence[str] | None) -> dict[LLMAgent, list[Offer]]:
    declared = {player: offers(player, "action") for player in players}
    known = dict.fromkeys(offer.name for own in declared.values() for offer in own)
    if players and not known:
        raise UsageError(f"{type(players[0]).__name__} declares no action. Put @action(...) above one of its methods.")
    for name in (name for name in names or () if players and name not in known):
        raise unknown("action", name, known)
    return {
        player: [each for each in own if (names is None or each.name in names) and _is_on_offer(each, player)]
        for player, own in declared.items()
    }


def _is_on_offer(offer: Offer, player: LLMAgent) -> bool:
    return offer.declared.only_if is None or bool(offer.declared.only_if(player))
