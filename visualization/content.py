"""What ``board.vue`` is sent. It puts every text on the page as text."""

import dataclasses
import io
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from llmabm import InputError
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.folders.tables import cell_text, plain
from llmabm.cognition import Memory
from llmabm.cognition.wording import clock
from llmabm.draws import probabilities
from llmabm.views import Chart, Line, Panel, Scene, Transcript
from llmabm.visualization.drawing import data_url, picture
from llmabm.visualization.frames import Inspection

MOST_OPTIONS, MOST_MEMORIES, MOST_FIGURES = 11, 30, 12
Content = dict[str, Any]


def panel(part: Panel) -> Content:
    if isinstance(part, Chart):
        try:
            return {"kind": "chart", "title": part.title, "large": part.large, "url": picture(part)}
        except Exception as error:  # A user's chart must not take the controls down with it.
            part = Transcript(part.title, [Line(None, "This could not be drawn.", str(error))], part.large)
    fields = {field.name: plain(getattr(part, field.name)) for field in dataclasses.fields(part)}
    return {"kind": "scene" if isinstance(part, Scene) else "transcript", **fields}


def report(folder: RunFolder) -> list[Content]:
    """A folder's findings and saved figures. In an image, an SVG can run nothing."""
    try:
        said = [*folder.summary.get("statements", []), *folder.summary.get("cautions", [])]
        said.append(folder.summary.get("methods", ""))
    except InputError as error:
        said = [str(error)]
    figures = [path for path in sorted(folder.path.glob("figures/*.svg")) if not path.is_symlink()][:MOST_FIGURES]
    return [
        panel(Transcript("Findings", [Line(None, "", str(text)) for text in said], large=True)),
        *(
            {"kind": "chart", "title": path.stem, "url": data_url("image/svg+xml", path.read_bytes())}
            for path in figures
        ),
    ]


def zipped(paths: Iterable[Path]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(paths):
            if not path.is_symlink():
                archive.write(path, path.name)
    return buffer.getvalue()


def inspector(agent: Inspection, answers: Sequence[tuple[str, str]], questions: Sequence[str]) -> Content:
    memories = list(agent.memories[: agent.remembered]) if agent.memories else []
    lists = {
        "Actions": [_action(row) for row in reversed(agent.actions)],
        "Plan": [(f"{clock(part.start)}, {part.place}", part.text) for part in agent.plan],
        "Reflections": _latest([each for each in memories if each.kind == "reflection"]),
        "Memories": _latest([each for each in memories if each.kind not in ("reflection", "plan")]),
        "Before it left" if agent.has_gone else "Now": [
            (name, cell_text(value)) for name, value in agent.facts.items() if value not in (None, agent.persona)
        ],
    }
    return {
        "name": f"{agent.name} (has left)" if agent.has_gone else agent.name,
        "persona": agent.persona,
        "calls": [_call(call) for call in reversed(agent.calls)],
        "lists": [{"title": title, "rows": rows} for title, rows in lists.items() if rows],
        "interview": None if agent.memories is None else {"answers": list(answers), "questions": list(questions)},
    }


def _latest(memories: list[Memory]) -> list[tuple[str, str]]:
    return [(f"{clock(each.time)}, {each.kind}", each.text) for each in memories[: -MOST_MEMORIES - 1 : -1]]


def _action(row: Mapping[str, Any]) -> tuple[str, str]:
    arguments = ", ".join(f"{name}: {value}" for name, value in row["arguments"].items())
    parts = row["action"], arguments and f"({arguments})", "" if row["result"] is None else f"\u2192 {row['result']}"
    return f"Step {row['step']}, {row['outcome']}", " ".join(filter(None, parts))


def _call(call: Mapping[str, Any]) -> Content:
    reply, chances = call["reply"], []
    if isinstance(reply, dict):
        chances = list(zip(reply, probabilities(list(reply.values())), strict=True)) if reply else []
        likeliest = sorted(chances, key=lambda pair: -pair[1])[:MOST_OPTIONS]
        chances, reply = [pair for pair in chances if pair in likeliest], ""
    turns = [(turn["role"], turn["content"]) for turn in call["messages"]]
    turns += [("the reply begins", prefill)] if (prefill := call["request"].get("prefill")) else []
    turns += [("reply", reply)] if reply else []
    return {"title": f"Step {call['step']}: {call['purpose']} ({call['outcome']})", "turns": turns, "chances": chances}
