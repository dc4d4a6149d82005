"""One agent, as the page's inspector shows it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from llmabm.batch.folders.tables import cell_text
from llmabm.cognition import Memory
from llmabm.cognition.wording import clock
from llmabm.draws import probabilities
from llmabm.llm.server.dialect import UNSENT_PREFILL
from llmabm.visualization.content import Content
from llmabm.visualization.frames import Inspection

MOST_OPTIONS, MOST_MEMORIES, OPEN_CALLS = 11, 30, 2


def inspector(
    agent: Inspection,
    answers: Sequence[tuple[str, str]],
    questions: Sequence[str],
    shown: Callable[[str], str] = str,
    *,
    is_live: bool = False,
) -> Content:
    memories = list(agent.memories[: agent.remembered]) if agent.memories else []
    lists = {
        "Actions": [_action(row) for row in reversed(agent.actions)],
        "Rulings": [_ruling(row) for row in reversed(agent.rulings)],
        "Plan": [(f"{clock(part.start)}, {part.place}", part.text) for part in agent.plan],
        "Reflections": _latest([each for each in memories if each.kind == "reflection"]),
        "Memories": _latest([each for each in memories if each.kind not in ("reflection", "plan")]),
        "Before it left" if agent.has_gone else "Now": [
            (name, shown(cell_text(value))) for name, value in agent.facts.items() if value not in (None, agent.persona)
        ],
    }
    may_ask = agent.memories is not None and (is_live or questions)
    return {
        "name": f"{agent.name} (has left)" if agent.has_gone else agent.name,
        "persona": agent.persona,
        "calls": _calls(agent.calls),
        "lists": [{"title": title, "rows": rows} for title, rows in lists.items() if rows],
        "interview": {"answers": list(answers), "questions": list(questions), "is_live": is_live} if may_ask else None,
    }


def _latest(memories: list[Memory]) -> list[tuple[str, str]]:
    return [(f"{clock(each.time)}, {each.kind}", each.text) for each in memories[: -MOST_MEMORIES - 1 : -1]]


def _action(row: Mapping[str, Any]) -> tuple[str, str]:
    arguments = ", ".join(f"{name}: {value}" for name, value in row["arguments"].items())
    parts = row["action"], arguments and f"({arguments})", "" if row["result"] is None else f"\u2192 {row['result']}"
    return f"Step {row['step']}, {row['outcome']}", " ".join(filter(None, parts))


def _ruling(row: Mapping[str, Any]) -> tuple[str, str]:
    said = [f"\u201c{words}\u201d" for words in (row["words"], row["clarified"]) if words]
    arguments = ", ".join(f"{name}: {value}" for name, value in row["arguments"].items())
    read = f"\u2192 {row['action'] or 'no action'}{f' ({arguments})' * bool(arguments)}" * bool(said)
    sure = "" if row["probability"] is None else f"with probability {row['probability']:.2f}."
    drawn = row["drawn"] and f"Drawn: {row['drawn']}, at odds of {row['odds'][row['drawn']]:.0%}."
    return f"Step {row['step']}, {row['outcome']}", " ".join(filter(None, [*said, read, sure, drawn, row["reason"]]))


def _calls(calls: Sequence[Mapping[str, Any]]) -> list[Content]:
    """It opens on the latest step's last two purposes, in the order asked: a survey, say, and then its control."""
    latest = {call["purpose"]: place for place, call in enumerate(calls) if call["step"] == calls[-1]["step"]}
    opened = sorted(latest.values())[-OPEN_CALLS:]
    order = [*opened, *(place for place in reversed(range(len(calls))) if place not in opened)]
    return [_call(calls[place]) | {"open": place in opened} for place in order]


def _call(call: Mapping[str, Any]) -> Content:
    reply, chances, (temperature, top_p) = call["reply"], [], call["noise"]
    if isinstance(reply, dict):
        if scores := list(reply.values()):
            chances = list(zip(reply, probabilities(scores), probabilities(scores, temperature, top_p), strict=True))
        likeliest = sorted(chances, key=lambda row: -row[1])[:MOST_OPTIONS]
        chances, reply = [row for row in chances if row in likeliest], ""
    turns = [(turn["role"], turn["content"]) for turn in call["messages"]]
    is_sent = UNSENT_PREFILL not in call["receipt"].get("notes", ()) and "think=True" not in call["llm"]
    turns += [("the reply begins", prefill)] if is_sent and (prefill := call["request"].get("prefill")) else []
    turns += [("reply", reply)] if reply else []
    title = f"Step {call['step']}: {call['purpose']} ({call['outcome']})"
    return {"title": title, "turns": turns, "chances": chances, "temperature": f"{temperature:g}"}
