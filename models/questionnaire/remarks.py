"""What a reader should know before trusting a questionnaire's numbers."""

from collections import Counter
from collections.abc import Iterator, Mapping

import pandas as pd

from llmabm.models.questionnaire.design import Branch, Design, End, Question, every_rule, every_step
from llmabm.models.questionnaire.files import Inputs


def remarks(inputs: Inputs, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    answers, people = tables["answers"], inputs.people
    distinct, asked = len({person.persona for person in people}), set(answers["question"])
    if not people[0].attributes and distinct == 1:
        yield f"All {len(people):,} respondents have the same persona. Set `population` to give them attributes."
    elif distinct < len(people):
        yield f"The {len(people):,} respondents have {distinct:,} different personas."
    if lost := Counter(answers["question"][answers["answer"].isna()]):
        named = ", ".join(f"{count:,} of {name}" for name, count in lost.most_common(10))
        yield f"{lost.total():,} answers were not usable, and are blank: {named}."
    if broke_off := tables["respondents"]["broke_off"].sum():
        yield f"{broke_off:,} respondents stopped early, because their next question depended on such an answer."
    if never := [name for name in inputs.design.questions if name not in asked]:
        yield f"Nobody was asked {', '.join(never)}. Check the conditions for showing each."
    if inputs.controls and (chosen := list(dict.fromkeys(_chosen_by_answers(inputs.design)))):
        yield (
            f"Earlier answers decide who is asked {', '.join(chosen)}. If the arm changes those answers, then the arms "
            "are no longer alike there, and a difference between them is not an effect alone."
        )
    yield from tables["notes"]["note"]


def _chosen_by_answers(design: Design) -> Iterator[str]:
    for step in every_step(design.steps):
        if isinstance(step, Branch) and any(rule.source == "answer" for rule in every_rule(step.condition)):
            for each in every_step(step.steps):
                if isinstance(each, End):
                    yield "the questions after an early end"
                elif isinstance(each, Question) and each.kind not in ("info", "open"):
                    yield each.measure
