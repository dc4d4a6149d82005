"""From a spoken line to a claim: a sentence that means the same to anyone on any day, with names and no pronouns."""

import contextlib
import re
from datetime import datetime, timedelta

from llmabm.cognition.checking import FOLLOWS, Checker, details_not_in, words_in
from llmabm.cognition.quotation import unquoted
from llmabm.cognition.wording import weekday
from llmabm.errors import MissingAnswer

_DAYS_FROM_NOW = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_SPARE_TOKENS = 30
_SURE_OF_A_FACT = 3.5
"""In log-odds. Small LLMs lean to calling any statement a fact, so less must be half of what a plain fact gets."""


class Heard:
    """One line, as anyone who hears it would read it. They are shown the words and the two names, and nothing else."""

    def __init__(self, checker: Checker, words: str, now: datetime, speaker: str, hearer: str) -> None:
        self._checker, self._prompts, self._people = checker, checker.prompts, {"speaker": speaker, "hearer": hearer}
        self._as_spoken = " ".join(words.split())
        self._words = _with_days_named(checker, self._as_spoken, now)
        self._quoted = self._prompts("mind_told", words=self._words, **self._people)
        self._labels, self._prefill = self._prompts.labels("mind_fact", "mind_chat"), self._prompts("mind_note_prefill")

    async def states_a_fact(self) -> bool:
        """A greeting, a question or an opinion does not."""
        prompt = self._prompts("mind_note", words=self._as_spoken, **self._people)
        if (odds := await self._odds_of_a_fact(prompt)) is None:
            label = await self._checker.choose(
                prompt, self._labels, prefill=self._prefill, instruct=False, sampled=True, purpose="note"
            )
            return label == self._labels[0]
        if not 0 < odds <= _SURE_OF_A_FACT:
            return odds > 0
        speaker, hearer = self._prompts("mind_someone"), self._prompts("mind_everyone")
        example = self._prompts("mind_note", words=self._prompts("mind_fact_example"), speaker=speaker, hearer=hearer)
        return odds >= (await self._odds_of_a_fact(example) or 0) / 2

    async def claim(self, *, check: bool) -> str:
        """What it states. If the LLM writes no faithful sentence, that is the line itself, quoted if need be."""
        has_pronouns = self._has_pronouns(self._words)
        with contextlib.suppress(MissingAnswer):
            claim = await self._write()
            if not check or await (self._follows(claim) if has_pronouns else self._is_the_same(claim)):
                return claim
        return self._quoted if has_pronouns else self._words

    def brings_in_a_talker(self, claim: str, original: str) -> bool:
        """Whether it names the speaker or the hearer anew. A name that opens a sentence passes for no detail."""
        return any(
            words_in(name) & _opening(claim) - words_in(original) for name in self._people.values() if name.istitle()
        )

    async def _odds_of_a_fact(self, prompt: str) -> float | None:
        checker, (fact, chat) = self._checker, self._labels
        scores = await checker.score(
            prompt, self._labels, prefill=self._prefill, instruct=False, min_mass=checker.min_mass, purpose="note"
        )
        return scores[fact] - scores[chat] if scores else None

    async def _write(self) -> str:
        opening, fact = self._prefill, self._labels[0]

        def read(reply: str) -> str:
            """A server that cannot prefill writes the opening itself."""
            text = unquoted(re.sub(rf"\A({re.escape(opening)})?\s*({re.escape(fact)}:)?", "", reply).strip())
            return text if any(map(str.isalpha, text)) else ""

        room = _SPARE_TOKENS + len(self._words.encode(errors="replace")) // 2
        prompt, prefill = self._prompts("mind_note", words=self._words, **self._people), f"{opening} {fact}:"
        reply = await self._checker.say(prompt, max_tokens=room, stop="\n", prefill=prefill, check=read, purpose="note")
        return read(reply)

    async def _follows(self, claim: str) -> bool:
        people = " ".join(self._people.values())
        changed = details_not_in(claim, self._quoted) or details_not_in(self._words, f"{claim} {people}")
        if changed or self._has_pronouns(claim):
            return False
        return await self._checker.relation(self._quoted, claim) == FOLLOWS

    async def _is_the_same(self, claim: str) -> bool:
        if self._has_pronouns(claim) or self.brings_in_a_talker(claim, self._words):
            return False
        return (await self._checker.compare(self._words, claim)).is_whole

    def _has_pronouns(self, text: str) -> bool:
        """Those in a quotation belong to whoever is quoted."""
        return bool(words_in(re.sub('"[^"]*"', " ", text)) & words_in(self._prompts("mind_pronouns")))


def _opening(claim: str) -> set[str]:
    return words_in(claim.partition(" ")[0].partition("'")[0])


def _with_days_named(checker: Checker, words: str, now: datetime) -> str:
    """A word such as "tomorrow" would be wrong by the time that it is recalled, and small LLMs cannot count days."""
    for name, days in _DAYS_FROM_NOW.items():
        day = weekday(now + timedelta(days=days), checker.model.prompts)
        named = checker.prompts("mind_night", day=day) if name == "tonight" else day
        if word := checker.prompts(f"mind_{name}"):
            # A capital counts only where a sentence opens. Later in one it makes a name, as in "USA Today".
            opening = rf"(?<![\w,] )\b{re.escape(word.capitalize())}"
            words = named.join(re.split(rf"(?:\b{re.escape(word)}|{opening})\b", words))
    return words
