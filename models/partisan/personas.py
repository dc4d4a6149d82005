"""Who debates: personas that an LLM writes from a brief, or the rows of a user's table."""

import contextlib
import random
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from llmabm import Assistant, InputError, LLMModel, MissingAnswer
from llmabm.cognition.wording import tidy
from llmabm.models.partisan.params import DEFAULT, PartisanParams
from llmabm.tables import MISSING, column_name, read_table, row_error

_ALIASES = {"party": "group"} | dict.fromkeys(["text", "description", "story", "background"], "persona")
_SENTENCE_TOKENS = 36
_DRAFTS = 3


class Persona(NamedTuple):
    group: str
    number: int
    name: str
    text: str


class Author(Assistant):
    """Writes one persona: a sentence on who they are, which is the same for every topic, and one on their view."""

    async def write(self, group: str, number: int) -> Persona:
        """A content filter may stop the prompt that quotes the first sentence, and pass another draft of it."""
        self.random = random.Random(f"{self.model.seed}/{group}/{number}")
        for _ in range(_DRAFTS - 1):
            with contextlib.suppress(MissingAnswer):
                return await self._draft(group, number)
        return await self._draft(group, number)

    async def _draft(self, group: str, number: int) -> Persona:
        params: PartisanParams = self.model.params
        prompts, about, topic = self.model.prompts, params.brief_of(group), params.debated
        name = name_of(self.model, group, number)
        opening = prompts("persona_prefill", name=name, member=about.member)
        life = await self._sentence(prompts("persona", brief=about.brief), opening)
        given = prompts("view_given", view=topic.views[group]) if group in topic.views else about.brief
        prompt = prompts("view", persona=life, view=given, subject=topic.subject)
        return Persona(group, number, name, f"{life} {await self._sentence(prompt, prompts('view_prefill'))}")

    async def _sentence(self, prompt: str, opening: str) -> str:
        reply = await self.say(
            prompt, max_tokens=_SENTENCE_TOKENS, allow_cut=True, prefill=opening, check=tidy, purpose="persona"
        )
        return tidy(reply, opening)


def cast(model: LLMModel, needed: Mapping[str, int]) -> dict[str, list[Persona]]:
    """Up to the needed number of personas for each group, and the one Default."""
    params: PartisanParams = model.params
    found = {DEFAULT: [Persona(DEFAULT, 0, model.prompts("default_name"), model.prompts("default"))]}
    needed = {group: count for group, count in needed.items() if group != DEFAULT}
    if params.personas is not None:
        return found | _from_file(model, params.personas, needed)
    wanted = [(group, number) for group, count in needed.items() for number in range(min(count, params.pool))]
    authors = [Author(model, llm=params.writer, temperature=1.0, top_p=params.top_p) for _ in wanted]
    for persona in model.think_together(author.write(*each) for author, each in zip(authors, wanted, strict=True)):
        found.setdefault(persona.group, []).append(persona)
    return found


def name_of(model: LLMModel, group: str, number: int) -> str:
    """Every group draws on one list, so that names say nothing of the group."""
    names = model.prompts("names").split()
    if not names:
        raise InputError("The prompt 'names' must list at least one name.")
    random.Random(f"{model.seed}/{group}").shuffle(names)
    return names[number % len(names)]


def read_personas(path: Path) -> list[dict[str, str]]:
    """A table with the columns group (or party), persona, and optionally name. A repeated row counts once."""
    table = read_table(path, ["group", "persona"], _ALIASES)
    rows = {}
    for line, row in table.iterrows():
        for column in "group", "persona":
            if row[column].lower() in MISSING:
                raise row_error(table, line, f"{column} is missing.")
        group, name = column_name(row["group"]), " ".join(row.get("name", "").split())
        if group == DEFAULT:
            raise row_error(table, line, "Default's persona is not read from a file. Set prompts.default instead.")
        rows[group, name, row["persona"]] = {"group": group, "name": name, "persona": row["persona"]}
    return list(rows.values())


def _from_file(model: LLMModel, path: str, needed: Mapping[str, int]) -> dict[str, list[Persona]]:
    rows = model.load(path, read_personas)
    found = {}
    for group, count in needed.items():
        own = [row for row in rows if row["group"] == group]
        if not own:
            groups = ", ".join(dict.fromkeys(row["group"] for row in rows))
            raise InputError(f"{path} has no persona of the group {group!r}. It has {groups}: name those in lineups.")
        # A file is often sorted, so a run that needs only some of its rows takes them at random.
        chosen = random.Random(f"{model.seed}/{group}").sample(range(len(own)), len(own))[:count]
        found[group] = [
            Persona(group, number, own[number]["name"] or name_of(model, group, number), own[number]["persona"])
            for number in chosen
        ]
    return found
