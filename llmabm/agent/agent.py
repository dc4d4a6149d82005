"""A Mesa agent that can put questions to an LLM, and its place among the others."""

import functools
from collections.abc import Hashable, Iterable
from datetime import datetime
from typing import Any, Self, cast

from mesa.discrete_space import CellAgent, FixedAgent

from llmabm.agent import membership
from llmabm.agent.actions import Acting
from llmabm.agent.history import History, check_told, history_of
from llmabm.agent.questioner import Questioner, check_model
from llmabm.errors import UsageError
from llmabm.llm.missing import refuse_missing
from llmabm.llm.protocol import Backend
from llmabm.model import LLMModel

_OURS = frozenset(["persona", "temperature", "top_p", "node"])


class LLMAgent(Questioner, Acting, CellAgent):  # type: ignore[misc]
    """An agent whose ``async`` methods ask an LLM. The model runs them with ``LLMModel.think``.

    The LLM sees the persona and the prompt. It sees earlier questions only if ``self.history`` is a ``History``.

    Args:
        model: The model that it joins.
        *args: With a second base class, such as a Mesa agent of your own, the rest of that one's arguments.
        persona: The system message of each of its prompts.
        temperature: Its noise. Here and below, the default is the model's.
        top_p: Its draws keep the likeliest answers up to this mass.
        llm: A spec or a back end.
        **kwargs: Likewise for a second base class.

    Example::

        class Voter(LLMAgent):
            async def decide(self):
                self.vote = await self.choose("What should the town build?", ["park", "library"])
    """

    model: LLMModel

    def __init__(
        self,
        model: LLMModel,
        *args: Any,
        persona: str = "",
        temperature: float | None = None,
        top_p: float | None = None,
        llm: str | Backend | None = None,
        **kwargs: Any,
    ) -> None:
        given = model, *args  # A ContinuousSpaceAgent takes its space first.
        if not isinstance(model, LLMModel):
            model = next((each for each in (*args, kwargs.get("model")) if isinstance(each, LLMModel)), model)
        check_model(model, "LLMAgent")
        self._is_removed, self._times_left = False, 0
        self._recently_told = self._draws_ahead = None
        self._latest_mind: Any = None  # A Mind puts itself here when it is made.
        self._inbox: list[tuple[LLMAgent, str]] | None = None
        unset = _OURS.difference(vars(self))
        super().__init__(*given, **kwargs)
        for name in unset.intersection(vars(self)):
            if vars(self)[name] not in (None, ""):
                raise UsageError(f"Another base of {type(self).__name__} sets {name!r}, which is llmabm's. Rename it.")
        self.persona = persona
        self.temperature = model.params.temperature if temperature is None else temperature
        self.top_p = model.params.top_p if top_p is None else top_p
        self._from_the_model = _noise_from_the_model(temperature is None, top_p is None)
        self.node: Hashable | None = None
        self._source = None if llm is None else model.session.source(llm)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, member in _hidden(cls).items():
            setattr(cls, name, member)

    @property
    def neighbors(self) -> list[Self]:
        """Whom this agent hears: on the model's network, or else in the cells around its own. It may be set."""
        own: list[Self] | None = vars(self).get("neighbors")
        return list(self.ties) if own is None else own

    @neighbors.setter
    def neighbors(self, agents: list[Self]) -> None:
        vars(self)["neighbors"] = agents

    @property
    def ties(self) -> dict[Self, float]:
        """Each neighbour with the weight of its tie, which is 1 unless the network says otherwise."""
        if self.node is not None:
            return membership.ties_at(self.model, self.node)
        if self.cell is not None:
            return cast(dict[Self, float], dict.fromkeys(self.cell.neighborhood.agents, 1))
        if "neighbors" in vars(self):
            return dict.fromkeys(self.neighbors, 1)
        if self._times_left:
            return {}
        raise UsageError(
            "This agent has no neighbours yet. Call `model.connect(graph)` or `agent.join()`, set `agent.cell`, "
            "or in continuous space set `agent.neighbors`."
        )

    def join(self, ties: Iterable["LLMAgent"] = ()) -> None:
        """Take a new node on the network. During ``think``, changes to the network wait until all have finished.

        Args:
            ties: Agents to ``tie`` to.
        """
        self.model._deliver(functools.partial(membership.join, self))
        for other in ties:
            self.tie(other)

    def leave(self) -> None:
        """Take this agent's node and ties off the network. It stays in the model, until you ``remove`` it."""
        self.model._deliver(functools.partial(membership.leave, self))

    def tie(self, other: "LLMAgent", weight: float = 1) -> None:
        """Begin to hear another agent. On an undirected network, it hears this one too.

        Args:
            other: Either of the two joins the network if it is not on it. But if ``other`` leaves during the same
                ``think``, the tie ends with its other ties.
            weight: Of the tie, above 0.
        """
        membership.check_tie(self, other, weight)
        self.model._deliver(functools.partial(membership.tie, self, other, weight, other._times_left))

    def cut(self, other: "LLMAgent") -> None:
        """End a tie, if there is one.

        Args:
            other: The agent to hear no longer.
        """
        membership.check_is_llm_agent(other, "Cutting a tie")
        self.model._deliver(functools.partial(membership.cut, self, other))

    def tell(self, text: str, *, now: datetime | None = None, source: str = "") -> None:
        """Let this agent know something, such as its payoff. It needs no ``await``, so a model's step can call it.

        A ``History`` keeps the text. A ``Mind`` stores it as a memory, in one batch with what others were told, when
        a ``think`` next begins or ends, or else when the step does. With neither, the text comes before the agent's
        questions until it has answered one that is not private.

        Args:
            text: What it learns.
            now: For a mind, when. By default, the model's attribute ``now``.
            source: For a mind, where it came from. It is in no prompt.

        Raises:
            InputError: The text is blank, or the agent has a mind and there is no time.
        """
        check_told(text)
        if history := history_of(self):
            history.tell(text)
        elif self._latest_mind:
            self._latest_mind._remember_soon(text, getattr(self.model, "now", None) if now is None else now, source)
        else:
            self._recently_told = self._recently_told or History(sliding=True)
            self._recently_told.tell(text)

    def send(self, hearer: "LLMAgent", text: str) -> None:
        """Leave a message. During ``think``, it arrives when all agents have finished, so order plays no part.

        Args:
            hearer: Who will ``receive`` it.
            text: The message.
        """
        refuse_missing(text, "A message")
        membership.check_is_llm_agent(hearer, "A message")
        self.model._deliver(functools.partial(_put_in_inbox, hearer, self, text))

    def receive(self) -> list[tuple["LLMAgent", str]]:
        """Every (sender, text) that has arrived since the last call."""
        messages, self._inbox = self._inbox or [], None
        return messages

    def remove(self) -> None:
        membership.removed(self)
        self._is_removed = True
        # CellAgent would end by moving it off its cell, which a fixed agent refuses.
        super(CellAgent if isinstance(self, FixedAgent) else LLMAgent, self).remove()  # type: ignore[no-untyped-call]


@functools.cache
def _noise_from_the_model(temperature: bool, top_p: bool) -> tuple[str, ...]:
    return ("temperature",) * temperature + ("top_p",) * top_p


def _put_in_inbox(hearer: LLMAgent, sender: LLMAgent, text: str) -> None:
    hearer._inbox = hearer._inbox or []
    hearer._inbox.append((sender, text))


def _hidden(cls: type) -> dict[str, Any]:
    """A later base's own ``act``, ``leave`` or the like, which its code expects and LLMAgent's would hide."""
    hidden = {}
    for name in (name for name in dir(LLMAgent) if name[0] != "_" and not hasattr(CellAgent, name)):
        ours, *others = (base for base in cls.__mro__ if name in vars(base))
        theirs = [vars(base)[name] for base in others if base not in LLMAgent.__mro__ and not _is_stub(base, name)]
        if ours in LLMAgent.__mro__ and theirs:
            hidden[name] = theirs[0]
    return hidden


def _is_stub(base: type, name: str) -> bool:
    return bool(vars(base).get("_is_protocol") or getattr(vars(base)[name], "__isabstractmethod__", False))
