"""The rows of the report's tables. ``Family`` is the outcomes of one setting, by intervention."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from llmabm.intervals import Estimate, Replicates, estimate
from llmabm.models.news import metrics
from llmabm.models.news.agents import ANSWERS, WAYS_OUT
from llmabm.models.news.outcome import Outcome
from llmabm.models.news.polls import EVERYONE, SHARES
from llmabm.models.news.population import group_key
from llmabm.models.news.records import GROUPS

Family = dict[str, Outcome]
Rows = Iterator[dict[str, Any]]
CONTROL, FLAT, CHANCE = "no news (control)", "flat line at the median", "chance"
AT_RANDOM = 100 * 2 / len(ANSWERS)


def curves(family: Family) -> Iterator[tuple[str, Outcome, str]]:
    """Each condition, and then their common control, with the prefix of its columns."""
    yield from ((name, outcome, "") for name, outcome in family.items())
    yield CONTROL, next(iter(family.values())), "control_"


def levels(family: Family) -> Rows:
    for name, outcome, prefix in curves(family):
        row: dict[str, Any] = {"condition": name}
        for share in SHARES:
            curve = outcome.curve(prefix + share)
            row |= {f"mean_{share}": _of(curve.mean(axis=1)), f"last_{share}": _of(curve[outcome.years[-1]])}
        yield row


def errors(family: Family) -> Rows:
    first = next(iter(family.values()))
    truths = {share: first.truth(share) for share in SHARES}
    for name, outcome, prefix in curves(family):
        row: dict[str, Any] = {"condition": name}
        row |= {f"error_{share}": estimate(outcome.error((share,), prefix)) for share in SHARES}
        row["error"] = estimate(both := outcome.error(SHARES, prefix))
        if "none" in family:
            row["less_none"] = None if name == "none" else estimate(both - family["none"].error())
        yield row
    n = len(first.people)
    baselines = {
        FLAT: {share: (real - real.median()).abs() for share, real in truths.items()},
        CHANCE: {share: (real - AT_RANDOM).abs() for share, real in truths.items()},
        f"a perfect poll of {n}": {
            share: real.map(lambda percent: metrics.sampling_error(percent, n)) for share, real in truths.items()
        },
    }
    for name, gaps in baselines.items():
        row = {"condition": name} | {f"error_{share}": _exact(own.mean()) for share, own in gaps.items()}
        row["error"] = _exact(np.concatenate(list(gaps.values())).mean())
        yield row | ({"less_none": None} if "none" in family else {})


def turns(family: Family) -> Rows:
    """Over the years that have a real figure."""
    for share in SHARES:
        for name, outcome, prefix in curves(family):
            real = outcome.truth(share)
            curve = outcome.curve(prefix + share)[list(real.index)].dropna(axis=1)
            years = list(map(int, curve.columns))
            if len(years) < 3:
                continue
            wanted, own = (
                metrics.reversals(dict(zip(years, each, strict=True))) for each in (real[years], curve.iloc[0])
            )
            row: dict[str, Any] = {"share": share, "condition": name, "real": len(wanted), "simulated": len(own)}
            for kind, within in ("strict", 0), ("tolerant", 1):
                row[kind] = metrics.matches(wanted, own, within)
                row[f"{kind}_by_chance"] = metrics.chance_matches(wanted, len(own), years, within)
            yield row | {"correlation": estimate(_correlations(curve.to_numpy(), real[years].to_numpy()))}


def influence(family: Family) -> Rows:
    """``shift`` is what a domain's items did to a reader's overall attitude, summed over the run."""
    for name, outcome in family.items():
        read = outcome.readings.dropna(subset="response")
        by_reader = read.groupby(["respondent", "domain"])
        impressions = outcome.mean(by_reader["impression"].mean().unstack())
        shifts = by_reader["shift"].sum().unstack().reindex(outcome.people.index).fillna(0)
        shifts = outcome.mean(shifts / len(outcome.results.runs))
        for domain, count in read["domain"].value_counts().sort_index().items():
            measured = {"impression": _of(impressions[domain]), "shift": _of(shifts[domain])}
            yield {"condition": name, "domain": domain, "readings": count} | measured


def dissonance(family: Family) -> Rows:
    for name, outcome in family.items():
        readings = outcome.readings
        counts = {way: int((readings["response"] == way).sum()) for way in ("accept", *WAYS_OUT)}
        impression = outcome.mean(readings.groupby("respondent")[["impression"]].mean())["impression"]
        missing = int(readings["response"].isna().sum())
        yield {"condition": name, "impression": _of(impression)} | counts | {"missing": missing}


def groups(family: Family) -> Rows:
    """Each group's shares, as a mean over the years."""
    for name, outcome, prefix in curves(family):
        for attribute in GROUPS:
            for group, count in outcome.people[attribute].value_counts().sort_index().items():
                members = outcome.people[attribute] == group
                shares = {s: _of(outcome.curve(prefix + s, members).mean(axis=1), members) for s in SHARES}
                yield {"condition": name, "attribute": attribute, "group": group, "n": count} | shares


def other_polls(family: Family) -> Rows:
    """Each human figure outside the truth, beside the same group in the same year. A group with nobody is undefined."""
    first = next(iter(family.values()))
    for figure in first.figures[~first.figures["is_truth"]].drop(columns="is_truth").to_dict("records"):
        members = (first.people[list(GROUPS)] == group_key(figure["group"])).any(axis=1) | (figure["group"] == EVERYONE)
        simulated = {
            name: _of(outcome.curve(prefix + figure["share"], members)[figure["year"]], members)
            for name, outcome, prefix in curves(family)
        }
        yield {str(name): value for name, value in figure.items()} | {"n": int(members.sum())} | simulated


def errors_on_other_polls(family: Family) -> Rows:
    rows = [row for row in other_polls(family) if row["n"]]
    if rows:
        human = np.array([row["human"] for row in rows])
        medians = pd.Series(human).groupby([row["share"] for row in rows]).transform("median").to_numpy()
        guesses = {name: np.array([row[name].value for row in rows]) for name, _, _ in curves(family)}
        for name, guess in (guesses | {FLAT: medians, CHANCE: np.full(len(rows), AT_RANDOM)}).items():
            yield {"condition": name, "figures": len(rows), "error": float(pd.Series(abs(guess - human)).mean())}


def home_advantage(family: Family) -> Replicates | None:
    """How much better the same reader finds the same item when the names are swapped."""
    if not {"none", "counterfactual"} <= family.keys():
        return None
    swapped = family["counterfactual"].readings
    keys = ["seed", "respondent", "year", "item"]
    pairs = swapped[swapped["changed"].astype(bool)].merge(family["none"].readings, on=keys, suffixes=("", "_plain"))
    gaps = pairs.assign(gap=pairs["impression"] - pairs["impression_plain"]).groupby("respondent")[["gap"]].mean()
    return np.asarray(family["none"].mean(gaps)["gap"], dtype=float)


def _of(replicates: "pd.Series[float]", members: "pd.Series[bool] | None" = None) -> Estimate:
    """Only a group's own members count as units."""
    values = np.asarray(replicates, dtype=float)
    return estimate(values if members is None else values[[True, *members]])


def _exact(value: float) -> Estimate:
    return Estimate(float(value), np.nan, np.nan, np.nan)


def _correlations(rows: Any, real: Any) -> Replicates:
    rows, real = rows - rows.mean(axis=1, keepdims=True), real - real.mean()
    spread = np.sqrt((rows**2).sum(axis=1) * (real**2).sum())
    return np.asarray(rows @ real / np.where(spread > 1e-9, spread, np.nan), dtype=float)
