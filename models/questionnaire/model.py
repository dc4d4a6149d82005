"""A questionnaire: in each step, a few more respondents go through it from start to end."""

import functools
import logging
import math
import random
from collections.abc import Sequence
from typing import Any

import mesa

from llmabm import InputError, LLMModel, MissingAnswer
from llmabm.models.questionnaire import outcomes
from llmabm.models.questionnaire.agents import Respondent
from llmabm.models.questionnaire.design import ARM
from llmabm.models.questionnaire.files import read_inputs
from llmabm.models.questionnaire.human import Human, load_humans
from llmabm.models.questionnaire.params import QuestionnaireParams
from llmabm.models.questionnaire.rehearsal import arms_that_read_alike
from llmabm.models.questionnaire.route import arm_label, deal

RESPONDENTS_PER_STEP = 16
TABLES = {
    "respondents": ["respondent", "arms", "fields", "broke_off"],
    "answers": ["respondent", "question", "position", "answer", "keys", "chances"],
    "outcomes": outcomes.COLUMNS,
    "human_outcomes": outcomes.COLUMNS,
    "notes": ["note"],
}


class Questionnaire(LLMModel):
    """Your own survey experiment, put to a population of LLM respondents. They are not people.

    Args:
        **kwargs: What ``LLMModel`` takes, and the fields of ``Questionnaire.Params``, such as ``questions``.

    Raises:
        InputError: A parameter or file is wrong, or leaving out what an LLM cannot see would change the experiment.
    """

    Params = QuestionnaireParams
    analysis_module = "llmabm.models.questionnaire.analysis"
    prompts_file = "prompts.toml"
    default_llm = "hf:ibm-granite/granite-3.3-2b-instruct"
    needed_skills = ("persona", "scale")
    viewer_class = "llmabm.models.questionnaire.viewer:QuestionnaireViewer"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.design, self.people, controls = read_inputs(dict(self.params), self.load, self.prompts("anyone"))
        self.outcomes = outcomes.Outcomes(self.design, controls)
        self.dealt = deal(self.design, len(self.people), random.Random(f"{self.seed}/arms"))
        self.surveyed = self.answered = self.missing = 0
        of_agents: dict[str, Any] = {factor: functools.partial(_level, factor) for factor in self.design.factors}
        self.datacollector = mesa.DataCollector(
            {name: name for name in ("surveyed", "missing")},
            {"respondent": lambda each: each.person.id} | of_agents | {ARM: _arm},
            tables=TABLES,
        )
        for note in [*self.design.notes, *arms_that_read_alike(self.design, self.people), *self._add_humans()]:
            self.add_row("notes", note)
            logging.getLogger(__name__).info(note)
        self.datacollector.collect(self)

    def step(self) -> None:
        """The next 16 people take the survey. They replace the last step's agents."""
        self.agents.do("remove")
        turn = slice(self.surveyed, self.surveyed + RESPONDENTS_PER_STEP)
        respondents = [
            Respondent(self, person, self.design, dealt)
            for person, dealt in zip(self.people[turn], self.dealt[turn], strict=True)
        ]
        self.think(respondents, "take_survey")
        for respondent in respondents:
            self._record(respondent)
        if self.missing and not self.answered:
            raise MissingAnswer(f"None of the first {self.missing:,} answers was usable.")
        self.surveyed += len(respondents)
        self.datacollector.collect(self)

    def summary(self) -> dict[str, Any]:
        """The run's results, which include each outcome's mean over everyone."""
        rows = self.table("outcomes")
        means = rows.groupby("outcome", sort=False)["value"].mean()
        return {str(name): float(mean) for name, mean in means.items()} | super().summary()

    @property
    def total_steps(self) -> int:
        return math.ceil(len(self.people) / RESPONDENTS_PER_STEP)

    def _record(self, respondent: Respondent) -> None:
        who, route = respondent.person.id, respondent.route
        self.add_row("respondents", who, route.arms, route.fields, respondent.broke_off)
        for position, (question, answer) in enumerate(route.answers.items(), 1):
            given = (answer.text, list(answer.keys), answer.chances) if answer else (None, None, None)
            self.add_row("answers", who, question, position, *given)
            self.answered, self.missing = self.answered + bool(answer), self.missing + (not answer)
        for row in self.outcomes.rows(who, route.arms, route.answers):
            self.add_row("outcomes", *row)

    def _add_humans(self) -> list[str]:
        if not self.params.human:
            return []
        humans, notes = load_humans(self.load, self.params.human, self.design, self.params.human_id)
        for human in humans:
            for row in self.outcomes.rows(*human):
                self.add_row("human_outcomes", *row)
        if self.params.human_id:
            self._give_their_arms(humans)
        return notes

    def _give_their_arms(self, humans: Sequence[Human]) -> None:
        """Whoever stands in for a real person gets that person's arms. The others are dealt evenly."""
        arms, ids = {human.id: human.arms for human in humans}, [person.id for person in self.people]
        if len(arms) < len(humans):
            raise InputError(f"{self.params.human} has two rows with the same {self.params.human_id}.")
        if strangers := sorted(arms.keys() - set(ids)):
            raise InputError(
                f"{self.params.human} has {len(strangers):,} people who are not among the respondents, such as the id "
                f"{strangers[0]!r}. Leave n unset, or take their rows out."
            )
        others = iter(deal(self.design, len(ids) - len(arms), random.Random(f"{self.seed}/arms")))
        randomisers = self.design.randomisers
        for who, dealt in zip(ids, self.dealt, strict=True):
            if who not in arms:
                dealt |= next(others)
            for each in (each for each in randomisers if arms.get(who, {}).get(each.factor) in each.levels):
                dealt[each.key] = each.levels.index(arms[who][each.factor])


def _level(factor: str, respondent: Respondent) -> str | None:
    return respondent.route.arms.get(factor)


def _arm(respondent: Respondent) -> str | None:
    return arm_label(respondent.route.arms) or None
