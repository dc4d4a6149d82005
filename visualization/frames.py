"""What a page keeps of each step. The page reads these, and never the model, which another thread may be changing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from llmabm import LLMModel
from llmabm.batch.folders.tables import plain
from llmabm.cognition import Activity, MemoryStream, Mind, Planner
from llmabm.draws import Draw, LatestDraws
from llmabm.llm import records
from llmabm.views import View, names_of, reported

CALLS_PER_PURPOSE, ROWS, DRAWS = 3, 10, 200
Row = Mapping[str, Any]


@dataclass(frozen=True)
class Inspection:
    """It had the first ``remembered`` of these ``memories``. An agent that is removed is shown once more."""

    name: str = ""
    persona: str = ""
    facts: Row = field(default_factory=dict)
    memories: MemoryStream | None = None
    remembered: int = 0
    plan: Sequence[Activity] = ()
    calls: Sequence[Row] = ()
    """The latest of each purpose."""
    draws: Sequence[Draw] = ()
    """Those of the latest step in which it drew."""
    actions: Sequence[Row] = ()
    rulings: Sequence[Row] = ()
    has_gone: bool = False


@dataclass(frozen=True)
class Frame:
    step: int
    total_steps: int | None
    is_last: bool
    view: View
    agents: Mapping[int, Inspection]
    calls: int
    missing: int
    """Of the ``calls`` so far, those that had no usable answer."""


class Camera:
    """Takes the frames of one model. The other arguments are its viewer's."""

    def __init__(self, model: LLMModel, build: Callable[..., Any] = lambda *_, **__: None, live: bool = True) -> None:
        self.model, self.viewer = model, model.viewer()(model, build, live)
        self.latest = Frame(-1, None, False, View("", []), {}, 0, 0)
        self._seen: Counter[str] = Counter()
        model._draws = LatestDraws(model._draws)  # With no bound, as each frame now empties it.

    def take(self) -> Frame:
        model, before = self.model, self.latest
        is_new = model.current_step != before.step
        view = self.viewer.view() if is_new else before.view
        calls = list(records.calls(model.session.store, skip=before.calls))
        stays = (key for key, each in before.agents.items() if not (is_new and each.has_gone))
        agents = {key: replace(before.agents[key], memories=None, has_gone=True) for key in stays}
        names = names_of(model.agents)
        for agent in model.agents:
            key, parts = agent.unique_id, list(vars(agent).values())
            memories = next((part.memories for part in parts if isinstance(part, Mind)), None)
            agents[key] = replace(
                agents.get(key, Inspection()),
                name=names[key],
                persona=getattr(agent, "persona", ""),
                facts={name: plain(value) for name, value in reported(agent).items()},
                memories=memories,
                remembered=len(memories or ()),
                plan=next((tuple(part.parts) for part in parts if isinstance(part, Planner)), ()),
                has_gone=False,
            )
        counts = before.calls + len(calls), before.missing + sum(call["outcome"] == "missing" for call in calls)
        agents = self._with_what_they_did(agents, calls)
        self.latest = Frame(model.current_step, model.total_steps, model.finished, view, agents, *counts)
        return self.latest

    def _with_what_they_did(self, agents: dict[int, Inspection], calls: Sequence[Row]) -> dict[int, Inspection]:
        asked, drawn = _by_agent([call for call in calls if call["kind"] in ("score", "text")]), defaultdict(list)
        acted, ruled = (_by_agent(self._new_rows(table)) for table in ("actions", "rulings"))
        while self.model._draws:
            draw = Draw(*self.model._draws.popleft())
            drawn[draw.agent].append(draw)
        return {
            key: replace(
                each,
                calls=_latest([*each.calls, *asked[key]]),
                draws=drawn[key][-DRAWS:] or each.draws,
                actions=[*each.actions, *acted[key]][-ROWS:],
                rulings=[*each.rulings, *ruled[key]][-ROWS:],
            )
            for key, each in agents.items()
        }

    def _new_rows(self, name: str) -> list[Row]:
        table = self.model._library_tables.get(name, {})
        rows = list(zip(*(column[self._seen[name] :] for column in table.values()), strict=True))
        self._seen[name] += len(rows)
        return [dict(zip(table, plain(row), strict=True)) for row in rows]


def _by_agent(rows: Sequence[Row]) -> dict[int, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row["agent"]].append(row)
    return found


def _latest(calls: list[Row]) -> list[Row]:
    left, kept = Counter(call["purpose"] for call in calls), []
    for call in calls:
        left[call["purpose"]] -= 1
        if left[call["purpose"]] < CALLS_PER_PURPOSE:
            kept.append(call)
    return kept
