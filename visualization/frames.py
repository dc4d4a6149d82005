"""What a page keeps of each step. The page reads these, and never the model, which another thread may be changing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from llmabm import LLMModel
from llmabm.batch.folders.tables import plain
from llmabm.cognition import Activity, MemoryStream, Mind, Planner
from llmabm.views import View, reported

CALLS_PER_PURPOSE = 3


@dataclass(frozen=True)
class Inspection:
    """``calls`` are the latest of each purpose. It had the first ``remembered`` of these ``memories``."""

    name: str
    persona: str
    facts: Mapping[str, Any]
    calls: Sequence[Mapping[str, Any]]
    memories: MemoryStream | None
    remembered: int
    plan: Sequence[Activity]


@dataclass(frozen=True)
class Frame:
    step: int
    total_steps: int | None
    is_last: bool
    view: View
    agents: Mapping[int, Inspection]


def capture(model: LLMModel, view: View, calls: Iterable[dict[str, Any]], before: Frame | None) -> Frame:
    """``calls`` are those made since the frame ``before``."""
    asked = defaultdict(list)
    for call in calls:
        if call["kind"] != "embed":
            asked[call["agent"]].append(call)
    agents = {}
    for agent in model.agents:
        key, parts = agent.unique_id, list(vars(agent).values())
        earlier = before.agents[key].calls if before and key in before.agents else ()
        memories = next((part.memories for part in parts if isinstance(part, Mind)), None)
        agents[key] = Inspection(
            str(getattr(agent, "name", "") or f"Agent {key}"),
            getattr(agent, "persona", ""),
            {name: plain(value) for name, value in reported(agent).items()},
            _latest([*earlier, *asked[key]]),
            memories,
            0 if memories is None else len(memories),
            next((tuple(part.parts) for part in parts if isinstance(part, Planner)), ()),
        )
    return Frame(model.current_step, model.total_steps, model.finished, view, agents)


def _latest(calls: list[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    left = Counter(call["purpose"] for call in calls)
    kept = []
    for call in calls:
        left[call["purpose"]] -= 1
        if left[call["purpose"]] < CALLS_PER_PURPOSE:
            kept.append(call)
    return kept
