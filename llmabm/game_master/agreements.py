"""From talk to a typed rule: finding the proposals, voting on their exact terms, and judging who kept one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from llmabm.agent import LLMAgent
from llmabm.agent.actions import as_data
from llmabm.cognition import Utterance
from llmabm.errors import MissingAnswer, UsageError
from llmabm.game_master.declaring import offers
from llmabm.game_master.reading import Reader, Reading, Words
from llmabm.game_master.sentences import name_of
from llmabm.game_master.talking import says_yes
from llmabm.model.thinking import or_missing, together

MOST_PROPOSALS = 3


@dataclass
class Agreement:
    """A rule whose exact terms have won a vote.

    Attributes:
        rule: The name of the rule's method.
        terms: Its arguments, by name.
        sentence: What was voted on.
        about: The name of the action that it governs, if any.
        proposer: The first agent who proposed it in that talk.
        bound: The agents whom it binds: all who had a vote, until they agree on that rule again.
        broken_by: Those who broke it in the latest ``play``.
    """

    rule: str
    terms: dict[str, Any]
    sentence: str
    about: str | None
    proposer: Any
    bound: list[Any]
    broken_by: list[Any] = field(default_factory=list)


class Vote(NamedTuple):
    """``answers`` are those of the agents whom it would bind. None is no usable answer."""

    proposal: Agreement
    answers: list[bool | None]

    @property
    def ayes(self) -> int:
        return self.answers.count(True)


async def proposals_in(lines: Sequence[Utterance], voters: list[LLMAgent], reader: Reader) -> list[Agreement]:
    """The last few that differ, from the latest. Each is the proposal of the first who stated it."""
    readings = await together(*(_proposal_in(line, reader) for line in lines))
    found: dict[str, Agreement] = {}
    for line, reading in reversed(list(zip(lines, readings, strict=True))):
        if (offer := reading.offer) and not reading.problem(line.speaker):
            proposal = Agreement(
                offer.name, reading.arguments, reading.sentence, offer.declared.about, line.speaker, list(voters)
            )
            found[reading.sentence] = proposal
    return list(found.values())[:MOST_PROPOSALS]


async def _proposal_in(line: Utterance, reader: Reader) -> Reading:
    reading = await or_missing(Words(reader, line.speaker, line.text).as_proposal(offers(line.speaker, "rule")))
    if isinstance(reading, MissingAnswer):
        _record(line.speaker, "unread", None)
        return Reading()
    return reading


async def vote_on(proposal: Agreement, situation: Callable[[Any], str]) -> Vote:
    """A secret ballot."""

    async def answer(voter: LLMAgent) -> bool | None:
        question = voter.model.prompts("llmabm_vote", name=name_of(voter), sentence=proposal.sentence)
        found = await or_missing(says_yes(voter, f"{situation(voter)}\n{question}", "vote", balance=True))
        return None if isinstance(found, MissingAnswer) else found

    return Vote(proposal, await together(*map(answer, proposal.bound)))


def counted(votes: Sequence[Vote], needed: int) -> list[Agreement]:
    """Of each rule's proposals that have the votes ``needed``, the one with most wins, or the latest if they tie."""
    winners: dict[str, Agreement] = {}
    for proposal, answers in sorted(votes, key=lambda vote: -vote.ayes):
        ayes = answers.count(True)
        if ayes >= needed:
            result = "agreed" if winners.setdefault(proposal.rule, proposal) is proposal else "outvoted"
        else:
            result = "undecided" if ayes + answers.count(None) >= needed else "rejected"
        _record(proposal.proposer, "proposed", proposal)
        for voter, answer in zip(proposal.bound, answers, strict=True):
            _record(voter, {True: "voted for", False: "voted against", None: "no vote"}[answer], proposal)
        _record(proposal.proposer, result, proposal)
        prompts = proposal.proposer.model.prompts
        news = "llmabm_agreed" if result == "agreed" else "llmabm_not_agreed"
        for voter in proposal.bound:
            LLMAgent.tell(voter, prompts(news, sentence=proposal.sentence, votes=ayes, voters=len(answers)))
    return list(winners.values())


def judge(agreement: Agreement, players: Sequence[LLMAgent], unread: Sequence[LLMAgent]) -> None:
    """Those whose intent is ``unread`` may have meant to keep it, so the table says that they were not judged."""
    agreement.broken_by = []
    for player in (each for each in players if each in agreement.bound):
        own = next((each for each in offers(player, "rule") if each.name == agreement.rule), None)
        if own and player in unread:
            _record(player, "not judged", agreement)
        elif own and (kept := own.call(agreement.terms)) is not None:
            if kept not in (True, False):
                raise UsageError(f"The rule {own.name}() must return whether the player kept it, not {kept!r}.")
            _record(player, "kept" if kept else "broke", agreement)
            agreement.broken_by += [] if kept else [player]


def _record(player: LLMAgent, event: str, agreement: Agreement | None) -> None:
    row = {"agent": player.unique_id, "name": name_of(player), "event": event}
    about = {name: as_data(getattr(agreement, name, None)) for name in ("rule", "terms", "sentence")}
    player.model._library_tables.add("agreements", row | about)
