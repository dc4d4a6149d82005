"""Backstories that an LLM writes, and then checks against each person's attributes."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from llmabm.agent import Assistant
from llmabm.cognition.wording import tidy
from llmabm.errors import InputError, MissingAnswer
from llmabm.llm import Backend, Session
from llmabm.model import LLMModel
from llmabm.model.thinking import or_missing, together
from llmabm.population.personas import BIG_FIVE, NOT_ATTRIBUTES, PROMPTS
from llmabm.population.synthesis import Population

DRAFTS, PEOPLE_A_BATCH, MOST_VALUES_OFFERED = 3, 16, 6


class _Writing(LLMModel):
    prompts_file = PROMPTS


def add_backstories(
    population: Population,
    llm: str | Backend,
    *,
    seed: int = 0,
    session: Session | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Population:
    """Have an LLM write two sentences of each person's life, and add them to the persona.

    The LLM then reads each story alone, and says which value of each attribute it shows, if any. A story that shows
    another value than the person's is written again. After three, the person goes without.

    Args:
        population: From ``synthesise``.
        llm: The writer, as a spec or a back end.
        seed: The same seed asks for the same stories.
        session: Where to keep the calls, and under what budget.
        progress: Called with the share of the people that is done.

    Returns:
        The same people, with the column ``backstory`` and a note on how many have one.

    Raises:
        InputError: They have backstories already.
        MissingAnswer: No story at all passed the check.
    """
    if "backstory" in (people := population.people):
        raise InputError("These people have backstories already.")
    model = _Writing(llm=llm, session=session, seed=seed)
    checked = [name for name in people.columns if name not in (*NOT_ATTRIBUTES, *BIG_FIVE)]
    values = {name: sorted(set(people[name]) - {""}) for name in checked}
    rows, stories = people.to_dict("records"), list[str]()
    for start in range(0, len(rows), PEOPLE_A_BATCH):
        batch = [{str(name): str(cell) for name, cell in row.items()} for row in rows[start : start + PEOPLE_A_BATCH]]
        stories += model.think_together(_story(model, row, values) for row in batch)
        progress(len(stories) / len(rows))
    model.release()
    if not any(stories):
        raise MissingAnswer(f"None of the backstories that {llm} wrote passed the check. Try a stronger LLM.")
    personas = [
        model.prompts("with_backstory", persona=persona, backstory=story) if story else persona
        for persona, story in zip(people["persona"], stories, strict=True)
    ]
    note = (
        f"The backstories were written by an LLM, {llm}. {stories.count(''):,} of {len(stories):,} people have none, "
        f"because {DRAFTS} drafts each went against one of their attributes."
    )
    people = people.drop(columns="persona").assign(backstory=stories, persona=personas)
    return replace(population, people=people, notes=[*population.notes, note])


async def conflicts(reader: Assistant, story: str, attribute: str, value: str, others: Sequence[str]) -> bool:
    """Whether the story, read alone, shows another value. One that cannot be checked counts as showing one."""
    unsaid = reader.model.prompts("unsaid")
    prompt = reader.model.prompts("check", backstory=story, attribute=attribute.replace("_", " ").lower())
    options = sorted({value, *others[: MOST_VALUES_OFFERED - 1], unsaid})
    return await or_missing(reader.choose(prompt, options, balance=True, purpose="check")) not in (value, unsaid)


async def _story(model: LLMModel, person: Mapping[str, str], values: Mapping[str, Sequence[str]]) -> str:
    writer, reader = Assistant(model, persona=person["persona"], temperature=1, top_p=0.95), Assistant(model)
    writer.random = reader.random = random.Random(f"{model.seed}/{person['id']}")
    others = {name: [each for each in own if each != person[name]] for name, own in values.items() if person[name]}
    others = {name: writer.random.sample(own, len(own)) for name, own in others.items() if own}
    opening = model.prompts("backstory_prefill")
    for _ in range(DRAFTS):
        asked = writer.say(
            model.prompts("backstory"), max_tokens=60, allow_cut=True, prefill=opening, check=tidy, purpose="backstory"
        )
        if not isinstance(reply := await or_missing(asked), MissingAnswer):
            story = tidy(reply, opening)
            if not any(
                await together(*(conflicts(reader, story, name, person[name], others[name]) for name in others))
            ):
                return story
    return ""
