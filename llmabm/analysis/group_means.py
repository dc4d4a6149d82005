"""Means and differences where people or agents act in groups, so that the group is the independent unit."""

import pandas as pd

from llmabm.intervals import Estimate, jackknife, means, share, share_difference


def grouped_mean(values: pd.DataFrame) -> Estimate:
    """The mean of all values, with an interval that leaves out one group at a time.

    Args:
        values: A table with ``group`` and ``value``.

    Returns:
        The estimate. Where each group gives a single yes or no, its interval is an exact one.
    """
    groups = list(values["group"])
    if (said := _yes_or_no(values)) is not None and said.nunique() == 2:
        return share(said)
    return jackknife(means(values["value"], groups, sorted(set(groups))))


def grouped_difference(treated: pd.DataFrame, control: pd.DataFrame) -> Estimate:
    """The difference between two means, with an interval over groups. A group that is on both sides is paired.

    Args:
        treated: As for ``grouped_mean``.
        control: Likewise.

    Returns:
        The estimate, which rests on the groups of the smaller side.
    """
    groups = sorted({*treated["group"], *control["group"]})
    sizes = [each["group"].nunique() for each in (treated, control)]
    yes, other_yes = _yes_or_no(treated), _yes_or_no(control)
    is_paired_or_apart = len(groups) in (min(sizes), sum(sizes))
    if is_paired_or_apart and yes is not None and other_yes is not None and len({*yes, *other_yes}) == 2:
        return share_difference(yes, other_yes, paired=len(groups) == min(sizes))
    one, other = (means(each["value"], list(each["group"]), groups) for each in (treated, control))
    return jackknife(one - other, units=min(sizes))


def _yes_or_no(values: pd.DataFrame) -> "pd.Series[float] | None":
    """Each group's value, if there are two or more groups of one size, and each is wholly 0 or wholly 1."""
    by_group = values.groupby("group")["value"]
    is_either = values["value"].isin([0, 1]).all() and by_group.mean().isin([0, 1]).all()
    return by_group.mean() if is_either and by_group.ngroups > 1 and by_group.size().nunique() == 1 else None
