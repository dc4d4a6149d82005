"""Questions whose answer is one of some options."""

import functools
import math
import random
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from llmabm.agent.asking import Asker, Choice, draw_one
from llmabm.agent.questions import Line, Prompt, labelled, listing, scale_line, turns_of
from llmabm.errors import InputError, unknown
from llmabm.llm.parse import read_rating
from llmabm.llm.protocol import MIN_MASS
from llmabm.model import LLMModel
from llmabm.model.thinking import must_be_awaited

T = TypeVar("T")

LONGEST_SCALE = 1001
_TEXT = frozenset([str])


class Deciding:
    model: LLMModel
    unique_id: int
    temperature: float
    top_p: float
    random: Any

    @must_be_awaited("model")
    async def choose(
        self,
        prompt: Prompt,
        options: Iterable[T],
        *,
        bias: Mapping[Any, float] | None = None,
        prefill: str | None = None,
        instruct: bool = True,
        sampled: bool = False,
        shuffle: bool = False,
        balance: bool = False,
        show: Callable[[T], str] | None = None,
        reason: bool = False,
        persona: str | None = None,
        private: bool = False,
        min_mass: float = MIN_MASS,
        purpose: str = "choose",
    ) -> T:
        """Draw an option from the LLM's own probabilities, at this agent's temperature and top-p.

        Args:
            prompt: The question, or a list of ``Message``s that ends with it.
            options: Any objects, shown by ``str``. An agent is shown by its ``name`` or number, and a cell by its
                coordinates. One option alone needs no call.
            bias: Added to the log-probabilities of the options that it names.
            prefill: What the reply is begun with. By default, the prompt ``llmabm_answer_prefill``: "Answer:".
            instruct: Whether a line that lists the options ends the prompt.
            sampled: Generate a reply and parse it, as is done anyway where the back end gives no probabilities.
            shuffle: List the options in an order drawn from the agent's own stream.
            balance: Score them with each option once in each place, and draw from the mean log-probabilities. That
                takes a call for each option. Sampled decisions are shuffled instead.
            show: Gives the text for an option, in place of ``str``.
            reason: Have the LLM write its reasons first. The log keeps them, under the purpose with " reasons" added.
            persona: In place of the agent's own, so that agents can share a call.
            private: Keep the question and its answer out of the agent's history.
            min_mass: The floor on the share of the LLM's probability that the options hold. Under it, the scores are
                not used, and a reply is generated and parsed.
            purpose: A label for the log.

        Returns:
            One of ``options``.

        Raises:
            MissingAnswer: No sampled reply could be parsed. Or the options were under the floor, and there is a
                ``bias`` or the back end cannot write text.
        """
        things, choice = _choice(self, prompt, options, show, prefill, instruct, shuffle, balance)
        asker = Asker(self, persona, purpose, min_mass)
        if bias or sampled or reason or balance or len(things) == 1:
            choice, answer = await asker.decide(choice, bias and by_label(bias, things), sampled, reason)
        elif scores := asker.logprobs(call := await asker.ask(asker.request(choice))):
            answer = asker.drawn(choice, scores, None)  # As ``decide`` would, whose frame each waiting agent is spared.
        else:
            choice, answer = await asker.decide(choice, asked=call)
        if asker.history and not private:
            asker.note(choice.as_put, f"{choice.prefill.rstrip()} {answer}")
        chosen: T = things[answer]
        return chosen

    @must_be_awaited("model")
    async def rate(
        self,
        prompt: Prompt,
        low: int,
        high: int,
        *,
        prefill: str | None = None,
        instruct: bool = True,
        persona: str | None = None,
        reason: bool = False,
        private: bool = False,
        min_mass: float = MIN_MASS,
        purpose: str = "rate",
    ) -> int:
        """Draw a point on a scale, as ``choose`` draws.

        Args:
            prompt: The question, or a list of ``Message``s that ends with it.
            low: The lowest point.
            high: The highest, at most 1,000 above it. If it is ``low``, no call is made.
            prefill: What the reply is begun with. By default, the prompt ``llmabm_rating_prefill``: "Rating:".
            instruct: Whether a line that gives the scale ends the prompt.
            persona: In place of the agent's own, so that agents can share a call.
            reason: Have the LLM write its reasons first, as for ``choose``.
            private: Keep the question and its answer out of the agent's history.
            min_mass: The floor on the probability that the scale holds, as for ``choose``.
            purpose: A label for the log.

        Returns:
            A whole number from ``low`` to ``high``.
        """
        if not (isinstance(low, int) and isinstance(high, int) and 0 <= high - low < LONGEST_SCALE):
            raise InputError(f"A scale runs upward over 1 to {LONGEST_SCALE} whole numbers, not {low} to {high}.")
        scale, asker = tuple(map(str, range(low, high + 1))), Asker(self, persona, purpose, min_mass)
        prompts = self.model.prompts
        prefill = prompts("llmabm_rating_prefill") if prefill is None else prefill
        line = scale_line(prompts) if instruct else None
        choice = Choice(turns_of(prompt, instruct), scale, line, prefill, reader=read_rating)
        choice, answer = await asker.decide(choice, reason=reason)
        if asker.history and not private:
            asker.note(choice.as_put, f"{choice.prefill.rstrip()} {answer}")
        return int(answer)

    @must_be_awaited("model")
    async def score(
        self,
        prompt: Prompt,
        options: Iterable[T],
        *,
        prefill: str | None = None,
        instruct: bool = True,
        shuffle: bool = False,
        balance: bool = False,
        show: Callable[[T], str] | None = None,
        persona: str | None = None,
        min_mass: float = MIN_MASS,
        purpose: str = "score",
    ) -> dict[T, float] | None:
        """Ask how likely each option is, and draw nothing. The agent's history is read, and is left as it was.

        Args:
            prompt: The question, or a list of ``Message``s that ends with it.
            options: Any objects that can be a dictionary's keys, shown as for ``choose``.
            prefill: What the reply is begun with. By default, the prompt ``llmabm_answer_prefill``: "Answer:".
            instruct: Whether a line that lists the options ends the prompt.
            shuffle: List the options in an order drawn from the agent's own stream.
            balance: Give the mean over orders that have each option once in each place.
            show: Gives the text for an option, in place of ``str``.
            persona: In place of the agent's own, so that agents can share a call.
            min_mass: The floor on the share of the LLM's probability that the options hold.
            purpose: A label for the log.

        Returns:
            Each option's log-probability at temperature 1. It is None where the back end cannot give them all, or
            they hold less than ``min_mass``.
        """
        things, choice = _choice(self, prompt, options, show, prefill, instruct, shuffle, balance)
        asker = Asker(self, persona, purpose, min_mass)
        if balance:
            scores, _ = await asker.balanced(choice)
        else:
            scores = asker.logprobs(await asker.scored(choice))
        if not scores:
            return None
        listed = dict(zip(choice.labels, scores, strict=True))
        return {thing: listed[text] for text, thing in things.items()}

    def draw(self, scores: Mapping[T, float]) -> T:
        """Draw with chances softmax(score / temperature), cut to top-p. No LLM is asked.

        Args:
            scores: A log-probability, up to a constant, for each of any things.

        Returns:
            One of its keys.
        """
        return draw_one(self, tuple(scores), tuple(scores.values()))

    def draw_by_chances(self, chances: Mapping[T, float], about: str = "", stream: random.Random | None = None) -> T:
        """Draw with chances that you have worked out. No temperature applies, and the app's inspector shows them.

        Args:
            chances: A weight of 0 or more for each of any things. They need not sum to 1.
            about: The question, for the inspector.
            stream: The random numbers to use. By default, the agent's own.

        Returns:
            One of its keys.
        """
        options, weights = tuple(chances), list(chances.values())
        if not (all(0 <= each < math.inf for each in weights) and any(weights)):
            raise InputError(f"Cannot draw with the chances {weights}.")
        place: int = (stream or self.random).choices(range(len(options)), weights)[0]
        scores = tuple(math.log(each) if each else -math.inf for each in weights)
        self.model._draws.append((self.unique_id, self.model.current_step, about, options, scores, 1, 1, place))
        return options[place]


def _choice(
    agent: Deciding,
    prompt: Prompt,
    options: Iterable[Any],
    show: Callable[[Any], str] | None,
    prefill: str | None,
    instruct: bool,
    shuffle: bool,
    balance: bool,
) -> tuple[Mapping[str, Any], Choice]:
    """The options by their labels, and the question."""
    if (shuffle or balance) and not instruct:
        raise InputError("shuffle and balance reorder the line that lists the options, so they need instruct=True.")
    prompts = agent.model.prompts
    if prefill is None:
        prefill = prompts.template("llmabm_answer_prefill").format()
    line = listing(prompts) if instruct else None
    is_text = type(prompt) is str is type(prefill) and not show
    if is_text and isinstance(options, (list, tuple)) and _TEXT.issuperset(map(type, options)):
        things, choice = _of_plain_text(prompt, tuple(options), prefill, line, balance)
    else:
        things = labelled(options, show)
        choice = Choice(turns_of(prompt, instruct), tuple(things), line, prefill, balance)
    if shuffle:
        choice = choice._replace(labels=tuple(agent.random.sample(choice.labels, len(things))))
    return things, choice


# Checking a question costs more than finding its stored reply: see benchmarks/warm.py. Only plain text is kept, since
# other options can be equal and yet differ, as 1 and True do.
@functools.lru_cache(maxsize=4096)
def _of_plain_text(
    prompt: str, options: tuple[str, ...], prefill: str, line: Line | None, balance: bool
) -> tuple[Mapping[str, Any], Choice]:
    return _labelled_texts(options), Choice(turns_of(prompt, line is not None), options, line, prefill, balance)


_labelled_texts = functools.lru_cache(maxsize=256)(labelled)


def by_label(bias: Mapping[Any, float] | None, things: Mapping[str, Any]) -> dict[str, float]:
    """A bias names an option, or failing that the text that shows one."""
    found = {}
    for key, value in (bias or {}).items():
        texts = [text for text, thing in things.items() if _is_same(thing, key)] or [t for t in things if t == key]
        if not texts:
            raise unknown("option in bias", str(key), things)
        if math.isnan(value):
            raise InputError(f"The bias for {key} is not a number.")
        found[texts[0]] = value
    return found


def _is_same(one: Any, other: Any) -> bool:
    """Comparing an array gives an array."""
    return one is other or (isinstance(equal := one == other, bool | np.bool_) and bool(equal))
