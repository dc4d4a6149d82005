"""All that an LLM is asked about one intent. None of it changes the state."""

from collections.abc import Callable
from typing import Any

from llmabm.agent import LLMAgent
from llmabm.draws import probabilities
from llmabm.errors import MissingAnswer, UsageError
from llmabm.game_master.declaring import Offer, offers
from llmabm.game_master.reading import Reader, Reading, Words, quoted
from llmabm.game_master.rulings import Outcome, Ruling
from llmabm.game_master.sentences import form, name_of, supplied
from llmabm.game_master.talking import line_of, says_yes


class Intent:
    """One player's part in a round. Its ruling's outcome stays "done" until something stands in the way."""

    def __init__(self, player: LLMAgent, offered: list[Offer], reader: Reader, situation: Callable[[Any], str]) -> None:
        self.player, self.offers, self.reader, self.situation = player, offered, reader, situation
        self.prompts, self.ruling, self.reading = player.model.prompts, Ruling(player), Reading()

    @property
    def stands(self) -> bool:
        return self.ruling.outcome == "done"

    def may_have_meant(self, action: str | None) -> bool:
        """Whether it was not read in full, and could have been this action."""
        return self.ruling.outcome == "missing" or (self.ruling.outcome, self.ruling.action) == ("unclear", action)

    def stop(self, outcome: Outcome, reason: str) -> None:
        self.ruling.outcome, self.ruling.reason = outcome, reason

    async def hear(self, given: str | None) -> None:
        """Words that the model has ``given`` are no LLM's, so no LLM is asked to add to them."""
        try:
            self.ruling.words = words = await self.own_words() if given is None else given
            reading = await Words(self.reader, self.player, words).as_action([*self.offers, *self.hidden_and_barred()])
            self.note(reading.with_shares_of(self.player, self.situation(self.player)) if reading.shares else reading)
            if self.reading.offer and self.is_on_offer and self.reading.unstated and given is None:
                await self.clarify(words, self.reading.offer)
            self.check()
            await self.ask_consent()
            await self.draw_outcome()
        except MissingAnswer as missing:
            self.stop("missing", missing.reason)

    def hidden_and_barred(self) -> list[Offer]:
        """A try at a hidden action that is not on offer must be known for what it is, or all would hear the words."""
        on_offer, declared = {each.name for each in self.offers}, offers(self.player, "action")
        return [each for each in declared if each.name not in on_offer and each.declared.seen_by != "everyone"]

    @property
    def is_on_offer(self) -> bool:
        return any(each is self.reading.offer for each in self.offers)

    async def own_words(self) -> str:
        actions = "\n".join(f"- {each.description or form(each, self.player)}" for each in self.offers)
        return await self.ask(self.prompts("llmabm_intend", actions=actions, name=name_of(self.player)), "intend")

    async def clarify(self, words: str, offer: Offer) -> None:
        """An amount or a name that was left out is the player's to give, and never the game master's to guess."""
        question = self.prompts("llmabm_clarify", words=quoted(words), sentence=self.reading.sentence)
        self.ruling.clarified = reply = await self.ask(question, "clarify")
        self.note(self.reading.with_arguments(self.player, supplied(offer, self.player, self.reading.arguments, reply)))

    async def ask(self, question: str, purpose: str) -> str:
        return await line_of(self.player, f"{self.situation(self.player)}\n{question}", purpose)

    def note(self, reading: Reading) -> None:
        self.reading, ruling = reading, self.ruling
        ruling.action = reading.offer.name if reading.offer else None
        ruling.arguments, ruling.probability = reading.arguments, reading.probability

    def check(self) -> None:
        if not self.reading.offer:
            self.stop("unmatched", self.prompts("llmabm_no_match"))
        elif not self.is_on_offer:
            self.stop("refused", self.prompts("llmabm_not_on_offer"))
        elif unstated := self.reading.unstated:
            self.stop("unclear", self.prompts("llmabm_unstated", names=self.prompts("llmabm_comma").join(unstated)))
        elif problem := self.reading.problem(self.player):
            self.stop("refused", problem)

    @property
    def asked(self) -> Any:
        """The player whose consent it needs, if any."""
        offer = self.reading.offer
        return self.ruling.arguments.get(offer.declared.consent or "") if offer else None

    async def ask_consent(self) -> None:
        """The other hears the action in the model's words, and none of the player's."""
        if not self.stands or (other := self.asked) is None:
            return
        if not isinstance(other, LLMAgent):
            raise UsageError(f"The action {self.ruling.action}() asks consent of {other!r}, which is no LLMAgent.")
        question = self.prompts("llmabm_consent", name=name_of(other), sentence=self.reading.sentence)
        if not await says_yes(other, f"{self.situation(other)}\n{question}", "consent", balance=False):
            self.stop("declined", self.prompts("llmabm_declines", name=name_of(other)))

    async def draw_outcome(self) -> None:
        if not (self.stands and self.reading.offer and (odds := self.reading.offer.declared.odds)):
            return
        stated = [each for each in odds.values() if each is not None]
        chances = [each / sum(stated) for each in stated] or await self.judged_chances(list(odds))
        self.ruling.odds = dict(zip(odds, chances, strict=True))
        (self.ruling.drawn,) = self.player.random.choices(list(odds), chances)

    async def judged_chances(self, outcomes: list[str]) -> list[float]:
        """Where there are no scores, the outcome that the LLM writes has all of the chance."""
        judge = self.reader
        question = f"{judge.setting}\n{self.prompts('llmabm_outcome', sentence=self.reading.sentence)}".strip()
        order = self.player.random.sample(outcomes, len(outcomes))
        if scores := await judge.score(question, order, purpose="outcome"):
            return probabilities([scores[each] for each in outcomes])
        written = await judge.choose(question, order, sampled=True, purpose="outcome")
        return [float(each == written) for each in outcomes]
