"""From a survey's tables to the fidelity report, and to the differences between its runs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from llmabm import Findings, Results, fidelity
from llmabm.analysis import by_setting
from llmabm.fidelity import Item
from llmabm.intervals import Estimate

PAPER = (
    "For comparison, Bisbee et al. found ChatGPT's means close and its variance too low. 48% of its coefficients "
    "differed, 32% of those flipped sign, and it overstated polarisation by 0.5 to 1 SD."
)
Tables = Mapping[str, pd.DataFrame]


def analyse(results: Results) -> Findings:
    """Each setting's first run gets the fidelity report. Every later run gets its drift from the first of all."""
    first, *later = results.by_run()
    source, notes = first.tables["sample"][["source", "notes"]].iloc[0]
    missing = results.runs["missing"].sum()
    lost = [f"{missing:,} draws had no usable answer, and are left out."] if missing else []
    labels: list[Any] = results.runs[[*results.varied, "seed"]].to_dict("records")[1:]
    drift = by_setting(
        zip(labels, later, strict=True),
        lambda run: Findings.of_rows("drift", drifts(first.tables, run.tables), "Drift from the first run"),
    )
    scope = (
        ["The table of drift has every run. The rest of this report is of each setting's first run."] if later else []
    )
    opening = Findings([*scope, *lost, *notes, PAPER], methods=f"The respondents are from {source}." if source else "")
    return opening + drift + by_setting(results.split(results.varied), lambda part: report(next(part.by_run())))


def estimates(results: Results) -> dict[str, Estimate]:
    """Those of the first run. All runs ask the same respondents, so more runs are not more evidence."""
    tables = next(results.of_one_setting().by_run()).tables
    return fidelity.estimates(list(items(tables)), _covariates(tables).get(tables["sample"]["groups"].iloc[0]))


def report(run: Results) -> Findings:
    tables, groups = run.tables, run.tables["sample"]["groups"].iloc[0]
    return fidelity.assess(list(items(tables)), _covariates(tables), groups, unasked=run.parameters["unasked"])


def drifts(first: Tables, second: Tables) -> list[dict[str, Any]]:
    """For each question that two runs share, over the respondents that they share."""
    people = [tables["respondents"].set_index("respondent")["covariates"] for tables in (first, second)]
    if any(own != people[1].get(respondent, own) for respondent, own in people[0].items()):
        return []  # The same number is another person there.
    later = {item.name: item for item in items(second)}
    found = {item.name: fidelity.drift(item, later[item.name]) for item in items(first) if item.name in later}
    return [{"question": name} | row for name, row in found.items() if row["n"]]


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


def _covariates(tables: Tables) -> pd.DataFrame:
    return pd.DataFrame(list(tables["respondents"]["covariates"]), index=tables["respondents"]["respondent"])
