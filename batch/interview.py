"""Putting questions to one agent of a restored model."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from llmabm import InputError, LLMAgent, LLMModel, MissingAnswer
from llmabm.batch.plans.config import Config
from llmabm.cognition import Mind
from llmabm.errors import unknown
from llmabm.llm import Backend, from_spec
from llmabm.llm.roster import Roster
from llmabm.llm.spec import options_class
from llmabm.model.thinking import or_missing


def named_llms(specs: Sequence[str], config: Config) -> list[Backend]:
    """Every back end that these can stand for. A restored run picks among them by name, and contacts no other."""
    options, settings = config.llm_options, config.settings | config.vary
    own = config.vary.get("llm") or [*filter(None, [settings.get("llm")])]
    given = {name: value for name, value in settings.items() if name not in ("llm", "llms")}
    roster = Roster.of([*own, *specs], given, options, settings.get("llms"))
    as_embedders = [from_spec(spec, roster.options_for(spec)) for spec in specs if options_class(spec)]
    return [*as_embedders, *roster.named.values(), *roster.main]


def interview(model: LLMModel, who: str, questions: Sequence[str], without: Sequence[str]) -> list[str | MissingAnswer]:
    """An agent whose ``mind`` is a ``Mind`` answers from memory. Any other has its persona alone to go on."""
    agent = _find(model, who)
    if not all(question.strip() for question in questions):
        raise InputError("A question cannot be blank.")
    mind = getattr(agent, "mind", None)
    minds = [found for each in model.agents if isinstance(found := getattr(each, "mind", None), Mind)]
    kinds = {"all", "plan", "reflection", *(memory.kind for each in minds for memory in each.memories)}
    for kind in set(without) - kinds:
        raise unknown("kind of memory", kind, sorted(kinds))
    if not isinstance(mind, Mind):
        if without:
            raise InputError(f"--without hides memories, but agent {who} has no `mind`.")
        return model.think_together(
            or_missing(agent.say(text, allow_cut=True, purpose="interview")) for text in questions
        )
    now = getattr(model, "now", None)
    if not isinstance(now, datetime):
        now = max((memory.time for memory in mind.memories), default=datetime.min)
    return model.think_together(
        or_missing(mind.answer(text, now, without=without, amnesia="all" in without)) for text in questions
    )


def _find(model: LLMModel, who: str) -> Any:
    agents = [agent for agent in model.agents if isinstance(agent, LLMAgent)]
    names = {agent: str(getattr(agent, "name", "") or agent.unique_id) for agent in agents}
    for agent, name in names.items():
        if who.casefold() in (name.casefold(), str(agent.unique_id)):
            return agent
    by_first_name = [agent for agent, name in names.items() if name.casefold().split()[:1] == [who.casefold()]]
    if len(by_first_name) == 1:
        return by_first_name[0]
    raise unknown("agent", who, list(names.values())[:50])
