"""Comparing two texts: whether one follows from the other, and whether a retelling keeps a claim whole."""

import re
from typing import NamedTuple

from llmabm.agent import LLMAgent
from llmabm.agent.asking import Asker
from llmabm.agent.questioner import Questioner
from llmabm.cognition.quotation import SENTENCE_END
from llmabm.errors import MissingAnswer
from llmabm.llm.protocol import Backend, EntailRequest
from llmabm.model.thinking import together
from llmabm.prompts import Prompts

FOLLOWS, UNRELATED, CONTRADICTS = EntailRequest.options
_WORD = re.compile(r"\d+(?:[.,:]\d+)*|[^\W\d_]+")


class Comparison(NamedTuple):
    """How a retelling stands to an original. A detail is a name or a number, such as "Rosa", "Tuesday" or "5".

    Attributes:
        kept: The original's details that the retelling has too.
        dropped: Those that it lacks.
        added: The retelling's details that the original lacks. A changed detail is one dropped and one added.
        says_all: Whether the checker finds that the original follows from the retelling.
        says_no_more: Whether it finds that the retelling follows from the original.
    """

    kept: tuple[str, ...]
    dropped: tuple[str, ...]
    added: tuple[str, ...]
    says_all: bool
    says_no_more: bool

    @property
    def is_whole(self) -> bool:
        """Whether nothing was dropped, added or changed."""
        return self.says_all and self.says_no_more and not (self.dropped or self.added)


class Checker(Questioner):
    """Reads for an agent, but with no persona, history or noise, so that all who read one text share one call."""

    def __init__(self, agent: LLMAgent, prompts: Prompts, entailment: str | Backend | None, min_mass: float) -> None:
        self.model, self.unique_id, self._source = agent.model, agent.unique_id, agent._source
        self.prompts, self.entailment, self.min_mass = prompts, entailment, min_mass
        self.persona, self.temperature, self.top_p = prompts("mind_reader"), 0, 1
        self._recently_told = self._draws_ahead = None

    async def relation(self, premise: str, hypothesis: str) -> str:
        """One of FOLLOWS, UNRELATED and CONTRADICTS."""
        if premise == hypothesis:
            return FOLLOWS
        if self.entailment is None:
            options: tuple[str, ...] = self.model.prompts.labels("llmabm_yes", "llmabm_unsure", "llmabm_no")
            prompt = self.prompts("mind_follows", premise=premise, hypothesis=hypothesis)
            answer = await self.choose(prompt, options, instruct=False, min_mass=self.min_mass, purpose="check")
            return EntailRequest.options[options.index(answer)]
        asker = Asker(self, "", "check")
        if scores := asker.logprobs(await asker.ask(EntailRequest(premise, hypothesis), self.entailment)):
            return EntailRequest.options[scores.index(max(scores))]
        raise MissingAnswer(f"The checker {self.entailment} gave no usable scores.")

    async def is_commonplace(self, claim: str) -> bool:
        """Whether the same could well be true of someone else."""
        common, _ = options = self.prompts.labels("mind_common", "mind_rare")
        prompt = self.prompts("mind_how_common", claim=claim)
        return await self.choose(prompt, options, instruct=False, min_mass=self.min_mass, purpose="check") == common

    async def compare(self, original: str, retelling: str) -> Comparison:
        back, forth = await together(self.relation(retelling, original), self.relation(original, retelling))
        dropped, added = details_not_in(original, retelling), details_not_in(retelling, original)
        kept = tuple(detail for detail in details(original) if detail not in dropped)
        return Comparison(kept, dropped, added, back == FOLLOWS, forth == FOLLOWS)


def words_in(text: str) -> set[str]:
    """Its words and numbers, in lower case and without commas."""
    return set(map(_folded, _WORD.findall(text)))


def details(text: str) -> tuple[str, ...]:
    """Its numbers, and its words of two letters or more that have a capital and do not begin a sentence.

    >>> details("The fair opens on Friday at 5:30. I hear that Al's band plays.")
    ('Friday', '5:30', 'Al')
    """
    found = (
        word
        for sentence in SENTENCE_END.split(text)
        for place, word in enumerate(_WORD.findall(sentence))
        if word[0].isdigit() or (place and word.istitle() and len(word) > 1)
    )
    return tuple(dict.fromkeys(found))


def details_not_in(text: str, other: str) -> tuple[str, ...]:
    """The details of ``text`` that ``other`` lacks, in any letter case."""
    present = words_in(other)
    return tuple(detail for detail in details(text) if _folded(detail) not in present)


def _folded(word: str) -> str:
    return word.casefold().replace(",", "")
