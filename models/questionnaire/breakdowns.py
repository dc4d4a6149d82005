"""The report's tables of each question: by arm, by group, and as it was asked."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from llmabm.models.questionnaire.design import Design, Option, Question, readable
from llmabm.models.questionnaire.estimates import effects_in, mean_of
from llmabm.models.questionnaire.files import Inputs
from llmabm.models.questionnaire.route import arm_label
from llmabm.models.questionnaire.scales import scale_in_words

MOST_GROUPS, MOST_POINTS_LISTED, MOST_QUOTED, LONGEST_TEXT = 12, 12, 10, 300
Row = dict[str, Any]
Tables = Mapping[str, pd.DataFrame]


def by_arm(outcomes: pd.DataFrame, inputs: Inputs) -> Iterator[Row]:
    for outcome, own in outcomes.groupby("outcome", sort=False):
        for (factor, level), rows in own.groupby(["factor", "level"]):
            row: Row = {"outcome": outcome}
            if len(inputs.controls) > 1:
                row["factor"] = factor
            if inputs.controls:
                row["arm"] = level or "none"
            yield row | {"n": len(rows), "mean": mean_of(rows), "SD of answers": rows["drawn"].std()}


def by_group(outcomes: pd.DataFrame, inputs: Inputs) -> Iterator[Row]:
    """Under the first factor, for each attribute that has a few values."""
    rows, attributes = outcomes[outcomes["factor"] == next(iter(inputs.controls), "")], inputs.attributes
    grouping = [name for name in attributes if 1 < attributes[name].nunique() <= MOST_GROUPS]
    for outcome, own in rows.groupby("outcome", sort=False):
        for name in grouping:
            for value, group in own.groupby(own["unit"].map(attributes[name])):
                effects = {key.level: each for key, each in effects_in(group, inputs).items()}
                for level, cell in group.groupby("level"):
                    about = {"outcome": outcome, "group": f"{name}: {value or 'blank'}"}
                    found = {"n": len(cell), "mean": mean_of(cell)}
                    if inputs.controls:
                        found = {"arm": level or "none", **found, "effect": effects.get(str(level))}
                    yield about | found


def points_of_scales(tables: Tables, design: Design) -> Iterator[Row]:
    """The share of each point, and of each answer that is off the scale. Other options are outcomes themselves."""
    for question, answers in _answers(tables, design):
        if question.is_scale and len(question.options) <= MOST_POINTS_LISTED:
            for arm, rows in answers.groupby("arm"):
                shares = "; ".join(f"{readable(each.text)} = {_share(rows, each):.0%}" for each in question.options)
                yield {
                    "question": question.id,
                    **({"arm": arm} if design.factors else {}),
                    "n": len(rows),
                    "shares": shares,
                }


def questions_asked(tables: Tables, design: Design) -> Iterator[Row]:
    counts = Counter(tables["answers"].dropna(subset="answer")["question"])
    for name, question in design.questions.items():
        text = readable(question.text)[:LONGEST_TEXT]
        kind = f"a scale, {scale_in_words(question)}" if question.is_scale else question.kind
        yield {"question": name, "answers": counts[name], "kind": kind, "text": text}


def first_open_answers(tables: Tables, design: Design) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    for question, answers in _answers(tables, design):
        if question.kind == "open":
            first = answers[["respondent", "arm", "answer"]].head(MOST_QUOTED).to_numpy()
            yield f"The first answers to {question.id}", [(f"{who} {arm}".strip(), text) for who, arm, text in first]


def _answers(tables: Tables, design: Design) -> Iterator[tuple[Question, pd.DataFrame]]:
    """Each question's usable answers, with the arm that each was given under."""
    arms = tables["respondents"].set_index("respondent")["arms"].map(arm_label)
    given = dict(list(tables["answers"].dropna(subset="answer").groupby("question")))
    for name, question in design.questions.items():
        if name in given:
            yield question, given[name].assign(arm=question.arm or given[name]["respondent"].map(arms))


def _share(answers: pd.DataFrame, option: Option) -> float:
    """By the probabilities, where an answer has them."""
    pairs = answers[["chances", "keys"]].to_numpy()
    each = [chances.get(option.key, 0) if isinstance(chances, dict) else option.key in keys for chances, keys in pairs]
    return float(sum(each) / len(each))
