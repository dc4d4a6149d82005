"""Which column of a table, if any, puts its rows in groups that are not independent."""

import re
import warnings
from collections.abc import Sequence

import pandas as pd

from llmabm.errors import InputError
from llmabm.tables import MISSING

ROW = "row"
"""As a unit, it says that every row is independent."""
_NUMBER = r"(id|no|nr|num|number|idx|index|code|name|label|key|uid|uuid|value)?"
_RUN = re.compile(r"(id|sim|simulation|model|batch|experiment|exp)?run" + _NUMBER)
_SEED = re.compile(r"(.*seed|rng|randomstate)" + _NUMBER)
_PERHAPS_RUN = re.compile(r"(iter|iteration|rep|replica|replicate|replication|repetition|sim|simulation)" + _NUMBER)
_GROUP = re.compile(
    r"(lab|matching)?(group|class|classroom|cluster|cohort|session|team|school|household|family|village)" + _NUMBER
)


def default_unit(others: pd.DataFrame, cells: pd.DataFrame, factors: Sequence[str], pair: str | None) -> str | None:
    """The column of runs or seeds that rows share, if there is one. Any other column that groups them is refused.

    Args:
        others: The columns of text, less the outcome and the settings.
        cells: Each row's levels of the factors, and of the other settings.
        factors: Those that are contrasted.
        pair: The column by which rows are matched, and so averaged already.
    """
    labels = _labels(others)
    conditions = [cells[name] for name in factors]
    unit, paired = _column_of_runs(labels, cells, conditions, pair), labels.get(pair or "")
    if unit:  # Then only what is true of a whole run can group the runs.
        is_first = ~pd.concat([labels[unit], cells], axis=1).duplicated()
        labels = {name: own[is_first] for name, own in labels.items() if nests_in(labels[unit], own, cells)}
        cells = cells[is_first]
    if any(kind.fullmatch(_letters(name)) for name in labels for kind in (_RUN, _SEED)):
        labels = {name: own for name, own in labels.items() if _names_groups(name) or not _has_fractions(own)}
    found = [
        name
        for name, own in labels.items()
        if name != unit
        and (paired is None or not nests_in(own, paired[own.index]))
        and any(_groups_rows(name, own, cells[factor]) for factor in factors)
        and not nests_in(_joined(cells), own)
    ]
    if found:
        coarsest = min(found, key=lambda name: (not _names_groups(name), labels[name].nunique()))
        raise _refusal(coarsest, f"Rows that share a {coarsest} are all in one condition")
    for name, own in {} if unit else labels.items():
        if name != pair and _names_groups(name) and _repeats(own, cells).any() and not nests_in(_joined(cells), own):
            text = f"A {name} is in several conditions. If its rows depend on each other, add --unit {name}."
            warnings.warn(text, stacklevel=4)
    return unit


def grouping_column(table: pd.DataFrame, conditions: "pd.Series[str]") -> str | None:
    """A column that puts a table's rows in groups which may not be independent, such as classes.

    Its values repeat within a condition, and each belongs to one condition alone. With one condition, that is true of
    an attribute such as sex too, so then it must also have a name such as "class" or "team_id".

    Args:
        table: The columns to look at, as text from ``llmabm.tables.read_table``.
        conditions: Each row's condition.

    Returns:
        The name of the first such column, or None.
    """
    is_one = conditions.nunique() == 1
    found = (name for name, own in _labels(table).items() if _groups_rows(name, own, conditions))
    return next((name for name in found if not is_one or _names_groups(name)), None)


def _names_groups(name: str) -> bool:
    return bool(_GROUP.fullmatch(_letters(name)))


def _groups_rows(name: str, labels: "pd.Series[str]", conditions: "pd.Series[str]") -> bool:
    """Whether its values repeat within a condition, and each belongs to one condition alone.

    A second outcome or a remark may do so in a few rows by chance, so numbers and sentences must repeat in most.
    """
    given = labels != ""
    repeats = labels.duplicated(keep=False) & given
    if (
        not repeats.any()
        or not nests_in(labels[given], conditions[given])
        or nests_in(conditions[given], labels[given])
    ):
        return False
    is_measure = labels.str.fullmatch(r"[-+\d.,e]*").all() or labels.str.count(" ").max() > 2 or not given.all()
    return bool(repeats.mean() > 0.5) or not is_measure or _names_groups(name) or name.endswith("_id")


def nests_in(inner: "pd.Series[str]", outer: "pd.Series[str]", cells: pd.DataFrame | None = None) -> bool:
    """Whether each value of ``inner`` goes with just one of ``outer``, within each of ``cells`` if those are given."""
    keys = inner.tolist() if cells is None else list(zip(inner.tolist(), _joined(cells).tolist(), strict=True))
    return len(set(zip(keys, outer.tolist(), strict=True))) == len(set(keys))


def _column_of_runs(
    labels: dict[str, "pd.Series[str]"], cells: pd.DataFrame, conditions: Sequence["pd.Series[str]"], pair: str | None
) -> str | None:
    """The coarsest that repeats. Runs that share a seed depend on each other, so that is a seed before a run."""
    runs, seeds, perhaps = (
        [name for name in labels if kind.fullmatch(_letters(name))] for kind in (_RUN, _SEED, _PERHAPS_RUN)
    )
    if runs or perhaps:  # One seed for all of the runs is a setting of the whole experiment.
        seeds = [name for name in seeds if labels[name].nunique() > 1]
    if pair in seeds and not nests_in(_joined(cells), labels[pair]):
        return pair
    shared = [
        name
        for name in [*seeds, *runs] or perhaps
        if any(_repeats(labels[name], each.to_frame()).any() for each in conditions)
        and (
            _repeats(labels[name], cells).any()
            or any(nests_in(labels[name], each) for each in conditions)
            or (len(conditions) == 1 and name not in perhaps)
        )
    ]
    if not shared:
        return None
    coarsest = min(shared, key=lambda name: len(set(zip(labels[name], _joined(cells), strict=True))))
    if coarsest in perhaps and coarsest != pair:  # An iteration may be a run, or a step of one.
        raise _refusal(coarsest, f"Several rows of one condition share a {coarsest}")
    if apart := [name for name in shared if not nests_in(labels[name], labels[coarsest], cells)]:
        raise _refusal(coarsest, f"Rows of one condition share a {coarsest}, and others share a {apart[0]}")
    return coarsest


def _has_fractions(labels: "pd.Series[str]") -> bool:
    """Beside a column of runs, such a column is one of their results."""
    return bool((pd.to_numeric(labels, errors="coerce") % 1 > 0).any())


def _refusal(name: str, cause: str) -> InputError:
    return InputError(
        f"{cause}, so they may not be independent. To test the mean of each {name}, add --unit {name} (in Python, "
        f"unit={name!r}). If every row is independent, add --unit {ROW}."
    )


def _labels(table: pd.DataFrame) -> dict[str, "pd.Series[str]"]:
    """Each column that holds anything, in one case, with "" for a missing value."""
    found = {}
    for name, cells in table.items():
        plain = {cell: " ".join(cell.casefold().split()) for cell in cells.unique()}
        plain = {cell: "" if text in MISSING or text == "none" else text for cell, text in plain.items()}
        if any(plain.values()):
            found[str(name)] = cells.map(plain)
    return found


def _letters(name: str) -> str:
    """So that RunId, run_id and NetLogo's [run number] look alike."""
    return re.sub(r"[^a-z]", "", name.lower())


def _joined(cells: pd.DataFrame) -> "pd.Series[str]":
    return cells.groupby(list(cells.columns), sort=False).ngroup().astype(str)


def _repeats(labels: "pd.Series[str]", cells: pd.DataFrame) -> "pd.Series[bool]":
    return pd.concat([labels, cells], axis=1).duplicated() & (labels != "")
