"""The settings of a questionnaire."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from llmabm import Parameters


class QuestionnaireParams(Parameters):
    questions: str | None = Field(
        default=None, description="a questionnaire, as TOML or a Qualtrics .qsf; else an example"
    )
    population: str | None = Field(default=None, description="a table of people, or example; else all are alike")
    n: int | None = Field(default=None, ge=1, le=1_000_000, description="respondents, at random; else all, or 100")
    skip: list[str] = Field(default=[], description="questions and texts to leave out, with commas")
    balance: bool = Field(default=True, description="put each question's options in several orders")
    control: list[str] = Field(default=[], description="the arm that others are set against; else the first")
    same: dict[str, list[str]] = Field(default={}, description="questions that are one question in different arms")
    scales: dict[str, list[str | int]] = Field(default={}, description="questions' options, from low to high")
    human: str | None = Field(default=None, description="a table of people's answers, to set beside the LLM's")
    human_id: str | None = Field(default=None, description="its column that holds each person's id in the population")

    @field_validator("skip", "control", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [str(value)] if isinstance(value, int) else Parameters.listed(value)

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        self.refuse({"human_id needs human and population": self.human_id and not (self.human and self.population)})
        return self
