"""What a page keeps of each step. The page reads these, and never the model, which another thread may be changing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from llmabm import LLMAgent, LLMModel
from llmabm.batch.folders.tables import plain
from llmabm.cognition import Activity, MemoryStream, Mind, Planner
from llmabm.views import View, names_of, reported

CALLS_PER_PURPOSE, ACTIONS = 3, 10
_TABLES = "actions", "rulings"


@dataclass(frozen=True)
class Inspection:
    """``calls`` are the latest of each purpose. It had the first ``remembered`` of these ``memories``.

    ``actions`` and ``rulings`` are its latest rows of those tables. An agent that is removed is shown once more, with
    ``has_gone``.
    """

    name: str
    persona: str
    facts: Mapping[str, Any]
    calls: Sequence[Mapping[str, Any]]
    memories: MemoryStream | None
    remembered: int
    plan: Sequence[Activity]
    actions: Sequence[Mapping[str, Any]] = ()
    rulings: Sequence[Mapping[str, Any]] = ()
    has_gone: bool = False


@dataclass(frozen=True)
class Frame:
    step: int
    total_steps: int | None
    is_last: bool
    view: View
    agents: Mapping[int, Inspection]
    rows_seen: Mapping[str, int] = field(default_factory=dict)


def capture(model: LLMModel, view: View, calls: Iterable[dict[str, Any]], before: Frame | None) -> Frame:
    """``calls`` are those made since the frame ``before``."""
    asked, names, usual = defaultdict(list), names_of(model.agents), (model.params.temperature, model.params.top_p)
    noise = {each.unique_id: (each.temperature, each.top_p) for each in model.agents if isinstance(each, LLMAgent)}
    for call in calls:
        if call["kind"] in ("score", "text"):
            asked[call["agent"]].append(call | {"noise": noise.get(call["agent"], usual)})
    seen = before.rows_seen if before else {}
    acted, ruled = (_new_rows(model, name, seen.get(name, 0)) for name in _TABLES)
    known = before.agents if before else {}
    is_same_step = before and before.step == model.current_step
    agents = {
        key: replace(last, memories=None, has_gone=True)
        for key, last in known.items()
        if is_same_step or not last.has_gone
    }
    for agent in model.agents:
        key, parts = agent.unique_id, list(vars(agent).values())
        memories = next((part.memories for part in parts if isinstance(part, Mind)), None)
        agents[key] = Inspection(
            names[key],
            getattr(agent, "persona", ""),
            {name: plain(value) for name, value in reported(agent).items()},
            known[key].calls if key in known else (),
            memories,
            0 if memories is None else len(memories),
            next((tuple(part.parts) for part in parts if isinstance(part, Planner)), ()),
            known[key].actions if key in known else (),
            known[key].rulings if key in known else (),
        )
    agents = {
        key: replace(
            each,
            calls=_latest([*each.calls, *asked[key]]),
            actions=[*each.actions, *acted[key]][-ACTIONS:],
            rulings=[*each.rulings, *ruled[key]][-ACTIONS:],
        )
        for key, each in agents.items()
    }
    rows = {name: len(model._library_tables.get(name, {}).get("step", ())) for name in _TABLES}
    return Frame(model.current_step, model.total_steps, model.finished, view, agents, rows)


def _new_rows(model: LLMModel, name: str, seen: int) -> dict[int, list[dict[str, Any]]]:
    """By agent."""
    table, rows = model._library_tables.get(name, {}), defaultdict(list)
    for values in zip(*(column[seen:] for column in table.values()), strict=True):
        row = dict(zip(table, plain(values), strict=True))
        rows[row["agent"]].append(row)
    return rows


def _latest(calls: list[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    left = Counter(call["purpose"] for call in calls)
    kept = []
    for call in calls:
        left[call["purpose"]] -= 1
        if left[call["purpose"]] < CALLS_PER_PURPOSE:
            kept.append(call)
    return kept
