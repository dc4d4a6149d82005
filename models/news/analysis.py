"""From the tables of a run or sweep to its report."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from llmabm import Findings, Plot, Results
from llmabm.intervals import as_numbers, as_text, jackknife
from llmabm.models.news import plots, scores
from llmabm.models.news.outcome import Outcome
from llmabm.models.news.params import SUBJECT
from llmabm.models.news.records import GROUPS
from llmabm.models.news.scores import CONTROL, FLAT, Family
from llmabm.results import describe

MOST_FIGURES = 6
PAPER = (
    "For comparison, Sukiennik et al. report errors of 28.9 with no intervention and 14.3 with the devil's advocate "
    "on GPT-4o, and 37.9 and 24.9 on Qwen3-14B."
)
TABLES: dict[str, tuple[str, Callable[[Family], scores.Rows]]] = {
    "errors": ("Mean absolute error, in points", scores.errors),
    "levels": ("Shares, in percent", scores.levels),
    "reversals": ("Reversals matched (a flat line has none)", scores.turns),
    "dissonance": ("What readers did with the items", scores.dissonance),
    "domains": ("Influence by domain", scores.influence),
    "groups": ("By group, as a mean over the years", scores.groups),
    "errors_on_other_polls": ("Mean absolute error on other polls", scores.errors_on_other_polls),
    "other_polls": ("Other polls", scores.other_polls),
}
Setting = tuple[dict[str, Any], Family]


def analyse(results: Results) -> Findings:
    settings = [
        (values, {part.parameters["intervention"]: Outcome(part) for _, part in whole.split(["intervention"])})
        for values, whole in results.split(name for name in results.varied if name != "intervention")
    ]
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in TABLES}
    statements, figures = [], []
    for place, (values, family) in enumerate(settings):
        label, first = describe(values), next(iter(family.values()))
        if unanswered := sorted(set().union(*(outcome.unanswered for outcome in family.values()))):
            statements.append(f"Some condition has no usable answer in {_listed(unanswered)}, so none is scored there.")
            for outcome in family.values():
                outcome.figures = outcome.figures[~outcome.figures["year"].isin(unanswered)]
        scored = first.figures["is_truth"].any()
        own = {name: list(make(family)) if scored or name != "errors" else [] for name, (_, make) in TABLES.items()}
        for name in rows:
            rows[name] += [({"setting": label} if label else {}) | row for row in own[name]]
        texts = [*_verdicts(own, first), *_rejections(family)]
        statements += [f"{label}: {text}" if label else text for text in texts]
        if place < MOST_FIGURES:
            caption = "Each condition's share, with its 95% interval over readers."
            figures.append(Plot("curves", plots.curves(family, label), caption))
            if own["domains"]:
                caption = "How the items of each domain made the subject look."
                figures.append(Plot("domains", plots.domains(own["domains"], label), caption))
    built_in = results.parameters.get("subject") == SUBJECT
    asymmetry, remarks = _asymmetry(settings)
    statements += [*remarks, *_notes(results)]
    if rows["errors"] and built_in:
        statements.append(PAPER)
    (_, main), *more = ((TABLES[name][0], as_text(own).fillna("")) for name, own in rows.items() if own)
    return Findings(
        statements,
        main,
        figures,
        {name: as_numbers(own) for name, own in (rows | {"asymmetry": asymmetry}).items()},
        _methods(results),
        dict(more),
    )


def _verdicts(rows: dict[str, list[dict[str, Any]]], first: Outcome) -> Iterator[str]:
    if strangers := sorted({row["group"] for row in rows["other_polls"] if not row["n"]}):
        yield f"No reader belongs to these groups of the polls, so they are not scored: {_listed(strangers)}."
    errors = {row["condition"]: row for row in rows["errors"]}
    if not errors:
        yield "There is no human series for the whole population in these years, so nothing is scored. See truth."
        return
    flat = errors[FLAT]["error"].value
    for name, row in itertools.takewhile(lambda each: each[0] != CONTROL, errors.items()):
        error = row["error"]
        how = {-1: "better than", 1: "worse than", 0: "not clearly different from"}[error.side_of(flat)]
        comparable = math.isfinite(error.se) and flat > 0
        text = f"With the intervention {name}, the error is {error} points"
        text += f": {how} a flat line ({flat:.2f})." if comparable else ". There is too little to test that."
        if (change := row.get("less_none")) and comparable:
            verb = {1: "raises it", -1: "lowers it", 0: "does not clearly change it"}[change.sign]
            text += f" Beside no intervention, that {verb}: {change}."
        yield text
    text = f"With no news at all, the error is {errors[CONTROL]['error']}."
    for row in rows["reversals"]:
        if (row["condition"], row["share"]) == (CONTROL, "unfavorable"):
            text += (
                f" That control's correlation with the real unfavorable share is {row['correlation']}. "
                "A high one would mean that the LLM remembers the years."
            )
    yield text


def _rejections(family: Family) -> Iterator[str]:
    """An item counts once, however many seeds met it."""
    for name in "facts", "devils_advocate":
        if name in family and (results := family[name].results).parameters.get("check_edits"):
            items = results.tables["articles"]["item"].nunique()
            faults = results.tables["rejected_edits"].drop_duplicates("item")["fault"].value_counts().to_dict()
            text = f"With the intervention {name}, the check rejected {sum(faults.values())} of {items} edits"
            why = _listed(f"{fault} ({count})" for fault, count in sorted(faults.items()))
            yield f"{text}, which nobody read: {why}." if faults else f"{text}."


def _asymmetry(settings: list[Setting]) -> tuple[list[dict[str, Any]], list[str]]:
    """Each setting's home advantage, and the difference between LLMs that share every other parameter."""
    found = [(values, gaps) for values, family in settings if (gaps := scores.home_advantage(family)) is not None]
    rows: list[dict[str, Any]] = [
        {"setting": describe(values), "home_advantage": jackknife(gaps)} for values, gaps in found
    ]
    remarks = [
        f"{row['setting'] + ': ' if row['setting'] else ''}With the names swapped, the same item's impression "
        f"changes by {row['home_advantage']}. Above 0 favours the readers' own country."
        for row in rows
    ]
    but_for_llm = defaultdict(list)
    for values, gaps in found:
        but_for_llm[repr(values | {"llm": None})].append((values, gaps))
    for alike in but_for_llm.values():
        for (one, its), (other, others) in itertools.combinations(alike, 2):
            label, difference = f"{describe(other)} less {describe(one)}", jackknife(others - its)
            rows.append({"setting": label, "home_advantage": difference})
            remarks.append(f"The home-country asymmetry, {label}, is {difference}.")
    if len(rows) == len(found):
        remarks.append(
            "No pair of LLMs was run, so there is no home-country asymmetry. "
            "It needs a sweep over llm and over intervention=none,counterfactual."
        )
    return rows, remarks


def _notes(results: Results) -> Iterator[str]:
    yield from dict.fromkeys(note for notes in results.tables["setting"]["notes"] for note in notes)
    if len(empty := results.model.query("items == 0")["year"].unique()):
        yield f"The corpus has no item in {_listed(empty)}. Readers were surveyed then, with nothing new."
    people = results.tables["people"]
    failures = {
        "readers' interests": people["interests"],
        "readings": results.tables["readings"]["response"],
        "answers": results.agents["answer"],
        "answers in the control": results.agents["control_favorable"],
    }
    if missing := [f"{own.isna().sum():,} {name}" for name, own in failures.items() if own.isna().any()]:
        yield f"These had no usable reply or edit, and count for nothing: {_listed(missing)}."
    if unknown := [name for name in GROUPS if people[name].isna().all()]:
        yield f"The population has no {' or '.join(unknown)}, so there is no breakdown by that."
    if results.parameters.get("network") or "network" in results.varied:
        yield "On a network, readers are not independent, so their figures have no intervals. Compare several seeds."


def _listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


def _methods(results: Results) -> str:
    source = results.tables["setting"]["source"].iloc[0]
    built_in = "corpus" not in results.varied and results.parameters.get("corpus") is None
    return (
        "The study follows Sukiennik et al. (arXiv 2508.08837). "
        + (f"The readers are respondents from {source}. " if source else "")
        + ("The news is llmabm's model-written chronology of real events. " if built_in else "")
        + "Shares are weighted means of each reader's chances. Intervals are 95%, by the jackknife over readers, "
        "and leave out the choice of items."
    )
