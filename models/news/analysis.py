"""From the tables of a run or sweep to its report."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from llmabm import Findings, InputError, Plot, Results
from llmabm.analysis import by_setting
from llmabm.intervals import Estimate, jackknife
from llmabm.models.news import plots, scores
from llmabm.models.news.outcome import Outcome
from llmabm.models.news.records import GROUPS
from llmabm.models.news.scores import CONTROL, FLAT, Family
from llmabm.results import describe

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
    settings = list(_settings(results))
    notes = Findings(list(_notes(results)), methods=_methods(results))
    return by_setting(settings, _findings) + _asymmetry(settings) + notes


def estimates(results: Results) -> dict[str, Estimate]:
    """For claims. Errors and shares are in points, and each name but the last begins with an intervention."""
    (_, family), *others = _settings(results)
    if others:
        raise InputError("More than the intervention is varied. Name one value of each other setting under `where`.")
    found, errors = {}, {row["condition"]: row for row in scores.errors(family)}
    for name, outcome in family.items() if errors else ():
        flat, (error, se, low, high) = errors[FLAT]["error"].value, (own := errors[name]["error"])
        found[f"{name}: error less flat"] = Estimate(error - flat, se, low - flat, high - flat, own.n, own.detectable)
        found[f"{name}: unfavorable less real"] = jackknife(outcome.gaps(("unfavorable",)).mean(axis=1))
        if change := errors[name].get("less_none"):
            found[f"{name}: error less none"] = change
    advantage = scores.home_advantage(family)
    return found | ({} if advantage is None else {"home advantage": jackknife(advantage)})


def _settings(results: Results) -> Iterator[Setting]:
    """A year in which some condition has no usable answer is scored in none."""
    for values, whole in results.split(name for name in results.varied if name != "intervention"):
        family = {part.parameters["intervention"]: Outcome(part) for _, part in whole.split(["intervention"])}
        unanswered = _unanswered(family)
        for outcome in family.values():
            outcome.figures = outcome.figures[~outcome.figures["year"].isin(unanswered)]
        yield values, family


def _unanswered(family: Family) -> list[int]:
    shares = (own.curve(name).iloc[0] for own in family.values() for name in ("favorable", "control_favorable"))
    return sorted({year for by_year in shares for year in by_year.index[by_year.isna()]})


def _findings(family: Family) -> Findings:
    rows = {name: list(make(family)) for name, (_, make) in TABLES.items()}
    figures = [Plot("curves", plots.curves(family), "Each condition's share, with its 95% interval over readers.")]
    if domains := rows["domains"]:
        figures.append(Plot("domains", plots.domains(domains), "How the items of each domain made the subject look."))
    found = Findings([*_remarks(rows, family), *_rejections(family)], plots=figures)
    main = next(name for name, own in rows.items() if own)
    for name, (title, _) in TABLES.items():
        found += Findings.of_rows(name, rows[name], "" if name == main else title)
    return found


def _remarks(rows: dict[str, list[dict[str, Any]]], family: Family) -> Iterator[str]:
    if unanswered := _unanswered(family):
        yield f"Some condition has no usable answer in {_listed(unanswered)}, so none is scored there."
    if strangers := sorted({row["group"] for row in rows["other_polls"] if not row["n"]}):
        yield f"No reader belongs to these groups of the polls, so they are not scored: {_listed(strangers)}."
    if rows["errors"]:
        yield (
            "An error is the mean absolute difference from the real shares, in points. Compare it with the error of "
            "a flat line, which predicts no change."
        )
    else:
        yield (
            "There is no human series for the whole population in these years, so nothing is scored. The parameter "
            "`truth` gives one."
        )
    for row in rows["reversals"]:
        if (row["condition"], row["share"]) == (CONTROL, "unfavorable"):
            yield (
                f"With no news at all, the correlation with the real unfavorable share is {row['correlation']}. "
                "A high one would mean that the LLM remembers the years."
            )


def _rejections(family: Family) -> Iterator[str]:
    """An item counts once, however many seeds met it."""
    for name in "facts", "devils_advocate":
        if name in family and (results := family[name].results).parameters.get("check_edits"):
            items = results.tables["articles"]["item"].nunique()
            faults = results.tables["rejected_edits"].drop_duplicates("item")["fault"].value_counts().to_dict()
            text = f"With the intervention {name}, the check rejected {sum(faults.values())} of {items} edits"
            why = _listed(f"{fault} ({count})" for fault, count in sorted(faults.items()))
            yield f"{text}, which nobody read: {why}." if faults else f"{text}."


def _asymmetry(settings: list[Setting]) -> Findings:
    """Each setting's home advantage, and the difference between LLMs that share every other parameter."""
    found = [(values, gaps) for values, family in settings if (gaps := scores.home_advantage(family)) is not None]
    pairs = [
        (f"{describe(other)} less {describe(one)}", others - its)
        for (one, its), (other, others) in itertools.combinations(found, 2)
        if one | {"llm": None} == other | {"llm": None}
    ]
    named = [*((describe(values), gaps) for values, gaps in found), *pairs]
    rows = [{"setting": label, "home_advantage": jackknife(gaps)} for label, gaps in named]
    title = "Home advantage: the same item's impression with the names swapped, less without"
    unpaired = (
        "No pair of LLMs was run, so there is no home-country asymmetry. "
        "It needs a sweep over llm and over intervention=none,counterfactual."
    )
    return Findings([] if pairs else [unpaired]) + Findings.of_rows("asymmetry", rows, title)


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
        + ("The news is llmabm's LLM-written chronology of real events. " if built_in else "")
        + "Shares are weighted means of each reader's chances. Intervals are 95%, by the jackknife over readers, "
        "and leave out the choice of items."
    )
