"""Typed actions: an agent picks one of its methods, gives the arguments, and the method runs."""

import enum
import inspect
import json
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from llmabm.agent.asking import ATTEMPTS, Asker, Choice
from llmabm.agent.decisions import by_label
from llmabm.agent.methods import Argument, Labels, Method, describe
from llmabm.agent.questions import Prompt, Turns, as_json, label, listing, scale_line, turns_of
from llmabm.errors import InputError, MissingAnswer, UsageError
from llmabm.llm import parse
from llmabm.llm.missing import is_missing
from llmabm.llm.protocol import MIN_MASS, Message
from llmabm.model.thinking import must_be_awaited


class Refusal(Exception):
    """Refuses an action. Raise it with a reason, before changing anything. The agent hears why, and picks again."""


class Action(NamedTuple):
    """The action that an agent took in ``act``.

    Attributes:
        name: The method's name.
        arguments: What it was called with, by name.
        result: What it returned.
    """

    name: str
    arguments: dict[str, Any]
    result: Any


class _Offer(NamedTuple):
    """``values`` holds those of each closed argument, and ``refused`` the ways of filling them that were refused."""

    call: Callable[..., Any]
    method: Method
    values: list[dict[str, Any]]
    refused: set[tuple[str, ...]]

    def left(self, picked: tuple[str, ...]) -> list[str]:
        """The next argument's values that can still lead to a call."""
        return [text for text in self.values[len(picked)] if self.is_open((*picked, text))]

    def is_open(self, picked: tuple[str, ...] = ()) -> bool:
        if len(picked) == len(self.values):
            return picked not in self.refused
        return any(self.is_open((*picked, text)) for text in self.values[len(picked)]) if all(self.values) else False


class Acting:
    @must_be_awaited("model")
    async def act(
        self,
        prompt: Prompt,
        actions: Sequence[Callable[..., Any]],
        *,
        bias: Mapping[Any, float] | None = None,
        shuffle: bool = False,
        balance: bool = False,
        max_tokens: int = 200,
        persona: str | None = None,
        min_mass: float = MIN_MASS,
        purpose: str = "act",
    ) -> Action:
        """Pick one of some methods, pick or write its arguments, and call it. Each attempt is a row of ``actions``.

        The action is drawn as ``choose`` draws, and so is each closed argument: a ``Literal``, an ``Enum``, a
        ``bool``, a whole number with up to 101 values, or a ``OneOf``. The others are written as ``fill`` writes.

        Args:
            prompt: The situation, or a list of ``Message``s that ends with it.
            actions: Bound methods, plain or ``async``. Their docstrings and type hints describe them to the LLM.
            bias: Added to the log-probabilities of the actions that it names.
            shuffle: List the actions, and each argument's values, in an order drawn from the agent's own stream.
            balance: Draw the action from its mean log-probability over orders, as for ``choose``.
            max_tokens: The most for the open arguments.
            persona: In place of the agent's own.
            min_mass: The floor on the probability that the actions, or an argument's values, hold, as for ``choose``.
            purpose: A label for the log. Calls for arguments have the action's name added.

        Returns:
            What was done.

        Raises:
            MissingAnswer: A reply was unusable, or three choices in a row met a ``Refusal``, or every choice did.

        Example::

            def give(self, amount: Annotated[int, Field(ge=1, le=5)]):
                "Put some of your coins in the common pot."

            action = await self.act("You have 5 coins.", [self.give, self.wait])
        """
        asker = Asker(self, persona, purpose, min_mass)
        attempts = _Attempts(asker, turns_of(prompt), _offers(asker.agent, actions), shuffle)
        return await attempts.act(bias, balance, max_tokens)


class _Attempts:
    """One call of ``act``. ``turns`` grows by each question, answer and refusal, so a call begins as the last did."""

    def __init__(self, asker: Asker, turns: Turns, offers: dict[str, _Offer], shuffle: bool) -> None:
        self.asker, self.turns, self.offers, self.shuffle = asker, turns, offers, shuffle
        self.agent, self.purpose = asker.agent, asker.purpose
        self.prompts = self.agent.model.prompts
        self.prefill = self.prompts("llmabm_action_prefill")

    async def act(self, bias: Mapping[Any, float] | None, balance: bool, max_tokens: int) -> Action:
        leanings, question = by_label(bias, {name: offer.call for name, offer in self.offers.items()}), None
        for attempt in range(1, ATTEMPTS + 1):
            if not (names := [name for name, offer in self.offers.items() if offer.is_open()]):
                break
            name, self.asker.purpose = None, self.purpose
            try:
                choice = Choice(self.turns, self.ordered(names), self.menu, self.prefill, balance)
                name = await self.pick(choice, leanings)
                question, offer = question or self.turns[:-1], self.offers[name]
                self.asker.purpose = f"{self.purpose} {name}"
                picked, arguments = await self.arguments(offer, max_tokens)
            except MissingAnswer as missing:
                self.record(attempt, name, {}, "missing", missing.reason)
                raise
            given, place = as_data(arguments), self.asker.history._added if self.asker.history else 0
            try:
                result = offer.call(**arguments)
                result = await result if inspect.isawaitable(result) else result
            except MissingAnswer as missing:
                self.record(attempt, name, given, "missing", missing.reason)
                raise
            except Refusal as refusal:
                self.record(attempt, name, given, "refused", str(refusal))
                self.turns += (Message("user", self.prompts("llmabm_refused", reason=refusal)),)
                if not offer.method.form:
                    offer.refused.add(picked)
            else:
                self.record(attempt, name, given, "done", result)
                self.remember(question, offer, picked, Action(name, given, result), place)
                return Action(name, arguments, result)
        problem = "Each action that it chose was refused." if question else "No action has a value for each argument."
        self.record(None, None, {}, "missing", problem)
        raise MissingAnswer(f"Agent {self.agent.unique_id} took no action in its {self.purpose!r} question. {problem}")

    async def arguments(self, offer: _Offer, max_tokens: int) -> tuple[tuple[str, ...], dict[str, Any]]:
        """The texts of the closed ones, each asked after those before it, and then the values of all."""
        picked: tuple[str, ...] = ()
        values = {}
        for argument, things in zip(offer.method.closed, offer.values, strict=True):
            labels, words = offer.left(picked), _words(argument)
            prefill = f"{words.capitalize()}:"
            question = self.prompts("llmabm_choose_argument", argument=words, description=argument.description)
            turns = (*self.turns, Message("user", question.rstrip()))
            if _is_scale([things[text] for text in labels], labels):
                choice = Choice(turns, tuple(labels), scale_line(self.prompts), prefill, reader=parse.read_rating)
            else:
                choice = Choice(turns, self.ordered(labels), listing(self.prompts), prefill)
            picked += (await self.pick(choice),)
            values[argument.name] = things[picked[-1]]
        if form := offer.method.form:
            open_ = [argument for argument in offer.method.arguments if not argument.is_closed]
            names = self.prompts("llmabm_and").join(map(_words, open_))
            turns = (*self.turns, Message("user", self.prompts("llmabm_give_arguments", arguments=names)))
            turns, filled = await self.asker.fill(turns, form, max_tokens)
            self.turns = (*turns, Message("assistant", as_json(filled)))
            values |= {argument.name: value for argument, (_, value) in zip(open_, filled, strict=True)}
        return picked, {argument.name: values[argument.name] for argument in offer.method.arguments}

    async def pick(self, choice: Choice, bias: Mapping[str, float] | None = None) -> str:
        choice, text = await self.asker.decide(choice, bias)
        self.turns = (*choice.as_put, Message("assistant", f"{choice.prefill} {text}"))
        return text

    def ordered(self, labels: Sequence[str]) -> tuple[str, ...]:
        return tuple(self.agent.random.sample(labels, len(labels)) if self.shuffle else labels)

    def menu(self, order: Sequence[str]) -> str:
        lines = [f"- {name}: {self.offers[name].method.summary}".removesuffix(": ") for name in order]
        return "\n".join([self.prompts("llmabm_actions"), *lines, listing(self.prompts)(order)])

    def record(
        self, attempt: int | None, name: str | None, arguments: dict[str, Any], outcome: str, result: Any
    ) -> None:
        row = {"agent": self.agent.unique_id, "attempt": attempt, "action": name, "arguments": arguments}
        self.agent.model._library_tables.add("actions", row | {"outcome": outcome, "result": as_data(result)})

    def remember(self, question: Turns, offer: _Offer, picked: tuple[str, ...], action: Action, place: int) -> None:
        """A history keeps the question and what was done as one turn, ahead of whatever the method has told it."""
        if history := self.asker.history:
            texts = {argument.name: text for argument, text in zip(offer.method.closed, picked, strict=True)}
            comma = self.prompts("llmabm_comma")
            details = comma.join(f"{name}: {value}" for name, value in (action.arguments | texts).items())
            self.asker.note(question, f"{self.prefill} {action.name}{f' ({details})' if details else ''}", place)
            if isinstance(action.result, str) and action.result.strip() and history is not self.agent._recently_told:
                history.tell(action.result)


def _offers(agent: Any, actions: Sequence[Callable[..., Any]]) -> dict[str, _Offer]:
    if callable(actions) or not actions:
        raise UsageError("act() needs a list of methods, such as [self.give, self.wait].")
    offers, labels = {}, Labels(*agent.model.prompts.labels("llmabm_true", "llmabm_false", "llmabm_none"))
    for action in actions:
        method, owner = describe(action, labels), getattr(action, "__self__", agent)
        if method.name in offers:
            raise UsageError(f"Two of the actions are named {method.name}.")
        offers[method.name] = _Offer(action, method, [each.values(owner) for each in method.closed], set())
    return offers


def _words(argument: Argument) -> str:
    return argument.name.replace("_", " ").strip()


def _is_scale(values: Sequence[Any], labels: Sequence[str]) -> bool:
    whole = all(type(value) is int for value in values)
    return whole and list(labels) == [str(number) for number in range(values[0], values[0] + len(values))]


def as_data(value: Any) -> Any:
    """As it is now, and as another process would write it too."""
    if is_missing(value):
        return None
    if isinstance(value, BaseModel):
        return json.loads(as_json(value, by_alias=False))
    if isinstance(value, np.bool_ | np.ndarray):
        return as_data(value.tolist())
    if isinstance(value, Mapping):
        return {str(as_data(key)): as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(as_data, value), key=repr)
    if value is None or isinstance(value, str | numbers.Real | enum.Enum):
        return value
    try:
        return label(value)
    except InputError:
        return type(value).__name__
