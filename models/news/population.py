"""The readers: a survey's respondents, each perhaps joined to a social-media profile like them."""

import random
from typing import NamedTuple

from llmabm import LLMModel, respondents
from llmabm.respondents.profiles import MATCHED_ON, ProfileMatcher, group_key, read_profiles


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
    matcher = ProfileMatcher(profiles)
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
