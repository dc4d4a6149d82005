"""The rows of the report's tables. ``Family`` is the outcomes of one setting, by intervention."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import binom

from llmabm.analysis import from_flat_line, mean_distance
from llmabm.analysis.reversals import chance_matches, matches, reversals
from llmabm.intervals import Estimate, Replicates, jackknife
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
            row |= {f"mean_{share}": _points(curve.mean(axis=1)), f"last_{share}": _points(curve[outcome.years[-1]])}
        yield row


def errors(family: Family) -> Rows:
    first = next(iter(family.values()))
    truths, n = [first.truth(share).to_numpy() for share in SHARES], len(first.people)
    if not any(map(len, truths)):
        return
    columns = {f"error_{share}": (share,) for share in SHARES} | {"error": SHARES}
    for name, outcome, prefix in curves(family):
        row: dict[str, Any] = {column: _error(outcome.gaps(shares, prefix)) for column, shares in columns.items()}
        if "none" in family:
            own, plain = (each.abs().mean(axis=1) for each in (outcome.gaps(prefix=prefix), family["none"].gaps()))
            row["less_none"] = None if name == "none" else jackknife(own - plain)
        yield {"condition": name} | row
    baselines: dict[str, list[Any]] = {
        FLAT: [from_flat_line(real) for real in truths],
        CHANCE: [abs(real - AT_RANDOM) for real in truths],
        f"a perfect poll of {n}": [[sampling_error(float(percent), n) for percent in real] for real in truths],
    }
    for name, gaps in baselines.items():
        row = {column: _error([own]) for column, own in zip(columns, [*gaps, np.concatenate(gaps)], strict=True)}
        yield {"condition": name} | row | ({"less_none": None} if "none" in family else {})


def sampling_error(percent: float, n: int) -> float:
    """The mean absolute error, in points, of a perfect poll of ``n`` people."""
    counts = np.arange(n + 1)
    return float(binom.pmf(counts, n, percent / 100) @ abs(100 * counts / n - percent))


def turns(family: Family) -> Rows:
    """Over the years that have a real figure."""
    for share in SHARES:
        for name, outcome, prefix in curves(family):
            real = outcome.truth(share)
            curve = outcome.curve(prefix + share)[list(real.index)].dropna(axis=1)
            years = list(map(int, curve.columns))
            if len(years) < 3:
                continue
            wanted, own = (reversals(dict(zip(years, each, strict=True))) for each in (real[years], curve.iloc[0]))
            row: dict[str, Any] = {"share": share, "condition": name, "real": len(wanted), "simulated": len(own)}
            for kind, within in ("strict", 0), ("tolerant", 1):
                row[kind] = matches(wanted, own, within)
                row[f"{kind}_by_chance"] = chance_matches(wanted, len(own), years, within)
            r = jackknife(_correlations(curve.to_numpy(), real[years].to_numpy()))
            yield row | {"correlation": r.within(-1, 1)}


def influence(family: Family) -> Rows:
    """A ``contribution`` is a domain's last valence times its share of exposure. They add up to the last attitude."""
    for name, outcome in family.items():
        read = outcome.readings.dropna(subset="response")
        if read.empty:
            continue
        impressions = outcome.mean(read.groupby(["respondent", "domain"])["impression"].mean().unstack())
        held = read[read["response"] != "dismiss"].groupby(["run", "respondent", "domain"])["valence"]
        parts = (held.last() * held.size()).unstack(fill_value=0).div(held.size().unstack().sum(axis=1), axis=0)
        contributions = outcome.mean(parts.groupby("respondent").mean())
        for domain, count in read["domain"].value_counts().sort_index().items():
            measured = {"impression": jackknife(impressions[domain]), "contribution": jackknife(contributions[domain])}
            yield {"condition": name, "domain": domain, "readings": count} | measured


def dissonance(family: Family) -> Rows:
    for name, outcome in family.items():
        readings = outcome.readings
        counts = {way: int((readings["response"] == way).sum()) for way in ("accept", *WAYS_OUT)}
        impression = outcome.mean(readings.groupby("respondent")[["impression"]].mean())["impression"]
        missing, edited = int(readings["response"].isna().sum()), int(readings["changed"].sum())
        yield {"condition": name, "impression": jackknife(impression)} | counts | {"missing": missing, "edited": edited}


def groups(family: Family) -> Rows:
    """Each group's shares, as a mean over the years."""
    for name, outcome, prefix in curves(family):
        for attribute in GROUPS:
            for group, members in outcome.people.groupby(attribute):
                shares = {share: _points(outcome.curve(prefix + share, members).mean(axis=1)) for share in SHARES}
                yield {"condition": name, "attribute": attribute, "group": group, "n": len(members)} | shares


def other_polls(family: Family) -> Rows:
    """Each human figure outside the truth, beside the same group in the same year. A group with nobody is undefined."""
    for figure, guesses in _beside_other_polls(family):
        yield figure | {name: _points(own) for name, own in guesses.items()}


def errors_on_other_polls(family: Family) -> Rows:
    """A row for each pollster and group. The flat line is at the median of its figures for each share."""
    parts = defaultdict(list)
    for figure, guesses in _beside_other_polls(family):
        if figure["n"]:
            parts[figure["pollster"], group_key(figure["group"])].append((figure, guesses))
    for (pollster, group), own in parts.items():
        figures = pd.DataFrame(figure for figure, _ in own)
        row: dict[str, Any] = {"pollster": pollster, "group": group, "figures": len(own)}
        for name in [*family, CONTROL]:
            row[name] = _error(np.transpose([guesses[name] - figure["human"] for figure, guesses in own]))
        flat = figures.groupby("share")["human"].transform(from_flat_line)
        yield row | {FLAT: _error([flat]), CHANCE: _error([figures["human"] - AT_RANDOM])}


def _beside_other_polls(family: Family) -> Iterator[tuple[dict[Any, Any], dict[str, Any]]]:
    """Each figure with the ``n`` readers of its group, and the replicates of their share under each condition."""
    first = next(iter(family.values()))
    for figure in first.figures[~first.figures["is_truth"]].drop(columns="is_truth").to_dict("records"):
        is_member = (first.people[list(GROUPS)] == group_key(figure["group"])).any(axis=1)
        members, share = first.people[is_member | (figure["group"] == EVERYONE)], figure["share"]
        guesses = {name: own.curve(prefix + share, members)[figure["year"]] for name, own, prefix in curves(family)}
        yield figure | {"n": len(members)}, guesses


def home_advantage(family: Family) -> Replicates | None:
    """How much better the same reader finds the same item when the names are swapped."""
    if not {"none", "counterfactual"} <= family.keys():
        return None
    swapped = family["counterfactual"].readings
    keys = ["seed", "respondent", "year", "item"]
    pairs = swapped[swapped["changed"].astype(bool)].merge(family["none"].readings, on=keys, suffixes=("", "_plain"))
    gaps = pairs.assign(gap=pairs["impression"] - pairs["impression_plain"]).groupby("respondent")[["gap"]].mean()
    return np.asarray(family["none"].mean(gaps)["gap"], dtype=float)


def _points(replicates: ArrayLike) -> Estimate:
    return jackknife(replicates).within(0, 100)


def _error(gaps: ArrayLike) -> Estimate:
    return mean_distance(gaps).within(0, 100)


def _correlations(rows: Any, real: Any) -> Replicates:
    rows, real = rows - rows.mean(axis=1, keepdims=True), real - real.mean()
    spread = np.sqrt((rows**2).sum(axis=1) * (real**2).sum())
    return np.asarray(rows @ real / np.where(spread > 1e-9, spread, np.nan), dtype=float)
