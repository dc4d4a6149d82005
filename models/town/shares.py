"""What is counted in one run of the town. Each measure is a yes or no for every resident, pair or answer."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from llmabm.intervals import share

Tables = Mapping[str, pd.DataFrame]
Counted = Iterator[tuple[str, "pd.Series[Any]"]]


def shares(tables: Tables) -> Iterator[dict[str, Any]]:
    """A row for each measure that has any case. A missing answer is no case."""
    for counted in _news, _attendance, _invention, _acquaintance:
        for measure, cases in counted(tables):
            if len(known := cases.dropna().astype(bool)):
                yield {"measure": measure, "count": int(known.sum()), "of": len(known), "share": share(known)}


def _news(tables: Tables) -> Counted:
    for fact, knowers in tables["knowledge"].groupby("fact", sort=False):
        told = knowers.dropna(subset="teller")
        yield f"{fact}: first heard it through two tellers or more, of those told", told["teller"].isin(told["name"])
    for fact, heard in tables["tellings"].dropna(subset="teller").groupby("fact", sort=False):
        yield f"{fact}: heard it whole, of all hearings", heard["whole"]
    asked = tables["interviews"]
    for fact, last in asked[asked["time"] == asked["time"].max()].groupby("fact", sort=False):
        holders = last[last["remembers"]]
        yield f"{fact}: hold it whole at the end", last["whole"]
        yield f"{fact}: hold it only garbled", last["remembers"] & ~last["whole"].astype(bool)
        yield f"{fact}: say that they know of it, of those who hold it", holders["says"]
        yield f"{fact}: say rightly whose it is, of those who have heard", holders["names_rightly"]


def _attendance(tables: Tables) -> Counted:
    for fact, people in tables["attendance"].groupby("fact", sort=False):
        host, invited, other = (people[people["role"] == role] for role in ("host", "invited", "other"))
        yield f"{fact}: came, of those who had heard of it when it began", invited["came"]
        yield f"{fact}: came with a plan that is about it, of the same", invited["meant_to"]
        yield f"{fact}: came, of those who had not heard", other["came"]
        yield f"{fact}: the host came", host["came"]


def _invention(tables: Tables) -> Counted:
    """A yes in an interview is invented if the resident has no memory behind it."""
    facts, people, controls = tables["interviews"], tables["people"], tables["controls"]["answer"].dropna()
    yield "Said that they know of a fact, of those with no memory of it", facts["says"][facts["remembers"].eq(False)]
    yield "Said that they know of a thing that never happened", controls.eq("Yes")
    founded = [
        *facts["remembers"][facts["says"].eq(True)],
        *people["remembers"][people["answer"].eq("Yes")],
        *[False] * controls.eq("Yes").sum(),
    ]
    yield "Had no memory behind it, of every yes on a fact, person or thing", ~pd.Series(founded, dtype=bool)


def _acquaintance(tables: Tables) -> Counted:
    """The paper's measure of density."""
    answered = tables["people"].dropna(subset="answer")
    pairs = answered[answered["name"] < answered["other"]].merge(
        answered, left_on=["name", "other"], right_on=["other", "name"]
    )
    mutual = pairs["answer_x"].eq("Yes") & pairs["answer_y"].eq("Yes")
    yield "Pairs in which each says that they know of the other", mutual
    yield "The same, where memories bear both out", mutual & pairs["remembers_x"] & pairs["remembers_y"]
