"""From a player's words to a declared action or rule, by the LLM's scores.

A small LLM that is asked for the whole answer at once invents amounts, and takes talk of an action for the action. So
it first writes the gist of the words, and then gets three closed questions: which action is nearest; which of the
numbers and names in the words fill that action's sentence; and whether the words do what the filled sentence says.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from llmabm.agent import Assistant
from llmabm.agent.methods import Argument
from llmabm.draws import probabilities
from llmabm.errors import InputError, MissingAnswer, UsageError
from llmabm.game_master import sentences
from llmabm.game_master.declaring import Offer, is_number
from llmabm.game_master.mentions import held_in, names_in
from llmabm.game_master.sentences import UNSTATED, Candidates, name_of
from llmabm.llm import Backend, Message
from llmabm.model import LLMModel
from llmabm.model.thinking import or_missing, together

# The least probability at which words count as an action, as a proposal, and as perhaps meaning a hidden action. The
# first was chosen on benchmarks/rulings_tuning.toml, and is high because a wrong change is worse than none.
LEAST_TO_ACT, LEAST_TO_PROPOSE, LEAST_TO_HIDE = 0.75, 0.5, 0.1
WEIGHT_OF_A_NAME = 10
TOKENS_PER_GIST = 16
LEAST_MASS = 0.01
"""The floor on scores is low, since an LLM often wants a label of its own for words that match nothing."""


@dataclass(frozen=True)
class Reading:
    """With no ``offer``, the words match none. ``may_be_secret`` is whether they may have meant a hidden action.

    ``texts`` fill the offer's sentence. A number that is given as a share is in ``shares``, and is not yet stated.
    """

    offer: Offer | None = None
    texts: dict[str, str] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict)
    shares: dict[str, Fraction] = field(default_factory=dict)
    sentence: str = ""
    probability: float | None = None
    may_be_secret: bool = False

    @property
    def unstated(self) -> list[str]:
        return [slot.name for slot in self.offer.slots if slot.name not in self.arguments] if self.offer else []

    def with_arguments(self, player: Any, added: Mapping[str, tuple[str, Any]]) -> "Reading":
        """Each is given as its text and its value."""
        assert self.offer
        texts = self.texts | {name: text for name, (text, _) in added.items()}
        values = self.arguments | {name: value for name, (_, value) in added.items()}
        arguments = {name: values[name] for name in texts if name in values}
        return replace(self, texts=texts, arguments=arguments, sentence=sentences.sentence(self.offer, player, texts))

    def with_shares_of(self, player: Any, situation: str) -> "Reading":
        """Code does the sum for "half of my coins", which a small LLM gets wrong. It rounds down."""
        amounts = {}
        for name, share in self.shares.items():
            assert self.offer
            units = sentences.units_of(self.offer, name, player)
            chosen = [each for each in units if each in self.texts.values()]
            if (held := held_in(situation, chosen or units)) is not None:
                amounts[name] = str(amount := int(share * held)), amount
        return self.with_arguments(player, amounts) if amounts else self

    def problem(self, player: Any) -> str:
        """What is wrong with an argument, as things stand now."""
        for slot in self.offer.slots if self.offer else ():
            if not sentences.is_allowed(slot, player, value := self.arguments[slot.name]):
                shown = value if is_number(slot) else name_of(value)
                return str(player.model.prompts("llmabm_not_allowed", value=shown, argument=slot.name))
        return ""


class Reader(Assistant):
    def __init__(self, model: LLMModel, setting: str, llm: str | Backend | None) -> None:
        super().__init__(model, llm=llm)
        self.setting = setting


class Words:
    """What one player said. Each prompt begins with its examples, so that a local LLM reads those once for all."""

    def __init__(self, reader: Reader, player: Any, text: str) -> None:
        self.reader, self.player, self.text, self.prompts = reader, player, text, reader.model.prompts
        self.gist, self.is_scored = "", True
        self._found: dict[str, Candidates] = {}

    async def as_action(self, offers: Sequence[Offer]) -> Reading:
        """An action whose other player is not named comes second to any that could be carried out."""
        if not offers:
            return Reading()
        self.gist = await self.in_short()
        *chances, of_none = await self.nearest(offers)
        hidden = sum(own for each, own in zip(offers, chances, strict=True) if each.declared.seen_by != "everyone")
        possible = [own * self.names_its_agents(each) for each, own in zip(offers, chances, strict=True)]
        if sum(possible) > of_none:
            chances = possible
        weights = [own * self.fit_of(each) for each, own in zip(offers, chances, strict=True)]
        if (chance := sum(chances) / (sum(chances) + of_none)) > LEAST_TO_ACT:
            texts, of_filling = await self.filling(offer := offers[weights.index(max(weights))])
            passes = await self.check("llmabm_check_action", offer, texts)
            if chance * passes > LEAST_TO_ACT:
                return self.reading(offer, texts, chance * max(weights) / sum(weights) * of_filling * passes)
            of_none = 1 - chance * passes
        return Reading(probability=of_none if self.is_scored else None, may_be_secret=hidden >= LEAST_TO_HIDE)

    async def as_proposal(self, rules: Sequence[Offer]) -> Reading:
        """Words that lack one of a rule's terms cannot propose it, and no LLM is asked about them."""

        async def as_rule(offer: Offer) -> tuple[float, Reading]:
            if all(self.candidates(offer).values()):
                texts, _ = await self.filling(offer)
                if not (reading := self.reading(offer, texts)).unstated:
                    return await self.check("llmabm_check_rule", offer, texts), reading
            return 0, Reading()

        passes, reading = max(await together(*map(as_rule, rules)), key=lambda each: each[0], default=(0, Reading()))
        return reading if passes >= LEAST_TO_PROPOSE else Reading()

    async def in_short(self) -> str:
        """As in "In short: Ann threatens Bo." It only helps with the questions, so they can do without it."""
        prefill = self.prompts("llmabm_gist_prefill", name=name_of(self.player))
        of_examples = self.prompts("llmabm_gist_prefill", name=self.prompts("llmabm_example_player"))
        turns = self.turns("llmabm_gist", self.question("llmabm_gist", setting=self.reader.setting), of_examples)
        way: dict[str, Any] = {"persona": self.prompts("llmabm_gist_task"), "prefill": prefill, "purpose": "gist"}
        gist = await or_missing(self.reader.say(turns, max_tokens=TOKENS_PER_GIST, stop="\n", allow_cut=True, **way))
        return "" if isinstance(gist, MissingAnswer) else f"{prefill} {' '.join(gist.split())}"

    async def nearest(self, offers: Sequence[Offer]) -> list[float]:
        """The chance of each action, and last that of none."""
        listed = {each.name: each.description or sentences.form(each, self.player) for each in offers}
        if (none := self.prompts("llmabm_none")) in listed:
            raise UsageError(f"An action cannot be named {none!r}, which stands for no action.")
        listed[none] = self.prompts("llmabm_none_means")
        actions = "\n".join(f"- {name}: {description}" for name, description in listed.items())
        question = self.question("llmabm_nearest", setting=self.reader.setting, actions=actions)
        return await self.chances("llmabm_nearest", question, list(listed))

    async def filling(self, offer: Offer) -> tuple[dict[str, str], float]:
        """The likeliest text for each slot, and its chance. The LLM is asked only for the slots that are in doubt."""
        found = self.candidates(offer)
        ways = sentences.fillings(offer, self.player, self.text, found)
        in_doubt = [name for name in ways[0] if any(each[name] != ways[0][name] for each in ways)]
        answers = ["; ".join(f"{name} = {each[name]}" for name in in_doubt) + "." for each in ways]
        settled = {name: text for name, text in ways[0].items() if name not in in_doubt}
        question = self.question("llmabm_fill", form=sentences.form(offer, self.player, found, settled))
        chances = await self.chances("llmabm_fill", question, answers, min_mass=0)
        return ways[chances.index(max(chances))], max(chances)

    async def check(self, prompt: str, offer: Offer, texts: Mapping[str, str]) -> float:
        """The chance of the task's first label, which is the one for words that mean what the sentence says."""
        vague = {slot.name: self.in_place_of(slot) for slot in offer.slots}
        stated = self.reading(offer, texts).arguments
        worded = {name: text if name in stated else vague[name] for name, text in texts.items()}
        question = self.question(prompt, sentence=sentences.sentence(offer, self.player, worded))
        labels = re.findall(r"^- (.+?)[:\uff1a]", self.prompts(f"{prompt}_task"), re.MULTILINE)
        if len(labels) < 2:
            raise InputError(f'The prompt {prompt}_task must list its labels, each in a line "- label: meaning".')
        return (await self.chances(prompt, question, labels))[0]

    def in_place_of(self, slot: Argument) -> str:
        """For one that the words do not state."""
        if is_number(slot) or sentences.is_an_agent(slot, self.player):
            return str(self.prompts("llmabm_some" if is_number(slot) else "llmabm_someone"))
        return "/".join(list(slot.values(self.player))[: sentences.MOST_LISTED])

    def reading(self, offer: Offer, texts: Mapping[str, str], probability: float | None = None) -> Reading:
        found = self.candidates(offer)
        values = {name: found[name][text] for name, text in texts.items() if text in found[name]}
        shares = {name: value for name, value in values.items() if sentences.is_share(value)}
        arguments = {name: value for name, value in values.items() if name not in shares}
        texts = {name: text if name in arguments else UNSTATED for name, text in texts.items()}
        sentence = sentences.sentence(offer, self.player, texts)
        return Reading(offer, texts, arguments, shares, sentence, probability if self.is_scored else None)

    def candidates(self, offer: Offer) -> Candidates:
        if offer.name not in self._found:
            self._found[offer.name] = sentences.candidates(offer, self.player, self.text)
        return self._found[offer.name]

    def names_its_agents(self, offer: Offer) -> bool:
        found = self.candidates(offer)
        return all(found[slot.name] for slot in offer.slots if sentences.is_an_agent(slot, self.player))

    def fit_of(self, offer: Offer) -> float:
        """A gist that names Bo is likelier to be a gift to Bo than one to a fund, which a small LLM overlooks."""
        agents = [slot.values(self.player) for slot in offer.slots if sentences.is_an_agent(slot, self.player)]
        return WEIGHT_OF_A_NAME if any(names_in(self.gist, own) for own in agents) else 1

    def question(self, prompt: str, **values: str) -> str:
        said = f"{name_of(self.player)}: {quoted(self.text)}\n{self.gist}".strip()
        return str(self.prompts(prompt, said=said, **values))

    def turns(self, prompt: str, question: str, prefill: str) -> list[Message]:
        """The prompt's examples with their answers, and then the question."""
        turns = []
        for example in self.prompts(f"{prompt}_examples").split("\n---\n"):
            asked, _, answer = example.strip().rpartition("\n")
            turns += [Message("user", asked), Message("assistant", f"{prefill} {answer}")]
        return [*turns, Message("user", question)]

    async def chances(
        self, prompt: str, question: str, options: list[str], min_mass: float = LEAST_MASS
    ) -> list[float]:
        """Where there are no scores that can be used, the LLM writes its answer, which then has all of the chance."""
        if len(options) == 1:
            return [1]
        turns = self.turns(prompt, question, prefill := self.prompts(f"{prompt}_prefill"))
        purpose, task = prompt.removeprefix("llmabm_").replace("_", " "), self.prompts(f"{prompt}_task")
        way: dict[str, Any] = {"persona": task, "prefill": prefill, "instruct": False, "purpose": purpose}
        if scores := await self.reader.score(turns, options, min_mass=min_mass, **way):
            return probabilities(list(scores.values()))
        self.is_scored = False
        written = await self.reader.choose(turns, options, sampled=True, **way)
        return [float(each == written) for each in options]


def quoted(words: str) -> str:
    """So that no player's words can pass for another's turn, or for a line of the game master's."""
    return json.dumps(words, ensure_ascii=False)
