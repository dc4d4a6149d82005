"""A questionnaire's report: the effects of its arms, and each question by arm and by group."""

import itertools

import pandas as pd

from llmabm import Findings, Plot, Results
from llmabm.analysis import by_setting
from llmabm.effects import corrected, forest_plot
from llmabm.models.questionnaire import breakdowns
from llmabm.models.questionnaire.comparison import beside_people
from llmabm.models.questionnaire.estimates import (
    NEGLIGIBLE,
    contrast_label,
    effects_in,
    in_order,
    is_negligible,
    to_draw,
)
from llmabm.models.questionnaire.files import Inputs, read_inputs
from llmabm.models.questionnaire.remarks import remarks
from llmabm.models.questionnaire.responses import responses, stacked

MOST_NAMED, MOST_GROUP_ROWS = 12, 600
CAPTION = "Each arm's mean less the control's. A filled dot has a p-value under 0.05. The table has every effect."
NO_EFFECT = (
    "No closed question was answered in two arms, so there is no effect. If two questions are versions of one, list "
    "them in the parameter `same`."
)
NOT_PEOPLE = (
    "These respondents are an LLM, and not people. The results say how this LLM answers these words, which may "
    "differ from people's answers in size and in direction."
)
INTERVALS = (
    "n counts the respondents in the first arm of each contrast, less any who skipped or answered off the scale. "
    "An interval covers the differences between these respondents. It narrows as you add more of them, and says "
    "nothing of the LLM's own errors. `llmabm robustness` shows whether an effect survives other prompts."
)
METHODS = (
    "LLM respondents went through the questionnaire, each remembering their earlier answers. An outcome is a "
    "respondent's expected answer, where the LLM gave probabilities, and otherwise the answer that was drawn. An arm "
    "is one version of the questionnaire. An effect is an arm's mean less the control's, with respondents as the units "
    "and a 95% interval. Holm's correction counts every effect in the table."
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
    scope = ["responses.csv has every run. The rest of this report is of each setting's first run."] * (
        len(results.runs) > len(settings)
    )
    opening = Findings([NOT_PEOPLE, *scope], methods=METHODS, data={"responses": stacked(tables)})
    return opening + by_setting(settings, lambda part: _report(next(part.by_run())))


def _inputs(run: Results) -> Inputs:
    return read_inputs(run.parameters, run.loaded, "")


def _report(run: Results) -> Findings:
    inputs, tables = _inputs(run), run.tables
    design, outcomes = inputs.design, in_order(tables["outcomes"], inputs)
    found = _effects(outcomes, inputs) + Findings(list(remarks(inputs, tables)))
    if len(people := tables["human_outcomes"]):
        found += beside_people(outcomes, people, inputs, is_matched=bool(run.parameters["human_id"]))
    title = "" if found.table is None else "Each outcome by arm"  # With no effects, this is the main table.
    found += Findings.of_rows("means", breakdowns.by_arm(outcomes, inputs), title)
    found += Findings.of_rows("options", breakdowns.points_of_scales(tables, design), "Each scale's answers")
    groups = list(itertools.islice(breakdowns.by_group(outcomes, inputs), MOST_GROUP_ROWS + 1))
    title = "Each outcome by group" if len(groups) <= MOST_GROUP_ROWS else "The first outcomes by group"
    found += Findings.of_rows("groups", groups[:MOST_GROUP_ROWS], title)
    found += Findings.of_rows("questions", breakdowns.questions_asked(tables, design), "The questions")
    return found + Findings(transcripts=dict(breakdowns.first_open_answers(tables, design)))


def _effects(outcomes: pd.DataFrame, inputs: Inputs) -> Findings:
    if not (effects := effects_in(outcomes, inputs)):
        return Findings([NO_EFFECT] if inputs.controls else [])
    rows = []
    for key, each in zip(effects, corrected(list(effects.values())), strict=True):
        about = {"outcome": key.outcome, "contrast": contrast_label(key), "n": each.n}
        rows.append(about | {"effect": each, "p": each.p, "corrected p": each.p_corrected, "test": each.method})
    plots = [
        Plot(
            f"effects {question}", forest_plot({question: {label: effects[key] for label, key in own.items()}}), CAPTION
        )
        for question, own in to_draw(effects).items()
    ]
    tiny = [key for key, each in effects.items() if each.sign and is_negligible(key, each, inputs)]
    named = "; ".join(f"{key.outcome} ({contrast_label(key)})" for key in tiny[:MOST_NAMED]) + ", and more" * (
        len(tiny) > MOST_NAMED
    )
    caution = [
        f"Whatever their p-values, these effects are negligible, at under {NEGLIGIBLE:.0%} of the outcome's range: "
        f"{named}."
    ]
    return Findings.of_rows("effects", rows) + Findings([*(caution if tiny else []), INTERVALS], plots=plots)
