"""A synthetic survey: in each step, a few more respondents' stand-ins answer every question."""

import math
import random
from typing import Any, Literal

import mesa
from pydantic import Field, field_validator

from llmabm import InputError, LLMModel, Parameters, Results, respondents, together
from llmabm.errors import unknown
from llmabm.models.survey.agents import Reply, StandIn

RESPONDENTS_PER_STEP = 16
KINDS = {"full": ("demographic", "political"), "demographics": ("demographic",), "politics": ("political",), "none": ()}
TABLES = {
    "questions": ["question", "low", "high", "categories"],
    "respondents": ["respondent", "weight", "covariates"],
    "answers": ["respondent", "question", "human", *Reply._fields],
    "sample": ["source", "groups", "notes"],
}


class Survey(LLMModel):
    """An LLM answers a survey as its real respondents: may it be used in their place, and for what?

    Args:
        **kwargs: What ``LLMModel`` takes, and the fields of ``Survey.Params``, such as ``file`` and ``persona``.

    Raises:
        InputError: A parameter, the survey's table or its codebook is wrong, or a question is unknown.
    """

    class Params(Parameters):
        file: str | None = Field(
            default=None, description="A survey's table. By default, the 1996 ANES that statsmodels ships."
        )
        codebook: str | None = Field(
            default=None,
            description=f"{', '.join(respondents.CODEBOOKS)} or a TOML file. By default, the columns decide.",
        )
        n: int | None = Field(
            default=48, ge=1, description="How many respondents are drawn at random. With none, all are used."
        )
        sample: int = Field(
            default=0, ge=0, description="The seed of that draw, so that all runs of a sweep have the same people."
        )
        weighted: bool = Field(
            default=True, description="Whether the survey's weights are used. Respondents with none are then left out."
        )
        questions: list[str] | None = Field(
            default=None,
            min_length=1,
            description="Some of the codebook's questions, with commas between. By default, all.",
        )
        persona: Literal["full", "demographics", "politics", "none"] = Field(
            default="full", description="What the persona holds: full, demographics, politics or none."
        )
        draws: int = Field(
            default=30, ge=1, le=10_000, description="How many answers are drawn for each respondent and question."
        )
        reasons: bool = Field(
            default=False, description="Whether each answer is written with a reason and a confidence, as in the paper."
        )
        unasked: bool = Field(
            default=False,
            description="Whether those with no answer were not asked, so that the LLM can fill in for them.",
        )

        _questions = field_validator("questions", mode="before")(Parameters.listed)

    analysis_module = "llmabm.models.survey.analysis"
    viewer_class = "llmabm.models.survey.viewer:SurveyViewer"
    prompts_file = respondents.PROMPTS, "prompts.toml"
    default_llm = "hf:ibm-granite/granite-3.3-2b-instruct"
    needed_skills = ("persona", "scale")

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        params = self.params
        self.sample = respondents.load_sample(
            self.load,
            params.file,
            params.codebook,
            params.n,
            params.sample,
            everyone=params.unasked,
            weighted=params.weighted,
        )
        book = self.sample.codebook
        for name in set(params.questions or []) - book.questions.keys():
            raise unknown("question", name, book.questions)
        self.questions = {name: book.questions[name] for name in params.questions or book.questions}
        if not self.questions:
            raise InputError("The codebook has no question.")
        self.surveyed = self.missing = 0
        self.datacollector = mesa.DataCollector(
            {"surveyed": "surveyed", "missing": "missing"},
            {name: name for name in ("respondent", "weight", "persona")},
            tables=TABLES,
        )
        self.add_row("sample", book.source, book.groups or "party", self.sample.notes)
        for name, each in self.questions.items():
            categories = each.choices if each.is_categorical else None
            self.add_row("questions", name, each.scale[0], each.scale[-1], categories)
        self.datacollector.collect(self)

    def step(self) -> None:
        """Put every question to stand-ins for the next 16 respondents. They replace the last step's agents."""
        self.agents.do("remove")
        people = self.sample.respondents[self.surveyed : self.surveyed + RESPONDENTS_PER_STEP]
        stand_ins = [self._stand_in(who) for who in people]
        replies = self.think_together(together(*map(each.answer, self.questions.values())) for each in stand_ins)
        for who, own in zip(people, replies, strict=True):
            self.add_row("respondents", who.id, who.weight, who.covariates)
            for name, reply in zip(self.questions, own, strict=True):
                self.add_row("answers", who.id, name, who.answers.get(name), *reply)
                self.missing += self.params.draws - len(reply.draws)
        self.surveyed += len(people)
        self.datacollector.collect(self)

    def summary(self) -> dict[str, Any]:
        """The run's results, which include people's and the LLM's weighted means of each question with a scale."""
        from llmabm.models.survey.analysis import items

        found = super().summary()
        for item in items(Results.of(self).tables) if self.surveyed else ():
            if len(item.pairs) and not item.is_share:
                found[f"human_{item.name}"], found[f"synthetic_{item.name}"] = item.means
        return found

    @property
    def total_steps(self) -> int:
        return math.ceil(len(self.sample.respondents) / RESPONDENTS_PER_STEP)

    def _stand_in(self, who: respondents.Respondent) -> StandIn:
        book = self.sample.codebook
        attributes = respondents.persona(who, book, self.prompts, KINDS[self.params.persona])
        stand_in = StandIn(self, who, self.prompts("persona", who=book.who, attributes=attributes).strip())
        stand_in.random = random.Random(f"{self.seed}/{who.id}")
        return stand_in
