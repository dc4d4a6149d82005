"""``llmabm compare`` and ``drift``: the fidelity report for synthetic answers made anywhere."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm import Findings, InputError
from llmabm.batch.folder import open_run
from llmabm.fidelity import Item, assess
from llmabm.models.survey.analysis import drifts
from llmabm.models.survey.model import TABLES
from llmabm.respondents.codes import answered, in_range, weights
from llmabm.tables import column_name, read_table


def compare(
    path: Path,
    human: str,
    synthetic: Sequence[str],
    bounds: tuple[float, float],
    *,
    weight: str | None = None,
    group: str | None = None,
    covariates: Sequence[str] = (),
    missing: Sequence[str] = (),
    unasked: bool = False,
) -> Findings:
    """Several ``synthetic`` columns are draws for the same respondent. A covariate may be NAME or NAME=LOW:HIGH."""
    low, high = bounds
    if not -math.inf < low < high < math.inf:
        raise InputError(f"--range takes a low number and then a higher one, not {low:g} and {high:g}.")
    ranges = dict(map(_covariate, [*covariates, *filter(None, [group])]))
    names = [column_name(name) for name in [human, *synthetic, *filter(None, [weight])]]
    names += [column_name(column) for each in missing if (column := each.rpartition("=")[0])]
    table = read_table(path, list(dict.fromkeys([*names, *ranges])), only=(), codes=True)

    def codes(name: str) -> list[str]:
        """A bare code is the survey's own, and so applies to the human answers alone."""
        given = (each.rpartition("=") for each in missing)
        return [code for column, _, code in given if column_name(column or human) == column_name(name)]

    people, *draws = (in_range(table, column_name(name), low, high, codes(name)) for name in [human, *synthetic])
    drawn = pd.concat(draws, axis=1)
    answers = pd.DataFrame(
        {"human": people, "synthetic": drawn.bfill(axis=1).iloc[:, 0], "predicted": drawn.mean(axis=1)}
    )
    answers["weight"] = weights(table, column_name(weight)) if weight else 1.0
    item = Item(human, answers[answers["weight"] > 0], low, high)
    if len(item.pairs) < 2:
        raise InputError(f"{path} has fewer than two rows in which both answers lie from {low:g} to {high:g}.")

    described = pd.DataFrame(index=table.index)
    for name, span in ranges.items():
        if span and name != column_name((group or "").partition("=")[0]):
            described[name] = in_range(table, name, *span, codes(name))
        else:
            found = answered(table, name, codes(name))
            valid = in_range(table, name, *span, codes(name)).notna() if span else ~found["code"].str.fullmatch(r"-\d+")
            described[name] = found["label"].where(valid)
    findings = assess([item], described, group and _covariate(group)[0], unasked=unasked)
    note = f"{len(item.pairs):,} of {len(table):,} rows have both answers in range" + ", and a weight" * bool(weight)
    return dataclasses.replace(findings, statements=[f"{note}.", *findings.statements])


def drift(first: Path, second: Path) -> list[dict[str, Any]]:
    folders = open_run(first), open_run(second)
    for folder in folders:
        if folder.manifest["kind"] != "run" or not folder.finished or not TABLES.keys() <= folder.own_tables.keys():
            raise InputError(f"{folder.path} is not one finished run of a survey. A sweep reports its own drift.")
    if not (rows := drifts(*({name: folder.table(name) for name in TABLES} for folder in folders))):
        raise InputError("These runs share no respondent and question.")
    return rows


def _covariate(text: str) -> tuple[str, tuple[float, float] | None]:
    name, _, span = text.partition("=")
    try:
        low, high = map(float, span.split(":")) if span else (0, 1)
    except ValueError:
        low = high = 0
    if not low < high:
        raise InputError(f"Write a covariate as NAME, or as NAME=LOW:HIGH for a number, not {text!r}.")
    return column_name(name), (low, high) if span else None
