"""The readers: a survey's respondents, each perhaps joined to a social-media profile like them."""

import itertools
import random
from pathlib import Path
from typing import NamedTuple

from llmabm import InputError, LLMModel, respondents
from llmabm.tables import MISSING, column_name, read_table

MATCHED_ON = ("gender", "race", "party", "region")
PROFILE_WORDS = 60
_ALIASES = dict.fromkeys(["bio", "posts", "profile", "tweets"], "text") | {"sex": "gender"}
_SYNONYMS = {"male": "man", "men": "man", "m": "man", "female": "woman", "women": "woman", "f": "woman"}
_SYNONYMS |= {"democratic": "democrat", "african american": "black", "caucasian": "white"}


class Person(NamedTuple):
    """``matched_on`` names what the profile has in common with the respondent, and is None without a profile."""

    respondent: str
    weight: float
    persona: str
    groups: dict[str, str]
    matched_on: list[str] | None


class Population(NamedTuple):
    """``anyone`` is the persona with no attribute."""

    people: list[Person]
    anyone: str
    source: str
    notes: list[str]


def population(model: LLMModel) -> Population:
    params = model.params
    sample = respondents.load_sample(
        model.load, params.population, params.codebook, params.n, params.sample, everyone=True
    )
    # The simulation says what year it is, and not the survey.
    attributes = {name: each for name, each in sample.codebook.attributes.items() if name != "year"}
    book = sample.codebook.model_copy(update={"year": None, "attributes": attributes})
    profiles = model.load(params.profiles, read_profiles) if params.profiles else []
    matcher = _Matcher(profiles)
    people = []
    for who in sample.respondents:
        text = model.prompts("persona", who=book.who, attributes=respondents.persona(who, book, model.prompts)).strip()
        groups = {name: group_key(who.words[name]) for name in MATCHED_ON if name in who.words}
        matched_on = None
        if profiles:
            posts, matched_on = matcher.match(groups, random.Random(f"{params.sample}/{who.id}"))
            text = model.prompts("profile", persona=text, text=posts)
        people.append(Person(who.id, who.weight, text, groups, matched_on))
    notes = list(sample.notes)
    if profiles and (unmatched := sum(not person.matched_on for person in people)):
        notes.append(f"{unmatched} of {len(people)} readers match no profile on any attribute, and have one at random.")
    return Population(people, model.prompts("persona", who=book.who, attributes="").strip(), book.source, notes)


def read_profiles(path: Path) -> list[dict[str, str]]:
    """A table with ``text``, and any of the columns in ``MATCHED_ON``."""
    table = read_table(path, ["text"], _ALIASES, only=MATCHED_ON)
    profiles = [
        {str(name): group_key(cell) for name, cell in row.items() if cell and name != "text"}
        | {"text": " ".join(row["text"].split()[:PROFILE_WORDS])}
        for row in table.to_dict("records")
        if row["text"].lower() not in MISSING
    ]
    if not profiles:
        raise InputError(f"{path} has no profile with any text.")
    return profiles


def group_key(words: str) -> str:
    """One spelling for a group, as a codebook, a profile or a poll may name it.

    >>> [group_key(words) for words in ["a Democrat", "Democrats", "FEMALE", "an independent"]]
    ['democrat', 'democrat', 'woman', 'independent']
    """
    key = column_name(words).replace("_", " ").removeprefix("a ").removeprefix("an ").removeprefix("the ")
    key = key if key.endswith("ss") else key.removesuffix("s")
    return _SYNONYMS.get(key, key)


class _Matcher:
    """Draws among the profiles that share the most attributes with a person. Earlier attributes break ties."""

    def __init__(self, profiles: list[dict[str, str]]) -> None:
        self._kinds: dict[tuple[str | None, ...], list[str]] = {}
        for profile in profiles:
            self._kinds.setdefault(tuple(map(profile.get, MATCHED_ON)), []).append(profile["text"])
        self._best: dict[tuple[str | None, ...], tuple[list[str], list[str]]] = {}

    def match(self, groups: dict[str, str], stream: random.Random) -> tuple[str, list[str]]:
        if (person := tuple(map(groups.get, MATCHED_ON))) not in self._best:
            shared = {
                kind: [own is not None and own == theirs for own, theirs in zip(kind, person, strict=True)]
                for kind in self._kinds
            }
            best = max(shared.values(), key=lambda same: (sum(same), same))
            texts = [text for kind, same in shared.items() if same == best for text in self._kinds[kind]]
            self._best[person] = texts, list(itertools.compress(MATCHED_ON, best))
        texts, names = self._best[person]
        return stream.choice(texts), names
