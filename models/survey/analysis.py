"""From a survey's tables to the fidelity report, and to the differences between its runs."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from llmabm import Findings, Results
from llmabm.fidelity import Item, assess, drift
from llmabm.intervals import as_numbers, as_text
from llmabm.results import describe

PAPER = (
    "For comparison, Bisbee et al. found ChatGPT's means close and its variance too low. 48% of its coefficients "
    "differed, 32% of those flipped sign, and it overstated polarisation by 0.5 to 1 SD."
)
Tables = Mapping[str, pd.DataFrame]


def analyse(results: Results) -> Findings:
    """The whole report is of the first run. Any others get their verdicts, and their drift from the first."""
    labels = results.runs[[*results.varied, *(["seed"] if results.runs["seed"].nunique() > 1 else [])]]
    runs: list[tuple[str, Tables, Findings]] = []
    for run, values in zip(results.by_run(), labels.to_dict("records") or [{}], strict=True):
        settings: dict[Any, Any] = results.parameters | values
        own = report(run.tables, settings["unasked"])
        kept = dataclasses.replace(own, plots=[]) if runs else own
        runs.append((describe({str(k): v for k, v in values.items()}), run.tables, kept))
    (label, first, findings), *others = runs

    notes = [*first["sample"]["notes"].iloc[0], PAPER]
    if missing := results.runs["missing"].sum():
        notes.insert(0, f"{missing:,} draws had no usable answer, and are left out.")
    more, numbers = {}, {}
    if others:
        notes.insert(0, f"The tables of settings and of drift have every run. All else is of the first ({label}).")
        rows = {
            "settings": [row for name, _, own in runs for row in _brief(name, own)],
            "drift": [{"setting": name} | row for name, tables, _ in others for row in drifts(first, tables)],
        }
        more = {"Every setting": as_text(rows["settings"]), "Drift from the first setting": as_text(rows["drift"])}
        numbers = {name: as_numbers(own) for name, own in rows.items()}
    source = first["sample"]["source"].iloc[0]
    return dataclasses.replace(
        findings,
        statements=notes + findings.statements,
        values=findings.values | numbers,
        methods=f"The respondents are from {source}. {findings.methods}" if source else findings.methods,
        more_tables=more | findings.more_tables,
    )


def means(tables: Tables) -> dict[str, float]:
    found = {}
    for item in items(tables):
        if len(item.pairs) and not item.is_share:
            found[f"human_{item.name}"], found[f"synthetic_{item.name}"] = item.means
    return found


def drifts(first: Tables, second: Tables) -> list[dict[str, Any]]:
    """For each question that two runs share, over the respondents that they share."""
    people = [tables["respondents"].set_index("respondent")["covariates"] for tables in (first, second)]
    if any(own != people[1].get(respondent, own) for respondent, own in people[0].items()):
        return []  # The same number is another person there.
    later = {item.name: item for item in items(second)}
    rows = [{"question": item.name} | drift(item, later[item.name]) for item in items(first) if item.name in later]
    return [row for row in rows if row["n"]]


def items(tables: Tables) -> Iterator[Item]:
    """A categorical question gives an item for each option, or for the second of two."""
    weights = tables["respondents"].set_index("respondent")["weight"]
    by_question = dict(list(tables["answers"].set_index("respondent").groupby("question")))
    for name, low, high, categories in tables["questions"][["question", "low", "high", "categories"]].to_numpy():
        answers, scale = by_question[name], np.arange(low, high + 1)
        chances = np.array([own if isinstance(own, list) else [np.nan] * len(scale) for own in answers["chances"]])
        drawn = [draws[0] if draws else np.nan for draws in answers["draws"]]
        table = pd.DataFrame({"human": answers["human"], "synthetic": drawn}, dtype=float).assign(weight=weights)
        if not isinstance(categories, list):
            yield Item(name, table.assign(predicted=chances @ scale), low, high)
            continue
        for place, option in list(enumerate(categories))[len(categories) == 2 :]:
            chose = {
                each: (table[each] == low + place).astype(float).where(table[each].notna())
                for each in ("human", "synthetic")
            }
            yield Item(f"{name}: {option}", table.assign(**chose, predicted=chances[:, place]), 0, 1, is_share=True)


def report(tables: Tables, unasked: bool) -> Findings:
    people = tables["respondents"]
    covariates = pd.DataFrame(list(people["covariates"]), index=people["respondent"])
    return assess(list(items(tables)), covariates, tables["sample"]["groups"].iloc[0], unasked=unasked)


def _brief(setting: str, findings: Findings) -> Iterator[dict[str, Any]]:
    for row, verdict in zip(findings.values["questions"], findings.values["verdicts"], strict=True):
        measured = {name: row[name]["value"] for name in ("bias", "sd_ratio", "mean_error")}
        yield {"setting": setting, "question": row["question"]} | measured | verdict
