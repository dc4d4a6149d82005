"""The parameters of the news study, and its built-in case."""

import functools
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from llmabm import Parameters
from llmabm.interventions import Intervention, Swap
from llmabm.networks import MOST_TIES, NETWORKS, NetworkData
from llmabm.prompts import read_toml
from llmabm.respondents import CODEBOOKS

SUBJECT, COUNTRY = "China", "America"
DOMAINS = [
    *("economy", "politics", "technology", "traditional culture", "sports and entertainment", "modern lifestyle"),
    *("education", "science and environment", "energy", "transport", "military", "crime and law", "health"),
    *("standard of living", "travel"),
]

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Side = Words | Annotated[list[Words], Field(min_length=1)]


@functools.cache
def china() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("china.toml"))


class NewsParams(Parameters):
    intervention: Intervention = Field(default="none", description="none, facts, devils_advocate or counterfactual.")
    check_edits: bool = Field(
        default=True, description="Whether a rewrite or critique with a plain fault is kept from the readers."
    )
    first_year: int | None = Field(
        default=None, ge=1700, le=2200, description="The first year. By default, that of the corpus."
    )
    last_year: int | None = Field(
        default=None, ge=1700, le=2200, description="The last year. By default, that of the corpus."
    )

    n: int = Field(default=12, ge=1, le=100_000, description="The number of readers.")
    population: str | None = Field(
        default=None, description="A table of people, or a survey's. By default, the 1996 ANES."
    )
    codebook: str | None = Field(
        default=None, description=f"That survey's codebook: {', '.join(CODEBOOKS)} or a TOML file."
    )
    profiles: str | None = Field(
        default=None, description="A table of social-media profiles, which are matched with the readers."
    )
    sample: int = Field(
        default=0, ge=0, description="The seed that picks the people, the profiles and any sample of items."
    )
    network: str | NetworkData | None = Field(
        default=None, description=f"Who hears whose answers: a file, or {', '.join(NETWORKS)}."
    )

    corpus: str | None = Field(
        default=None, description="A table of news with date and text. By default, a model-written chronology."
    )
    labels: bool = Field(
        default=True, description="Whether the corpus's column domain is used. Otherwise the LLM files each item."
    )
    items_per_year: int | None = Field(
        default=None, ge=1, description="How many items of each year are kept, at random. By default, all."
    )
    article_words: int = Field(default=200, ge=10, description="How many words of an item are read.")
    offered: int = Field(default=50, ge=1, description="How many headlines a reader is offered in a year.")
    reads: int = Field(default=3, ge=0, description="How many of those it reads.")
    learning_rate: float = Field(default=0.5, gt=0, le=1, description="How far an item moves a belief.")
    memory: int = Field(
        default=3, ge=1, le=50, description="How many of its latest beliefs a reader recalls in the survey."
    )

    subject: Words = Field(default=SUBJECT, description="What the attitude is toward.")
    country: Words = Field(
        default=COUNTRY, description="The readers' own country, which the counterfactual exchanges with the subject."
    )
    domains: list[Words] = Field(default=DOMAINS, min_length=1, max_length=100, description="The kinds of news.")
    swaps: list[tuple[Side, Side]] = Field(
        default=[], description="More pairs of names for the counterfactual to exchange."
    )
    truth: str | None = Field(
        default=None, description="A poll, with year and favorable or unfavorable. By default, Pew's."
    )
    polls: str | None = Field(
        default=None, description="More such figures, with the further columns group and pollster."
    )

    _network = field_validator("network", mode="before")(NetworkData.checked_parameter)
    _domains = field_validator("domains", mode="before")(Parameters.listed)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        years = self.first_year or 0, self.last_year or 9999
        problems = {
            "first_year is after last_year": years[0] > years[1],
            "reads cannot be more than offered": self.reads > self.offered,
            f"this network has over {MOST_TIES:,} ties": self.network == "complete" and self.n**2 > 2 * MOST_TIES,
            "a domain is listed twice": len(set(map(domain_key, self.domains))) < len(self.domains),
            f"the built-in chronology is about {SUBJECT}: give a corpus": not self.corpus
            and self.subject not in china()["subject"],
        }
        if self.intervention == "counterfactual":
            problems[f"the swaps must turn {self.subject} into {self.country}"] = (
                self.subject == self.country or self.swap()(self.subject).lower() != self.country.lower()
            )
        self.refuse(problems)
        return self

    @property
    def is_built_in_case(self) -> bool:
        return self.subject in china()["subject"] and self.country in china()["country"]

    @property
    def subject_names(self) -> list[str]:
        """With the built-in subject's other names and its adjective."""
        case = china()
        return [*case["subject"], case["adjective"]] if self.subject in case["subject"] else [self.subject]

    def swap(self) -> Swap:
        """Your pairs, and then with the names still free, the subject with the country and the built-in pairs."""
        case = china()
        usual = [(_with_aliases(self.subject, case["subject"]), _with_aliases(self.country, case["country"]))]
        if self.is_built_in_case:
            usual += case["swaps"]
        usual += [(name, name) for name in case["kept"]]

        pairs = [(_names(left), _names(right)) for left, right in self.swaps]
        taken = {name for pair in pairs for side in pair for name in side}
        for pair in usual:
            left, right = ([name for name in _names(side) if name not in taken] for side in pair)
            if left and right:
                pairs.append((left, right))
            taken |= {*left, *right}
        return Swap(pairs)


def _names(side: str | list[str]) -> list[str]:
    return [side] if isinstance(side, str) else side


def _with_aliases(name: str, aliases: list[str]) -> list[str]:
    return [name, *aliases] if name in aliases else [name]


def domain_key(name: str) -> str:
    """
    >>> domain_key(" Crime_&_Law")
    'crime and law'
    """
    return " ".join(name.lower().replace("&", " and ").replace("_", " ").replace("-", " ").split())
