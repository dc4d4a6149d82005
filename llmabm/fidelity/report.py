"""The fidelity report: every measure of every question, ending in a verdict for each use."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from llmabm.analysis import Findings, Plot, Verdict, verdict_of, verdict_of_all
from llmabm.fidelity import measures, plots
from llmabm.fidelity.measures import Item, Row
from llmabm.fidelity.regression import MOST_LEVELS, coefficients
from llmabm.fidelity.remedy import FEWEST_PEOPLE, prediction_powered
from llmabm.intervals import Estimate, as_numbers, as_text

FEWEST_FOR_A_VERDICT, MOST_PANELS, ASKED_IN_A_REHEARSAL = 20, 24, 0.25
BIAS, SD_RATIO, COEFFICIENT = 0.2, (0.8, 1.25), 0.1
USES = {
    "means": f"the mean is within {BIAS} human SDs",
    "spread": f"the SD is {SD_RATIO[0]} to {SD_RATIO[1]} times the human one",
    "relationships": f"every standardised coefficient is within {COEFFICIENT}",
}
METHODS = (
    "Synthetic answers are set beside the same respondents' own, after Bisbee et al. (2024). Estimates are weighted. "
    "Intervals are 95%, by the jackknife over respondents, or HC3 for coefficients; they ignore clusters and strata."
)


def assess(
    items: Sequence[Item], covariates: pd.DataFrame, groups: str | None = None, *, unasked: bool = False
) -> Findings:
    """Report how well synthetic answers stand in for people's, with a verdict for each use.

    Args:
        items: The questions. One with fewer than two pairs of answers is not measured, and counts as "cannot tell".
        covariates: A row a respondent, indexed like each item's table. All columns go in the regressions, and those
            of text also give subgroups.
        groups: The column of ``covariates`` for polarisation. With None, or no such column, it is not measured.
        unasked: Those with no human answer are taken as not asked, and the remedy is for real. Otherwise it is
            rehearsed, by hiding three quarters of the human answers.

    Returns:
        Statements, tables and figures. Its ``values`` hold rows under ``questions``, ``subgroups``, ``polarisation``,
        ``coefficients``, ``remedy`` and ``verdicts``. ``values["verdict"]`` is "holds", "fails" or "cannot tell" for
        each of ``means``, ``spread`` and ``relationships``.
    """
    empty = [item.name for item in items if len(item.pairs) < 2]
    items = [item for item in items if item.name not in empty]
    worded = {str(name): column for name, column in covariates.items() if not pd.api.types.is_numeric_dtype(column)}
    tables: dict[str, list[Row]] = {
        "questions": [{"question": item.name} | measures.moments(item) | measures.distance(item) for item in items],
        "subgroups": [
            {"question": item.name, "attribute": name} | row
            for item in items
            for name, column in worded.items()
            if column.nunique() <= MOST_LEVELS
            for row in measures.subgroups(item, column)
        ],
        "polarisation": [
            {"question": item.name} | row
            for item in items
            if groups in covariates and (row := measures.polarisation(item, covariates[str(groups)]))
        ],
        "coefficients": [{"question": item.name} | row for item in items for row in coefficients(item, covariates)],
        "remedy": [{"question": item.name} | row for item in items for row in _remedy(item, unasked)],
    }
    tables["verdicts"] = [
        _verdict(item, row, tables["coefficients"]) for item, row in zip(items, tables["questions"], strict=True)
    ]
    unmeasured = [Verdict.CANNOT_TELL] * len(empty)
    uses = {use: [row[use] for row in tables["verdicts"] if row[use]] + unmeasured for use in USES}

    statements = [f"Too few have both answers to say anything of {', '.join(empty)}."] if empty else []
    statements += [*_in_words(tables, unasked), *(_use_in_words(use, own) for use, own in uses.items() if own)]
    figures = []
    if items:
        caption = "Weighted answers, with one draw for each synthetic respondent."
        figures.append(Plot("distributions", plots.distributions(items[:MOST_PANELS]), caption))
    if tables["coefficients"]:
        caption = "Each term of each question's regression, in human SDs for one SD of the term."
        figures.append(Plot("coefficients", plots.coefficients(tables["coefficients"]), caption))
    first = ["question", "n", "human_mean", "synthetic_mean", "bias", "human_sd", "synthetic_sd", "sd_ratio"]
    questions = as_text(tables["questions"]).reindex(
        columns=[*first, "bias_in_sds", "mean_error", "distance", "by_chance"]
    )
    titles = {
        "subgroups": "Subgroups",
        "polarisation": "Polarisation, and the n that each source says would find the gap with 99% power",
        "coefficients": "Regression coefficients",
        "remedy": "The remedy: people and synthetic answers combined",
        "verdicts": "Verdict",
    }
    return Findings(
        statements,
        questions[first],
        figures,
        {name: as_numbers(rows) for name, rows in tables.items()}
        | {"verdict": {use: verdict_of_all(own) for use, own in uses.items()}},
        METHODS,
        {"Error, and distance between the distributions": questions.drop(columns=first[1:])}
        | {title: as_text(tables[name]) for name, title in titles.items()},
    )


def estimates(items: Sequence[Item], groups: "pd.Series[Any] | None" = None) -> dict[str, Estimate]:
    """The numbers that a claim can be about, for a model's ``estimates``. Their units are respondents.

    Args:
        items: The questions. One with fewer than two pairs of answers has none.
        groups: Each respondent's group, indexed like each item's table. With None, polarisation is not measured.

    Returns:
        For each question, "NAME: bias_in_sds" and "NAME: sd_ratio", and with two groups "NAME: overstated_in_sds".
    """
    found: dict[str, Estimate] = {}
    for item in (item for item in items if len(item.pairs) >= 2):
        gap = None if groups is None else measures.polarisation(item, groups)
        row = measures.moments(item) | (gap or {})
        names = [name for name in ("bias_in_sds", "sd_ratio", "overstated_in_sds") if name in row]
        found |= {f"{item.name}: {name}": row[name] for name in names}
    return found


def _verdict(item: Item, row: Row, all_coefficients: list[Row]) -> Row:
    """A share's spread follows from its mean, so it has no verdict of its own."""
    own, (least, most) = [each for each in all_coefficients if each["question"] == item.name], SD_RATIO
    found = {
        "means": verdict_of(row["bias_in_sds"], "same", BIAS),
        "spread": verdict_of(row["sd_ratio"], "same", (most - least) / 2, than=(most + least) / 2),
        "relationships": verdict_of_all(_verdict_on_term(each, len(all_coefficients)) for each in own),
    }
    if item.is_averaged:
        found["spread"] = Verdict.CANNOT_TELL
    if row["n"] < FEWEST_FOR_A_VERDICT:
        found = dict.fromkeys(found, Verdict.CANNOT_TELL)
    return {"question": item.name} | found | ({"spread": None} if item.is_share else {})


def _verdict_on_term(row: Row, tests: int) -> Verdict:
    """There are many coefficients, so one fails only if it differs after Bonferroni's correction for all ``tests``."""
    if row["p"] * tests < 0.05 and abs(row["difference"].value) > COEFFICIENT:
        return Verdict.FAILS
    return Verdict.HOLDS if verdict_of(row["difference"], "same", COEFFICIENT) == "holds" else Verdict.CANNOT_TELL


def _use_in_words(use: str, verdicts: Sequence[Verdict]) -> str:
    counts = ", ".join(f"{verdict} {verdicts.count(verdict)}" for verdict in Verdict)
    return f"Fit to use for {use}: {verdict_of_all(verdicts)}. The test is that {USES[use]}. By question: {counts}."


def _remedy(item: Item, unasked: bool) -> Iterator[Row]:
    table = item.table.dropna(subset="predicted") if unasked else item.pairs
    human = table["human"].to_numpy(float, copy=True)
    if not unasked:
        human[np.random.default_rng(0).permutation(len(human))[math.ceil(ASKED_IN_A_REHEARSAL * len(human)) :]] = np.nan
    if np.isfinite(human).sum() >= FEWEST_PEOPLE and np.isnan(human).sum() >= 2 and np.nanstd(human) > 0:
        found = prediction_powered(human, table["predicted"], table["weight"])
        yield {"synthetic_only": int(np.isnan(human).sum())} | found._asdict()


def _in_words(tables: dict[str, list[Row]], unasked: bool) -> Iterator[str]:
    if gaps := [row["overstated_in_sds"] for row in tables["polarisation"]]:
        over, under = (sum(gap.sign == sign for gap in gaps) for sign in (1, -1))
        yield f"The gap between groups is overstated in {over} of {len(gaps)} questions, and understated in {under}."
        if reversed_ := sum(row["synthetic_gap"].sign < 0 for row in tables["polarisation"]):
            yield f"In {reversed_}, the synthetic gap runs the other way."
    elif tables["questions"]:
        yield f"Polarisation was not measured: it needs two groups of {measures.SMALLEST_GROUP} or more."
    if rows := tables["coefficients"]:
        differ, flip = (sum(row[name] for row in rows) for name in ("differs", "flips"))
        yield f"Of {len(rows)} coefficients, {differ} differ at 5%, and {flip} of those flip sign."
    elif tables["questions"]:
        yield "No regression was fitted: it needs covariates, and five respondents for each term."
    if rows := tables["remedy"]:
        gains = [row["effective_n"] / row["people"] for row in rows]
        how = "the people who were asked" if unasked else "a random quarter of the people"
        worth = f"{min(gains):.2f} to {max(gains):.2f}" if len(gains) > 1 else f"{gains[0]:.2f}"
        verdict = " That is no real gain." if max(gains) < 1.05 else ""
        yield f"Combined with the synthetic answers, {how} are worth {worth} times their number.{verdict}"
    elif unasked:
        yield (
            f"People's and synthetic answers were not combined. That needs {FEWEST_PEOPLE} people who were asked and "
            "whose answers differ, and some who were not asked."
        )
