"""One agent, as the page's inspector shows it."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from llmabm.batch.folders.tables import cell_text
from llmabm.cognition import Memory
from llmabm.cognition.wording import clock, weekday
from llmabm.draws import Draw, probabilities
from llmabm.llm.server.dialect import UNSENT_PREFILL
from llmabm.visualization.content import Content
from llmabm.visualization.frames import Inspection

MOST_OPTIONS, OPEN_CALLS, QUESTIONS_END = 11, 2, 160


def inspector(agent: Inspection) -> Content:
    memories = list(agent.memories[: agent.remembered])[::-1] if agent.memories else []
    lists = {
        "Actions": [_action(row) for row in reversed(agent.actions)],
        "Rulings": [_ruling(row) for row in reversed(agent.rulings)],
        "Plan": [(f"{clock(part.start)}, {part.place}", part.text) for part in agent.plan],
        "Reflections": [_memory(each) for each in memories if each.kind == "reflection"],
        "Memories": [_memory(each) for each in memories if each.kind not in ("reflection", "plan")],
        "Before it left" if agent.has_gone else "Now": [
            (name, cell_text(value)) for name, value in agent.facts.items() if value not in (None, agent.persona)
        ],
    }
    return {
        "name": f"{agent.name} (has left)" if agent.has_gone else agent.name,
        "persona": agent.persona,
        "lists": [{"title": title, "rows": rows} for title, rows in lists.items() if rows],
        "sections": [
            *(_drawn(*same) for _, same in groupby(agent.draws, lambda each: each[:-1])),
            *_calls(agent.calls),
        ],
    }


def _memory(memory: Memory) -> tuple[str, str]:
    return f"{weekday(memory.time)} {clock(memory.time)}, {memory.kind}", memory.text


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
    reply, turns = call["reply"], [(turn["role"], turn["content"]) for turn in call["messages"]]
    is_sent = UNSENT_PREFILL not in call["receipt"].get("notes", ()) and "think=True" not in call["llm"]
    turns += [("the reply begins", prefill)] if is_sent and (prefill := call["request"].get("prefill")) else []
    turns += [("reply", reply)] if reply and isinstance(reply, str) else []
    odds = _likeliest(list(reply), probabilities(list(reply.values()))) if reply and isinstance(reply, dict) else []
    title = f"Step {call['step']}: {call['purpose']} ({call['outcome']})"
    return {"kind": "call", "title": title, "turns": turns, "odds": odds, "heading": "The LLM's own odds"}


def _drawn(draw: Draw, *more: Draw) -> Content:
    """Any ``more`` were made from the same odds."""
    odds = _likeliest(draw.options, probabilities(draw.scores, draw.temperature, draw.top_p), draw.place)
    turns = [("asked", "\u2026" * (len(draw.question) > QUESTIONS_END) + draw.question[-QUESTIONS_END:])]
    title = f"Step {draw.step}: it drew " + ", ".join(
        f"\u201c{draw.options[each.place]}\u201d" for each in (draw, *more)
    )
    found = {"kind": "draw", "title": title, "odds": odds, "heading": "The odds that it drew from", "open": True}
    return found | {"turns": turns if draw.question else []}


def _likeliest(options: Sequence[Any], chances: Sequence[float], drawn: int = -1) -> list[tuple[str, float]]:
    places = sorted(range(len(options)), key=lambda place: (place != drawn, -chances[place]))[:MOST_OPTIONS]
    return [(str(options[place]), chances[place]) for place in sorted(places)]
