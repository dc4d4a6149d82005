"""The part of the default report that shows what agents did and said, and which answers are missing."""

from typing import Any

import pandas as pd

from llmabm.analysis.findings import Findings
from llmabm.llm.reasoning import separate
from llmabm.llm.source import USABLE
from llmabm.llm.store import CallStore
from llmabm.results import Results, calls_of

MOST_KINDS, MOST_TRANSCRIPTS, MOST_LINES = 12, 4, 10


def activity(results: Results, conditions: "pd.Series[Any]") -> Findings:
    actions = library_table(results, "actions", "action", "outcome").fillna({"action": "no action"}).assign(count=1)
    with calls_of(results) as store:
        calls = pd.DataFrame(store.outcomes_by_run(), columns=["run", "question", "outcome", "count"])
        transcripts = {
            f"{condition}: {title}" if condition else title: lines
            for run, condition in conditions.drop_duplicates().head(MOST_TRANSCRIPTS).items()
            for title, lines in _transcripts(results, store, run).items()
        }
    calls["outcome"] = calls["outcome"].replace(list(USABLE), "answered")
    done = count_outcomes(actions, conditions, "action", ["done", "refused", "missing"])
    answered = count_outcomes(calls, conditions, "question", ["answered", "missing"])
    return (
        Findings.of_rows("actions", done, "Actions")
        + Findings.of_rows("answers", answered, "LLM calls answered and missing")
        + Findings(transcripts=transcripts)
    )


def library_table(results: Results, name: str, *columns: str) -> pd.DataFrame:
    """One of llmabm's own tables. It has no rows if the model has no such table, or has its own of that name."""
    table, wanted = results.tables.get(name, pd.DataFrame()), ["run", "step", "agent", *columns]
    return table[wanted] if set(wanted) <= set(table.columns) else pd.DataFrame(columns=wanted)


def count_outcomes(events: pd.DataFrame, conditions: "pd.Series[Any]", kind: str, outcomes: list[str]) -> list[Any]:
    """How often each kind of event had each outcome, by condition. Rare kinds are counted together."""
    events = events[events["outcome"].isin(outcomes) & events["run"].isin(conditions.index)]
    kinds = events[kind].astype(str)
    kinds = kinds.where(
        kinds.isin(events["count"].groupby(kinds).sum().astype(int).nlargest(MOST_KINDS).index), "other"
    )
    by = [events["run"].map(conditions).rename("condition"), kinds, events["outcome"]]
    counts = events["count"].groupby(by, observed=True).sum().unstack(fill_value=0)
    table = counts.reindex(columns=outcomes, fill_value=0).reset_index()
    return table.drop(columns="condition" if conditions.nunique() < 2 else []).to_dict("records")


def _transcripts(results: Results, store: CallStore, run: Any) -> dict[str, list[tuple[str, str]]]:
    """A run's first conversation and first posts, or else the first texts that the LLM wrote for its agents."""
    talks = library_table(results, "conversations", "conversation", "name", "text").query("run == @run")
    talk = talks[talks["conversation"].isin(talks["conversation"].head(1))].fillna({"text": "(no answer)"})
    posts = library_table(results, "feed", "event", "text").query("run == @run and event == 'post'").head(MOST_LINES)
    found: dict[str, list[Any]] = {
        "The first conversation": [(line.name, line.text) for line in talk.head(MOST_LINES).itertuples()],
        "The first posts": [(f"Agent {post.agent}, step {post.step}", post.text) for post in posts.itertuples()],
    }
    if not any(found.values()):
        found["The first texts"] = [
            (f"Agent {agent}, step {step}, {purpose}", separate(text).answer)
            for step, agent, purpose, text in store.texts(run, MOST_LINES)
        ]
    return {f"{title} of the first run": lines for title, lines in found.items() if lines}
