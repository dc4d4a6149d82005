"""The fidelity report for synthetic answers made anywhere."""

import dataclasses
import math
import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from llmabm.analysis import Findings
from llmabm.errors import InputError
from llmabm.fidelity.measures import Item
from llmabm.fidelity.report import assess
from llmabm.respondents.codes import Declared, answered, categories, in_range, is_two_letter_codes, tally, weights
from llmabm.tables import column_name, from_frame, read_table


def compare(
    data: pd.DataFrame | str | Path,
    human: str,
    synthetic: str | Sequence[str],
    bounds: tuple[float, float],
    *,
    weight: str | None = None,
    group: str | None = None,
    covariates: Sequence[str] = (),
    missing: Sequence[str] = (),
    valid: Sequence[str] = (),
    unasked: bool = False,
) -> Findings:
    """Check synthetic survey answers against the same people's own.

    Args:
        data: A row a respondent, as a DataFrame or a file.
        human: The column of people's answers.
        synthetic: The column of the model's, or several that hold draws for the same respondent. On a scale of two
            points, values between them are read as the probability of the higher one.
        bounds: The lowest and highest answer. Anything else counts as no answer.
        weight: A column of survey weights.
        group: A column to measure polarisation by, such as party. As NAME=LOW:HIGH, other codes are left out.
        covariates: Columns for regressions: NAME for groups, or NAME=LOW:HIGH for a number.
        missing: Codes or labels for no answer: CODE among people's answers, or COLUMN=CODE.
        valid: Likewise, those that are answers although they could be taken for none, such as 95 for "Other".
        unasked: Those with no human answer were not asked, so the estimate may use their synthetic ones.

    Returns:
        What ``assess`` gives.

    Raises:
        InputError: A column is absent or unreadable, it is in doubt whether a code is an answer, or fewer than two
            rows have both answers.
    """
    synthetic = [synthetic] if isinstance(synthetic, str) else synthetic
    low, high = bounds
    if not -math.inf < low < high < math.inf:
        raise InputError(f"The range takes a low number and then a higher one, not {low:g} and {high:g}.")
    ranges = dict(map(_covariate, [*covariates, *filter(None, [group])]))
    names = [column_name(name) for name in [human, *synthetic, *filter(None, [weight])]]
    names += [column_name(column) for each in [*missing, *valid] if (column := each.rpartition("=")[0])]
    needs = list(dict.fromkeys([*names, *ranges]))
    table = read_table(data, needs, only=(), codes=True) if isinstance(data, str | Path) else from_frame(data, needs)

    def declared(name: str) -> Declared:
        """A bare code is the survey's own, and so applies to the human answers alone."""

        def own(given: Sequence[str]) -> list[str]:
            parts = (each.rpartition("=") for each in given)
            return [code for column, _, code in parts if column_name(column or human) == column_name(name)]

        def how(key: str, codes: Sequence[str]) -> str:
            return "add " + " ".join(f"--{key} {shlex.quote(f'{name}={code}')}" for code in codes)

        return Declared(own(missing), own(valid), how)

    people, *draws = (in_range(table, column_name(name), low, high, declared(name)) for name in [human, *synthetic])
    drawn = pd.concat(draws, axis=1)
    answers = pd.DataFrame(
        {"human": people, "synthetic": drawn.bfill(axis=1).iloc[:, 0], "predicted": drawn.mean(axis=1)}
    )
    answers["weight"] = weights(table, column_name(weight)) if weight else 1.0
    item = Item(human, answers[answers["weight"] > 0], low, high)
    if len(item.pairs) < 2:
        path = table.attrs["path"]
        raise InputError(f"{path} has fewer than two rows in which both answers lie from {low:g} to {high:g}.")
    item, remarks = _as_answers(item)

    described = pd.DataFrame(index=table.index)
    for name, span in ranges.items():
        if not span:
            described[name] = _groups(table, name, declared(name))
        elif name == column_name((group or "").partition("=")[0]):
            is_kept = in_range(table, name, *span, declared(name)).notna()
            described[name] = answered(table, name, declared(name))["label"].where(is_kept)
        else:
            described[name] = in_range(table, name, *span, declared(name))
    tallies = [f"In {name}: {tally(table, name, described[name])}" for name in ranges]
    findings = assess([item], described, group and _covariate(group)[0], unasked=unasked)
    note = f"{len(item.pairs):,} of {len(table):,} rows have both answers in range"
    note += ", and a weight" if weight else ""
    return dataclasses.replace(findings, statements=[f"{note}.", *remarks, *tallies, *findings.statements])


def _groups(table: pd.DataFrame, name: str, declared: Declared) -> "pd.Series[str]":
    """Among countries' codes NA is Namibia, unless the table also writes it for a gap."""
    if is_two_letter_codes(table[name]) and not (table.drop(columns=name) == "NA").any(axis=None):
        declared = declared._replace(valid=[*declared.valid, "NA"])
    return categories(table, name, declared)["label"]


def _as_answers(item: Item) -> tuple[Item, list[str]]:
    """Probabilities and expected values vary less than the answers that they stand for, whatever the model does."""
    human, synthetic = item.pairs["human"], item.pairs["synthetic"]
    between = synthetic % 1 != 0
    if (human % 1 != 0).any() or not between.any():
        return item, []
    if item.high - item.low == 1 and item.low % 1 == 0:
        # Rounding the running total gives each its own chance of the higher answer, with the least noise in all.
        chances = synthetic.sort_values(kind="stable") - item.low
        drawn = item.low + np.diff(np.floor(chances.cumsum() + 0.5), prepend=0)
        table = item.table.assign(synthetic=item.table["synthetic"].round())
        table.loc[chances.index, "synthetic"] = drawn
        return dataclasses.replace(item, table=table), [
            f"The synthetic values are probabilities of {item.high:g}, and not answers. Means and regressions use them "
            "as they are. Spread and distance use the answers that they imply."
        ]
    if between.mean() <= 0.5:
        return item, []
    return dataclasses.replace(item, is_averaged=True), [
        "People's answers are whole numbers and most synthetic ones are not, so these look like expected values. Those "
        "vary less than answers do: their SD shows no collapse, and spread is not judged. Give drawn answers for that."
    ]


def _covariate(text: str) -> tuple[str, tuple[float, float] | None]:
    name, _, span = text.partition("=")
    try:
        low, high = map(float, span.split(":")) if span else (0, 1)
    except ValueError:
        low = high = 0
    if not low < high:
        raise InputError(f"Write a covariate as NAME, or as NAME=LOW:HIGH for a number, not {text!r}.")
    return column_name(name), (low, high) if span else None
