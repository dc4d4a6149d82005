"""The part of the default report that shows what a game master ruled, and what the players agreed."""

from typing import Any

import pandas as pd

from llmabm.analysis.activity_report import MOST_LINES, count_outcomes, library_table
from llmabm.analysis.findings import Findings
from llmabm.errors import counted
from llmabm.results import Results

OUTCOMES = ["done", "declined", "refused", "undone", "unclear", "unmatched", "missing"]
EVENTS = ["proposed", "agreed", "rejected", "outvoted", "undecided", "kept", "broke", "not judged"]
UNMATCHED = "Intents that matched no action"


def rulings_and_agreements(results: Results, conditions: "pd.Series[Any]") -> Findings:
    rulings = library_table(results, "rulings", "name", "words", "action", "probability", "outcome", "reason", "event")
    events = library_table(results, "agreements", "rule", "event").rename(columns={"event": "outcome"})
    by_action = count_outcomes(rulings.fillna({"action": "no action"}).assign(count=1), conditions, "action", OUTCOMES)
    by_rule = count_outcomes(events.assign(count=1), conditions, "rule", EVENTS)
    found = Findings(_statements(rulings, events), transcripts=_examples(rulings))
    for name, rows, title in ("rulings", by_action, "The game master's rulings"), ("agreements", by_rule, "Agreements"):
        found += Findings.of_rows(name, rows, title) if rows else Findings()
    return found


def _statements(rulings: pd.DataFrame, events: pd.DataFrame) -> list[str]:
    counts, lines = rulings["outcome"].value_counts(), []
    if heard := len(rulings) - counts.get("missing", 0):
        unmatched = counts.get("unmatched", 0)
        advice = (
            " Those that matched none changed nothing. If many try the same thing, declare it as an action."
            * bool(unmatched)
        )
        lines.append(
            f"{unmatched:,} of {counted(heard, 'intent')} matched no action ({unmatched / heard:.0%}). An intent is "
            f"what a player says that it tries to do.{advice}"
        )
    if unclear := counts.get("unclear", 0):
        lines.append(f"{counted(unclear, 'intent')} left out an amount or a name, and so changed nothing.")
    if missing := counts.get("missing", 0):
        lines.append(
            f"Caution: {missing:,} of {counted(len(rulings), 'intent')} had no ruling, for lack of a usable reply. "
            "Those players did nothing in that round, which was not their choice."
        )
    if unjudged := (events["outcome"] == "not judged").sum():
        lines.append(
            f"Caution: in {counted(unjudged, 'case')}, a player's intent was unclear or missing, so it was judged "
            "neither to keep nor to break an agreement."
        )
    if lost := events["outcome"].isin(["unread", "no vote"]).sum():
        lines.append(f"Caution: {lost:,} of the talks' votes or readings of a line had no usable reply.")
    return lines


def _examples(rulings: pd.DataFrame) -> dict[str, list[tuple[str, str]]]:
    """The commonest unmatched intents, and the first run's first rulings."""
    unmatched = rulings["words"][rulings["outcome"] == "unmatched"].value_counts().head(MOST_LINES)
    first = rulings[rulings["run"].isin(rulings["run"].head(1))].head(MOST_LINES).dropna(subset="words")
    found = {
        UNMATCHED: [(counted(count, "time"), str(words)) for words, count in unmatched.items()],
        "The first rulings of the first run": [line for row in first.itertuples() for line in _lines(row)],
    }
    return {title: lines for title, lines in found.items() if lines}


def _lines(row: Any) -> list[tuple[str, str]]:
    sure = f", probability {row.probability:.2f}" if pd.notna(row.probability) else ""
    ruled = row.event if row.outcome == "done" else row.reason
    return [(f"{row.name}, step {row.step}", row.words), (f"Game master ({row.outcome}{sure})", ruled)]
