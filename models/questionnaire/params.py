"""The settings of a questionnaire."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from llmabm import Parameters


class QuestionnaireParams(Parameters):
    questions: str | None = Field(
        default=None, description="A questionnaire in TOML, or a Qualtrics .qsf file. By default, an example."
    )
    population: str | None = Field(
        default=None, description="A table of people, or example for 36 made-up ones. By default, all are alike."
    )
    n: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000,
        description="How many of them are drawn at random. By default all, or 100 with no table.",
    )
    skip: list[str] = Field(default=[], description="Questions and texts to leave out, with commas between.")
    balance: bool = Field(default=True, description="Whether each question's options are put in several orders.")
    control: list[str] = Field(
        default=[], description="The arm that the others are compared with. By default control, or the first."
    )
    same: dict[str, list[str]] = Field(
        default={}, description="Questions that count as one question in different arms."
    )
    scales: dict[str, list[str | int]] = Field(
        default={}, description="For any question, the options that make its scale, from low to high."
    )
    human: str | None = Field(default=None, description="A table of people's answers, to set beside the LLM's.")
    human_id: str | None = Field(
        default=None, description="The column of that table which holds each person's id in the population."
    )

    @field_validator("skip", "control", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [str(value)] if isinstance(value, int) else Parameters.listed(value)

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        self.refuse({"human_id needs human and population": self.human_id and not (self.human and self.population)})
        return self
