"""Names, traits, and the text that tells an LLM who a person is."""

import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from llmabm.errors import InputError, unknown
from llmabm.prompts import Prompts, read_toml
from llmabm.tables import column_name

PROMPTS = Path(__file__).with_name("prompts.toml")
NOT_ATTRIBUTES = "id", "name", "persona", "backstory"
BIG_FIVE = "openness", "conscientiousness", "extraversion", "agreeableness", "neuroticism"
_TRAIT_SHARES = {"low": 0.3, "average": 0.4, "high": 0.3}
_NAME_LISTS = dict.fromkeys(["female", "woman", "women", "f"], "_female")
_NAME_LISTS |= dict.fromkeys(["male", "man", "men", "m"], "_male")
_SLOT = re.compile(r"\{([^{}]+)\}")


def trait_margins(attributes: Sequence[str]) -> pd.DataFrame:
    """For each of the Big Five that the user's own margins lack."""
    traits = [trait for trait in BIG_FIVE if trait not in map(column_name, attributes)]
    rows = [(trait, *each) for trait in traits for each in _TRAIT_SHARES.items()]
    return pd.DataFrame(rows, columns=["attribute", "value", "share"])


def names_for(genders: Sequence[str], locale: str, seed: int) -> list[str]:
    import faker  # It is slow to import.

    if (locale := locale.replace("-", "_")) not in faker.config.AVAILABLE_LOCALES:
        raise unknown("locale", locale, faker.config.AVAILABLE_LOCALES)
    maker = faker.Faker(locale, use_weighting=False)
    maker.seed_instance(seed)
    parts = {
        kind: (getattr(maker, f"first_name{kind}"), getattr(maker, f"last_name{kind}"))
        for kind in ("", "_female", "_male")
    }
    return [" ".join(part() for part in parts[_NAME_LISTS.get(gender.casefold(), "")]) for gender in genders]


def persona_of(attributes: Mapping[str, str], name: str = "") -> str:
    """A blank attribute is left out, and so is a trait that is average.

    >>> persona_of({"age_group": "18-29", "job": "", "openness": "high"}, "Ann Lee")
    'You are Ann Lee. These facts describe you. Age group: 18-29. You are curious and like new ideas.'
    """
    opening = _prompts()("named", name=name) if name else ""
    return f"{opening} {_description(tuple(attributes.items()))}".strip()


def from_template(template: str, values: Mapping[str, str]) -> str:
    """
    >>> from_template("You are {Age group}.", {"age_group": "18-29"})
    'You are 18-29.'
    """
    known = {column_name(name): value for name, value in values.items()}
    for slot in _SLOT.findall(template):
        if column_name(slot) not in known:
            raise InputError(f"In the persona: {unknown('attribute', slot, values)}")
    return _SLOT.sub(lambda slot: known[column_name(slot[1])], template)


def contradicted(persona: str, attributes: Mapping[str, str]) -> str | None:
    """An attribute that the persona states as ``persona_of`` does, but with another value."""
    for attribute, value in attributes.items():
        if f". {_fact(attribute, '').removesuffix('.')}" in persona and _fact(attribute, value) not in persona:
            return attribute
    return None


@functools.lru_cache(maxsize=4096)
def _description(attributes: tuple[tuple[str, str], ...]) -> str:
    prompts, facts, traits = _prompts(), [], []
    for attribute, value in attributes:
        if (trait := f"{attribute}_{value}".lower()) in prompts.templates and attribute.lower() in BIG_FIVE:
            traits.append(prompts(trait))
        elif value and not (attribute.lower() in BIG_FIVE and value.lower() == "average"):
            facts.append(_fact(attribute, value))
    return " ".join([prompts("attributes", facts=" ".join(facts))] * bool(facts) + traits)


@functools.lru_cache(maxsize=4096)
def _fact(attribute: str, value: str) -> str:
    words = attribute.replace("_", " ")
    return _prompts()("fact", attribute=words[:1].upper() + words[1:], value=value.removesuffix("."))


@functools.cache
def _prompts() -> Prompts:
    return Prompts(read_toml(PROMPTS))
