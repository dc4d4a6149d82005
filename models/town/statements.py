"""The report's sentences about one run of the town, each from its tables."""

import networkx as nx
import pandas as pd
from scipy.stats import binomtest

from llmabm.intervals import share_difference


def share(count: int, total: int) -> str:
    """With Wilson's 95% interval."""
    if not total:
        return "0 of 0"
    low, high = binomtest(int(count), int(total)).proportion_ci(method="wilson")
    return f"{int(count)} of {total} ({low:.0%} to {high:.0%})"


def spread(knowledge: pd.DataFrame, facts: list[str], n: int) -> list[str]:
    if not facts:
        return []
    counts = knowledge["fact"].value_counts()
    held = ", ".join(f"{fact} {counts.get(fact, 0)}" for fact in facts)
    lines = [f"Of {n} residents, those who hold a memory of each fact at the end, its holder included: {held}."]
    for fact, told in knowledge.dropna(subset="teller").groupby("fact", sort=False):
        tellings = nx.DiGraph(list(zip(told["teller"], told["name"], strict=True)))
        at_each_remove = [len(people) for people in nx.topological_generations(tellings)][1:]
        lines.append(
            f"Of the {len(told)} who were told of the {fact}, {sum(at_each_remove[1:])} first heard it through two "
            f"tellers or more. Tellers in the longest chain: {len(at_each_remove)}."
        )
    return lines


def attendance(table: pd.DataFrame) -> list[str]:
    lines = []
    for fact, people in table.groupby("fact", sort=False):
        host, invited, other = (people[people["role"] == role] for role in ("host", "invited", "other"))
        lines.append(
            f"Of those who had heard of the {fact} when it began, {_share_of(invited['came'])} were "
            f"there, {invited['meant_to'].sum()} of them with a plan that names it. Of the rest, "
            f"{_share_of(other['came'])} were there. "
            f"The host {'came' if host['came'].any() else 'did not come'}."
        )
    return lines


def acquaintance(model: pd.DataFrame, people: pd.DataFrame) -> list[str]:
    first, last = model["density"].iloc[[0, -1]]
    if pd.isna(first):
        return []
    line = f"The density of mutual acquaintance went from {first:.3f} to {last:.3f}."
    answered = people.dropna(subset="answer")
    both_ways = answered.merge(answered, left_on=["name", "other"], right_on=["other", "name"])
    if len(both_ways):
        mutual = both_ways["answer_x"].eq("Yes") & both_ways["answer_y"].eq("Yes")
        founded = mutual & both_ways["remembers_x"] & both_ways["remembers_y"]
        line += (
            f" By the paper's measure, that each says they know of the other, it is {mutual.mean():.3f} at the end, "
            f"or {founded.mean():.3f} where memories bear both out."
        )
    return [line]


def interviews(table: pd.DataFrame) -> list[str]:
    asked = table.dropna(subset="says")
    if asked.empty:
        return []
    remembers = asked["remembers"].astype(bool)
    lines = [
        f"In interviews, those with a memory of a fact said so in {_share_of(asked['says'][remembers])}. "
        f"Those without invented one in {_share_of(asked['says'][~remembers])}. Intervals are 95%, "
        "and take answers as independent."
    ]
    if len(named := asked[remembers].dropna(subset="names")):
        lines.append(f"Asked who told them, they named a true teller in {_share_of(named['names_rightly'])}.")
    return lines


def invention(tables: dict[str, pd.DataFrame]) -> list[str]:
    """A claim is a yes in an interview. It is invented if the resident has no memory behind it."""
    facts, controls, people = tables["interviews"], tables["controls"].dropna(subset="answer"), tables["people"]
    founded = {
        "facts": list(facts[facts["says"].eq(True)]["remembers"]),
        "things that never happened": [False] * int(controls["answer"].eq("Yes").sum()),
        "people": list(people[people["answer"].eq("Yes")]["remembers"]),
    }
    lines = []
    if len(controls):
        claimed = _share_of(controls["answer"].eq("Yes"))
        lines.append(f"Asked of things that never happened, they claimed to know in {claimed}.")
    if claims := sum(map(len, founded.values())):
        parts = ", ".join(f"{each.count(False)} of {len(each)} on {what}" for what, each in founded.items() if each)
        invented = sum(each.count(False) for each in founded.values())
        lines.append(f"Of all claims to know, {share(invented, claims)} had no memory behind them: {parts}.")
    return lines


def ablation(exam: pd.DataFrame) -> list[str]:
    """The same questions are put under each condition, so the differences are paired."""
    answered = exam.dropna(subset="answer")
    full, blank = (answered[answered["condition"] == condition] for condition in ("full", "no_memory"))
    pairs = full.merge(blank, on=["name", "question"]).dropna(subset=["right_x", "right_y"])
    if len(pairs) < 2:
        return []
    gain = share_difference(pairs["right_x"], pairs["right_y"], paired=True)
    return [
        f"In the exam, having memories raised the share of right answers by {gain}, over {len(pairs)} questions "
        "that were put with them and without."
    ]


def counts(model: pd.DataFrame, tables: dict[str, pd.DataFrame]) -> str:
    last, unusable = model.iloc[-1], (tables["failures"]["what"] == "plan").sum()
    return (
        f"Talks: {last['talks']}. Reflections: {last['reflections']}. Memories: {len(tables['memories']):,}. "
        f"Questions with no usable answer in three attempts: {last['failures']}, of which {unusable} were plans."
    )


def _share_of(outcomes: pd.Series) -> str:
    return share(outcomes.astype(bool).sum(), len(outcomes))
