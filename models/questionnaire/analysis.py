"""A questionnaire's report: the effects of its arms, and each question by arm and by group."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from llmabm import Findings, Plot, Results
from llmabm.analysis import by_setting
from llmabm.effects import corrected, forest_plot
from llmabm.models.questionnaire.comparison import beside_people
from llmabm.models.questionnaire.design import Branch, Design, End, Question, every_rule, every_step, readable
from llmabm.models.questionnaire.estimates import contrast_label, effects_in, in_order, mean_of
from llmabm.models.questionnaire.files import Inputs, read_inputs
from llmabm.models.questionnaire.responses import responses, stacked

MOST_DRAWN, MOST_GROUPS, MOST_OPTIONS_LISTED, MOST_QUOTED, MOST_GROUP_ROWS = 24, 12, 12, 10, 600
NOT_PEOPLE = (
    "These respondents are an LLM, and not people. The results say how this LLM answers these words, which may "
    "differ from people's answers in size and in direction."
)
INTERVALS = (
    "An interval covers the differences between these respondents. It narrows as you add more of them, and says "
    "nothing of the LLM's own errors. `llmabm robustness` shows whether an effect survives other prompts."
)
METHODS = (
    "LLM respondents went through the questionnaire, each remembering their earlier answers. An outcome is what a "
    "respondent's probabilities expect, where the LLM gave them, and otherwise the answer that was drawn. An effect is "
    "an arm's mean less the control's, with respondents as the units and an interval of 95%. Holm's correction counts "
    "every effect in the table."
)


def analyse(results: Results) -> Findings:
    """Each setting's first run is reported. All of its runs have the same people, so more are not more evidence."""
    tables, varied = [], list(results.varied)
    for run in results.by_run():
        (_, run), *_ = run.split(varied)
        table = responses(_inputs(run), run.tables)
        for place, name in enumerate(["run", *varied, "seed"] if len(results.runs) > 1 else []):
            table.insert(place, name if name not in table else f"{name}_setting", run.runs[name].iloc[0])
        tables.append(table)
    settings = list(results.split(varied))
    scope = ["responses.csv has every run. All else is of each setting's first."] * (len(results.runs) > len(settings))
    opening = Findings([NOT_PEOPLE, *scope], methods=METHODS, data={"responses": stacked(tables)})
    return opening + by_setting(settings, lambda part: _report(next(part.by_run())))


def _inputs(run: Results) -> Inputs:
    return read_inputs(run.parameters, run.loaded, "")


def _report(run: Results) -> Findings:
    inputs = _inputs(run)
    tables = run.tables | {"outcomes": in_order(run.tables["outcomes"], inputs)}
    found = _effects(tables["outcomes"], inputs) + Findings(list(_remarks(inputs, tables)))
    if len(tables["human_outcomes"]):
        found += beside_people(tables["outcomes"], tables["human_outcomes"], inputs, bool(run.parameters["human_id"]))
    found += Findings.of_rows(
        "means", _means(tables["outcomes"], inputs), "Each outcome by arm" * (found.table is not None)
    )
    found += Findings.of_rows("options", _options(tables, inputs.design), "Each scale's answers by arm")
    found += Findings.of_rows(
        "groups", list(_by_group(tables["outcomes"], inputs))[:MOST_GROUP_ROWS], "Each outcome by group"
    )
    found += Findings.of_rows("questions", _questions(tables["answers"], inputs.design), "The questions")
    return found + Findings(transcripts=dict(_open_answers(tables, inputs.design)))


def _effects(outcomes: pd.DataFrame, inputs: Inputs) -> Findings:
    effects = effects_in(outcomes, inputs)
    if not effects:
        unmatched = (
            "No closed question was answered in two arms, so there is no effect. If two are one, say so in `same`."
        )
        return Findings([unmatched] * bool(inputs.controls))
    fixed = dict(zip(effects, corrected(list(effects.values())), strict=True))
    rows = [
        {"outcome": key.outcome, "contrast": contrast_label(key), "n": each.n, "effect": each, "p": each.p}
        | {"corrected p": each.p_corrected}
        for key, each in fixed.items()
    ]
    drawn = {
        f"{row['outcome']}: {row['contrast']}": each
        for row, each in zip(rows[:MOST_DRAWN], fixed.values(), strict=False)
    }
    caption = "Each arm's mean less the control's, in a scale's points or as a share. A filled dot has p under 0.05."
    plot = Plot(
        "effects", forest_plot({"each outcome": drawn}), caption + " The table has more." * (len(rows) > len(drawn))
    )
    return Findings.of_rows("effects", rows) + Findings([INTERVALS], plots=[plot])


def _remarks(inputs: Inputs, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    answers, people = tables["answers"], inputs.people
    if not people[0].attributes and len({person.persona for person in people}) == 1:
        yield f"All {len(people):,} respondents have the same persona. Set `population` to give them attributes."
    elif (distinct := len({person.persona for person in people})) < len(people):
        yield f"The {len(people):,} respondents have {distinct:,} different personas."
    if lost := Counter(answers["question"][answers["answer"].isna()]):
        named = ", ".join(f"{count:,} of {name}" for name, count in lost.most_common(10))
        yield f"{lost.total():,} answers were not usable, and are blank: {named}."
    if broke_off := tables["respondents"]["broke_off"].sum():
        yield f"{broke_off:,} respondents stopped early, because their next question depended on such an answer."
    if never := [name for name in inputs.design.questions if name not in set(answers["question"])]:
        yield f"Nobody was asked {', '.join(never)}. Check the conditions for showing each."
    if inputs.controls and (chosen := list(dict.fromkeys(_chosen_by_answers(inputs.design)))):
        yield (
            f"Earlier answers decide who is asked {', '.join(chosen)}. If the arm changes those answers, then the arms "
            "are no longer alike there, and a difference between them is not an effect alone."
        )
    yield from tables["notes"]["note"]


def _chosen_by_answers(design: Design) -> Iterator[str]:
    for step in every_step(design.steps):
        if isinstance(step, Branch) and any(test.source == "answer" for test in every_rule(step.condition)):
            for each in every_step(step.steps):
                if isinstance(each, End):
                    yield "the questions after an early end"
                elif isinstance(each, Question) and each.kind not in ("info", "open"):
                    yield each.measure


def _means(outcomes: pd.DataFrame, inputs: Inputs) -> Iterator[dict[str, Any]]:
    for outcome, own in outcomes.groupby("outcome", sort=False):
        for (factor, level), rows in own.groupby(["factor", "level"]):
            arm = (
                {"arm": f"{factor}={level}" if level and len(inputs.controls) > 1 else level or "none"}
                if factor
                else {}
            )
            yield {
                "outcome": outcome,
                **arm,
                "n": len(rows),
                "mean": mean_of(rows),
                "SD of answers": rows["drawn"].std(),
            }


def _options(tables: Mapping[str, pd.DataFrame], design: Design) -> Iterator[dict[str, Any]]:
    """The share of each point and of each answer that is off the scale. Other options are outcomes themselves."""
    arms = {who: " / ".join(own.values()) for who, own in tables["respondents"][["respondent", "arms"]].to_numpy()}
    answers = tables["answers"].dropna(subset="answer")
    for name, own in answers.groupby("question", sort=False):
        question = design.questions[str(name)]
        if not question.is_scale or len(question.options) > MOST_OPTIONS_LISTED:
            continue
        for arm, rows in own.groupby(own["respondent"].map(lambda who, asked=question: asked.arm or arms[who])):
            chances = [
                each if isinstance(each, dict) else {keys[0]: 1} for each, keys in rows[["chances", "keys"]].to_numpy()
            ]
            shares = (
                f"{readable(option.text)} = {sum(each.get(option.key, 0) for each in chances) / len(rows):.0%}"
                for option in question.options
            )
            yield {
                "question": name,
                **({"arm": arm} if design.factors else {}),
                "n": len(rows),
                "shares": "; ".join(shares),
            }


def _by_group(outcomes: pd.DataFrame, inputs: Inputs) -> Iterator[dict[str, Any]]:
    """Under the first factor, for each attribute with a few values."""
    rows = outcomes[outcomes["factor"] == next(iter(inputs.controls), "")]
    attributes = pd.DataFrame([each.attributes for each in inputs.people], [each.id for each in inputs.people])
    grouping = [name for name in attributes if 1 < attributes[name].nunique() <= MOST_GROUPS]
    for outcome, own in rows.groupby("outcome", sort=False):
        for name in grouping:
            for value, group in own.groupby(own["unit"].map(attributes[name])):
                effects = {key.level: each for key, each in effects_in(group, inputs).items()}
                for level, cell in group.groupby("level"):
                    row = {"outcome": outcome, "group": f"{name}: {value or 'blank'}", "arm": level or "none"}
                    row |= {"n": len(cell), "mean": mean_of(cell), "effect": effects.get(str(level))}
                    yield {key: each for key, each in row.items() if inputs.controls or key not in ("arm", "effect")}


def _questions(answers: pd.DataFrame, design: Design) -> Iterator[dict[str, Any]]:
    counts = Counter(answers["question"][answers["answer"].notna()])
    for name, question in design.questions.items():
        text = readable(question.text)[:300]
        yield {"question": name, "answers": counts[name], "kind": _kind(question), "text": text}


def _kind(question: Question) -> str:
    if not question.is_scale:
        return question.kind
    first, *_, last = [
        f"{each.value:g}" + f" for {words}" * bool(words)
        for each in question.options
        if each.value is not None
        for words in [readable(each.label if each.reply == f"{each.value:g}" else each.text)]
    ]
    return f"a scale, from {first} to {last}"


def _open_answers(tables: Mapping[str, pd.DataFrame], design: Design) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    arms = {who: " / ".join(own.values()) for who, own in tables["respondents"][["respondent", "arms"]].to_numpy()}
    for name, own in tables["answers"].dropna(subset="answer").groupby("question", sort=False):
        if design.questions[str(name)].kind == "open":
            lines = own[["respondent", "answer"]].head(MOST_QUOTED).to_numpy()
            yield (
                f"The first answers to {name}",
                [(", ".join(filter(None, [who, arms[who]])), text) for who, text in lines],
            )
