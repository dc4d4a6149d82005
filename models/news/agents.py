"""A reader picks news by interest, weighs it against what it believes, and answers a yearly survey."""

import random
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from llmabm import Assistant, LLMAgent, MissingAnswer, or_missing, together
from llmabm.draws import probabilities
from llmabm.interventions import Editor
from llmabm.models.news.beliefs import Beliefs, Response, look
from llmabm.models.news.corpus import Item
from llmabm.models.news.population import Person

if TYPE_CHECKING:
    from llmabm.models.news.model import News

IMPRESSIONS = {"terrible": -2, "bad": -1, "okay": 0, "good": 1, "great": 2}
WAYS_OUT: tuple[Response, ...] = ("revise", "reinforce", "dismiss")
ANSWERS = {"very unfavorable": 1, "unfavorable": 2, "favorable": 3, "very favorable": 4, "don't know": 0}
IDLE_CURIOSITY = 0.1
MOST_PEERS = 5


class Answer(NamedTuple):
    """``drawn`` is on the survey's scale. The shares are chances, in percent. Without a usable reply, all are None."""

    drawn: int | None = None
    favorable: float | None = None
    unfavorable: float | None = None


class Reading(NamedTuple):
    """``valence`` is the domain's afterwards."""

    impression: float | None = None
    response: Response | None = None
    valence: float | None = None


class Reader(LLMAgent):
    """An agent that picks news by interest, weighs it against what it believes, and answers a yearly survey.

    Args:
        model: The study that it joins.
        who: Its ``persona``, with the ``respondent`` whom that describes, and their ``weight`` and ``groups``.
    """

    model: "News"

    def __init__(self, model: "News", who: Person) -> None:
        super().__init__(model, persona=who.persona)
        self.who = who
        self.beliefs = Beliefs(model.params.learning_rate, model.params.memory)
        self.interests: dict[str, float] | None = None
        self.answer = self.control = Answer()

    def stream(self, *purpose: object) -> random.Random:
        """Each year and purpose has its own random numbers, so that conditions differ in the news alone."""
        return random.Random("/".join(map(str, (self.model.seed, self.who.respondent, self.model.year, *purpose))))

    async def infer_interests(self, anyone: str) -> None:
        """How much likelier the LLM finds each domain for this person than for ``anyone``."""
        prompts, sections = self.model.prompts, _sections(self.model.params.domains)
        prompt, prefill = prompts("interests", domains=", ".join(sections)), prompts("interests_prefill")
        if lifts := await _lifts(self, sections, prefill, "interests", (prompt, self.persona), (prompt, anyone)):
            even = IDLE_CURIOSITY / len(lifts)
            self.interests = {domain: even + (1 - IDLE_CURIOSITY) * lift for domain, lift in lifts.items()}

    def pick(self, offered: Sequence[Item]) -> list[Item]:
        """Draw items to read, without replacement and by interest. One of unknown interest gets the mean weight."""
        stream, usual, interests = self.stream("pick"), 1 / len(self.model.params.domains), self.interests or {}
        ranked = sorted(offered, key=lambda item: stream.expovariate(interests.get(item.domain or "", usual)))
        return ranked[: self.model.params.reads]

    async def read(self, articles: Sequence[tuple[Item, str | MissingAnswer]]) -> list[Reading]:
        """Read some news. An item that lacks a usable reply at any stage changes no belief.

        Args:
            articles: Each item with its edited text.

        Returns:
            What came of each, in order.
        """
        impressions = await together(*(or_missing(self._impression(*article)) for article in articles))
        readings = []
        for (item, text), impression in zip(articles, impressions, strict=True):
            if isinstance(impression, MissingAnswer) or item.domain is None:
                readings.append(Reading())
                continue
            response: Response | MissingAnswer = "accept"
            if self.beliefs.contradicted_by(item.domain, impression):
                response = await or_missing(self._resolve(item, item.domain, str(text)))
            if isinstance(response, MissingAnswer):
                readings.append(Reading(impression))
                continue
            self.beliefs.update(item.domain, impression, response)
            readings.append(Reading(impression, response, self.beliefs.valence[item.domain]))
        return readings

    async def take_survey(self) -> list[Answer]:
        """The reader's answer, and that of the same person with no news and no peers: the control."""
        return await together(self._answer(self._recollection(), self._hearsay()), self._answer("", ""))

    async def _impression(self, item: Item, text: str | MissingAnswer) -> float:
        if isinstance(text, MissingAnswer):
            raise MissingAnswer(text.reason)
        prompts, subject = self.model.prompts, self._about(item)
        prompt, prefill = (prompts(name, text=text, subject=subject) for name in ("impression", "impression_prefill"))
        chances = await self._chances(prompt, list(IMPRESSIONS), prefill, "read", self.stream("read", item.line))
        return sum(IMPRESSIONS[word] * chance for word, chance in chances.items())

    async def _resolve(self, item: Item, domain: str, text: str) -> Response:
        """The options are shuffled, because small models favour a place in the list."""
        prompts, stream = self.model.prompts, self.stream("dissonance", item.line)
        ways = {prompts(way): way for way in stream.sample(WAYS_OUT, len(WAYS_OUT))}
        prompt = prompts(
            "dissonance",
            text=text,
            opinion="good" if self.beliefs.valence[domain] > 0 else "bad",
            subject=self._about(item),
            domain=domain,
            options=", ".join(f'"{words}"' for words in ways),
        )
        chances = await self._chances(prompt, list(ways), prompts("dissonance_prefill"), "dissonance", stream)
        return ways[stream.choices(list(chances), list(chances.values()))[0]]

    async def _answer(self, beliefs: str, peers: str) -> Answer:
        """The mean of two askings, with the scale upward and downward, since its order can move 30 points."""
        prompts, (*scale, unsure) = self.model.prompts, ANSWERS
        slots = {"year": self.model.year, "subject": self.model.params.subject, "beliefs": beliefs, "peers": peers}
        purpose = "survey" if beliefs or peers else "control"
        asked = (
            self._chances(
                prompts("survey", options=", ".join([*scale[::order], unsure]), **slots),
                list(ANSWERS),
                prompts("survey_prefill"),
                purpose,
                self.stream("survey", order),
            )
            for order in (1, -1)
        )
        both = await or_missing(together(*asked))
        if isinstance(both, MissingAnswer):
            return Answer()
        chances = {number: (both[0][words] + both[1][words]) / 2 for words, number in ANSWERS.items()}
        by_words = {words: chances[number] for words, number in ANSWERS.items()}
        drawn = ANSWERS[self.draw_by_chances(by_words, f"The {purpose} question", self.stream("answer"))]
        return Answer(drawn, 100 * (chances[3] + chances[4]), 100 * (chances[1] + chances[2]))

    async def _chances(
        self, prompt: str, options: list[str], prefill: str, purpose: str, stream: random.Random
    ) -> dict[str, float]:
        """At the reader's temperature. Where the back end has no scores, one sampled reply takes all."""
        how: dict[str, Any] = {"prefill": prefill, "instruct": False, "purpose": purpose}
        if scores := await self.score(prompt, options, **how):
            return dict(zip(options, probabilities(list(scores.values()), self.temperature, self.top_p), strict=True))
        self.random = stream
        chosen = await self.choose(prompt, options, sampled=True, **how)
        return {option: float(option == chosen) for option in options}

    def _about(self, item: Item) -> str:
        """Where names were swapped, the reader judges its own country, and that counts toward the subject."""
        rename, subject = self.model.editor.rename, self.model.params.subject
        return subject if rename(item.text) == item.text else rename(subject)

    def _recollection(self) -> str:
        prompts, beliefs = self.model.prompts, self.beliefs
        if beliefs.attitude is None:
            return ""
        memories = "".join(prompts("memory", domain=each, look=look(beliefs.valence[each])) for each in beliefs.latest)
        return prompts("beliefs", subject=self.model.params.subject, look=look(beliefs.attitude), memories=memories)

    def _hearsay(self) -> str:
        """What some neighbours answered last year."""
        words = {number: words for words, number in ANSWERS.items()}
        peers = self.neighbors if self.model.network else []
        heard = [words[peer.answer.drawn] for peer in peers if peer.answer.drawn is not None]
        heard = self.stream("peers").sample(heard, min(len(heard), MOST_PEERS))
        return self.model.prompts("peers", answers=", ".join(heard)) if heard else ""


class NewsEditor(Editor):
    """The editor, which also files items under domains."""

    async def file(self, item: Item) -> Item:
        """The domain that the headline makes likeliest, beside an empty one. Without a usable reply, it has none."""
        if item.domain:
            return item
        prompts, sections = self.model.prompts, _sections(self.model.params.domains)
        asked = [
            (prompts("domain", domains=", ".join(sections), headline=headline), "")
            for headline in (item.headline, prompts("no_headline"))
        ]
        lifts = await _lifts(self, sections, prompts("domain_prefill"), "domain", *asked)
        return item._replace(domain=max(lifts, key=lifts.__getitem__)) if lifts else item


def _sections(domains: Sequence[str]) -> dict[str, str]:
    return {domain[0].upper() + domain[1:]: domain for domain in domains}


async def _lifts(
    agent: LLMAgent | Assistant, sections: Mapping[str, str], prefill: str, purpose: str, *asked: tuple[str, str]
) -> dict[str, float] | None:
    """Each domain's chance for the first (prompt, persona), over its chance for the second, scaled to sum to 1.

    That takes out the LLM's taste for some names and places in the list. Without scores, one sampled reply takes all.
    None is no usable reply.
    """
    how: dict[str, Any] = {"prefill": prefill, "instruct": False, "purpose": purpose}
    own, usual = await together(*(agent.score(prompt, list(sections), persona=who, **how) for prompt, who in asked))
    if own and usual:
        lifts = probabilities([own[name] - usual[name] for name in sections], 1, 1)
        return dict(zip(sections.values(), lifts, strict=True))
    chosen = await or_missing(agent.choose(asked[0][0], list(sections), sampled=True, **how))
    return None if isinstance(chosen, MissingAnswer) else {own: float(name == chosen) for name, own in sections.items()}
