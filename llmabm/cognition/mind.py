"""An agent's mind: it rates and stores what happens, and recalls what bears on a question."""

import contextlib
import functools
import itertools
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from llmabm.agent import LLMAgent
from llmabm.agent.asking import CutOff
from llmabm.cognition.checking import Checker, Comparison
from llmabm.cognition.claims import Heard
from llmabm.cognition.hearsay import DOUBT, HEARSAY, TALK, weigh
from llmabm.cognition.importance import rate_importance
from llmabm.cognition.memory import Memory, MemoryStream, Retrieval
from llmabm.cognition.wording import YES_NO, clock, listing, weekday, whole_sentences, within
from llmabm.errors import InputError, MissingAnswer
from llmabm.llm.local.backend import DEFAULT_CHECKER, DEFAULT_EMBEDDER
from llmabm.llm.missing import refuse_missing
from llmabm.llm.protocol import MIN_MASS, Backend
from llmabm.model.thinking import must_be_awaited, together
from llmabm.prompts import Prompts, read_toml

PROMPTS = Path(__file__).with_name("prompts.toml")
"""List it in a model's ``prompts_file`` to have these prompts recorded with a run, and open to overrides."""

_MOST_CANDIDATES = 200
_OF_A_PLEASANTRY = 1
UNSURE = "I don't know"
_LEAST_EVIDENCE = 1.0
"""How far memories must raise the log-odds of a yes, over having none."""
_must_be_awaited = must_be_awaited("agent.model")


class Failure(NamedTuple):
    """A question that had no usable answer in any attempt.

    Attributes:
        time: When it was asked, on the model's clock.
        what: What it was for, such as "importance", "plan", "reaction" or "reflection".
        reason: The message of its ``MissingAnswer``.
    """

    time: datetime
    what: str
    reason: str


class Mind:
    """A memory stream, and the questions that fill and read it. Each ``now`` is a time on the model's own clock.

    ``memories`` is the stream, and ``failures`` has a ``Failure`` for each question that had no usable answer.
    ``unreflected`` is the summed importance of all but plans and reflections, since the last reflection.

    Args:
        agent: Whose mind it is.
        embedder: The spec or back end that embeds memories and queries. The default needs the extra ``local``.
        checker: The spec or back end of the entailment model that compares claims. The default is for English, and
            needs the extra ``local``. With None, the agent's LLM is asked.
        check: Whether lines and claims are checked. Turn it off to study how news is distorted.
        retrieval: How memories are ranked. By default, with equal weights.
        tokens: About how many tokens of recalled memories a prompt shows at most, at 4 bytes a token.
        amnesia: Whether memories are stored but never recalled.
        min_mass: The floor for its questions and its planner's, as for ``LLMAgent.choose``.

    Raises:
        InputError: ``tokens`` is below 1.

    Example::

        self.mind = Mind(self)
        await self.mind.remember("The bridge is closed.", now, source="radio")
        memories = await self.mind.recall("How do I get to work?", now)
        route = await self.choose(f"{self.mind.show(memories, now)}\\nWhich way?", ["bridge", "ferry"])
    """

    def __init__(
        self,
        agent: LLMAgent,
        *,
        embedder: str | Backend = DEFAULT_EMBEDDER,
        checker: str | Backend | None = DEFAULT_CHECKER,
        check: bool = True,
        retrieval: Retrieval | None = None,
        tokens: int = 150,
        amnesia: bool = False,
        min_mass: float = MIN_MASS,
    ) -> None:
        if tokens < 1:
            raise InputError(f"A mind needs a budget of at least 1 token, not {tokens}.")
        self.agent, self.embedder, self.tokens = agent, embedder, tokens
        self.amnesia, self.min_mass = amnesia, min_mass
        self.memories = MemoryStream(retrieval)
        self.failures: list[Failure] = []
        self.unreflected = 0.0
        self.prompts = Prompts(read_toml(PROMPTS) | agent.model.prompts.templates)
        self.checker, self.check = Checker(agent, self.prompts, checker, min_mass), check
        self._words = agent.model.prompts
        self._interviews = 0
        agent._latest_mind = self

    @property
    def claims(self) -> list[Memory]:
        """What it now believes from ``remember_claim`` and ``remember_speech``: each text once, the oldest first."""
        first: dict[str, Memory] = {}
        for memory in self.memories.held():
            if memory.speaker and memory.kind != TALK:
                first.setdefault(memory.text, memory)
        return list(first.values())

    @_must_be_awaited
    async def remember(
        self,
        text: str,
        now: datetime,
        *,
        kind: str = "observation",
        source: str = "",
        importance: float | None = None,
        evidence: Sequence[Memory] = (),
        **fields: Any,
    ) -> Memory:
        """Store a text as it is.

        Args:
            text: What prompts later show.
            now: When it happens.
            kind: Any label. A "plan" or a "reflection" does not add to ``unreflected``.
            source: Where it came from. It is in no prompt.
            importance: From 1 to 10. The LLM rates it if none is given.
            evidence: The memories that it rests on.
            **fields: Any of ``Memory``'s ``place``, ``start``, ``minutes``, ``words`` and ``speaker``.

        Returns:
            The new memory. If no rating was usable, its importance is None, and ``failures`` says so.

        Raises:
            InputError: The text is blank, the importance is out of range, or an argument is of the wrong type.
        """
        refuse_missing(text, "A memory")
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"A memory must be text that is not blank, not {text!r}.")
        if not isinstance(source, str):
            raise InputError(f"A memory's source is text, such as an agent's name, not {source!r}.")
        _check_time(now)
        if importance is None:
            with self.attempt("importance", now):
                importance = await self.importance(text)
        elif not 1 <= importance <= 10:
            raise InputError(f"Importance runs from 1 to 10, not {importance}.")
        embedding = await self.embed(text)
        cited = tuple(memory.id for memory in evidence)
        number = next(self.agent.model._memory_ids)
        memory = Memory(number, self.agent.unique_id, kind, now, text, importance, source, cited, **fields)
        self.memories.add(memory, embedding)
        if kind not in ("plan", "reflection"):
            self.unreflected += importance or 0
        return memory

    @_must_be_awaited
    async def remember_claim(
        self,
        words: str,
        now: datetime,
        *,
        name: str,
        kind: str = "claim",
        source: str = "self",
        importance: float | None = None,
    ) -> Memory:
        """Store what the agent knows at first hand, as a claim: "I lost my cat" becomes "Ann lost Ann's cat".

        Args:
            words: What it knows, in the first person or the third. The memory keeps them as ``words``.
            now: When it comes to know it. "Tomorrow" and the like become the name of a day.
            name: The agent's own name, as people use it.
            kind: Any label.
            source: Where it came from. It is in no prompt.
            importance: From 1 to 10. The LLM rates it if none is given.

        Returns:
            The new memory. Claims that it proves wrong are its ``evidence``, and are no longer recalled.

        Raises:
            InputError: The words or the name are blank, or as for ``remember``.
        """
        check_speech(now, words=words, name=name)
        claim = await Heard(self.checker, words, now, name, self.prompts("mind_everyone")).claim(check=self.check)
        return await self._weigh_and_store(claim, now, kind, name, source=source, importance=importance, words=words)

    @_must_be_awaited
    async def remember_speech(
        self,
        words: str,
        now: datetime,
        *,
        speaker: str,
        hearer: str,
        own: bool = False,
        source: str | None = None,
        importance: float | None = None,
    ) -> Memory:
        """Store a spoken line. If it states a fact, that is kept as a claim, and weighed against what the agent knows.

        Args:
            words: The line as it was spoken. The memory keeps it as ``words``.
            now: When it was spoken. "Tomorrow" and the like become the name of a day.
            speaker: Who spoke, by the name that people use.
            hearer: Who was spoken to: a name, or words such as "the group".
            own: Whether this agent is the speaker. To say a thing is not to learn it, so the line is only quoted.
            source: The memory's source, if not ``speaker``.
            importance: From 1 to 10. Without it, the LLM rates a claim, and any other line has 1.

        Returns:
            A memory of the kind "hearsay", if the line gave a claim that the agent believes; "doubt", if that conflicts
            with better knowledge, which is then its ``evidence``; or else "talk", which quotes the line.

        Raises:
            InputError: The words or a name are blank, or as for ``remember``.
        """
        check_speech(now, words=words, speaker=speaker, hearer=hearer)
        fields: dict[str, Any] = {"source": speaker if source is None else source, "words": words}
        heard = Heard(self.checker, words, now, speaker, hearer)
        with self.attempt("note", now):
            if not own and await heard.states_a_fact():
                claim = await heard.claim(check=self.check)
                return await self._weigh_and_store(claim, now, HEARSAY, speaker, importance=importance, **fields)
        importance = _OF_A_PLEASANTRY if importance is None else importance
        quoted = self.prompts("mind_told", speaker=speaker, hearer=hearer, words=" ".join(words.split()))
        return await self.remember(quoted, now, kind=TALK, speaker=speaker, importance=importance, **fields)

    @_must_be_awaited
    async def compare(self, original: str, retelling: str) -> Comparison:
        """Find what a retelling kept, dropped and added. It changes nothing.

        Args:
            original: Any text, such as a claim.
            retelling: Another.

        Returns:
            The comparison, whose ``is_whole`` says whether the two mean the same.

        Raises:
            InputError: A text is blank, or the two are too long for the checker.
            MissingAnswer: The checker gave no usable answer.
        """
        _check_texts(original=original, retelling=retelling)
        return await self.checker.compare(original, retelling)

    @_must_be_awaited
    async def recall(
        self, query: str, now: datetime, *, tokens: int | None = None, without: Collection[str] = ()
    ) -> list[Memory]:
        """Find the memories that bear on a query. Outside an interview, they then count as accessed.

        Args:
            query: Any text. Relevance is nearness to it in meaning.
            now: The time from which recency is counted. Anything but a datetime raises ``InputError``.
            tokens: The budget, if not the mind's own.
            without: The kinds to leave out.

        Returns:
            Those that fit the budget, best first, each text once. The best always stays. With amnesia, none.
        """
        _check_time(now)
        if self.amnesia:
            return []
        ranked = itertools.islice(self.memories.ranked(await self.embed(query), now, without), _MOST_CANDIDATES)
        memories = within((memory for memory, _ in ranked), tokens or self.tokens)
        if not self._interviews:
            self.memories.touch(memories, now)
        return memories

    def show(self, memories: Sequence[Memory], now: datetime, *, numbered: bool = False) -> str:
        """Write memories as a list for a prompt.

        Args:
            memories: In the order to show. One that is longer than the whole budget is cut there.
            now: An "observation", "incident", "hearsay" or "talk" from a day before this says how long ago it was.
            numbered: Whether lines begin with numbers from 1, in place of dashes.

        Returns:
            A line a memory, or "(nothing)".
        """
        return listing(memories, now, self.tokens, self._words, numbered=numbered)

    @_must_be_awaited
    async def embed(self, text: str) -> tuple[float, ...]:
        """Embed a text with the mind's embedder.

        Args:
            text: Any text. It is not stored.

        Returns:
            Its vector.
        """
        return await self.agent.embed(text, llm=self.embedder, purpose="interview" if self._interviews else "embed")

    @_must_be_awaited
    async def importance(self, text: str) -> int:
        """Rate how much an event matters. It is asked with no persona, so all who see one event share one call.

        Small LLMs give nearly one rating to everything. So the log-odds that the text is of a big event are placed
        between those of routine examples (1) and major ones (10). Without log-probabilities, a rating is asked.

        Args:
            text: The event. Only its first ``4 * tokens`` characters are read.

        Returns:
            From 1 to 10.

        Raises:
            MissingAnswer: No reply held a rating.
        """
        return await rate_importance(self.agent, self.prompts, text[: 4 * self.tokens], self.min_mass)

    @_must_be_awaited
    async def agrees(self, prompt: str, baseline: str, *, purpose: str = "choose") -> bool:
        """Draw the answer to a yes/no question, less the LLM's lean. Without log-probabilities, the reply stands.

        Args:
            prompt: The question, with any memories that it needs.
            baseline: The question with no content, on which the lean is measured.
            purpose: A label for the log.

        Returns:
            Whether the answer is yes.

        Raises:
            MissingAnswer: No reply held a yes or a no.
        """
        options = yes, _ = self._yes_no()
        asked = (self._score(text, options, instruct=False, purpose=purpose) for text in (prompt, baseline))
        scores, lean = await together(*asked)
        if scores and lean:
            return self.agent.draw({option: scores[option] - lean[option] for option in options}) == yes
        return await self._choose(prompt, options, instruct=False, sampled=True, purpose=purpose) == yes

    @_must_be_awaited
    async def answer(
        self,
        question: str,
        now: datetime,
        options: Sequence[str] = (),
        *,
        about: str = "",
        tokens: int | None = None,
        without: Collection[str] = (),
        amnesia: bool = False,
    ) -> str:
        """Interview the agent, who answers from memory. It changes no memory, access time or random draw.

        Args:
            question: What the interviewer asks.
            now: The time of the interview.
            options: The answers to choose among. With none, the agent uses its own words.
            about: What memories are recalled for, if not the question.
            tokens: The budget for those memories, if not the mind's own.
            without: The kinds of memory to hide this once.
            amnesia: Whether to hide them all this once.

        Returns:
            The likeliest option (without log-probabilities, a drawn one), or the agent's words. If those run into
            their limit of 60 tokens, they end at the last whole sentence.

        Raises:
            MissingAnswer: No reply was usable.
        """
        with self._interview():
            memories = [] if amnesia else await self.recall(about or question, now, tokens=tokens, without=without)
            slots = {
                "memories": self.show(memories, now),
                "day": weekday(now, self._words),
                "time": clock(now, self._words),
            }
            prompt = self.prompts("mind_choice" if options else "mind_interview", question=question, **slots)
            if not options:
                reply = await self.agent.say(
                    prompt, max_tokens=60, stop="\n\n", allow_cut=True, check=_as_said, purpose="interview"
                )
                return _as_said(reply)
            instruct = tuple(options) != self._yes_no()
            if scores := await self._score(prompt, options, instruct=instruct, purpose="interview"):
                return max(scores, key=scores.__getitem__)
            return await self._choose(prompt, options, instruct=instruct, purpose="interview")

    @_must_be_awaited
    async def knows(self, question: str, now: datetime, *, about: str = "", tokens: int | None = None) -> str:
        """Interview the agent on whether it knows of something. It changes nothing.

        LLMs lean to yes. So the question is also put with no memories, and a yes stands only if the memories have
        made it clearly likelier. Otherwise it becomes "I don't know". Without log-probabilities, the reply stands.

        Args:
            question: A yes/no question, such as "Have you heard of the flood?"
            now: The time of the interview.
            about: What memories are recalled for, if not the question.
            tokens: The budget for those memories, if not the mind's own.

        Returns:
            "Yes", "No" or "I don't know", in whatever language the LLM was asked.

        Raises:
            MissingAnswer: No reply held one of those.
        """
        options = self._words.labels("llmabm_yes", "llmabm_no", "llmabm_unsure")
        meaning = dict(zip(options, (*YES_NO, UNSURE), strict=True))
        with self._interview():
            memories = await self.recall(about or question, now, tokens=tokens)
            prompt, blank = (
                self.prompts("mind_knows", memories=self.show(shown, now), question=question)
                for shown in (memories, [])
            )
            scores, lean = await together(
                self._score(prompt, options, instruct=False, purpose="interview"),
                self._score(blank, options, instruct=False, persona="", purpose="interview"),
            )
            if not (scores and lean):
                return meaning[await self._choose(prompt, options, instruct=False, sampled=True, purpose="interview")]
        scores, lean = ({meaning[text]: score for text, score in each.items()} for each in (scores, lean))
        answer = max(scores, key=scores.__getitem__)
        return UNSURE if answer == "Yes" and _odds_of_yes(scores) < _odds_of_yes(lean) + _LEAST_EVIDENCE else answer

    @contextlib.contextmanager
    def attempt(self, what: str, now: datetime) -> Iterator[None]:
        """Leave a ``with`` block when an answer is missing, and add that to ``failures``.

        Args:
            what: What the block's questions are for, such as "plan".
            now: The time to record.

        Yields:
            Nothing.
        """
        try:
            yield
        except MissingAnswer as error:
            self.failures.append(Failure(now, what, error.reason))

    def _remember_soon(self, text: str, now: Any, source: str) -> None:
        """For ``LLMAgent.tell``, which cannot wait for the LLM."""
        _check_time(now)
        self.agent.model._to_remember.append(functools.partial(self.remember, text, now, source=source))

    def _yes_no(self) -> tuple[str, ...]:
        return self._words.labels("llmabm_yes", "llmabm_no")

    async def _choose(self, prompt: str, options: Sequence[str], **how: Any) -> str:
        return await self.agent.choose(prompt, options, min_mass=self.min_mass, **how)

    async def _score(self, prompt: str, options: Sequence[str], **how: Any) -> dict[str, float] | None:
        return await self.agent.score(prompt, options, min_mass=self.min_mass, **how)

    async def _weigh_and_store(self, claim: str, now: datetime, kind: str, speaker: str, **fields: Any) -> Memory:
        against, replaces = await weigh(claim, speaker, kind != HEARSAY, self.memories, self.checker, self.embed)
        kind = DOUBT if against else kind
        memory = await self.remember(claim, now, kind=kind, speaker=speaker, evidence=against or replaces, **fields)
        self.memories.withdraw([memory] if against else replaces)
        return memory

    @contextlib.contextmanager
    def _interview(self) -> Iterator[None]:
        """While any interview lasts, no memory is marked as accessed. After the last, the random stream is put back."""
        if not self._interviews:
            self._random_state = self.agent.random.getstate()
        self._interviews += 1
        try:
            yield
        finally:
            self._interviews -= 1
            if not self._interviews:
                self.agent.random.setstate(self._random_state)


def _as_said(reply: str) -> str:
    """Nothing, if it has no words, or was cut off before its first sentence ended."""
    if isinstance(reply, CutOff):
        return whole_sentences(reply)
    return reply if any(map(str.isalnum, reply)) else ""


def _odds_of_yes(scores: dict[str, float]) -> float:
    return scores["Yes"] - max(scores["No"], scores[UNSURE])


def check_speech(now: object, **texts: object) -> None:
    _check_texts(**texts)
    _check_time(now)


def _check_texts(**texts: object) -> None:
    for what, value in texts.items():
        refuse_missing(value, f"`{what}`")
        if not isinstance(value, str) or not value.strip():
            hint = " Pass its `.text`." if isinstance(value, Memory) else ""
            raise InputError(f"`{what}` must be text that is not blank, not {value!r}.{hint}")


def _check_time(now: object) -> None:
    if not isinstance(now, datetime):
        raise InputError(
            f"`now` must be a datetime on the model's clock, such as START + timedelta(hours=step), not {now!r}."
        )
